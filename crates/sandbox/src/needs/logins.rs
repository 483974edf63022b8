//! Package managers keep settings, and so logins, inside the installations that are opened whole.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::opener::Opener;
use crate::paths::{self, Route};

#[rustfmt::skip]
const SETTINGS: &[&str] = &[
    "etc/npmrc", "etc/yarnrc", "etc/gemrc", "etc/gitconfig", "pip.conf", ".condarc", "condarc",
    ".mambarc",
];
/// Where version managers keep their installations.
const COLLECTIONS: [&str; 5] = ["versions", "installs", "envs", "tools", "python"];
/// As in Volta's `tools/image/node/VERSION`.
const MAX_DEPTH: usize = 3;

/// `installations` are those that programs were found in, by their real paths.
pub fn blank(opener: &mut Opener, mut installations: BTreeSet<PathBuf>) {
    let layout = opener.layout();
    let opened = layout.within(Path::new("/")).map(|(path, _)| path);
    let mut collections: Vec<PathBuf> = opened
        .filter(|path| COLLECTIONS.iter().any(|name| paths::is_named(path, name)))
        .map(Into::into)
        .collect();
    collections.extend(installations.iter().map(|prefix| prefix.join("envs")));
    collections.retain(|folder| layout.depth_in_dot_entry(folder).is_some());
    for folder in collections {
        find_installations(&folder, MAX_DEPTH, &mut installations);
    }
    for prefix in installations {
        for name in SETTINGS {
            opener.blank(prefix.join(name));
        }
    }
}

fn find_installations(folder: &Path, depth: usize, found: &mut BTreeSet<PathBuf>) {
    for path in paths::entries(folder).map(|entry| entry.path()) {
        if path.join("bin").is_dir() {
            found.insert(Route::to(&path).end);
        } else if depth > 1 {
            find_installations(&path, depth - 1, found);
        }
    }
}
