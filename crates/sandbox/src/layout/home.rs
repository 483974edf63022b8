//! Closes the home, and the places that stand in for its dot entries.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::unistd::{Uid, User};

use super::names::{is_of_the_system, is_ordinary};
use super::tree::{Access, Layout};
use crate::Sandbox;
use crate::paths::{self, Route};

/// In a home, the folders that many programs share.
const SHARED: [&str; 5] = [
    ".config",
    ".cache",
    ".local/share",
    ".local/state",
    ".var/app",
];
/// Variables that move those.
const MOVED_SHARED: [&str; 5] = [
    "XDG_CONFIG_HOME",
    "XDG_CACHE_HOME",
    "XDG_DATA_HOME",
    "XDG_STATE_HOME",
    "XDG_RUNTIME_DIR",
];
/// Variables that move a dot entry with credentials in it.
#[rustfmt::skip]
const MOVED_CREDENTIALS: &[&str] = &[
    "AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE", "AZURE_CONFIG_DIR", "CLOUDSDK_CONFIG",
    "GOOGLE_APPLICATION_CREDENTIALS", "KUBECONFIG", "DOCKER_CONFIG", "GNUPGHOME", "GH_CONFIG_DIR",
    "NETRC", "PGPASSFILE", "PASSWORD_STORE_DIR", "XAUTHORITY", "HISTFILE", "CODEX_HOME",
    "CLAUDE_CONFIG_DIR", "HF_TOKEN_PATH",
];
/// The same, for a folder that has more than credentials in it.
const MOVED_FILES: [(&str, &str); 4] = [
    ("HF_HOME", "token"),
    ("HF_HOME", "stored_tokens"),
    ("CARGO_HOME", "credentials.toml"),
    ("CARGO_HOME", "credentials"),
];

pub fn close(layout: &mut Layout, sandbox: &Sandbox) {
    let mut homes = sandbox.homes.clone();
    homes.extend(accounts_home());
    homes.sort();
    homes.dedup();
    let mut elsewhere = Vec::new();
    for home in &homes {
        elsewhere.extend(close_one(layout, home));
    }

    let session_folder = PathBuf::from(format!("/run/user/{}", Uid::current()));
    let moved = MOVED_SHARED.iter().filter_map(|name| sandbox.path_in(name));
    for folder in moved.chain([session_folder]) {
        layout.add_shared(Route::to(&folder).end);
        elsewhere.push(folder);
    }
    let moved = MOVED_CREDENTIALS.iter();
    elsewhere.extend(moved.filter_map(|name| sandbox.path_in(name)));
    for (name, file) in MOVED_FILES {
        elsewhere.extend(sandbox.path_in(name).map(|folder| folder.join(file)));
    }

    for path in elsewhere {
        let real = Route::to(&path).end;
        if layout.access(&real) != Access::Hide && can_be_spared(&real, sandbox, &homes) {
            layout.set(real, Access::Hide);
        }
    }
}

/// Returns what must be hidden beside it: dot entries are often links into a folder of dotfiles.
fn close_one(layout: &mut Layout, home: &Path) -> Vec<PathBuf> {
    let entries = paths::entries(home).map(|entry| entry.path());
    let (ordinary, mut others): (Vec<_>, Vec<_>) = entries.partition(|path| is_ordinary(path));
    // Nothing can be mounted over the root.
    if home.parent().is_some() {
        layout.close(home);
        others.retain(|path| path.is_symlink());
    }
    for path in ordinary {
        layout.note_in_home(&path);
    }
    for name in SHARED {
        layout.add_shared(Route::to(&home.join(name)).end);
    }
    // Where a folder of dotfiles is linked in file by file, the links are one level down.
    for folder in dot_folders(home) {
        others.extend(paths::links_in(&folder).filter(|link| leads_into(link, home)));
    }
    others
}

pub fn dot_folders(home: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    paths::entries(home)
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
        .map(|entry| entry.path())
        .filter(|path| !is_ordinary(path))
}

/// One that leads to a whole ordinary folder is a program's bookmark.
fn leads_into(link: &Path, home: &Path) -> bool {
    let real = link.canonicalize();
    real.is_ok_and(|real| real.starts_with(home) && real.parent() != Some(home))
}

/// `HOME` may point elsewhere, and the account's own home is then no less private.
fn accounts_home() -> Option<PathBuf> {
    let home = User::from_uid(Uid::current()).ok()??.dir;
    home.canonicalize().ok().filter(|home| is_ours(home))
}

fn is_ours(path: &Path) -> bool {
    let owner = path.metadata().map(|about| about.uid());
    owner.is_ok_and(|owner| owner == Uid::current().as_raw())
}

/// Whether hiding it leaves the project, the homes and the system in place.
fn can_be_spared(path: &Path, sandbox: &Sandbox, homes: &[PathBuf]) -> bool {
    let mut kept = homes.iter().chain([&sandbox.project, &sandbox.temp]);
    let is_in_project = path.starts_with(&sandbox.project)
        && !homes.iter().any(|home| home.starts_with(&sandbox.project));
    !kept.any(|folder| folder.starts_with(path))
        && !is_in_project
        && !is_of_the_system(path)
        && (is_ours(path) || !path.exists())
}
