//! Watches the files that match a glob.
//!
//! Folders are watched one by one, so that those which cannot match, and the huge ones that tools own, cost nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use globset::{GlobBuilder, GlobMatcher};
use notify::event::ModifyKind;
use notify::{EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use parking_lot::Mutex;
use repld_sandbox::Sandbox;
use serde_json::json;
use tokio::sync::{Notify, mpsc};
use tokio::time::Instant;

use crate::inbox::Draft;
use crate::services::{Origin, Refusal};

/// An editor's save is several operations within a few milliseconds.
const QUIET: Duration = Duration::from_millis(30);
/// A file that is written without pause is still reported this often.
const LONGEST_WAIT: Duration = Duration::from_secs(1);
const SKIPPED_FOLDERS: [&str; 3] = [".git", "node_modules", "__pycache__"];

pub struct Watch {
    watcher: RecommendedWatcher,
    events: mpsc::UnboundedReceiver<notify::Result<notify::Event>>,
    pattern: Pattern,
    /// Files that match, since a folder that is moved away says nothing of those in it.
    known: BTreeSet<PathBuf>,
    /// A sandbox's hidden folders stay hidden.
    is_readable: Box<dyn Fn(&Path) -> bool + Send + Sync>,
}

struct Pattern {
    /// Where watching starts.
    root: PathBuf,
    whole: GlobMatcher,
    /// For the folders below `root`, each with whether it is a wildcard.
    parts: Vec<(GlobMatcher, bool)>,
}

impl Pattern {
    fn new(folder: &Path, glob: &str) -> Result<Self, globset::Error> {
        let is_wild = |part: &str| part.contains(['*', '?', '[', '{']);
        let mut root = folder.canonicalize().unwrap_or_else(|_| folder.into());
        let mut parts = Vec::new();
        for component in Path::new(glob)
            .components()
            .filter(|component| *component != Component::CurDir)
        {
            match root.join(component).canonicalize() {
                // Below `folder` it is watched from there, so that a folder which is removed can come back.
                Ok(deeper)
                    if parts.is_empty()
                        && deeper.is_dir()
                        && !(deeper == root.join(component)
                            && root.starts_with(folder)
                            && matches!(component, Component::Normal(_))) =>
                {
                    root = deeper
                }
                _ => parts.push(component.as_os_str().to_string_lossy().into_owned()),
            }
        }
        if folder.join(glob).is_dir() || glob.ends_with('/') {
            parts.push("**".into());
        }
        let matcher = |glob: &str| {
            GlobBuilder::new(glob)
                .literal_separator(true)
                .build()
                .map(|glob| glob.compile_matcher())
        };
        let whole = matcher(&parts.join("/"))?;
        let parts = parts
            .iter()
            .map(|part| Ok((matcher(part)?, is_wild(part))))
            .collect::<Result<_, _>>()?;
        Ok(Self { root, whole, parts })
    }

    fn matches(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_editors = name.ends_with('~')
            || name.ends_with(".swp")
            || name.ends_with(".swx")
            || name.starts_with(".#");
        !is_editors
            && path
                .strip_prefix(&self.root)
                .is_ok_and(|below| self.whole.is_match(below))
    }

    /// Given that its parent may.
    fn may_hold_matches(&self, folder: &Path) -> bool {
        let Some((depth, name)) = folder
            .strip_prefix(&self.root)
            .ok()
            .and_then(|below| below.iter().enumerate().last())
        else {
            return true;
        };
        let is_unbounded = self
            .parts
            .iter()
            .take(depth + 1)
            .any(|(part, _)| part.glob().glob() == "**");
        let part = self
            .parts
            .get(depth)
            .filter(|(part, _)| depth + 1 < self.parts.len() && part.is_match(name));
        let is_skipped = SKIPPED_FOLDERS.iter().any(|skipped| name == *skipped)
            || ["pyvenv.cfg", "conda-meta"]
                .iter()
                .any(|mark| folder.join(mark).exists());
        matches!(part, Some((_, false))) || (!is_skipped && (is_unbounded || part.is_some()))
    }
}

impl Watch {
    /// Hears of each write, so it also follows a file that stays open. Reading a file is no change.
    pub(crate) async fn writes(
        folder: PathBuf,
        glob: &str,
        sandbox: Option<Sandbox>,
    ) -> Result<Self, Refusal> {
        Self::open(
            folder,
            glob,
            sandbox,
            EventKindMask::CORE | EventKindMask::ACCESS_CLOSE,
        )
        .await
    }

    /// Hears of a file only once it is closed, so a busy log nearby costs nothing. Only Linux tells of that.
    pub async fn saves(folder: PathBuf, glob: &str) -> Result<Self, Refusal> {
        let mut kinds = EventKindMask::CORE | EventKindMask::ACCESS_CLOSE;
        kinds.set(EventKindMask::MODIFY_DATA, !cfg!(target_os = "linux"));
        Self::open(folder, glob, None, kinds).await
    }

    async fn open(
        folder: PathBuf,
        glob: &str,
        sandbox: Option<Sandbox>,
        kinds: EventKindMask,
    ) -> Result<Self, Refusal> {
        let pattern =
            Pattern::new(&folder, glob).map_err(|error| Refusal::new("ValueError", error))?;
        let is_readable: Box<dyn Fn(&Path) -> bool + Send + Sync> = match sandbox {
            Some(sandbox) => Box::new(
                sandbox
                    .readable()
                    .map_err(|error| Refusal::new("OSError", error))?,
            ),
            None => Box::new(|_| true),
        };
        if !is_readable(&pattern.root) {
            return Err(Refusal::new(
                "PermissionError",
                "the sandbox denied this: the folder is hidden",
            ));
        }
        let opening = tokio::task::spawn_blocking(move || {
            let (sender, events) = mpsc::unbounded_channel();
            let settings = notify::Config::default().with_event_kinds(kinds);
            let watcher = RecommendedWatcher::new(move |event| _ = sender.send(event), settings)?;
            let mut watch = Self {
                watcher,
                events,
                pattern,
                known: BTreeSet::new(),
                is_readable,
            };
            watch
                .enter(&watch.pattern.root.clone(), &mut |_| {})
                .map(|()| watch)
        });
        let opened = opening
            .await
            .map_err(|error| Refusal::new("OSError", error))?;
        opened.map_err(|error: notify::Error| {
            Refusal::new("OSError", format!("cannot watch {glob}: {error}"))
        })
    }

    /// Watches a folder and those below it, and names the files that are there already.
    fn enter(&mut self, folder: &Path, found: &mut impl FnMut(PathBuf)) -> notify::Result<()> {
        if !self.pattern.may_hold_matches(folder)
            || !folder
                .canonicalize()
                .is_ok_and(|real| (self.is_readable)(&real))
        {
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
            match entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                true => self.enter(&entry.path(), found)?,
                false if self.pattern.matches(&entry.path()) => {
                    self.known.insert(entry.path());
                    found(entry.path());
                }
                false => {}
            }
        }
        Ok(())
    }

    /// Notes each path with whether its first event was its creation.
    fn note(
        &mut self,
        event: notify::Event,
        changed: &mut BTreeMap<PathBuf, bool>,
    ) -> notify::Result<()> {
        if event.need_rescan() {
            return Err(notify::Error::generic(
                "changes came faster than they could be read",
            ));
        }
        let is_new = matches!(event.kind, EventKind::Create(_));
        for path in event.paths {
            if !path.is_dir() {
                let inside = self
                    .known
                    .range(path.clone()..)
                    .take_while(|file| file.starts_with(&path));
                for gone in inside
                    .filter(|file| !file.exists())
                    .cloned()
                    .collect::<Vec<_>>()
                {
                    self.known.remove(&gone);
                    changed.entry(gone).or_insert(false);
                }
                if self.pattern.matches(&path) && path.exists() {
                    self.known.insert(path.clone());
                }
                changed.entry(path).or_insert(is_new);
            } else if is_new || matches!(event.kind, EventKind::Modify(ModifyKind::Name(_))) {
                self.enter(&path, &mut |file| _ = changed.entry(file).or_insert(true))?;
            }
        }
        Ok(())
    }

    /// The next paths that changed together, and any reason that some may be missing.
    pub async fn next(&mut self) -> Option<(Vec<PathBuf>, Option<notify::Error>)> {
        loop {
            let (mut changed, mut next, mut trouble) =
                (BTreeMap::new(), Some(self.events.recv().await?), None);
            let (mut quiet_at, latest) = (Instant::now() + QUIET, Instant::now() + LONGEST_WAIT);
            while let Some(event) = next {
                if event
                    .as_ref()
                    .is_ok_and(|event| event.paths.iter().any(|path| self.pattern.matches(path)))
                {
                    quiet_at = latest.min(Instant::now() + QUIET);
                }
                trouble = event
                    .and_then(|event| self.note(event, &mut changed))
                    .err()
                    .or(trouble);
                next = tokio::time::timeout_at(quiet_at, self.events.recv())
                    .await
                    .ok()
                    .flatten();
            }
            // A file that came and went was some program's scratch.
            changed.retain(|path, was_created| {
                self.pattern.matches(path) && (!*was_created || path.exists())
            });
            if !changed.is_empty() || trouble.is_some() {
                return Some((changed.into_keys().collect(), trouble));
            }
        }
    }

    /// Changes go on being gathered while the session is slow to take the last, or they would pile up one by one.
    pub(crate) async fn forward(mut self, trigger: Origin) {
        let (changed, has_changed) = (Mutex::new(BTreeSet::new()), Notify::new());
        let gather = async {
            while let Some((paths, trouble)) = self.next().await {
                if let Some(error) = trouble {
                    let content = format!(
                        "The watch {} may have missed changes: {error}",
                        trigger.task
                    );
                    trigger.engine.lock().publish(
                        Draft::new("bg_task_error", content).with("task_id", trigger.task),
                    );
                }
                changed.lock().extend(paths);
                has_changed.notify_one();
            }
        };
        let fire = async {
            loop {
                has_changed.notified().await;
                let paths = std::mem::take(&mut *changed.lock());
                if !paths.is_empty() {
                    trigger
                        .fire(json!(
                            paths
                                .iter()
                                .map(|path| path.to_string_lossy())
                                .collect::<Vec<_>>()
                        ))
                        .await;
                }
            }
        };
        tokio::select! {
            () = gather => {}
            () = fire => {}
        }
    }
}
