//! Whether a session has a process, and what is to become of it.

use std::sync::{Arc, OnceLock};

use repld_session::Exit;

use crate::clients::Caller;

#[derive(Clone)]
pub enum Life {
    Starting,
    Live {
        pid: i32,
        description: String,
    },
    Stopping(Stop),
    /// Only its checkpoints are left.
    Crashed {
        how: String,
    },
    Ended {
        how: String,
    },
}

/// A client's wish that a session end.
#[derive(Clone)]
pub struct Stop {
    /// A clause such as "was restarted".
    pub how: &'static str,
    pub by: Option<Arc<Caller>>,
    pub then: Afterwards,
    pub outcome: StopOutcome,
}

/// Set once the process has gone, by when the session itself may have been removed.
pub type StopOutcome = Arc<OnceLock<Exit>>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Afterwards {
    Remove,
    /// For a kill, which gives the program no time to exit, and spares its checkpoints.
    StayEnded,
    StartAgain,
}

impl Life {
    /// Whether its program can be sent anything.
    pub fn is_running(&self) -> bool {
        matches!(self, Self::Starting | Self::Live { .. })
    }

    pub fn has_ended(&self) -> bool {
        matches!(self, Self::Ended { .. })
    }

    pub fn stop(&self) -> Option<&Stop> {
        match self {
            Self::Stopping(stop) => Some(stop),
            _ => None,
        }
    }
}
