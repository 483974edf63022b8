//! The driver's record of paused copies of the worker, and of which process is the worker now.

use std::collections::HashMap;

use rustix::process::Signal;

use crate::TaskId;
use crate::processes::{self, Process};

#[derive(Default)]
pub struct Checkpoints {
    copies: HashMap<TaskId, Process>,
    /// The rollback whose worker has not yet spoken.
    pub resuming: Option<TaskId>,
}

impl Checkpoints {
    pub fn add(&mut self, id: TaskId, pid: i32) {
        if let Some(copy) = processes::find(pid) {
            self.copies.insert(id, copy);
        }
    }

    pub fn pid(&self, id: TaskId) -> Option<i32> {
        self.copies
            .get(&id)
            .filter(|copy| copy.is_alive())
            .map(|copy| copy.pid)
    }

    pub fn pids(&self) -> Vec<i32> {
        self.copies.keys().filter_map(|id| self.pid(*id)).collect()
    }

    pub fn forget(&mut self, id: TaskId) {
        if let Some(pid) = self.pid(id) {
            processes::signal(pid, Signal::KILL);
        }
        self.copies.remove(&id);
    }
}
