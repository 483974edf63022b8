//! What a person's page asks, and is shown. `src/dashboard/page/types.d.ts` has the same shapes.

use repld_session::TaskId;
use serde::{Deserialize, Serialize};

use super::data::SessionStatus;
use super::gates::Gate;
use super::history::Language;
use super::task_state::TaskState;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TimelineRequest {
    /// Only what concerns this session.
    pub session: Option<String>,
    pub part: TimelinePart,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TimelinePart {
    /// The last page, and every task that has not ended.
    Latest,
    Before(TaskId),
    /// What has changed. If nothing has, the reply waits a while.
    Since(Cursor),
}

/// How far an onlooker has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    pub revision: u64,
    pub happening: u64,
    /// Moves when a gate opens.
    pub event: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Timeline {
    pub cells: Vec<TimelineCell>,
    pub happenings: Vec<Happening>,
    /// Where this page starts, if there are tasks before it.
    pub earlier: Option<TaskId>,
    pub cursor: Cursor,
    /// Some changes did not fit, and follow.
    pub is_behind: bool,
    pub overview: Overview,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct TimelineCell {
    pub id: TaskId,
    /// Of two copies of a cell, the one with the greater revision is the newer.
    pub revision: u64,
    pub session: String,
    pub by: String,
    pub kind: CellKind,
    pub state: TaskState,
    /// A rollback has taken away what it did.
    pub is_undone: bool,
    /// Why it ended as it did, and what other clients did to it.
    pub remarks: Vec<String>,
    /// Seconds since it began.
    pub age: f64,
    pub seconds: f64,
    pub language: Language,
    pub code: String,
    /// [`Look::Code`] gives all of it.
    pub is_code_cut: bool,
    pub output: Vec<Shown>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CellKind {
    Code,
    Deferred,
    Trigger,
    Scratch,
    /// What repld did for a client, such as a checkpoint. Its code only describes it.
    Step,
}

/// Part of what a task has put out. Files go by their names.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Shown {
    Text(FoldedText),
    Image {
        name: String,
    },
    Html {
        name: String,
        /// The same value, as the agent read it.
        text: Option<FoldedText>,
    },
}

/// The two ends of a stretch of output. [`Look::Lines`] gives the rest.
#[derive(Debug, Serialize, Deserialize)]
pub struct FoldedText {
    pub first_line: usize,
    pub head: String,
    pub hidden_lines: usize,
    pub tail: String,
    pub has_cut_line: bool,
}

/// Something in the timeline that is no task, such as an event or a session's end.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Happening {
    pub number: u64,
    /// It came before this task, and after all earlier ones had been sent.
    pub before: TaskId,
    pub unix_seconds: f64,
    pub session: Option<String>,
    pub kind: String,
    pub text: String,
}

/// How things stand now.
#[derive(Debug, Serialize, Deserialize)]
pub struct Overview {
    pub project: String,
    pub sandbox: Option<String>,
    /// The daemon is ending its sessions, and is about to exit.
    pub is_closing: bool,
    pub sessions: Vec<SessionView>,
    pub gates: Vec<GateView>,
    pub prompts: Vec<PromptView>,
    /// Tasks that were cancelled a while ago, and still run.
    pub unstopped: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SessionView {
    /// Without memory and ports, and with only the first of many tasks.
    pub status: SessionStatus,
    pub more_tasks: usize,
    pub has_screen: bool,
    pub has_variables: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct GateView {
    pub gate: Gate,
    pub asker: Asker,
    pub seconds_left: Option<f64>,
    pub is_secret: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct PromptView {
    pub id: PromptId,
    pub asker: Asker,
    pub text: String,
    pub is_secret: bool,
    pub is_continuation: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Asker {
    pub task: TaskId,
    pub session: String,
    pub client: String,
    /// The telling line of the task's code.
    pub label: String,
}

/// One prompt of one task, so that a late answer cannot land on the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PromptId {
    pub task: TaskId,
    pub number: u64,
}

/// A closer look, which marks nothing as seen by anyone.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Look {
    /// All of a task's code.
    Code(TaskId),
    /// A page of a task's output, or of its lines that hold some text.
    Lines {
        task: TaskId,
        first: usize,
        containing: Option<String>,
    },
    /// The path of the file with a task's output.
    OutputFile(TaskId),
    Screen(String),
    Variables(String),
}
