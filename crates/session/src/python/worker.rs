//! The driver's side of one worker: commands become orders, and messages become reports.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::channels::Channels;
use super::children::Children;
use super::copies::Copies;
use super::handover::{Handover, Purpose};
use super::incoming::{Heard, Incoming};
use super::message::Message;
use super::output_pipe::OutputPipe;
use super::pool_workers;
use super::whereabouts::Inquiry;
use crate::family::Family;
use crate::processes::{self, Moment, interrupt_signal};
use crate::socket::Writer;
use crate::tree::Tree;
use crate::{
    Block, Command, CopyReply, Error, Exit, Input, Lane, Observer, Outcome, PieceKind, Query,
    Report, Signal, Source, TaskId, aside, aside_if_large,
};

/// The worker needs its interpreter lock to free them, and C code may be holding that.
const TIME_TO_FREE_RESULTS: Duration = Duration::from_millis(300);

/// A slow cell's unfinished line, such as a row of dots, is fetched at intervals that double
/// between these.
const FIRST_FLUSH: Duration = Duration::from_millis(100);
const SLOWEST_FLUSH: Duration = Duration::from_secs(2);

/// One count for all workers, as a copy may answer what its source was asked.
static NEXT_QUERY: AtomicU64 = AtomicU64::new(1);

/// What the worker keeps for `_N`, as far as that could be much memory.
enum Results {
    None,
    Held,
    BeingFreed { until: Instant },
}

pub struct Worker<'a> {
    observer: &'a dyn Observer,
    output: OutputPipe,
    channels: Channels,
    children: Children,
    /// Known once the worker can take the interrupt signal, which would kill it before that.
    pid: Option<i32>,
    /// With the moment at which each was sent.
    running: HashMap<TaskId, Moment>,
    latest_cell: TaskId,
    /// When the latest cell's output is next flushed, and the pause before that.
    next_flush: (Instant, Duration),
    results: Results,
    /// Held until the worker is ready, so that a task which is cancelled before then never runs.
    unsent: Vec<(TaskId, Lane, Value)>,
    queries: HashMap<u64, oneshot::Sender<Value>>,
    inquiries: Vec<Inquiry>,
    copies: Copies,
}

impl<'a> Worker<'a> {
    pub fn new(
        observer: &'a dyn Observer,
        output: OutputPipe,
        channels: Channels,
        family: Family,
    ) -> Self {
        Self {
            observer,
            output,
            channels,
            children: Children::default(),
            pid: None,
            running: HashMap::new(),
            latest_cell: TaskId::default(),
            next_flush: (Instant::now(), FIRST_FLUSH),
            results: Results::None,
            unsent: Vec::new(),
            queries: HashMap::new(),
            inquiries: Vec::new(),
            copies: Copies::new(family),
        }
    }

    pub fn is_busy(&self) -> bool {
        !self.running.is_empty()
    }

    pub fn checkpoint_pids(&self) -> Vec<i32> {
        self.copies.pids()
    }

    /// So that both can be waited on at once.
    pub fn output_and_handover(&mut self) -> (&mut OutputPipe, &mut Handover) {
        (&mut self.output, &mut self.channels.handover)
    }

    /// The pid of the copy that is to be this worker, or why there is none. Cancel-safe.
    pub async fn verdict(&mut self) -> Result<i32, String> {
        self.channels.handover.verdict().await
    }

    pub fn obey(&mut self, command: Command) {
        match command {
            Command::Run { task, input, lane } => self.run(task, input, lane),
            Command::Answer { task, text } => {
                let size = text.len();
                tell(&self.channels.control, size, &Order::Line { task, text });
            }
            Command::Respond { id, response } => {
                let size = weight(&response);
                tell(
                    &self.channels.control,
                    size,
                    &Order::Respond { id, response },
                );
            }
            Command::Interrupt(task) => self.interrupt(task),
            Command::ForgetCheckpoint(id) => self.copies.forget(id),
            Command::Copy { source, reply } => self.copy(source, reply),
            Command::HandPipe { id, pipe } => {
                // The code that asked for it finds none, and says so.
                let _ = self.channels.handover.send(Purpose::Pulling, id, &[pipe]);
            }
            Command::Query { query, reply } => self.ask(query, reply),
            Command::Attach(_) | Command::Keys(_) | Command::Resize(_) | Command::Stop { .. } => {}
        }
    }

    fn ask(&mut self, query: Query, reply: oneshot::Sender<Value>) {
        self.queries.retain(|_, waiting| !waiting.is_closed());
        let id = NEXT_QUERY.fetch_add(1, Ordering::Relaxed);
        let mut size = 0;
        match &query {
            Query::Where(_) if self.pid.is_none() => return,
            Query::Where(task) => self
                .inquiries
                .push(Inquiry::new(id, *task == self.latest_cell)),
            Query::Fire { payload, .. } => size = weight(payload),
            _ => {}
        }
        self.queries.insert(id, reply);
        tell(&self.channels.control, size, &Order::Query { id, query });
    }

    fn answer(&mut self, id: u64, value: Value) {
        self.inquiries.retain(|inquiry| inquiry.query != id);
        if let Some(reply) = self.queries.remove(&id) {
            // Whoever asked may have given up.
            let _ = reply.send(value);
        }
    }

    fn copy(&mut self, source: Source, reply: oneshot::Sender<CopyReply>) {
        let handover = &self.channels.handover;
        let ordered = self.copies.order_offshoot(source, handover, &self.output);
        if let Ok((_, Some(tag))) = ordered {
            tell(&self.channels.cells, 0, &Order::Copy { tag });
        }
        // If the copy is no longer wanted, it finds its channels closed.
        let _ = reply.send(ordered.map(|(seed, _)| Box::new(seed) as _));
    }

    /// Also hands over the descriptors that the input needs.
    fn describe(&mut self, task: TaskId, input: Input) -> io::Result<Value> {
        let mut run = json!({"task": task});
        let handover = &self.channels.handover;
        match input {
            Input::Code(code) => run["code"] = code.into(),
            Input::File(path) => run["file"] = json!(path),
            Input::Tool(tool) => run["tool"] = tool,
            Input::Give { expression, pipe } => {
                handover.send(Purpose::Giving, task.0, &[pipe])?;
                run["give"] = expression.into();
            }
            Input::Checkpoint => {
                self.copies.order_checkpoint(task, handover)?;
                run["step"] = "checkpoint".into();
            }
            Input::Start | Input::Rollback(_) => run["step"] = "arrive".into(),
        }
        Ok(run)
    }

    fn run(&mut self, task: TaskId, input: Input, lane: Lane) {
        let mut run = match self.describe(task, input) {
            Ok(run) => run,
            Err(error) => {
                let text = format!("Not run: {}.\n", Error::from(error).explain());
                let bytes = text.as_bytes();
                self.observer.report(Report::Output { task, bytes });
                return self.end(task, Outcome::Error);
            }
        };
        if lane == Lane::Front {
            // A suspended cell may write until the worker begins this one, which only it knows.
            if self.running.contains_key(&self.latest_cell) {
                run["announce"] = true.into();
            } else {
                self.output.bring_to_front(task, self.observer);
            }
            self.latest_cell = task;
            self.next_flush = (Instant::now() + FIRST_FLUSH, FIRST_FLUSH);
        }
        self.running.insert(task, processes::now());
        self.unsent.push((task, lane, run));
        self.send_tasks();
    }

    fn send_tasks(&mut self) {
        if self.pid.is_none() {
            return;
        }
        for (_, lane, run) in self.unsent.drain(..) {
            let channel = match lane {
                Lane::Front => &self.channels.cells,
                Lane::Side => &self.channels.control,
            };
            tell(channel, weight(&run), &Order::Run(run));
        }
    }

    /// Ends the worker, and returns what reads the messages of the next.
    pub fn roll_back(&mut self, task: TaskId, checkpoint: TaskId) -> Result<Incoming, String> {
        if let Some(pid) = self.pid {
            // Stopped first, so that it neither mourns its pools nor starts new ones.
            processes::signal(pid, rustix::process::Signal::STOP);
            aside(|| pool_workers::end_those_of(pid, self.copies.processes()));
            processes::signal(pid, rustix::process::Signal::KILL);
        }
        self.forget_process();
        let (channels, incoming) = self.copies.order_rollback(checkpoint)?;
        self.channels = channels;
        self.results = Results::Held;
        self.run(task, Input::Rollback(checkpoint), Lane::Front);
        Ok(incoming)
    }

    pub fn forget_process(&mut self) {
        self.pid = None;
        self.children = Children::default();
        self.channels.interrupts.forget();
        self.unsent.clear();
        self.running.clear();
        self.queries.clear();
        self.inquiries.clear();
    }

    /// Reports what a worker that has gone said last.
    pub fn hear_the_rest(&mut self, incoming: &mut Incoming) {
        while let Some(heard) = incoming.next_if_waiting() {
            self.hear(heard, None);
        }
        self.output.drain(self.observer);
    }

    /// Has the worker drop old results. Returns whether that may yet bring it under its limit.
    pub fn free_memory(&mut self) -> bool {
        match self.results {
            Results::None => false,
            Results::Held => {
                tell(&self.channels.control, 0, &Order::FreeResults {});
                let until = Instant::now() + TIME_TO_FREE_RESULTS;
                self.results = Results::BeingFreed { until };
                true
            }
            Results::BeingFreed { until } => Instant::now() < until,
        }
    }

    pub fn ask_to_exit(&mut self) {
        self.copies.forget_all();
        for task in self.running.keys().copied().collect::<Vec<_>>() {
            self.interrupt(task);
        }
        tell(&self.channels.cells, 0, &Order::Exit {});
    }

    fn interrupt(&mut self, task: TaskId) {
        if let Some(place) = self.unsent.iter().position(|(unsent, ..)| *unsent == task) {
            self.unsent.remove(place);
            return self.end(task, Outcome::Cancelled);
        }
        // Looked for first, as the worker may reap them once it is interrupted.
        if let Some(pid) = self.pid {
            let sent = self.running.get(&task).copied();
            let is_in_front = task == self.latest_cell;
            let copies = self.copies.pids();
            let front_since = sent.filter(|_| is_in_front);
            if self.children.survey(task, pid, &copies, front_since) {
                tell(&self.channels.control, 0, &Order::Children { task });
            }
        }
        self.channels.interrupts.send(task, self.pid);
    }

    /// When [`Self::follow_up`] next has something to do.
    pub fn follow_up_due(&self) -> Option<Instant> {
        let times = [
            self.channels.interrupts.repeat_due(),
            self.children.due(),
            self.flush_due(),
            self.copies.nudge_due(),
        ];
        let inquiries = self.inquiries.iter().map(|inquiry| inquiry.due);
        times.into_iter().flatten().chain(inquiries).min()
    }

    fn flush_due(&self) -> Option<Instant> {
        let is_running = self.pid.is_some() && self.running.contains_key(&self.latest_cell);
        is_running.then_some(self.next_flush.0)
    }

    /// Sees interrupts, inquiries and unfinished lines through.
    pub fn follow_up(&mut self) {
        let now = Instant::now();
        if self
            .channels
            .interrupts
            .repeat_due()
            .is_some_and(|due| due <= now)
        {
            self.channels.interrupts.repeat(self.pid);
        }
        if self.copies.take_nudge(now)
            && let Some(pid) = self.pid
        {
            processes::signal(pid, interrupt_signal());
        }
        if self.flush_due().is_some_and(|due| due <= now) {
            let pause = SLOWEST_FLUSH.min(self.next_flush.1 * 2);
            self.next_flush = (now + pause, pause);
            // A worker that is not reading has enough of these waiting.
            if self.channels.control.is_flushed() {
                tell(&self.channels.control, 0, &Order::Flush {});
            }
        }
        let due = self.inquiries.iter_mut().find(|inquiry| inquiry.due <= now);
        if let Some((inquiry, pid)) = due.zip(self.pid)
            && let Some(whereabouts) = inquiry.follow_up(pid, &mut self.channels.interrupts)
        {
            let id = inquiry.query;
            self.answer(id, json!(whereabouts));
        }
        for (task, text) in self.children.follow_up(now) {
            self.observer
                .report(Report::Signal(Signal::ProcessesLeft { task, text }));
        }
    }

    fn end(&mut self, task: TaskId, outcome: Outcome) {
        self.running.remove(&task);
        self.channels.interrupts.task_ended(task);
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
            Message::Checkpoint { task, pid } => {
                let pid = tree?.find(pid)?;
                self.copies.note_checkpoint(task, pid);
                self.observer.report(Report::Checkpoint { task, pid });
            }
            Message::Ready { pid, program } => {
                let tree = tree?;
                if let Some(exit) = tree.follow_if_vacant(pid) {
                    return Some(exit);
                }
                let pid = tree.find(pid)?;
                self.pid = Some(pid);
                self.send_tasks();
                self.observer.report(Report::Ready { pid, program });
            }
            Message::Image { task, png, tag } => {
                self.observer.report(Report::Image { task, png, tag });
            }
            Message::HoldsResults {} => self.results = Results::Held,
            Message::FreedResults {} => {
                self.results = Results::None;
                // A sample that is under way may be from before.
                tree?.memory.start_over();
            }
            Message::Children(claim) => self.children.interrupt(&claim),
            Message::Answer { id, value } => self.answer(id, value),
            Message::Done {
                task,
                outcome,
                result,
            } => {
                if let Some(result) = result {
                    self.show_result(task, result);
                }
                self.end(task, outcome);
            }
            Message::Signal(signal) => self.observer.report(Report::Signal(signal)),
        }
        None
    }

    fn show_result(&self, task: TaskId, text: String) {
        let block = Block {
            kind: PieceKind::Repr,
            lines: text.split('\n').count() as u32,
            tag: 0,
        };
        self.observer.report(Report::Block { task, block });
        self.observer.report(Report::Output {
            task,
            bytes: (text + "\n").as_bytes(),
        });
    }

    fn say_in_front(&self, text: &str) {
        self.observer.report(Report::Output {
            task: self.output.front(),
            bytes: text.as_bytes(),
        });
    }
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
    Copy { tag: u64 },
    Flush {},
    FreeResults {},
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
