//! The ways to open a hidden path.

use std::path::{Path, PathBuf};

use crate::Sandbox;
use crate::layout::{Access, Entry, Layout};
use crate::paths::{self, Route};

pub struct Opener<'a> {
    layout: &'a mut Layout,
    sandbox: &'a Sandbox,
    untrusted: Vec<&'a Path>,
}

impl<'a> Opener<'a> {
    pub fn new(layout: &'a mut Layout, sandbox: &'a Sandbox) -> Self {
        Self {
            layout,
            sandbox,
            untrusted: sandbox.untrusted_folders(),
        }
    }

    pub fn sandbox(&self) -> &'a Sandbox {
        self.sandbox
    }

    pub fn layout(&self) -> &Layout {
        self.layout
    }

    /// For a path that the person's own variables or settings name. It need not exist yet.
    pub fn open(&mut self, path: &Path) {
        let route = Route::to(path);
        if path.is_absolute() && !route.links.iter().any(|link| self.is_untrusted(link)) {
            self.layout.reveal(&route);
        }
    }

    pub fn open_each(&mut self, folder: &Path, names: &[&str]) {
        for name in names {
            self.open(&folder.join(name));
        }
    }

    /// For a path whose end has been seen to be what is needed, whoever named it.
    pub fn open_verified(&mut self, path: &Path) {
        self.layout.reveal(&Route::to(path));
    }

    /// The text of a file of the person's that confined code can neither read nor have written.
    pub fn read_hidden(&self, file: &Path) -> Option<String> {
        let route = Route::to(file);
        let is_hidden = |stop: &PathBuf| self.layout.access(stop) == Access::Hide;
        if !route.stops().any(is_hidden) || route.stops().any(|stop| self.is_untrusted(stop)) {
            return None;
        }
        paths::read_text(file)
    }

    /// Shows `text` in place of a hidden file.
    pub fn replace(&mut self, file: &Path, text: String) {
        let (Some(folder), Some(name)) = (file.parent(), file.file_name()) else {
            return;
        };
        let mut route = Route::to(folder);
        route.end.push(name);
        if self.layout.around(&route.end) == Access::Hide {
            self.layout.reveal(&route);
            self.layout.put(route.end, Entry::Text(text));
        }
    }

    /// Shows as empty a file that was opened only with the folder around it. It need not exist yet.
    pub fn blank(&mut self, file: PathBuf) {
        let is_opened = self.layout.depth_in_dot_entry(&file).is_some()
            && self.layout.access(&file) == Access::Read;
        if is_opened && !self.is_untrusted(&file) {
            self.layout.put(file, Entry::Text(String::new()));
        }
    }

    /// The dot entries of a home inside the project were never confined code's to write.
    fn is_untrusted(&self, path: &Path) -> bool {
        self.untrusted.iter().any(|folder| path.starts_with(folder))
            && self.layout.access(path) != Access::Hide
    }
}
