//! Where a task stands, as users are told it.

use std::fmt;

use serde::{Deserialize, Serialize};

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
    /// A rollback ended it.
    Undone,
    /// Its program quit.
    Exited,
}

impl fmt::Display for TaskState {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}
