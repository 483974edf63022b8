//! The lookouts that calls with `until` have left behind: one for each client and session.

use std::collections::BTreeMap;

use repld_output::Pattern;
use repld_session::TaskId;
use tokio_util::task::AbortOnDropHandle;

use crate::clients::ReaderId;

#[derive(Default)]
pub struct Lookouts(BTreeMap<(ReaderId, String), State>);

enum State {
    Looking {
        pattern: Pattern,
        _task: AbortOnDropHandle<()>,
    },
    Told(Told),
}

/// A line that an event tells of.
#[derive(Clone, Copy)]
pub struct Told {
    pub event_id: u64,
    pub task: TaskId,
    pub line: usize,
}

impl Lookouts {
    /// Returns the pattern of the one that it replaces, if that was still looking.
    pub fn leave(
        &mut self,
        reader: ReaderId,
        session: &str,
        pattern: Pattern,
        task: AbortOnDropHandle<()>,
    ) -> Option<Pattern> {
        let state = State::Looking {
            pattern,
            _task: task,
        };
        match self.0.insert((reader, session.into()), state)? {
            State::Looking { pattern, .. } => Some(pattern),
            State::Told(_) => None,
        }
    }

    /// A call now looks for `pattern`, so no lookout need. Returns what the last one found.
    pub fn relieve(&mut self, reader: ReaderId, session: &str, pattern: &Pattern) -> Option<Told> {
        let key = (reader, session.into());
        match self.0.get(&key)? {
            State::Told(told) => return Some(*told),
            State::Looking { pattern: other, .. } if other == pattern => self.0.remove(&key),
            State::Looking { .. } => None,
        };
        None
    }

    /// It has found a line, or has nothing more to look at.
    pub fn finish(&mut self, reader: ReaderId, session: &str, told: Option<Told>) {
        let key = (reader, session.into());
        match told {
            Some(told) => self.0.insert(key, State::Told(told)),
            None => self.0.remove(&key),
        };
    }
}
