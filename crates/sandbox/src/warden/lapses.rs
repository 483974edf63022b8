//! Judges the time for which a protected path was open, once it is protected again.
//!
//! The kernel does not say who changed a file. So what counts is whether confined code ran then.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::changes::Change;
use super::occupants::{self, Activity};

#[derive(Default)]
pub struct Lapses {
    /// Protected names that are free, each with how much had run when it became so, if we know.
    free: BTreeMap<PathBuf, Option<Activity>>,
    at_rest: Option<Rest>,
    /// What confined code may have made, as yet untold.
    doubtful: BTreeSet<PathBuf>,
}

/// How much had run at a moment since the last input when there was no news.
struct Rest {
    activity: Activity,
    /// When it was first seen to be that much.
    since: SystemTime,
}

impl Lapses {
    pub fn note_free(&mut self, paths: Vec<PathBuf>) {
        if paths.is_empty() {
            return;
        }
        let now = Some(Activity::so_far());
        let at_rest = self.at_rest.as_ref().map(|rest| rest.activity.clone());
        for path in paths {
            // Whoever has taken it again before we heard may have come to rest by now.
            let is_taken = path.symlink_metadata().is_ok();
            let then = if is_taken { &at_rest } else { &now };
            self.free.entry(path).or_insert_with(|| then.clone());
        }
    }

    pub fn note_rest(&mut self, activity: Activity) {
        if self.rest_at(&activity).is_none() {
            let since = SystemTime::now();
            self.at_rest = Some(Rest { activity, since });
        }
    }

    pub fn end_rest(&mut self) {
        self.at_rest = None;
    }

    fn rest_at(&self, activity: &Activity) -> Option<&Rest> {
        self.at_rest.as_ref().filter(|it| it.activity == *activity)
    }

    /// Code that lies in wait can write a draft and be at rest again before that is renamed. So the
    /// rest must be older than the file.
    fn has_rested_since_birth_of(&self, path: &Path) -> bool {
        let birth = path.symlink_metadata().and_then(|about| about.created());
        self.rest_at(&Activity::so_far())
            .is_some_and(|rest| birth.is_ok_and(|birth| rest.since < birth))
    }

    pub fn forget(&mut self, path: &Path) {
        self.free.remove(path);
    }

    /// `changes` are those since just before it was open. An error ends the sandbox.
    pub fn judge(&mut self, path: &Path, changes: &[&Change], is_idle: bool) -> io::Result<()> {
        let is_busy = || !is_idle || occupants::are_active();
        let is_save = |it: &&Change| matches!(it, Change::MovedIn { path: to, .. } if to == path);
        // Whoever saves by rename has finished writing by then.
        let mut after_save = changes.iter().skip_while(|it| !is_save(it));
        let is_written = after_save.any(|it| matches!(it, Change::Written(file) if file == path));
        if (is_written && is_busy()) || occupants::hold_open(path) {
            return Err(io::Error::other(format!(
                "{} was replaced, and was opened before the sandbox could protect it again. \
                 Check it before you use it",
                path.display()
            )));
        }
        let is_doubtful = match self.free.remove(path) {
            Some(then) => then != Some(Activity::so_far()) || is_busy(),
            None => changes.iter().any(is_save) && !self.has_rested_since_birth_of(path),
        };
        if is_doubtful {
            self.doubtful.insert(path.into());
        }
        Ok(())
    }

    /// Why the next input must not run. Each doubt is told once.
    pub fn take_doubt(&mut self) -> Option<String> {
        let paths = std::mem::take(&mut self.doubtful);
        let shown: Vec<_> = paths.iter().map(|it| it.display().to_string()).collect();
        (!shown.is_empty()).then(|| {
            format!(
                "Not run: the sandbox paused this session, as {} was replaced, and code that ran \
                 here may have written it. It is protected again. Have a person check it; the \
                 next input will run",
                shown.join(", ")
            )
        })
    }
}
