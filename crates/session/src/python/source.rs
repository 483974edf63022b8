//! The worker's Python source, embedded in the binary.

use serde_json::Value;

/// Runs the bundle's first part in a namespace of its own, leaving `__main__` empty for the user.
/// Its file name makes warnings pass over it, as they do over importlib's frames.
pub const LOADER: &str = concat!(
    "(lambda p: exec(compile(p[0], '<repld, as importlib._bootstrap>', 'exec'),",
    "{'bundle': p[1:]}))",
    r"(open(7, 'rb').read().split(b'\0'))"
);

const BOOTSTRAP: &str = include_str!("../../worker/bootstrap.py");
/// Each module's name and text, with NUL between them. `build.rs` packs them.
const MODULES: &str = include_str!(concat!(env!("OUT_DIR"), "/worker_modules"));

/// For a session's worker.
pub fn bundle(settings: &Value) -> Vec<u8> {
    bundle_for("repld.core.worker", settings)
}

/// The bootstrap, the module whose `main` is to run, its settings, then all the modules, with NUL
/// between them.
pub fn bundle_for(entry: &str, settings: &Value) -> Vec<u8> {
    format!("{BOOTSTRAP}\0{entry}\0{settings}\0{MODULES}").into_bytes()
}
