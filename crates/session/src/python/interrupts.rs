//! Gets an interrupt through to the worker.

use std::collections::HashSet;
use std::io::{PipeWriter, Write};
use std::time::Duration;

use tokio::time::Instant;

use crate::TaskId;
use crate::processes::{self, interrupt_signal};

/// Python sleeps through a signal that comes just before a blocking call, and the worker puts off
/// one that comes at a bad moment. So the signal is repeated, at doubling intervals, until the task
/// ends. The task is interrupted once.
const FIRST_REPEAT: Duration = Duration::from_millis(30);

pub struct Interrupts {
    pipe: PipeWriter,
    unfinished: HashSet<TaskId>,
    last_signal: Instant,
    pause: Duration,
}

impl Interrupts {
    pub fn new(pipe: PipeWriter) -> Self {
        Self {
            pipe,
            unfinished: HashSet::new(),
            last_signal: Instant::now(),
            pause: FIRST_REPEAT,
        }
    }

    /// Without a `worker` that can take the signal, a repeat brings it.
    pub fn send(&mut self, task: TaskId, worker: Option<i32>) {
        // The pipe is full only when the worker has ignored thousands of these.
        let _ = self.pipe.write_all(format!("{}\n", task.0).as_bytes());
        self.unfinished.insert(task);
        self.signal(worker, FIRST_REPEAT);
    }

    fn signal(&mut self, worker: Option<i32>, pause: Duration) {
        if let Some(pid) = worker {
            processes::signal(pid, interrupt_signal());
        }
        self.last_signal = Instant::now();
        self.pause = pause;
    }

    pub fn repeat_due(&self) -> Option<Instant> {
        (!self.unfinished.is_empty()).then(|| self.last_signal + self.pause)
    }

    pub fn repeat(&mut self, worker: Option<i32>) {
        self.signal(worker, self.pause * 2);
    }

    pub fn task_ended(&mut self, task: TaskId) {
        self.unfinished.remove(&task);
    }

    pub fn forget(&mut self) {
        self.unfinished.clear();
    }
}
