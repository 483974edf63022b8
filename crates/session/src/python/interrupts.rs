//! Gets an interrupt through to the worker.

use std::collections::HashSet;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use tokio::time::Instant;

use crate::TaskId;
use crate::processes::{self, interrupt_signal};

/// Python sleeps through a signal that comes just before a blocking call, and the worker puts off
/// one that comes at a bad moment. So the signal is repeated, at doubling intervals, until the task
/// ends. The task is interrupted once.
const FIRST_REPEAT: Duration = Duration::from_millis(30);

pub struct Interrupts {
    channel: UnixStream,
    unfinished: HashSet<TaskId>,
    last_signal: Instant,
    pause: Duration,
}

impl Interrupts {
    pub fn new(channel: UnixStream) -> Self {
        Self {
            channel,
            unfinished: HashSet::new(),
            last_signal: Instant::now(),
            pause: FIRST_REPEAT,
        }
    }

    /// Without a `worker` that can take the signal, a repeat brings it.
    pub fn send(&mut self, task: TaskId, worker: Option<i32>) {
        // The channel is full only when the worker has ignored thousands of these.
        let _ = self.channel.write_all(format!("{}\n", task.0).as_bytes());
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

    /// What the worker's signal handlers have written back.
    pub fn take_replies(&mut self) -> String {
        let mut bytes = Vec::new();
        // It ends with an error once there is nothing more for now.
        let _ = (&self.channel).take(1 << 20).read_to_end(&mut bytes);
        String::from_utf8_lossy(&bytes).into()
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
