//! The worker's Python source, embedded in the binary.

use std::io::{self, PipeWriter};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe::Sender;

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

/// Writes the bootstrap and the arguments of its `start`, with NUL between them. `entry` is the
/// module whose `main` is to run, and `cache` the folder for what is compiled.
pub fn send(
    pipe: PipeWriter,
    entry: &str,
    settings: &Value,
    cache: Option<&Path>,
) -> io::Result<()> {
    let mut head = format!("{BOOTSTRAP}\0{entry}\0{settings}\0").into_bytes();
    head.extend(cache.map_or(&[][..], |folder| folder.as_os_str().as_bytes()));
    head.push(0);
    let mut pipe = Sender::from_owned_fd(pipe.into())?;
    // It fails only if Python has gone, which its keeper reports.
    tokio::spawn(async move {
        pipe.write_all(&head).await?;
        pipe.write_all(MODULES.as_bytes()).await
    });
    Ok(())
}
