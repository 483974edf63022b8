//! What a front gets for a request.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::data::Data;
use super::hints::Hint;
use super::notes::{Note, Notes, Text, Topic};
use super::pushes::{Event, Push};
use super::task_state::TaskState;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Reply {
    /// What the program printed, or what was asked for.
    pub output: String,
    /// What we have to say about it.
    pub notes: Notes,
    pub images: Vec<PathBuf>,
    pub verdict: Verdict,
    pub task: Option<TaskSummary>,
    pub events: Vec<Event>,
    /// It shows events or a prompt, which count as seen only once the front confirms delivery.
    pub needs_confirming: bool,
    /// `output` as data.
    pub data: Option<Data>,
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

impl Reply {
    pub fn text(output: impl Into<String>) -> Self {
        Self {
            output: output.into(),
            ..Self::default()
        }
    }

    pub fn error(verdict: Verdict, message: impl Into<Text>) -> Self {
        Self {
            verdict,
            notes: Note::new(Topic::Error, message).into(),
            ..Self::default()
        }
    }

    pub fn with_data(self, data: Data) -> Self {
        Self {
            data: Some(data),
            ..self
        }
    }

    /// About how many bytes it takes on the wire.
    pub fn size(&self) -> usize {
        self.output.len() + self.data.as_ref().map_or(0, Data::size)
    }

    /// The one flat object that `--json` prints, and that the dashboard reads.
    pub fn to_public_json(&self) -> Value {
        let mut public = json!({
            "output": self.output,
            "notes": self.notes.spell(Hint::as_command),
            "images": self.images,
            "verdict": self.verdict,
        });
        let events = (!self.events.is_empty()).then(|| json!({"events": self.events}));
        let data = self.data.as_ref().map(Data::to_public_json);
        for part in [json!(self.task), json!(events), json!(data)] {
            if let Value::Object(fields) = part {
                for (name, value) in fields {
                    public[name] = value;
                }
            }
        }
        public
    }
}

/// One line from the daemon.
#[derive(Serialize, Deserialize)]
pub enum ToClient {
    Reply {
        id: u64,
        reply: Box<Reply>,
    },
    Push(Push),
    /// Answers a client that asked whether the daemon still runs.
    Pong,
}
