//! Searches a project for what must be protected, the shallowest folders first.

use std::collections::VecDeque;
use std::io::ErrorKind;
use std::path::PathBuf;

use super::changes::Changes;
use super::listings::Listings;
use crate::Sandbox;

/// Few enough that a sandbox that is ready does not wait long for us to notice.
const FOLDERS_PER_STEP: usize = 8;

#[derive(Default)]
pub struct Survey {
    waiting: VecDeque<PathBuf>,
    /// These are searched whatever they are.
    roots: Vec<PathBuf>,
    listings: Listings,
    found: Vec<PathBuf>,
}

impl Survey {
    /// Of the part of the project that can be written.
    pub fn of_project(sandbox: &Sandbox) -> Self {
        let project = sandbox.workspace().unwrap_or(&sandbox.project);
        let mut roots: Vec<PathBuf> = sandbox.writable_roots().map(Into::into).collect();
        if project.parent().is_none() {
            roots.clear();
        } else if roots.iter().any(|root| project.starts_with(root)) {
            roots = vec![project.into()];
        }
        roots.retain(|root| root.starts_with(project));
        Self {
            waiting: roots.iter().cloned().collect(),
            roots,
            listings: Listings::load(&sandbox.temp, project),
            found: Vec::new(),
        }
    }

    pub fn of_folder(folder: PathBuf, roots: &[PathBuf]) -> Self {
        Self {
            waiting: [folder].into(),
            roots: roots.into(),
            ..Self::default()
        }
    }

    pub fn roots(&self) -> &[PathBuf] {
        &self.roots
    }

    pub fn is_over(&self) -> bool {
        self.waiting.is_empty()
    }

    /// Searches a few more folders. Returns whether any are left.
    pub fn go_on(&mut self, changes: &mut Changes) -> bool {
        for _ in 0..FOLDERS_PER_STEP {
            let Some(folder) = self.waiting.pop_front() else {
                return false;
            };
            changes.watch_if_spare(&folder);
            self.search(folder);
        }
        !self.is_over()
    }

    pub fn finish(&mut self, changes: &mut Changes) -> Vec<PathBuf> {
        while self.go_on(changes) {}
        std::mem::take(&mut self.found)
    }

    fn search(&mut self, folder: PathBuf) {
        match self.listings.of(&folder) {
            Ok(listing) if listing.is_environment && !self.roots.contains(&folder) => {
                self.found.push(folder);
            }
            Ok(listing) => {
                let in_folder = |name| folder.join(name);
                self.found.extend(listing.protected.iter().map(in_folder));
                self.waiting.extend(listing.folders.iter().map(in_folder));
            }
            Err(error) => match error.kind() {
                ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::InvalidFilename => {}
                // Confined code may have closed it to us, to open it again in the next session.
                _ => self.found.push(folder),
            },
        }
    }

    pub fn save(self) {
        // Without it the next start is only slower.
        drop(self.listings.save());
    }
}
