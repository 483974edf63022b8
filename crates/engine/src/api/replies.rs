//! What a front gets: replies, and pushes outside any reply.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Gate, Notes};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Reply {
    /// What the program printed, or what was asked for.
    pub output: String,
    /// What we have to say about it.
    pub notes: Notes,
    pub images: Vec<PathBuf>,
    pub verdict: Verdict,
    #[serde(flatten)]
    pub task: Option<TaskSummary>,
    /// Events that this reply carries. They stay unseen until the call is confirmed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub events: Vec<Event>,
    /// `output` as data.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<serde_json::Value>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Done, or waiting for input.
    #[default]
    Ok,
    /// The code raised, or the session died.
    Failed,
    /// The request itself was wrong.
    Refused,
    Running,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskState {
    Queued,
    Running,
    #[serde(rename = "waiting for input")]
    Asking,
    Done,
    Failed,
    Cancelled,
    /// It never ran.
    Dropped,
    /// Its session died.
    Lost,
    Undone,
    /// Its program quit.
    Exited,
}

impl std::fmt::Display for TaskState {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct TaskSummary {
    pub task_id: String,
    pub done: bool,
    pub state: TaskState,
    pub spill_path: Option<PathBuf>,
    /// The prompt, when it asks for the rest of a statement.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub continuation: Option<String>,
    /// Of a shell's command, or of the program if it ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit_status: Option<i32>,
}

#[derive(Serialize, Deserialize)]
pub struct History {
    pub language: String,
    pub cells: Vec<PastCell>,
    /// No cell has been forgotten.
    pub is_whole: bool,
}

#[derive(Serialize, Deserialize)]
pub struct PastCell {
    pub code: String,
    pub is_tool_call: bool,
    pub succeeded: bool,
    pub output: String,
    pub images: Vec<PathBuf>,
}

impl Reply {
    pub fn text(output: impl Into<String>) -> Self {
        Self {
            output: output.into(),
            ..Self::default()
        }
    }

    pub fn error(verdict: Verdict, message: impl ToString) -> Self {
        Self {
            verdict,
            notes: [message.to_string()].into_iter().collect(),
            ..Self::default()
        }
    }

    /// As users and the dashboard read it. Topics of notes are for our own fronts alone.
    pub fn to_public_json(&self) -> serde_json::Value {
        let mut value = serde_json::json!(self);
        value["notes"] = self.notes.texts().into();
        value
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Event {
    pub event_id: u64,
    pub kind: String,
    pub content: String,
    pub meta: BTreeMap<String, String>,
}

impl std::fmt::Display for Event {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "[{} event_id={}", self.kind, self.event_id)?;
        for (key, value) in &self.meta {
            let is_word = !value.is_empty()
                && value
                    .chars()
                    .all(|c| c.is_alphanumeric() || "_-./:".contains(c));
            if is_word {
                write!(formatter, " {key}={value}")
            } else {
                write!(formatter, " {key}={value:?}")
            }?;
        }
        write!(formatter, "] {}", self.content.trim_end())
    }
}

#[derive(Serialize, Deserialize)]
pub enum ToClient {
    Reply { id: u64, reply: Reply },
    Push(Push),
}

/// Sent to a client outside any reply.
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
    /// Bytes in Base64.
    Terminal(String),
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Activity {
    Started {
        task_id: String,
        session: String,
        by: String,
        code: String,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        own: bool,
    },
    /// `redrawn` says that the text replaces the unfinished line before it.
    Output {
        task_id: String,
        text: String,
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
    },
    Ended {
        task_id: String,
        state: TaskState,
        seconds: f64,
    },
    Event(Event),
}
