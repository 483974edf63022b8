//! What a name says of a file.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// These would run or configure something later, outside the sandbox.
#[rustfmt::skip]
pub const PROTECTED: &[&str] = &[
    // Git, and what installs its hooks
    ".git", ".githooks", ".husky", ".pre-commit-config.yaml", "lefthook.yml", ".lefthook.yml",
    // Agents and editors
    ".mcp.json", ".claude", ".codex", ".cursor", ".gemini", ".agents", ".opencode",
    "opencode.json", "opencode.jsonc", ".repld", ".vscode", ".idea", ".zed", ".devcontainer",
    // Environments, and what a shell or an interpreter runs on entering a folder
    ".venv", ".pixi", ".direnv", ".envrc", "mise.toml", ".mise.toml", ".Rprofile", ".Renviron",
];

/// Protected only at the top of a project. Elsewhere it is just a name.
pub const GISTS: &str = "gists";
/// A folder that has one of these is a project of its own.
pub const PROJECT_MARKS: [&str; 3] = [".mcp.json", "pyproject.toml", ".git"];
/// A folder that has one of these is a virtualenv or a conda environment.
pub const ENVIRONMENT_MARKS: [&str; 2] = ["pyvenv.cfg", "conda-meta"];
/// Tools replace these folders whole, and nothing reads settings from them.
pub const UNSEARCHED: [&str; 2] = ["node_modules", "__pycache__"];
/// No program would run without these.
#[rustfmt::skip]
const SYSTEM: &[&str] = &[
    "/bin", "/dev", "/etc", "/lib", "/lib64", "/nix", "/opt", "/proc", "/sbin", "/sys", "/usr",
];

pub fn is_of_the_system(path: &Path) -> bool {
    SYSTEM.iter().any(|folder| path.starts_with(folder))
}

pub fn is_protected(name: &[u8]) -> bool {
    is_among(name, PROTECTED)
}

pub fn is_among(name: &[u8], names: &[&str]) -> bool {
    names.iter().any(|other| other.as_bytes() == name)
}

pub fn is_environment(folder: &Path) -> bool {
    let mut marks = ENVIRONMENT_MARKS.iter();
    marks.any(|mark| folder.join(mark).exists())
}

/// Whether that entry of a home is the user's own, and not some program's. Snaps keep in `snap`
/// what other programs keep in dot entries.
pub fn is_ordinary(entry: &Path) -> bool {
    let name = entry.file_name().unwrap_or_default().as_bytes();
    !name.starts_with(b".") && name != b"snap"
}
