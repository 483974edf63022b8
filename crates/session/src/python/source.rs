//! The worker's Python source, embedded in the binary.

use serde_json::Value;

/// Runs the bundle's first part in a namespace of its own, leaving `__main__` empty for the user.
pub const LOADER: &str = r"(lambda p: exec(compile(p[0], '<repld>', 'exec'), {'bundle': p[1:]}))(open(6, 'rb').read().split(b'\0'))";

macro_rules! modules {
    ($($name:literal),* $(,)?) => {
        [
            ("repld", include_str!("repld/__init__.py")),
            $((concat!("repld.", $name), include_str!(concat!("repld/", $name, ".py")))),*
        ]
    };
}

const MODULES: &[(&str, &str)] = &modules![
    "_adapters",
    "_asyncio",
    "_background",
    "_browser",
    "_calls",
    "_cells",
    "_checkpoints",
    "_descriptors",
    "_errors",
    "_events",
    "_gates",
    "_gists",
    "_headers",
    "_images",
    "_imports",
    "_loop",
    "_queries",
    "_side_threads",
    "_sources",
    "_streams",
    "_tasks",
    "_threads",
    "_tools",
    "_trigger",
    "_triggers",
    "_wire",
    "_worker",
];

/// The bootstrap, the settings, then each module's name and text, with NUL between them.
pub fn bundle(settings: &Value) -> Vec<u8> {
    let settings = settings.to_string();
    let modules = MODULES.iter().flat_map(|(name, text)| [*name, *text]);
    [include_str!("bootstrap.py"), &settings]
        .into_iter()
        .chain(modules)
        .collect::<Vec<_>>()
        .join("\0")
        .into_bytes()
}
