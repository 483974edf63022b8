//! Paths, each with what is there for confined code. The deepest entry that covers a path decides.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::path::{Path, PathBuf};

use super::names::is_ordinary;
use crate::paths::Route;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Write,
    Read,
    Hide,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entry {
    /// What is there outside, if anything. For a symbolic link, that is the link itself.
    Real(Access),
    /// The private temp folder.
    Temp,
    /// A file of ours, in place of a hidden one.
    Text(String),
}

pub struct Layout {
    entries: BTreeMap<PathBuf, Entry>,
    /// Each closed home, with the access to its ordinary entries.
    homes: BTreeMap<PathBuf, Access>,
    /// Folders in which many programs keep their settings. They are never opened whole unasked.
    shared: Vec<PathBuf>,
}

impl Default for Layout {
    fn default() -> Self {
        Self {
            entries: BTreeMap::from([("/".into(), Entry::Real(Access::Read))]),
            homes: BTreeMap::new(),
            shared: Vec::new(),
        }
    }
}

impl Layout {
    /// `path` has no links in it, but for its last part.
    pub fn access(&self, path: &Path) -> Access {
        let mut below: Option<&Path> = None;
        for folder in path.ancestors() {
            if below.is_some_and(is_ordinary)
                && let Some(access) = self.homes.get(folder)
            {
                return *access;
            }
            match self.entries.get(folder) {
                Some(Entry::Real(access)) => return *access,
                Some(Entry::Temp | Entry::Text(_)) => return Access::Hide,
                None => below = Some(folder),
            }
        }
        Access::Hide
    }

    /// The access to the folder that holds `path`.
    pub fn around(&self, path: &Path) -> Access {
        self.access(path.parent().unwrap_or(path))
    }

    pub fn get(&self, path: &Path) -> Option<&Entry> {
        self.entries.get(path)
    }

    /// The entries at and below `path`, parents first.
    pub fn within<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = (&'a Path, &'a Entry)> {
        let later = (Bound::Included(path), Bound::Unbounded);
        self.entries
            .range::<Path, _>(later)
            .map(|(other, entry)| (other.as_path(), entry))
            .take_while(move |(other, _)| other.starts_with(path))
    }

    pub fn set(&mut self, path: impl Into<PathBuf>, access: Access) {
        self.put(path, Entry::Real(access));
    }

    pub fn put(&mut self, path: impl Into<PathBuf>, entry: Entry) {
        self.entries.insert(path.into(), entry);
    }

    pub fn remove(&mut self, path: &Path) {
        self.entries.remove(path);
    }

    /// Hides it with all that had been opened below it.
    pub fn hide_whole(&mut self, path: &Path) {
        self.entries.retain(|other, _| !other.starts_with(path));
        self.homes.retain(|home, _| !home.starts_with(path));
        self.set(path, Access::Hide);
    }

    /// Hides the folder's dot entries, whenever they are made. The others keep their access.
    pub fn close(&mut self, home: &Path) {
        let access = match self.access(home) {
            Access::Write => Access::Write,
            Access::Read | Access::Hide => Access::Read,
        };
        self.homes.insert(home.into(), access);
        self.set(home, Access::Hide);
    }

    pub fn homes(&self) -> impl Iterator<Item = &Path> {
        self.homes.keys().map(PathBuf::as_path)
    }

    /// How many levels below a home it is, if it is one of its dot entries or is in one.
    pub fn depth_in_dot_entry(&self, path: &Path) -> Option<usize> {
        let is_dot_entry = |entry: &Path| {
            !is_ordinary(entry) && entry.parent().is_some_and(|it| self.homes.contains_key(it))
        };
        Some(path.ancestors().position(is_dot_entry)? + 1)
    }

    /// Gives an ordinary entry of a home an entry here, so that it gets a mount.
    pub fn note_in_home(&mut self, path: &Path) {
        let is_in_home = path.parent().is_some_and(|it| self.homes.contains_key(it));
        if is_in_home && is_ordinary(path) && self.get(path).is_none() {
            self.set(path, self.access(path));
        }
    }

    pub fn add_shared(&mut self, folder: PathBuf) {
        self.shared.push(folder);
    }

    pub fn shared(&self) -> &[PathBuf] {
        &self.shared
    }

    /// Whether opening it would open a home, or the settings of many programs.
    pub fn is_too_wide(&self, path: &Path) -> bool {
        let mut wide = self.homes.keys().chain(&self.shared);
        path.parent().is_none() || wide.any(|folder| folder.starts_with(path))
    }

    /// Whether it is an entry of a home, or of a folder that many programs share.
    pub fn is_a_programs_own(&self, path: &Path) -> bool {
        let mut wide = self.homes.keys().chain(&self.shared);
        wide.any(|folder| path.parent() == Some(folder))
    }

    /// Makes what is hidden along the route readable.
    pub fn reveal(&mut self, route: &Route) {
        if self.is_too_wide(&route.end) {
            return;
        }
        for stop in route.stops() {
            if self.access(stop) == Access::Hide {
                self.set(stop, Access::Read);
            }
        }
    }

    /// Makes what is writable along the route read-only, unless it is a writable root.
    pub fn lock(&mut self, route: &Route, roots: &[&Path]) {
        for stop in route.stops() {
            if self.access(stop) == Access::Write && !roots.contains(&stop.as_path()) {
                self.set(stop, Access::Read);
            }
        }
    }
}
