//! What a cell's code and output do not show of its run, and an export needs in order to repeat it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::TaskId;

/// Defines the functions that give a Python session's [`Value::Digest`] and [`State::files`].
pub const DIGEST_IN_PYTHON: &str = include_str!("../worker/repld/export/digest.py");
/// Defines the function that gives an R session's [`State::files`].
pub const DIGEST_IN_R: &str = include_str!("terminal/r/file_digest.R");

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fact {
    /// A Python cell did not reach its end.
    Stopped(Stop),
    /// What was changed from pdb in that statement cannot be repeated.
    Steered(Place),
    /// That line changed something from pdb, at the cell's nth call of `breakpoint()`.
    Typed {
        breakpoint: usize,
        code: String,
    },
    /// That line was typed at R's debugger.
    DebuggerLine(String),
    /// Counts of the last statements that R was given.
    Unfinished {
        /// The one that failed or was cancelled, and those after it on its line.
        stopped: usize,
        /// Those from the line at which the debugger first stopped.
        debugged: usize,
    },
    Left(State),
    /// These ran while the cell did, and may have changed what it worked on.
    Disturbed(Vec<Disturber>),
    /// Variables of the session's environment, whose secrets the task's values may hold.
    Environment(BTreeMap<String, String>),
    /// An error or a cancel kept this many of a terminal input's last lines from being typed.
    UntypedLines(usize),
    /// A line of a terminal input was taken as an answer. This many lines follow it.
    AnswerLine(usize),
    /// For each name such as `_` that the cell mentions, the cell whose result that was.
    Results(BTreeMap<String, TaskId>),
    /// An expression for the value that `pull` gave, unless that is large or may be secret.
    Pulled(Option<String>),
    Deferred(TaskId),
    /// These modules were brought up to date before the cell ran.
    Reloaded(Vec<String>),
    /// That gave these variables of modules, such as `mymod.limit`, new values.
    Redefined(Vec<String>),
    /// We have widened this library's text of a frame.
    Widened(String),
    /// That statement got a new figure, where a script would draw over an earlier cell's.
    NewFigure(Place),
    Figures(FigureUse),
}

/// Where a top-level statement of a cell starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    /// From 1.
    pub line: usize,
    /// In bytes, from 0.
    pub column: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stop {
    /// The statement that raised. If none did, showing the cell's result failed.
    pub place: Option<Place>,
    /// The name of the exception's class.
    pub error: String,
    /// It is a compound statement, and its body had begun.
    pub is_in_body: bool,
    /// The user's own functions that the exception came out of.
    pub calls: Vec<FailedCall>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FailedCall {
    pub name: String,
    /// The function is a module's, not a cell's.
    pub is_in_file: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Disturber {
    pub task: TaskId,
    /// The name of its function, if it has one.
    pub function: String,
    /// A variable that it shares with the cell was not the same at the cell's end as at its start.
    pub has_changed: bool,
}

/// What some code had left behind as its task ended, where running it again may not give that.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct State {
    pub cause: Cause,
    /// With [`Cause::Found`], the name of the function that was at work.
    #[serde(default)]
    pub function: String,
    /// Each that the code may have changed. One in a module is named as `mymod.rows`.
    #[serde(default)]
    pub variables: BTreeMap<String, Value>,
    /// Statements that put the shared generators of random numbers as they were.
    #[serde(default)]
    pub generators: Vec<String>,
    /// A checksum of each file that the code may have changed. A folder's path ends with a slash.
    #[serde(default)]
    pub files: BTreeMap<String, Option<u32>>,
    /// There were too many files to look at them all.
    #[serde(default)]
    pub has_more_files: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// The code was cancelled or changed from a debugger, or is a tool's.
    Unrepeatable,
    /// It failed for want of something, such as a file, that may be there now.
    FailedFromOutside,
    /// It failed beside a module of the user's, which may have been mended since.
    FailedInModule,
    /// It is a `parallel` cell, and did more than look.
    Beside,
    /// Other cells ran while it did.
    Timing,
    /// It is that of the cell's code from there on, which [`Fact::Disturbed`] concerns.
    Disturbed(Place),
    /// The state is not what this task left, but what it began with. That task was at work on it,
    /// or else a trigger that has ended.
    Found(Option<TaskId>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Value {
    /// An expression for the variable's value.
    Rebound(String),
    /// The same, where the variable has kept its object, and only that object can have changed.
    Refilled(String),
    /// A statement that gives a setting, such as `os.environ`, its value.
    SetBy(String),
    Absent,
    /// It is too large to write down, is not data or may be secret. This tells if it is the same.
    Digest(u32),
    /// Nothing tells that.
    Lost,
}

/// A use of matplotlib's figures that a script or a notebook would not treat as a session does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FigureUse {
    /// `plt.show()` closed them. Without a window, it does not in a script.
    Shown,
    /// A notebook would have closed the figure already, or would show it twice.
    KeptOpen,
    /// The figure before was saved, in place of a blank one.
    SavedEarlier,
}
