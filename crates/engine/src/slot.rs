//! A session's name, and all that the engine knows under it. It outlasts any one process.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;

use repld_session::{Command, Launch, Session, TaskId};
use tokio_util::task::AbortOnDropHandle;

use crate::checkpoints::Checkpoint;
use crate::client::Caller;
use crate::inbox::ReaderId;
use crate::program::Program;

pub struct Slot {
    pub program: Program,
    pub launch: Launch,
    pub starter: Arc<Caller>,
    pub init_files: Vec<PathBuf>,
    pub life: Life,
    pub queue: VecDeque<TaskId>,
    /// The task that holds the queue.
    pub front: Option<TaskId>,
    pub running: BTreeSet<TaskId>,
    /// Deferred tasks and triggers, each with what feeds it.
    pub background: BTreeMap<TaskId, Option<AbortOnDropHandle<()>>>,
    /// What the session's code has asked for and still awaits.
    pub calls: BTreeMap<u64, AbortOnDropHandle<()>>,
    /// Tasks that may have output which has not been passed on.
    pub talking: BTreeSet<TaskId>,
    pub stray: Option<TaskId>,
    /// The task that blocks the event loop, and its stack.
    pub blocked: Option<(TaskId, String)>,
    pub modules: BTreeMap<String, ModuleFile>,
    /// Oldest first.
    pub checkpoints: Vec<Checkpoint>,
    /// Tasks whose effects are gone: first those before the last start, then those rolled back.
    pub undone: Vec<Range<TaskId>>,
}

pub enum Life {
    Starting(Session),
    Live {
        session: Session,
        pid: i32,
        description: String,
    },
    /// `by` asked for it, and so needs no event.
    Stopping {
        session: Session,
        how: String,
        by: Option<ReaderId>,
        then: Afterwards,
    },
    /// Only its checkpoints are left.
    Crashed {
        session: Session,
        how: String,
    },
    Ended(String),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Afterwards {
    Remove,
    StayEnded,
    StartAgain,
}

#[derive(Clone)]
pub struct ModuleFile {
    pub path: PathBuf,
    pub modified: i64,
    pub size: u64,
}

impl Slot {
    pub fn new(program: Program, launch: Launch, starter: Arc<Caller>) -> Self {
        Self {
            program,
            launch,
            starter,
            init_files: Vec::new(),
            life: Life::Ended("has not started".into()),
            queue: VecDeque::new(),
            front: None,
            running: BTreeSet::new(),
            background: BTreeMap::new(),
            calls: BTreeMap::new(),
            talking: BTreeSet::new(),
            stray: None,
            blocked: None,
            modules: BTreeMap::new(),
            checkpoints: Vec::new(),
            undone: Vec::new(),
        }
    }

    pub fn session(&self) -> Option<&Session> {
        match &self.life {
            Life::Starting(session) | Life::Live { session, .. } => Some(session),
            Life::Stopping { .. } | Life::Crashed { .. } | Life::Ended(_) => None,
        }
    }

    pub fn send(&self, command: Command) {
        if let Some(session) = self.session() {
            session.send(command);
        }
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.life, Life::Ended(_))
    }

    /// Imported modules whose files have changed. Each is named once, until it is imported again.
    pub fn take_changed_modules(&mut self) -> Vec<String> {
        let has_changed = |_: &String, file: &mut ModuleFile| {
            let stamp = file
                .path
                .metadata()
                .map(|now| (now.mtime() * 1_000_000_000 + now.mtime_nsec(), now.len()));
            stamp.ok() != Some((file.modified, file.size))
        };
        self.modules
            .extract_if(.., has_changed)
            .map(|(name, _)| name)
            .collect()
    }
}
