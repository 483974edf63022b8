//! Gets an interrupt through to the worker, and to the processes that the task started.

use std::collections::HashSet;
use std::io::{PipeWriter, Write};
use std::time::Duration;

use rustix::process::Signal;
use tokio::time::Instant;

use crate::TaskId;
use crate::processes::{self, Process, Span, interrupt_signal};

/// Python sleeps through a signal that comes just before a blocking call, and the worker puts off one that comes at a
/// bad moment. So the signal is repeated, at doubling intervals, until the task ends. The task is interrupted once.
const FIRST_REPEAT: Duration = Duration::from_millis(30);
const TIME_FOR_CHILDREN: Duration = Duration::from_millis(500);

pub struct Interrupts {
    pipe: PipeWriter,
    unfinished: HashSet<TaskId>,
    last_signal: Instant,
    pause: Duration,
    /// The processes of the last interrupted task, and when to check on them.
    children: Option<(Instant, TaskId, Vec<Process>)>,
}

impl Interrupts {
    pub fn new(pipe: PipeWriter) -> Self {
        Self {
            pipe,
            unfinished: HashSet::new(),
            last_signal: Instant::now(),
            pause: FIRST_REPEAT,
            children: None,
        }
    }

    /// Without a `worker` that can take the signal, a repeat brings it.
    pub fn send(&mut self, task: TaskId, worker: Option<i32>, span: Option<&Span>) {
        // The pipe is full only when the worker has ignored thousands of these.
        let _ = self.pipe.write_all(format!("{}\n", task.0).as_bytes());
        self.unfinished.insert(task);
        // Looked up first, as the worker may reap them once it is interrupted.
        let children = span
            .zip(worker)
            .map(|(span, pid)| span.children_of(pid))
            .unwrap_or_default();
        self.signal(worker, FIRST_REPEAT);
        for child in &children {
            // A shell makes its background jobs ignore SIGINT.
            processes::signal(
                child.pid,
                if child.ignores_sigint {
                    Signal::TERM
                } else {
                    Signal::INT
                },
            );
        }
        self.children =
            (!children.is_empty()).then(|| (Instant::now() + TIME_FOR_CHILDREN, task, children));
    }

    fn signal(&mut self, worker: Option<i32>, pause: Duration) {
        worker.inspect(|pid| processes::signal(*pid, interrupt_signal()));
        (self.last_signal, self.pause) = (Instant::now(), pause);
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
        self.children = None;
    }

    pub fn survivors_due(&self) -> Option<Instant> {
        self.children.as_ref().map(|(time, ..)| *time)
    }

    /// The task whose processes outlived its interrupt, and a sentence that names them.
    pub fn take_survivors(&mut self) -> Option<(TaskId, String)> {
        let (_, task, mut children) = self.children.take()?;
        children.retain(Process::is_alive);
        let names: Vec<_> = children
            .iter()
            .map(|child| format!("{} (pid {})", child.name, child.pid))
            .collect();
        (!names.is_empty()).then(|| {
            (
                task,
                format!(
                    "Processes that {task} started outlived its interrupt: {}",
                    names.join(", ")
                ),
            )
        })
    }
}
