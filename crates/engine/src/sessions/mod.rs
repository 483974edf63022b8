//! All sessions, by name.

mod checkpoints;
mod life;
mod program;
mod queue;
mod session;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use checkpoints::{Checkpoint, Order};
pub use life::{Afterwards, Life, Stop, StopOutcome};
pub use program::{Abilities, Program, Spec, Variables};
pub use queue::Waiting;
use repld_session::TaskId;
pub use session::{Feeder, Heritage, Session};

use crate::api::{Hint, MAIN, R, text};
use crate::error::Error;
use crate::words::{clip, is_name, list};

/// Starts the named session's program, and sees to it that the program's reports are heard.
pub type Launcher = Box<dyn Fn(&str, &Arc<Spec>) -> repld_session::Session + Send>;

pub struct Sessions {
    all: BTreeMap<String, Session>,
    launcher: Launcher,
    /// No session may start.
    is_closing: bool,
}

/// Whether the session starts on first use, and in the project's folder.
pub fn is_built_in(name: &str) -> bool {
    [MAIN, R].contains(&name)
}

impl Sessions {
    pub fn new(launcher: Launcher) -> Self {
        Self {
            all: BTreeMap::new(),
            launcher,
            is_closing: false,
        }
    }

    pub fn get(&self, name: &str) -> Option<&Session> {
        self.all.get(name)
    }

    pub fn get_mut(&mut self, name: &str) -> Option<&mut Session> {
        self.all.get_mut(name)
    }

    /// As [`get`](Self::get), for a name that a client gave.
    pub fn find(&self, name: &str) -> Result<&Session, Error> {
        self.get(name).ok_or_else(|| self.unknown(name))
    }

    /// Whoever asks this needs no advice on starting one.
    pub fn find_to_stop(&self, name: &str) -> Result<&Session, Error> {
        self.get(name).ok_or_else(|| Error::UnknownSession {
            name: clip(name, 80).into(),
            existing: list(self.all.keys()),
            advice: text!["Nothing was stopped"],
        })
    }

    fn unknown(&self, name: &str) -> Error {
        let mut names = self.all.keys().map(String::as_str).chain([MAIN, R]);
        let advice = match names.find(|other| other.eq_ignore_ascii_case(name)) {
            Some(same) if same == name => text!["It starts on first use"],
            Some(similar) => text![format!("Did you mean {similar:?}? Names keep their case")],
            None if is_name(name) => text![
                Hint::Start(name.into()),
                " starts a Python one; add ",
                Hint::StartArgument,
                " for any other program"
            ],
            None => return Error::BadName(clip(name, 80).into()),
        };
        Error::UnknownSession {
            name: name.into(),
            existing: list(self.all.keys()),
            advice,
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Session)> {
        self.all
            .iter()
            .map(|(name, session)| (name.as_str(), session))
    }

    /// The names of those that have a process.
    pub fn live(&self) -> impl Iterator<Item = &str> {
        let live = self
            .iter()
            .filter(|(_, session)| !session.life().has_ended());
        live.map(|(name, _)| name)
    }

    /// Every session's tasks that have started and not ended, other than background ones.
    pub fn running(&self) -> impl Iterator<Item = TaskId> {
        self.all
            .values()
            .flat_map(|session| session.queue().running())
    }

    /// Whether `text` is a secret that was typed in any session, and nothing else.
    pub fn has_secret(&self, text: &str) -> bool {
        self.all.values().any(|session| session.secrets().has(text))
    }

    /// Says what the session's next process will be. A new name becomes a session that has ended.
    pub fn define(&mut self, name: &str, spec: Spec) {
        let spec = Arc::new(spec);
        match self.get_mut(name) {
            Some(session) => session.set_spec(spec),
            None => drop(self.all.insert(name.into(), Session::new(spec))),
        }
    }

    /// Starts the program of a session that has ended.
    pub fn launch(&mut self, name: &str, next_task: TaskId) {
        if let Some(session) = self.all.get_mut(name) {
            let driver = (self.launcher)(name, session.spec());
            session.begin(driver, next_task);
        }
    }

    /// For a session whose program is a copy of another's.
    pub fn begin_with(&mut self, name: &str, driver: repld_session::Session, next_task: TaskId) {
        if let Some(session) = self.all.get_mut(name) {
            session.begin(driver, next_task);
        }
    }

    pub fn remove(&mut self, name: &str) {
        self.all.remove(name);
    }

    pub fn begin_closing(&mut self) {
        self.is_closing = true;
    }

    pub fn is_closing(&self) -> bool {
        self.is_closing
    }
}
