//! All that the engine knows under one session's name. It outlasts any one process.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use repld_output::Secrets;
use repld_session::{Command, Exit, Input, Lane, Query, TaskId};
use tokio_util::task::AbortOnDropHandle;

use super::checkpoints::{Checkpoint, Checkpoints, Order};
use super::life::{Afterwards, Life, Stop, StopOutcome};
use super::program::{Abilities, Spec};
use super::queue::{Queue, Waiting};
use crate::clients::Caller;

/// What calls a trigger, such as a watch on files. Dropping it ends that.
pub type Feeder = Box<dyn Send>;

/// What a fork's state came of before it was forked.
#[derive(Clone, Default)]
pub struct Heritage {
    pub cells: Vec<TaskId>,
    /// Some are no longer kept.
    pub has_gaps: bool,
}

pub struct Session {
    /// Of the current process; while that stops, of the next.
    spec: Arc<Spec>,
    init_files: Vec<PathBuf>,
    life: Life,
    /// There until the program and its checkpoints have gone.
    driver: Option<repld_session::Session>,
    queue: Queue,
    /// Deferred tasks and triggers.
    background: BTreeMap<TaskId, Option<Feeder>>,
    /// What the session's code has asked of the engine, and still awaits.
    calls: BTreeMap<u64, (TaskId, AbortOnDropHandle<()>)>,
    /// The copies in which scratch cells run.
    scratches: BTreeMap<TaskId, repld_session::Session>,
    /// Tasks that may have output which has not been passed on.
    talking: BTreeSet<TaskId>,
    /// The task that takes output whose own task is no longer kept.
    stray: Option<TaskId>,
    /// The task that blocks the event loop, and its stack.
    blocked: Option<(TaskId, String)>,
    /// What the program says of code that differs from its files.
    stale: Option<String>,
    checkpoints: Checkpoints,
    heritage: Heritage,
    secrets: Arc<Secrets>,
    /// The client that last sent keys.
    typist: Option<Arc<Caller>>,
}

/// Its life.
impl Session {
    pub(super) fn new(spec: Arc<Spec>) -> Self {
        Self {
            spec,
            init_files: Vec::new(),
            life: Life::Ended {
                how: "has not started".into(),
            },
            driver: None,
            queue: Queue::default(),
            background: BTreeMap::new(),
            calls: BTreeMap::new(),
            scratches: BTreeMap::new(),
            talking: BTreeSet::new(),
            stray: None,
            blocked: None,
            stale: None,
            checkpoints: Checkpoints::default(),
            heritage: Heritage::default(),
            secrets: Arc::default(),
            typist: None,
        }
    }

    pub fn spec(&self) -> &Arc<Spec> {
        &self.spec
    }

    pub(super) fn set_spec(&mut self, spec: Arc<Spec>) {
        self.spec = spec;
    }

    pub fn abilities(&self) -> Abilities {
        self.spec.program.abilities()
    }

    pub fn life(&self) -> &Life {
        &self.life
    }

    pub fn init_files(&self) -> &[PathBuf] {
        &self.init_files
    }

    /// Returns whether it is new.
    pub fn add_init_file(&mut self, file: &Path) -> bool {
        let is_new = !self.init_files.iter().any(|known| known == file);
        if is_new {
            self.init_files.push(file.into());
        }
        is_new
    }

    /// `next_task` is the id that the engine will give out next.
    pub(super) fn begin(&mut self, driver: repld_session::Session, next_task: TaskId) {
        self.driver = Some(driver);
        self.life = Life::Starting;
        self.typist = None;
        self.heritage = Heritage::default();
        let first_task = self.queue.waiting().min().unwrap_or(next_task);
        self.checkpoints.start_over(first_task);
    }

    /// Whether its program has ever been started.
    pub fn has_run(&self) -> bool {
        self.checkpoints.first_task() != TaskId::default()
    }

    pub fn mark_ready(&mut self, pid: i32, description: String) {
        if self.life.is_running() {
            self.life = Life::Live { pid, description };
        }
    }

    /// Dropped unless the program is running. Its exit then accounts for what was sent.
    pub fn send(&self, command: Command) {
        let task = match &command {
            Command::Answer { task, .. } | Command::Interrupt(task) => Some(*task),
            Command::Query {
                query: Query::Where(task),
                ..
            } => Some(*task),
            _ => None,
        };
        self.send_for(task.unwrap_or_default(), command);
    }

    /// To the process in which that task runs.
    pub fn send_for(&self, task: TaskId, command: Command) {
        if let Some(copy) = self.scratches.get(&task) {
            return copy.send(command);
        }
        if let Some(driver) = self.driver.as_ref().filter(|_| self.life.is_running()) {
            driver.send(command);
        }
    }

    /// Returns `None` if there is no process to stop.
    pub fn stop(
        &mut self,
        how: &'static str,
        by: Option<&Arc<Caller>>,
        then: Afterwards,
    ) -> Option<StopOutcome> {
        let force = then == Afterwards::StayEnded;
        self.driver.as_ref()?.send(Command::Stop { force });
        let under_way = self.life.stop().map(|stop| stop.outcome.clone());
        let outcome = under_way.unwrap_or_default();
        self.life = Life::Stopping(Stop {
            how,
            by: by.cloned(),
            then,
            outcome: outcome.clone(),
        });
        Some(outcome)
    }

    /// The program has gone, and perhaps left checkpoints.
    pub fn mark_exited(&mut self, exit: &Exit, how: String, has_checkpoints: bool) {
        if let Some(stop) = self.life.stop() {
            stop.outcome.get_or_init(|| exit.clone());
            // After a crash they stay, as a client that has not heard of it may send one again.
            self.secrets = Arc::default();
        }
        self.forget_process();
        if has_checkpoints {
            self.life = Life::Crashed { how };
        } else {
            self.life = Life::Ended { how };
            self.driver = None;
            self.checkpoints.clear();
        }
    }

    fn forget_process(&mut self) {
        self.stale = None;
        self.blocked = None;
        self.calls.clear();
    }
}

/// Its work. Nothing else changes the queue.
impl Session {
    pub fn queue(&self) -> &Queue {
        &self.queue
    }

    pub fn enqueue(&mut self, waiting: Waiting) {
        self.queue.push_back(waiting);
    }

    /// For what must run before any client's input, such as an init file.
    pub fn enqueue_first(&mut self, waiting: Waiting) {
        self.queue.push_front(waiting);
    }

    /// Sends the next input to the program, if it is its turn. `holds_queue` says whether the
    /// front task still keeps it waiting.
    pub fn start_next(&mut self, holds_queue: impl Fn(TaskId) -> bool) -> Option<TaskId> {
        if !self.life.is_running() {
            return None;
        }
        if self.queue.front().is_some_and(|front| !holds_queue(front)) {
            self.queue.release_front();
        }
        let Waiting { id, input, .. } = self.queue.start_next()?;
        self.send(Command::Run {
            task: id,
            input,
            lane: Lane::Front,
        });
        Some(id)
    }

    /// Sends an input to the program at once, past the queue.
    pub fn start_beside(&mut self, id: TaskId, input: Input) {
        self.queue.start_beside(id);
        self.send(Command::Run {
            task: id,
            input,
            lane: Lane::Side,
        });
    }

    /// Sends an input to a copy of the program, which ends with the task.
    pub fn start_in_copy(&mut self, id: TaskId, input: Input, copy: repld_session::Session) {
        self.queue.start_beside(id);
        copy.send(Command::Run {
            task: id,
            input,
            lane: Lane::Front,
        });
        self.scratches.insert(id, copy);
    }

    /// Takes out a task that has ended. If it was a cell that failed, `failed_sender` is its
    /// sender, and what they queued behind it is taken out too and returned, in order.
    pub fn remove_task(&mut self, id: TaskId, failed_sender: Option<&Arc<Caller>>) -> Vec<TaskId> {
        if self.scratches.remove(&id).is_some() {
            self.calls.retain(|_, (task, _)| *task != id);
        }
        if self.background.remove(&id).is_some() {
            return Vec::new();
        }
        self.queue.remove(id, failed_sender)
    }

    pub fn take_waiting(&mut self) -> Vec<TaskId> {
        self.queue.take_waiting()
    }

    pub fn add_background(&mut self, id: TaskId) {
        self.background.insert(id, None);
    }

    /// Background work that asks for input is a cell beside the others from then on.
    pub fn bring_forward(&mut self, id: TaskId) {
        if self.background.remove(&id).is_some() {
            self.queue.start_beside(id);
        }
    }

    /// Keeps `feeder` for as long as the trigger lasts.
    pub fn feed(&mut self, trigger: TaskId, feeder: Feeder) {
        if let Some(place) = self.background.get_mut(&trigger) {
            *place = Some(feeder);
        }
    }

    pub fn background(&self) -> impl DoubleEndedIterator<Item = TaskId> {
        self.background.keys().copied()
    }

    /// Whether the program has this task in hand.
    pub fn is_working_on(&self, id: TaskId) -> bool {
        self.queue.is_running(id) || self.background.contains_key(&id)
    }

    /// Every task that has not ended: running, then waiting, then in the background.
    pub fn open_tasks(&self) -> impl Iterator<Item = TaskId> {
        self.queue
            .running()
            .chain(self.queue.waiting())
            .chain(self.background())
    }

    pub fn add_call(&mut self, id: u64, task: TaskId, serving: AbortOnDropHandle<()>) {
        self.calls.insert(id, (task, serving));
    }

    pub fn remove_call(&mut self, id: u64) {
        self.calls.remove(&id);
    }
}

/// What there is to say of it.
impl Session {
    /// Returns how many tasks are talking.
    pub fn add_talking(&mut self, id: TaskId) -> usize {
        self.talking.insert(id);
        self.talking.len()
    }

    /// Forgets the tasks that have no news, and returns the rest.
    pub fn talking(&mut self, has_news: impl Fn(TaskId) -> bool) -> Vec<TaskId> {
        self.talking.retain(|id| has_news(*id));
        self.talking.iter().copied().collect()
    }

    pub fn stray(&self) -> Option<TaskId> {
        self.stray
    }

    pub fn set_stray(&mut self, id: TaskId) {
        self.stray = Some(id);
    }

    pub fn blocked(&self) -> Option<&(TaskId, String)> {
        self.blocked.as_ref()
    }

    pub fn set_blocked(&mut self, blocked: Option<(TaskId, String)>) {
        self.blocked = blocked;
    }

    pub fn stale(&self) -> Option<&str> {
        self.stale.as_deref()
    }

    pub fn set_stale(&mut self, stale: Option<String>) {
        self.stale = stale;
    }

    pub fn secrets(&self) -> &Arc<Secrets> {
        &self.secrets
    }

    pub fn typist(&self) -> Option<&Arc<Caller>> {
        self.typist.as_ref()
    }

    pub fn set_typist(&mut self, typist: &Arc<Caller>) {
        self.typist = Some(typist.clone());
    }

    pub fn add_secrets(&mut self, others: &Secrets) {
        Arc::make_mut(&mut self.secrets).add_all(others);
    }

    pub fn add_secret(&mut self, typed: &str) {
        Arc::make_mut(&mut self.secrets).add(typed);
    }
}

/// Its copies.
impl Session {
    pub fn heritage(&self) -> &Heritage {
        &self.heritage
    }

    /// For a fork that has just begun.
    pub fn inherit(&mut self, heritage: Heritage, secrets: Arc<Secrets>) {
        self.heritage = heritage;
        self.secrets = secrets;
    }

    /// Unlike other commands, this reaches the checkpoints of a session that has crashed.
    pub fn order_copy(&self, command: Command) {
        if let Some(driver) = &self.driver {
            driver.send(command);
        }
    }

    pub fn checkpoints(&self) -> &Checkpoints {
        &self.checkpoints
    }

    pub fn order_checkpoint(&mut self, order: Order) {
        self.checkpoints.order(order);
    }

    /// Returns the one that made way for it, if one did.
    pub fn add_checkpoint(&mut self, task: TaskId, pid: i32) -> Option<Checkpoint> {
        let replaced = self.checkpoints.add(task, pid)?;
        self.send(Command::ForgetCheckpoint(replaced.id()));
        Some(replaced)
    }

    /// Forgets the current process. The rollback's task, which is `next_task`, brings another.
    pub fn roll_back(&mut self, target: &Checkpoint, next_task: TaskId) {
        self.checkpoints.roll_back(target, next_task);
        self.forget_process();
        self.life = Life::Starting;
    }
}
