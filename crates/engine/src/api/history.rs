//! The cells that a session's state came of, for export.

use std::ops::Range;
use std::path::PathBuf;

use repld_session::{Fact, Launch, State, TaskId};
use serde::{Deserialize, Serialize};

use super::pieces::Piece;
use super::task_state::TaskState;

#[derive(Debug, Serialize, Deserialize)]
pub struct History {
    pub language: Language,
    /// In the order in which they began.
    pub cells: Vec<PastCell>,
    /// No cell has been forgotten.
    pub is_whole: bool,
    /// The session's interpreter, and how it was started.
    pub program: PathBuf,
    pub launch: Launch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Language {
    Python,
    R,
    /// That of a terminal program, which we do not know.
    Other,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct PastCell {
    pub run: PastRun,
    pub code: String,
    pub is_tool_call: bool,
    pub is_parallel: bool,
    /// It has reached an `await`.
    pub has_awaited: bool,
    /// Of a long one, the head, a line that says what is left out, and the tail.
    pub output: String,
    /// How many lines the whole output has.
    pub output_lines: usize,
    pub pieces: Vec<Piece>,
    pub facts: Vec<Fact>,
    pub answers: Vec<PastAnswer>,
    /// The tasks that it deferred.
    pub deferred: Vec<PastRun>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PastRun {
    pub id: TaskId,
    pub state: TaskState,
    /// When it ran, in seconds from now, and so below 0.
    pub time: Range<f64>,
    pub left: Vec<State>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PastAnswer {
    pub prompt: String,
    /// `None` for a password.
    pub text: Option<String>,
    /// It was the rest of an unfinished statement.
    pub is_code: bool,
}
