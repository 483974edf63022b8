//! The driver's side of the conversation with one worker: commands to messages, and messages to reports.

use std::collections::HashMap;
use std::io::PipeWriter;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::checkpoints::Checkpoints;
use super::children::Children;
use super::incoming::{Heard, Incoming};
use super::interrupts::Interrupts;
use super::message::Message;
use super::output_pipe::OutputPipe;
use crate::processes::{self, Moment, interrupt_signal};
use crate::socket::Writer;
use crate::tree::Tree;
use crate::{
    Command, Exit, Input, Lane, Observer, Outcome, Query, Report, Signal, TaskId, aside,
    aside_if_large,
};

pub struct Worker<'a> {
    observer: &'a dyn Observer,
    pub output: OutputPipe,
    control: Writer,
    cells: Writer,
    interrupts: Interrupts,
    children: Children,
    /// Known once the worker can take the interrupt signal, which would kill it before that.
    pid: Option<i32>,
    /// With the moment at which each was sent.
    running: HashMap<TaskId, Moment>,
    /// Held until the worker is ready, so that a task which is cancelled before then never runs.
    unsent: Vec<(TaskId, Lane, Input)>,
    queries: HashMap<u64, oneshot::Sender<Value>>,
    next_query: u64,
    pub checkpoints: Checkpoints,
}

impl<'a> Worker<'a> {
    pub fn new(
        observer: &'a dyn Observer,
        output: OutputPipe,
        control: Writer,
        cells: Writer,
        interrupts: PipeWriter,
    ) -> Self {
        Self {
            observer,
            output,
            control,
            cells,
            interrupts: Interrupts::new(interrupts),
            children: Children::default(),
            pid: None,
            running: HashMap::new(),
            unsent: Vec::new(),
            queries: HashMap::new(),
            next_query: 0,
            checkpoints: Checkpoints::default(),
        }
    }

    pub fn is_busy(&self) -> bool {
        !self.running.is_empty()
    }

    pub fn obey(&mut self, command: Command) {
        match command {
            Command::Run { task, input, lane } => self.run(task, input, lane),
            Command::Answer { task, text } => {
                let size = text.len();
                tell(&self.control, size, &Order::Line { task, text });
            }
            Command::Respond { id, response } => {
                let size = weight(&response);
                tell(&self.control, size, &Order::Respond { id, response });
            }
            Command::Interrupt(task) => self.interrupt(task),
            Command::ForgetCheckpoint(id) => self.checkpoints.forget(id),
            Command::Query { query, reply } => {
                self.queries.retain(|_, waiting| !waiting.is_closed());
                self.next_query += 1;
                let id = self.next_query;
                self.queries.insert(id, reply);
                let size = match &query {
                    Query::Fire { payload, .. } => weight(payload),
                    _ => 0,
                };
                tell(&self.control, size, &Order::Query { id, query });
            }
            Command::Attach(_) | Command::Keys(_) | Command::Resize(_) | Command::Stop { .. } => {}
        }
    }

    fn run(&mut self, task: TaskId, input: Input, lane: Lane) {
        self.running.insert(task, processes::now());
        if lane == Lane::Front {
            self.output.bring_to_front(task, self.observer);
        }
        self.unsent.push((task, lane, input));
        self.send_tasks();
    }

    fn send_tasks(&mut self) {
        if self.pid.is_none() {
            return;
        }
        for (task, lane, input) in self.unsent.drain(..) {
            let mut run = json!({"task": task});
            match input {
                Input::Code(code) => run["code"] = code.into(),
                Input::File(path) => run["file"] = json!(path),
                Input::Tool(tool) => run["tool"] = tool,
                Input::Checkpoint => run["checkpoint"] = true.into(),
                Input::Start | Input::Rollback(_) => {}
            }
            let channel = match lane {
                Lane::Front => &self.cells,
                Lane::Side => &self.control,
            };
            tell(channel, weight(&run), &Order::Run(run));
        }
    }

    /// Returns the session's end if that fails.
    pub fn roll_back(&mut self, task: TaskId, checkpoint: TaskId) -> Option<Exit> {
        if let Some(pid) = self.pid {
            processes::signal(pid, rustix::process::Signal::KILL);
        }
        self.forget_process();
        let Some(copy) = self.checkpoints.pid(checkpoint) else {
            return Some(Exit::Failed(
                "the checkpoint's process has been killed".into(),
            ));
        };
        self.output.bring_to_front(task, self.observer);
        self.checkpoints.resuming = Some(task);
        processes::signal(copy, interrupt_signal());
        None
    }

    pub fn forget_process(&mut self) {
        self.pid = None;
        self.checkpoints.resuming = None;
        self.children = Children::default();
        self.interrupts.forget();
        self.unsent.clear();
        self.running.clear();
        self.queries.clear();
    }

    /// Reports what a worker that has gone said last.
    pub fn hear_the_rest(&mut self, incoming: &mut Incoming) {
        while let Some(heard) = incoming.next_if_waiting() {
            self.hear(heard, None);
        }
        self.output.drain(self.observer);
    }

    pub fn ask_to_exit(&mut self) {
        for task in self.running.keys().copied().collect::<Vec<_>>() {
            self.interrupt(task);
        }
        tell(&self.cells, 0, &Order::Exit {});
    }

    fn interrupt(&mut self, task: TaskId) {
        if let Some(place) = self.unsent.iter().position(|(unsent, ..)| *unsent == task) {
            self.unsent.remove(place);
            return self.end(task, Outcome::Cancelled);
        }
        // Looked for first, as the worker may reap them once it is interrupted.
        if let Some(pid) = self.pid {
            let sent = self.running.get(&task).copied();
            let is_in_front = task == self.output.front();
            let copies = self.checkpoints.pids();
            let front_since = sent.filter(|_| is_in_front);
            if self.children.survey(task, pid, &copies, front_since) {
                tell(&self.control, 0, &Order::Children { task });
            }
        }
        self.interrupts.send(task, self.pid);
    }

    /// When [`Self::follow_up`] next has something to do.
    pub fn follow_up_due(&self) -> Option<Instant> {
        let times = [self.interrupts.repeat_due(), self.children.due()];
        times.into_iter().flatten().min()
    }

    /// Sees interrupts through.
    pub fn follow_up(&mut self) {
        let now = Instant::now();
        if self.interrupts.repeat_due().is_some_and(|due| due <= now) {
            self.interrupts.repeat(self.pid);
        }
        for (task, text) in self.children.follow_up(now) {
            self.observer
                .report(Report::Signal(Signal::BackgroundError { task, text }));
        }
    }

    fn end(&mut self, task: TaskId, outcome: Outcome) {
        self.running.remove(&task);
        self.interrupts.task_ended(task);
        self.observer
            .report(Report::Signal(Signal::Done { task, outcome }));
    }

    /// Returns the worker's end, if that is the news. There is no `tree` once the worker has gone.
    pub fn hear(&mut self, heard: Heard, tree: Option<&mut Tree>) -> Option<Exit> {
        self.output.drain(self.observer);
        let message = match heard {
            Heard::Message(message) => message,
            Heard::Lost(why) => {
                self.say_in_front(&format!("[a message from Python is lost: {why}]\n"));
                return None;
            }
        };
        match message {
            Message::ResumedAs { pid } => {
                let task = self.checkpoints.resuming.take()?;
                tree?.follow(pid);
                for channel in [&self.control, &self.cells] {
                    channel.send_bytes(format!("\0{}\n", task.0).into_bytes());
                }
            }
            // The last words of a worker that has been rolled back.
            _ if self.checkpoints.resuming.is_some() => {}
            Message::Reaped { pid, status } => {
                return tree?
                    .is_following(pid)
                    .then(|| Exit::Status(ExitStatus::from_raw(status)));
            }
            Message::Checkpoint { task, pid } => {
                let pid = find(tree?, pid)?;
                self.checkpoints.add(task, pid);
                self.observer.report(Report::Checkpoint { task, pid });
            }
            Message::Ready { pid, program } => {
                let pid = find(tree?, pid)?;
                self.pid = Some(pid);
                self.send_tasks();
                self.observer.report(Report::Ready { pid, program });
            }
            Message::Image { task, png } => self.observer.report(Report::Image { task, png }),
            Message::Children(claim) => self.children.interrupt(&claim),
            Message::Answer { id, value } => {
                if let Some(reply) = self.queries.remove(&id) {
                    // Whoever asked may have given up.
                    let _ = reply.send(value);
                }
            }
            Message::Done {
                task,
                outcome,
                result,
            } => {
                if let Some(result) = result {
                    self.observer.report(Report::FreshLine(task));
                    self.observer.report(Report::Output {
                        task,
                        bytes: (result + "\n").as_bytes(),
                    });
                }
                self.end(task, outcome);
            }
            Message::Signal(signal) => self.observer.report(Report::Signal(signal)),
        }
        None
    }

    fn say_in_front(&self, text: &str) {
        self.observer.report(Report::Output {
            task: self.output.front(),
            bytes: text.as_bytes(),
        });
    }
}

/// Our number for the worker's own `pid`. In a sandbox, that takes a look at every process.
fn find(tree: &Tree, pid: i32) -> Option<i32> {
    aside(|| tree.find(pid))
}

/// What the worker is told.
#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Order {
    Run(Value),
    Line { task: TaskId, text: String },
    Respond { id: u64, response: Value },
    Query { id: u64, query: Query },
    Children { task: TaskId },
    Exit {},
}

fn tell(channel: &Writer, size: usize, order: &Order) {
    aside_if_large(size, || channel.send(order)).expect("an order has only text for keys");
}

/// About how many bytes its JSON takes.
fn weight(value: &Value) -> usize {
    const PER_VALUE: usize = 16;
    match value {
        Value::String(text) => PER_VALUE + text.len(),
        Value::Array(items) => items.iter().map(weight).sum(),
        Value::Object(fields) => fields.values().map(weight).sum(),
        _ => PER_VALUE,
    }
}
