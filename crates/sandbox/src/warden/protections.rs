//! Keeps what is protected so, as files change.
//!
//! - What is replaced is protected again at once.
//! - What someone makes between two inputs is protected before the second. What is made while an
//!   input runs is taken to be the session's own, so that `git init` works there.
//! - While something is missing its name is free, so no input may run.

use std::collections::BTreeSet;
use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::changes::{Change, Changes};
use super::lapses::Lapses;
use super::listings::is_real_folder;
use super::mounts::Reach;
use super::occupants::Activity;
use super::survey::Survey;
use super::view::View;
use crate::layout::{self, Access, Entry, Layout, Plan, names};
use crate::paths::{Route, is_named};
use crate::{Sandbox, places};

pub struct Protections<'a> {
    sandbox: &'a Sandbox,
    layout: Layout,
    view: View,
    changes: Changes,
    lapses: Lapses,
    /// The paths that lead to what is protected.
    protected: BTreeSet<PathBuf>,
    /// Where new things to protect are looked for.
    searched: Vec<PathBuf>,
    /// What others have made since the last input.
    arrivals: BTreeSet<PathBuf>,
    is_idle: bool,
    may_have_losses: bool,
}

impl<'a> Protections<'a> {
    pub fn new(sandbox: &'a Sandbox, plan: Plan, view: View, changes: Changes) -> Self {
        Self {
            sandbox,
            layout: plan.layout,
            view,
            changes,
            lapses: Lapses::default(),
            protected: plan.protected.into_iter().collect(),
            searched: Vec::new(),
            arrivals: BTreeSet::new(),
            is_idle: sandbox.waits_for_input,
            may_have_losses: false,
        }
    }

    pub fn queue(&self) -> BorrowedFd<'_> {
        self.changes.queue()
    }

    /// Makes the first mounts, and calls `let_in` as soon as the program can do no harm.
    pub fn establish(
        &mut self,
        survey: &mut Survey,
        let_in: impl Fn() -> io::Result<()>,
    ) -> io::Result<()> {
        self.searched = survey.roots().into();
        self.changes.watch(&self.list_of_places(), false)?;
        for home in self.layout.homes() {
            self.changes.watch(home, false)?;
        }
        self.watch_dot_folders()?;
        self.update(Path::new("/"))?;
        let may_start_early = self.sandbox.waits_for_input && !survey.is_over();
        let frozen = match (self.sandbox.workspace(), may_start_early) {
            (Some(workspace), true) => self.view.freeze(&self.layout, workspace)?,
            _ => None,
        };
        if frozen.is_some() {
            let_in()?;
        }
        let found = survey.finish(&mut self.changes);
        self.protect(found)?;
        match frozen {
            Some(workspace) => workspace.set_writable(true, Reach::Itself),
            None => let_in(),
        }
    }

    /// Readies the sandbox for an input. Returns why that must not run, if so.
    pub fn settle(&mut self) -> io::Result<Option<String>> {
        self.catch_up()?;
        for path in std::mem::take(&mut self.arrivals) {
            self.examine(path)?;
        }
        let loss = self.may_have_losses.then(|| self.find_loss()).flatten();
        self.may_have_losses = loss.is_some();
        self.is_idle = false;
        self.lapses.end_rest();
        let pause = loss.map(|path| {
            format!(
                "Not run: the sandbox was protecting {}, which has been removed, and code could \
                 now put its own there. The session is paused until someone outside makes it \
                 again, even empty, or restarts the session",
                path.display()
            )
        });
        Ok(pause.or_else(|| self.lapses.take_doubt()))
    }

    pub fn is_idle(&self) -> bool {
        self.is_idle
    }

    /// `has_news` says whether any change has come that is not dealt with yet.
    pub fn note_rest(&mut self, has_news: impl Fn(BorrowedFd) -> bool) {
        let activity = Activity::so_far();
        if !has_news(self.queue()) {
            self.lapses.note_rest(activity);
        }
    }

    /// Deals with all changes up to now. An error ends the sandbox.
    pub fn catch_up(&mut self) -> io::Result<()> {
        let mut changes = self.changes.take()?;
        while !changes.is_empty() {
            let mut restored = Vec::new();
            for change in &changes {
                restored.extend(self.hear(change)?);
            }
            if restored.is_empty() {
                break;
            }
            // These came before the mounts were back, or just after.
            let later = self.changes.take()?;
            let around: Vec<&Change> = changes.iter().chain(&later).collect();
            for path in restored {
                self.lapses.judge(&path, &around, self.is_idle)?;
            }
            changes = later;
        }
        Ok(())
    }

    /// Returns the protected paths that had become writable.
    fn hear(&mut self, change: &Change) -> io::Result<Vec<PathBuf>> {
        let path = match change {
            Change::Written(_) => return Ok(Vec::new()),
            Change::Idle => {
                self.is_idle = true;
                return Ok(Vec::new());
            }
            Change::Overflow => return self.start_over(),
            Change::Gone(path) => {
                self.arrivals.remove(path);
                self.note_departure(path);
                path
            }
            Change::Made { path, is_folder } | Change::MovedIn { path, is_folder } => {
                self.note_arrival(path, *is_folder)?;
                path
            }
        };
        if self.layout.within(path).next().is_none() {
            return Ok(Vec::new());
        }
        self.may_have_losses = true;
        let mut restored = self.update(path)?;
        // A link may now lead elsewhere.
        if self.layout.around(path) == Access::Write {
            restored.extend(self.protect(self.protected.iter().cloned().collect())?);
        }
        Ok(restored)
    }

    fn start_over(&mut self) -> io::Result<Vec<PathBuf>> {
        self.may_have_losses = true;
        if self.is_idle {
            self.arrivals.extend(self.searched.iter().cloned());
        }
        let homes = self.layout.homes().flat_map(crate::paths::entries);
        let entries: Vec<PathBuf> = homes.map(|entry| entry.path()).collect();
        entries.iter().for_each(|it| self.layout.note_in_home(it));
        let mut restored = self.update(Path::new("/"))?;
        restored.extend(self.protect(self.protected.iter().cloned().collect())?);
        self.hide_new_places()?;
        self.watch_dot_folders()?;
        self.hide_new_targets()?;
        Ok(restored)
    }

    fn note_departure(&mut self, path: &Path) {
        let is_locked = |(it, entry): &(&Path, &Entry)| {
            **entry == Entry::Real(Access::Read) && self.layout.around(it) == Access::Write
        };
        let locked = self.layout.within(path).filter(is_locked);
        let locked = locked.map(|(it, _)| it.into()).collect();
        self.lapses.note_free(locked);
    }

    fn note_arrival(&mut self, path: &Path, is_folder: bool) -> io::Result<()> {
        self.layout.note_in_home(path);
        let may_lead_to_secrets = match self.layout.depth_in_dot_entry(path) {
            Some(1) if is_folder => {
                self.changes.watch(path, false)?;
                crate::paths::links_in(path).next().is_some()
            }
            Some(1 | 2) => path.is_symlink(),
            _ => false,
        };
        if may_lead_to_secrets {
            self.hide_new_targets()?;
        }
        if path.starts_with(self.list_of_places()) || path == self.sandbox.temp {
            return self.hide_new_places();
        }
        if self.layout.around(path) != Access::Write {
            return Ok(());
        }
        // Only someone outside can have moved it, and what it protects has new names now.
        if is_folder && self.layout.get(path).is_none() && self.view.is_pinned(path) {
            return self.examine(path.into());
        }
        let name = path.file_name().unwrap_or_default().as_bytes();
        let is_telling =
            names::is_protected(name) || names::is_among(name, &names::ENVIRONMENT_MARKS);
        if self.is_idle && (is_folder || is_telling) {
            self.arrivals.insert(path.into());
        }
        Ok(())
    }

    fn watch_dot_folders(&mut self) -> io::Result<()> {
        let mut folders = self.layout.homes().flat_map(layout::dot_folders);
        folders.try_for_each(|folder| self.changes.watch(&folder, false))
    }

    /// Hides what a sandbox that started now would, such as the target of a new dot link.
    fn hide_new_targets(&mut self) -> io::Result<()> {
        let fresh = layout::plan(self.sandbox).layout;
        for (target, entry) in fresh.within(Path::new("/")) {
            if *entry == Entry::Real(Access::Hide) && self.layout.access(target) != Access::Hide {
                for (path, entry) in fresh.within(target) {
                    self.layout.put(path, entry.clone());
                }
                self.update(target)?;
            }
        }
        Ok(())
    }

    fn list_of_places(&self) -> PathBuf {
        places::folder(&self.sandbox.temp)
    }

    fn hide_new_places(&mut self) -> io::Result<()> {
        self.changes.watch(&self.list_of_places(), false)?;
        for place in places::recorded(&self.sandbox.temp) {
            let place = Route::to(&place).end;
            if self.layout.access(&place) != Access::Hide {
                self.layout.set(&place, Access::Hide);
                self.update(&place)?;
            }
        }
        Ok(())
    }

    /// Protects a new file or folder, or what is in it.
    fn examine(&mut self, path: PathBuf) -> io::Result<()> {
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
            return Ok(());
        };
        let name = name.as_bytes();
        let is_at_top = self.sandbox.writable_roots().any(|root| root == folder);
        let is_searched = self.searched.iter().any(|root| path.starts_with(root));
        let found = if path.symlink_metadata().is_err() || !(is_at_top || is_searched) {
            Vec::new()
        } else if names::is_protected(name) || (is_at_top && is_named(&path, names::GISTS)) {
            vec![path]
        } else if names::is_among(name, &names::ENVIRONMENT_MARKS) {
            vec![folder.into()]
        } else if is_searched && is_real_folder(&path) && !names::is_among(name, &names::UNSEARCHED)
        {
            Survey::of_folder(path, &self.searched).finish(&mut self.changes)
        } else {
            Vec::new()
        };
        self.protect(found).map(drop)
    }

    /// Returns the paths that had been writable.
    fn protect(&mut self, mut paths: Vec<PathBuf>) -> io::Result<Vec<PathBuf>> {
        paths.retain(|path| !self.is_exempt(path));
        let count = |layout: &Layout| layout.within(Path::new("/")).count();
        let before = count(&self.layout);
        for path in paths {
            if layout::protect(&mut self.layout, self.sandbox, &path) {
                self.protected.insert(path);
            }
        }
        if count(&self.layout) == before {
            return Ok(Vec::new());
        }
        self.update(Path::new("/"))
    }

    /// A root that is added inside the workspace is treated as any other: only its top is guarded.
    fn is_exempt(&self, path: &Path) -> bool {
        let Some(workspace) = self.sandbox.workspace() else {
            return false;
        };
        let name = path.file_name().unwrap_or_default().as_bytes();
        self.sandbox.policy.writable.iter().any(|root| {
            let is_at_top = path.parent() == Some(root) && names::is_protected(name);
            let is_inside = root != workspace && root.starts_with(workspace);
            is_inside && path.starts_with(root) && !is_at_top
        })
    }

    /// Each folder is watched before its mounts are made, so that no change falls in between.
    fn update(&mut self, top: &Path) -> io::Result<Vec<PathBuf>> {
        let folders = self.layout.within(top).map(|(path, _)| path);
        let folders: BTreeSet<&Path> = folders.flat_map(|it| it.ancestors().skip(1)).collect();
        for folder in folders {
            let is_writable = self.layout.access(folder) == Access::Write;
            self.changes.watch(folder, is_writable)?;
        }
        self.view.update(&self.layout, top)
    }

    /// What has gone with its folder, or had no special name, is simply forgotten.
    fn find_loss(&mut self) -> Option<PathBuf> {
        let mut missing = self.protected.clone();
        missing.retain(|path| path.symlink_metadata().is_err());
        let mut loss = None;
        for path in missing {
            let name = path.file_name().unwrap_or_default().as_bytes();
            let has_power = names::is_protected(name) || is_named(&path, names::GISTS);
            if has_power && path.parent().is_some_and(Path::exists) {
                loss = Some(path);
            } else if !self.sandbox.protected.contains(&path) {
                if self.layout.get(&path) == Some(&Entry::Real(Access::Read)) {
                    self.layout.remove(&path);
                }
                self.lapses.forget(&path);
                self.protected.remove(&path);
            }
        }
        loss
    }
}
