//! What a reply's text says, as data. Field names are those that `--json` prints.

use std::fmt;
use std::path::PathBuf;

use repld_session::{Ports, Variable};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::gates::Gate;
use super::history::History;
use super::pushes::Activity;
use super::task_state::TaskState;
use super::timeline::Timeline;

#[derive(Debug, Serialize, Deserialize)]
pub enum Data {
    Status(Status),
    Variables(Vec<Variable>),
    Gates(Vec<Gate>),
    History(Box<History>),
    Timeline(Box<Timeline>),
    Log(Vec<Activity>),
    Completions(Vec<String>),
    /// How many of the events that concern an agent it has yet to read.
    Unread(usize),
    /// The wait status of a command that ran in its client's place.
    Ran(i32),
    /// A cancel found nothing to interrupt.
    Idle,
    /// The browser's answer, or what a front made itself.
    Json(Value),
}

impl Data {
    pub fn to_public_json(&self) -> Value {
        match self {
            Self::Status(status) => json!(status),
            Self::Variables(variables) => json!({"variables": variables}),
            Self::Gates(gates) => json!({"gates": gates}),
            Self::Timeline(timeline) => json!(timeline),
            Self::Json(value) => value.clone(),
            Self::History(_)
            | Self::Ran(_)
            | Self::Log(_)
            | Self::Completions(_)
            | Self::Unread(_)
            | Self::Idle => Value::Null,
        }
    }

    /// About how many bytes it takes on the wire, where that can be many.
    pub(super) fn size(&self) -> usize {
        const ROW: usize = 200;
        match self {
            Self::History(history) => {
                let sizes = history
                    .cells
                    .iter()
                    .map(|cell| cell.code.len() + cell.output.len());
                sizes.sum()
            }
            Self::Variables(variables) => variables.len() * ROW,
            // Finding out would cost as much as sending it.
            Self::Json(_) | Self::Timeline(_) => usize::MAX / 2,
            _ => 0,
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Status {
    pub gates: Vec<Gate>,
    /// The flags that confine every session.
    pub sandbox: Option<String>,
    pub pid: u32,
    pub project: PathBuf,
    /// Other than the one that asks.
    pub clients: usize,
    pub sessions: Vec<SessionStatus>,
    pub templates: Vec<repld_session::runs::TemplateStatus>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SessionStatus {
    pub name: String,
    pub state: SessionState,
    pub pid: Option<i32>,
    /// The memory of all its processes but its checkpoints.
    pub bytes: Option<u64>,
    #[serde(flatten)]
    pub ports: Ports,
    pub program: String,
    /// What the program says that it is, or how it ended.
    pub detail: String,
    /// The flags that confine this session alone.
    pub sandbox: Option<String>,
    pub tasks: Vec<TaskStatus>,
    pub checkpoints: Vec<CheckpointStatus>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SessionState {
    Starting,
    Idle,
    Busy,
    #[serde(rename = "waiting for input")]
    Asking,
    Stopping,
    Ended,
}

impl fmt::Display for SessionState {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct TaskStatus {
    pub task_id: String,
    pub state: TaskState,
    pub seconds: f64,
    pub label: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct CheckpointStatus {
    pub label: String,
    pub pid: i32,
    pub bytes: u64,
}
