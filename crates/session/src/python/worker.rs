//! The driver's side of the conversation with one worker: commands to messages, and messages to reports.

use std::collections::HashMap;
use std::io::PipeWriter;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use futures_util::{FutureExt, Stream, StreamExt};
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::checkpoints::Checkpoints;
use super::interrupts::Interrupts;
use super::message::Message;
use super::output_pipe::OutputPipe;
use crate::processes::{self, Span, interrupt_signal};
use crate::socket::Writer;
use crate::tree::Tree;
use crate::{Command, Exit, Input, Lane, Observer, Outcome, Report, Signal, TaskId};

pub struct Worker<'a> {
    observer: &'a dyn Observer,
    pub output: OutputPipe,
    control: Writer,
    cells: Writer,
    pub interrupts: Interrupts,
    /// Known once the worker can take the interrupt signal, which would kill it before that.
    pid: Option<i32>,
    running: HashMap<TaskId, Span>,
    /// Held until the worker is ready, so that a task which is cancelled before then never runs.
    unsent: Vec<(TaskId, Lane, Value)>,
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
            Command::Run { task, input, lane } => {
                let run = match input {
                    Input::Code(code) => json!({"task": task, "code": code}),
                    Input::File(path) => json!({"task": task, "file": path}),
                    Input::Tool(tool) => json!({"task": task, "tool": tool}),
                    Input::Checkpoint => json!({"task": task, "checkpoint": true}),
                    Input::Start | Input::Rollback(_) => json!({"task": task}),
                };
                let span = Span::from_now();
                self.running.insert(task, span);
                if lane == Lane::Front {
                    if let Some(previous) = self.running.get_mut(&self.output.front()) {
                        previous.end_before(span);
                    }
                    self.output.bring_to_front(task, self.observer);
                }
                self.unsent.push((task, lane, run));
                self.send_tasks();
            }
            Command::Answer { task, text } => {
                tell(&self.control, json!({"line": {"task": task, "text": text}}))
            }
            Command::Respond { id, response } => tell(
                &self.control,
                json!({"respond": {"id": id, "response": response}}),
            ),
            Command::Interrupt(task) => self.interrupt(task),
            Command::ForgetCheckpoint(id) => self.checkpoints.forget(id),
            Command::Query { query, reply } => {
                self.queries.retain(|_, waiting| !waiting.is_closed());
                self.next_query += 1;
                self.queries.insert(self.next_query, reply);
                tell(
                    &self.control,
                    json!({"query": {"id": self.next_query, "query": query}}),
                );
            }
            Command::Attach(_) | Command::Keys(_) | Command::Resize(_) | Command::Stop { .. } => {}
        }
    }

    fn send_tasks(&mut self) {
        if self.pid.is_some() {
            for (_, lane, run) in self.unsent.drain(..) {
                tell(
                    if lane == Lane::Front {
                        &self.cells
                    } else {
                        &self.control
                    },
                    json!({"run": run}),
                );
            }
        }
    }

    /// Returns the session's end if that fails.
    pub fn roll_back(&mut self, task: TaskId, checkpoint: TaskId) -> Option<Exit> {
        self.pid
            .inspect(|pid| processes::signal(*pid, rustix::process::Signal::KILL));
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
        (self.pid, self.checkpoints.resuming) = (None, None);
        self.interrupts.forget();
        self.unsent.clear();
        self.running.clear();
        self.queries.clear();
    }

    pub fn hear_the_rest<L: AsRef<[u8]>, E>(
        &mut self,
        incoming: &mut (impl Stream<Item = Result<L, E>> + Unpin),
    ) {
        while let Some(Some(Ok(line))) = tokio::task::unconstrained(incoming.next()).now_or_never()
        {
            Message::parse(line.as_ref()).map(|message| self.hear(message, None));
        }
        self.output.drain(self.observer);
    }

    pub fn ask_to_exit(&mut self) {
        for task in self.running.keys().copied().collect::<Vec<_>>() {
            self.interrupt(task);
        }
        tell(&self.cells, json!({"exit": {}}));
    }

    fn interrupt(&mut self, task: TaskId) {
        if self
            .unsent
            .extract_if(.., |(unsent, ..)| *unsent == task)
            .count()
            > 0
        {
            self.end(task, Outcome::Cancelled);
        } else {
            self.interrupts
                .send(task, self.pid, self.running.get(&task));
        }
    }

    pub fn repeat_interrupt(&mut self) {
        self.interrupts.repeat(self.pid);
    }

    pub fn name_survivors(&mut self) {
        if let Some((task, text)) = self.interrupts.take_survivors() {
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
    pub fn hear(&mut self, message: Message, tree: Option<&mut Tree>) -> Option<Exit> {
        self.output.drain(self.observer);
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
                let pid = tree?.find(pid)?;
                self.checkpoints.add(task, pid);
                self.observer.report(Report::Checkpoint { task, pid });
            }
            Message::Ready { pid, program } => {
                let pid = tree?.find(pid)?;
                self.pid = Some(pid);
                self.send_tasks();
                self.observer.report(Report::Ready { pid, program });
            }
            Message::Image { task, png } => self.observer.report(Report::Image { task, png }),
            Message::Answer { id, value } => {
                if let Some(reply) = self.queries.remove(&id) {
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

    pub fn say_in_front(&self, text: &str) {
        self.observer.report(Report::Output {
            task: self.output.front(),
            bytes: text.as_bytes(),
        });
    }
}

fn tell(channel: &Writer, message: Value) {
    channel.send_bytes(format!("{message}\n").into_bytes());
}
