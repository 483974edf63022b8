//! The cells that a person has typed in the console, and which agents know of them.

use std::collections::VecDeque;

use repld_session::TaskId;

use crate::clients::ReaderId;

/// Each with the readers that have been told of it.
#[derive(Default)]
pub struct Typed(VecDeque<(TaskId, Vec<ReaderId>)>);

impl Typed {
    /// How many are remembered.
    pub const LIMIT: usize = 100;

    pub fn add(&mut self, cell: TaskId) {
        if self.0.len() == Self::LIMIT {
            self.0.pop_front();
        }
        self.0.push_back((cell, Vec::new()));
    }

    /// Those that this reader has not been told of, which it now is.
    pub fn take_untold(&mut self, reader: ReaderId) -> Vec<TaskId> {
        let mut untold = Vec::new();
        for (cell, told) in &mut self.0 {
            if !told.contains(&reader) {
                told.push(reader);
                untold.push(*cell);
            }
        }
        untold
    }
}
