//! What a cell's code and output do not show of its run, and an export needs in order to repeat it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::TaskId;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fact {
    /// A Python cell did not reach its end.
    Stopped(Stop),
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
    /// We have widened this library's text of a frame.
    Widened(String),
    /// That statement got a new figure, where a script would draw over an earlier cell's.
    NewFigure(Place),
    Figures(FigureUse),
}

/// Where a top-level statement of a cell starts.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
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
    /// After a cancel, each variable that the statement sets or changes. Its value is there as a
    /// literal, unless it has none, is large or may be secret.
    pub variables: BTreeMap<String, Option<String>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FailedCall {
    pub name: String,
    /// The function is a module's, not a cell's.
    pub is_in_file: bool,
    /// It assigns to a global, an attribute or an item.
    pub stores: bool,
    /// The globals and attributes that it mentions.
    pub names: Vec<String>,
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
