//! Watches the files that match a glob.
//!
//! Folders are watched one by one, so that those which cannot match, and the huge ones that tools
//! own, cost nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use notify::event::ModifyKind;
use notify::{EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use repld_sandbox::Sandbox;
use repld_session::aside;
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::glob::Glob;
use super::refusal::Refusal;

/// An editor's save is several operations within a few milliseconds.
const QUIET: Duration = Duration::from_millis(30);
/// A file that is written without pause is still reported this often.
const LONGEST_WAIT: Duration = Duration::from_secs(1);
/// How many of the system's events are looked at in one go.
const BATCH: usize = 1000;

type Heard = notify::Result<notify::Event>;

pub struct Watch {
    watcher: RecommendedWatcher,
    events: mpsc::UnboundedReceiver<Heard>,
    glob: Glob,
    /// Files that match, since a folder that is moved away says nothing of those in it.
    known: BTreeSet<PathBuf>,
    /// A sandbox's hidden folders stay hidden.
    is_readable: Box<dyn Fn(&Path) -> bool + Send + Sync>,
}

/// Files that changed together.
#[derive(Default)]
pub struct Changes {
    /// Each with whether the first thing heard of it was its creation.
    paths: BTreeMap<PathBuf, bool>,
    /// Why some may be missing.
    pub trouble: Option<notify::Error>,
}

impl Changes {
    pub fn into_paths(self) -> impl Iterator<Item = PathBuf> {
        self.paths.into_keys()
    }

    fn add(&mut self, path: PathBuf, is_new: bool) {
        self.paths.entry(path).or_insert(is_new);
    }
}

impl Watch {
    /// Hears of each write, so it also follows a file that stays open. Reading is no change.
    pub(crate) async fn writes(
        folder: PathBuf,
        glob: &str,
        sandbox: Option<Sandbox>,
    ) -> Result<Self, Refusal> {
        let kinds = EventKindMask::CORE | EventKindMask::ACCESS_CLOSE;
        Self::open_off_thread(folder, glob.into(), sandbox, kinds).await
    }

    /// Hears of a file only once it is closed, so a busy log nearby costs nothing. Only Linux
    /// tells of that.
    pub async fn saves(folder: PathBuf, glob: &str) -> Result<Self, Refusal> {
        let mut kinds = EventKindMask::CORE | EventKindMask::ACCESS_CLOSE;
        kinds.set(EventKindMask::MODIFY_DATA, !cfg!(target_os = "linux"));
        Self::open_off_thread(folder, glob.into(), None, kinds).await
    }

    async fn open_off_thread(
        folder: PathBuf,
        glob: String,
        sandbox: Option<Sandbox>,
        kinds: EventKindMask,
    ) -> Result<Self, Refusal> {
        let opening =
            tokio::task::spawn_blocking(move || Self::open(&folder, &glob, sandbox, kinds));
        opening
            .await
            .map_err(|error| Refusal::new("OSError", error))?
    }

    fn open(
        folder: &Path,
        pattern: &str,
        sandbox: Option<Sandbox>,
        kinds: EventKindMask,
    ) -> Result<Self, Refusal> {
        let glob = Glob::new(folder, pattern).map_err(|error| Refusal::new("ValueError", error))?;
        let is_readable: Box<dyn Fn(&Path) -> bool + Send + Sync> = match sandbox {
            Some(sandbox) => Box::new(sandbox.readable()),
            None => Box::new(|_| true),
        };
        if !is_readable(glob.root()) {
            return Err(Refusal::new(
                "PermissionError",
                "the sandbox denied this: the folder is hidden",
            ));
        }
        let refuse = |error| Refusal::new("OSError", format!("cannot watch {pattern}: {error}"));
        let (sender, events) = mpsc::unbounded_channel();
        // Once the watch has been dropped, no one wants its events.
        let hear = move |event| drop(sender.send(event));
        let settings = notify::Config::default().with_event_kinds(kinds);
        let watcher = RecommendedWatcher::new(hear, settings).map_err(refuse)?;
        let root = glob.root().to_owned();
        let mut watch = Self {
            watcher,
            events,
            glob,
            known: BTreeSet::new(),
            is_readable,
        };
        watch.enter(&root, &mut |_| {}).map_err(refuse)?;
        Ok(watch)
    }

    /// Watches a folder and those below it, and names the files that are there already.
    fn enter(&mut self, folder: &Path, found: &mut impl FnMut(PathBuf)) -> notify::Result<()> {
        let is_readable = || {
            folder
                .canonicalize()
                .is_ok_and(|real| (self.is_readable)(&real))
        };
        if !self.glob.may_hold_matches(folder) || !is_readable() {
            return Ok(());
        }
        match self.watcher.watch(folder, RecursiveMode::NonRecursive) {
            Err(error) if matches!(error.kind, notify::ErrorKind::MaxFilesWatch) => {
                return Err(error);
            }
            // It has gone again, or is not ours to read.
            _ => {}
        }
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            let path = entry.path();
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                self.enter(&path, found)?;
            } else if self.glob.matches(&path) {
                self.known.insert(path.clone());
                found(path);
            }
        }
        Ok(())
    }

    fn note(&mut self, event: notify::Event, changes: &mut Changes) -> notify::Result<()> {
        if event.need_rescan() {
            return Err(notify::Error::generic(
                "changes came faster than they could be read",
            ));
        }
        let is_new = matches!(event.kind, EventKind::Create(_));
        let is_rename = matches!(event.kind, EventKind::Modify(ModifyKind::Name(_)));
        for path in event.paths {
            if !path.is_dir() {
                self.note_gone_below(&path, changes);
                if self.glob.matches(&path) {
                    self.known.extend(path.exists().then(|| path.clone()));
                    changes.add(path, is_new);
                }
            } else if is_new || is_rename {
                self.enter(&path, &mut |file| changes.add(file, true))?;
            }
        }
        Ok(())
    }

    /// `path` may have been a folder.
    fn note_gone_below(&mut self, path: &Path, changes: &mut Changes) {
        let below = self
            .known
            .range(path.to_owned()..)
            .take_while(|file| file.starts_with(path));
        let gone: Vec<PathBuf> = below.filter(|file| !file.exists()).cloned().collect();
        for file in gone {
            self.known.remove(&file);
            changes.add(file, false);
        }
    }

    fn concerns_a_match(&self, heard: &Heard) -> bool {
        heard
            .as_ref()
            .is_ok_and(|event| event.paths.iter().any(|path| self.glob.matches(path)))
    }

    /// `None` if the system has stopped telling of changes.
    pub async fn next(&mut self) -> Option<Changes> {
        loop {
            let mut changes = self.gather().await?;
            // A file that came and went was some program's scratch.
            aside(|| {
                changes
                    .paths
                    .retain(|path, was_created| !*was_created || path.exists())
            });
            if !changes.paths.is_empty() || changes.trouble.is_some() {
                return Some(changes);
            }
        }
    }

    /// Waits for a change, and then until things are quiet.
    async fn gather(&mut self) -> Option<Changes> {
        let mut batch = vec![self.events.recv().await?];
        let mut changes = Changes::default();
        let latest = Instant::now() + LONGEST_WAIT;
        let mut quiet_at = Instant::now() + QUIET;
        while !batch.is_empty() {
            if batch.iter().any(|heard| self.concerns_a_match(heard)) {
                quiet_at = latest.min(Instant::now() + QUIET);
            }
            // One event can be a folder with thousands below it.
            aside(|| {
                for heard in batch.drain(..) {
                    if let Err(error) = heard.and_then(|event| self.note(event, &mut changes)) {
                        changes.trouble = Some(error);
                    }
                }
            });
            tokio::select! {
                biased;
                _ = self.events.recv_many(&mut batch, BATCH), if Instant::now() < latest => {}
                () = tokio::time::sleep_until(quiet_at) => {}
            }
        }
        Some(changes)
    }
}
