//! What a front gets outside any reply.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::gates::Gate;
use super::task_state::TaskState;

#[derive(Debug, Serialize, Deserialize)]
pub enum Push {
    Event(Event),
    Progress {
        call: u64,
        seconds: f64,
        message: String,
    },
    Activity(Activity),
    GateOpened(Gate),
    GateClosed(String),
    /// The idle agent has tasks that would be lost with the daemon.
    AwaitingWork,
    /// Bytes in Base64.
    Terminal(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Event {
    pub event_id: u64,
    pub kind: String,
    pub content: String,
    pub meta: BTreeMap<String, String>,
}

impl fmt::Display for Event {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "[{} event_id={}", self.kind, self.event_id)?;
        for (key, value) in &self.meta {
            let is_plain = |c: char| c.is_alphanumeric() || "_-./:".contains(c);
            if !value.is_empty() && value.chars().all(is_plain) {
                write!(formatter, " {key}={value}")?;
            } else {
                write!(formatter, " {key}={value:?}")?;
            }
        }
        write!(formatter, "] {}", self.content.trim_end())
    }
}

/// What an onlooker is shown.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Activity {
    Started {
        task_id: String,
        session: String,
        by: String,
        code: String,
        /// The onlooker sent this cell.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        own: bool,
    },
    Output {
        task_id: String,
        text: String,
        /// The text replaces the unfinished line before it.
        redrawn: bool,
    },
    Image {
        task_id: String,
        path: PathBuf,
    },
    Asking {
        task_id: String,
        session: String,
        prompt: String,
        /// The answer must not be shown as it is typed.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        secret: bool,
    },
    Ended {
        task_id: String,
        state: TaskState,
        seconds: f64,
    },
    Event(Event),
}
