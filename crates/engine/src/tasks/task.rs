//! One input, and all that follows from it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use repld_output::Secrets;
use repld_session::{Asking, Outcome, TaskId};
use tokio::sync::Notify;
use tokio::sync::futures::OwnedNotified;

use super::code::Code;
use super::prompt::Prompt;
use super::replay::Replay;
use super::transcript::Transcript;
use crate::api::{PromptId, TaskState, TaskSummary};
use crate::clients::{Caller, ReaderId, Receipt};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Cell,
    /// A terminal program, until it first wants input.
    Start,
    Init,
    Deferred,
    Trigger,
    /// Makes a checkpoint, rolls back to one, or begins a fork.
    Checkpoint,
    /// A cell in a copy of its session, which ends with it.
    Scratch,
    /// Gives a value to another session.
    Give,
    /// Ran nothing. It holds a long answer of the browser, or output whose task is no longer kept.
    Stray,
}

enum Phase {
    Queued,
    Running,
    Asking(Prompt),
    Ended { end: End, took: Duration },
}

/// Each string is a clause that says why.
#[derive(Clone, Debug)]
pub enum End {
    Ran(Outcome),
    /// It never ran.
    Dropped(String),
    /// Its session ended.
    Lost(String),
    /// Its program exited of its own accord, and without an error.
    Quit(String),
    /// A rollback ended it.
    Undone(String),
}

/// What a client did to a task. The task's owner is told of what others did.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Deed {
    Cancelled,
    Answered,
    /// Stopped, restarted or rolled back its session.
    EndedSession,
}

/// What is known of a task when it is made.
pub struct NewTask<'a> {
    pub session: &'a str,
    pub role: Role,
    pub owner: &'a Arc<Caller>,
    pub code: Code,
}

pub struct Task {
    id: TaskId,
    session: String,
    role: Role,
    owner: Arc<Caller>,
    /// The client whose input came last, and whose the next prompt is.
    last_sender: Arc<Caller>,
    code: Code,
    phase: Phase,
    started: Instant,
    /// How many prompts it has opened.
    prompts: u64,
    first_cancelled: Option<Instant>,
    /// A rollback has taken away what it did.
    is_undone: bool,
    transcript: Transcript,
    replay: Replay,
    /// What the driver said of the task, that no reply has passed on yet.
    remarks: Vec<String>,
    deeds: Vec<(Deed, Arc<Caller>)>,
    exit_status: Option<i32>,
    /// Calls that wait for it, and whose replies will report on it.
    attendants: Vec<(Receipt, ReaderId)>,
    /// A call has returned, or gone, while this ran.
    is_overdue: bool,
    /// It awaits something, so its program could take another input.
    is_suspended: bool,
    /// The end, or the current prompt, has been reported.
    is_announced: bool,
    /// Each task has its own, or a long queue of waiting calls would cost its square.
    waiters: Arc<Notify>,
}

impl Task {
    pub(super) fn new(id: TaskId, new: NewTask<'_>, transcript: Transcript) -> Self {
        Self {
            id,
            session: new.session.into(),
            role: new.role,
            owner: new.owner.clone(),
            last_sender: new.owner.clone(),
            code: new.code,
            phase: Phase::Queued,
            started: Instant::now(),
            prompts: 0,
            first_cancelled: None,
            is_undone: false,
            transcript,
            replay: Replay::default(),
            remarks: Vec::new(),
            deeds: Vec::new(),
            exit_status: None,
            attendants: Vec::new(),
            is_overdue: false,
            is_suspended: false,
            is_announced: false,
            waiters: Arc::default(),
        }
    }

    pub fn id(&self) -> TaskId {
        self.id
    }

    pub fn session(&self) -> &str {
        &self.session
    }

    pub fn role(&self) -> Role {
        self.role
    }

    pub fn owner(&self) -> &Arc<Caller> {
        &self.owner
    }

    pub fn is_owned_by(&self, caller: &Caller) -> bool {
        self.owner.reader() == caller.reader()
    }

    /// Whether the task, or the latest answer to it, is this caller's.
    pub fn has_input_of(&self, caller: &Caller) -> bool {
        self.is_owned_by(caller) || self.last_sender.reader() == caller.reader()
    }

    pub fn code(&self) -> &Code {
        &self.code
    }

    pub fn mask_code(&mut self, secrets: &Secrets) {
        self.code.mask(secrets);
    }

    /// As a person looking on is shown it.
    pub fn shown_code(&self) -> String {
        match self.role {
            Role::Deferred => format!("defer({})", self.code.text()),
            Role::Scratch => format!("# in a scratch copy\n{}", self.code.text()),
            _ => self.code.text().into(),
        }
    }

    pub fn transcript(&self) -> &Transcript {
        &self.transcript
    }

    pub fn transcript_mut(&mut self) -> &mut Transcript {
        &mut self.transcript
    }

    pub fn replay(&self) -> &Replay {
        &self.replay
    }

    pub fn replay_mut(&mut self) -> &mut Replay {
        &mut self.replay
    }

    pub(super) fn disk_bytes(&self) -> u64 {
        self.transcript.disk_bytes() + self.code.disk_bytes() + self.replay.bytes()
    }

    pub(super) fn delete(self) {
        self.transcript.delete();
        self.code.delete();
    }
}

/// Where it stands. A task that has ended stays so, whatever its program says later.
impl Task {
    pub fn state(&self) -> TaskState {
        match &self.phase {
            Phase::Queued => TaskState::Queued,
            Phase::Running => TaskState::Running,
            Phase::Asking(_) => TaskState::Asking,
            Phase::Ended { end, .. } => match end {
                End::Ran(Outcome::Ok) => TaskState::Done,
                End::Ran(Outcome::Error | Outcome::Refused) => TaskState::Failed,
                End::Ran(Outcome::Cancelled) => TaskState::Cancelled,
                End::Dropped(_) => TaskState::Dropped,
                End::Lost(_) => TaskState::Lost,
                End::Undone(_) => TaskState::Undone,
                End::Quit(_) => TaskState::Exited,
            },
        }
    }

    pub fn end(&self) -> Option<&End> {
        match &self.phase {
            Phase::Ended { end, .. } => Some(end),
            _ => None,
        }
    }

    pub fn has_ended(&self) -> bool {
        self.end().is_some()
    }

    pub fn has_failed(&self) -> bool {
        self.has_ended() && !matches!(self.state(), TaskState::Done | TaskState::Exited)
    }

    pub fn prompt(&self) -> Option<&Prompt> {
        match &self.phase {
            Phase::Asking(prompt) => Some(prompt),
            _ => None,
        }
    }

    pub fn prompt_mut(&mut self) -> Option<&mut Prompt> {
        match &mut self.phase {
            Phase::Asking(prompt) => Some(prompt),
            _ => None,
        }
    }

    pub fn started(&self) -> Instant {
        self.started
    }

    pub fn latest_prompt(&self) -> PromptId {
        PromptId {
            task: self.id,
            number: self.prompts,
        }
    }

    pub fn since_cancel(&self) -> Option<Duration> {
        self.first_cancelled.map(|time| time.elapsed())
    }

    pub fn is_undone(&self) -> bool {
        self.is_undone
    }

    pub fn set_undone(&mut self, is_undone: bool) {
        self.is_undone = is_undone;
    }

    pub fn elapsed(&self) -> Duration {
        match self.phase {
            Phase::Ended { took, .. } => took,
            _ => self.started.elapsed(),
        }
    }

    /// That of a shell's command, as opposed to that of a program which ended under the task.
    pub fn command_status(&self) -> Option<i32> {
        self.exit_status
            .filter(|_| matches!(self.end(), Some(End::Ran(_))))
    }

    /// Saves the output first, so that the file which it names is there.
    pub fn summary(&mut self) -> TaskSummary {
        let continuation = self
            .prompt()
            .filter(|prompt| prompt.asking() == Asking::Continuation);
        TaskSummary {
            task_id: self.id.to_string(),
            done: self.has_ended(),
            state: self.state(),
            continuation: continuation.map(|prompt| prompt.text().into()),
            exit_status: self.exit_status,
            spill_path: self.transcript.output_mut().saved_path().map(Into::into),
        }
    }

    pub fn start(&mut self) {
        if matches!(self.phase, Phase::Queued) {
            self.phase = Phase::Running;
            self.started = Instant::now();
        }
    }

    /// Without an `owner`, the prompt is that of the client whose input came last.
    pub fn ask(&mut self, asking: Asking, text: String, owner: Option<Arc<Caller>>) {
        if !self.has_ended() {
            let owner = owner.unwrap_or_else(|| self.last_sender.clone());
            self.phase = Phase::Asking(Prompt::new(asking, text, owner));
            self.prompts += 1;
            self.is_announced = false;
            self.wake_waiters();
        }
    }

    /// Closes its prompt, if it has one.
    pub fn resume(&mut self) {
        if self.prompt().is_some() {
            self.phase = Phase::Running;
        }
    }

    /// This client has sent an answer or keys.
    pub fn take_input_from(&mut self, sender: &Arc<Caller>) {
        self.last_sender = sender.clone();
        self.remarks.clear();
        self.record(Deed::Answered, sender);
    }

    /// Returns false if it had ended already.
    pub(super) fn finish(&mut self, end: End) -> bool {
        if self.has_ended() {
            return false;
        }
        self.phase = Phase::Ended {
            end,
            took: self.started.elapsed(),
        };
        self.is_announced = false;
        self.wake_waiters();
        true
    }

    pub fn set_exit_status(&mut self, status: i32) {
        self.exit_status = Some(status);
    }

    pub fn suspend(&mut self) {
        self.is_suspended = true;
    }

    pub fn is_suspended(&self) -> bool {
        self.is_suspended
    }

    pub fn mark_overdue(&mut self) {
        self.is_overdue = true;
    }

    pub fn is_overdue(&self) -> bool {
        self.is_overdue
    }

    /// A cell that awaits keeps later ones waiting only until its call has returned.
    pub fn holds_queue(&self) -> bool {
        !(self.is_suspended && self.is_overdue)
    }

    /// Resolves when it ends, or when it or a task ahead of it asks for input.
    pub fn next_stop(&self) -> OwnedNotified {
        self.waiters.clone().notified_owned()
    }

    pub fn wake_waiters(&self) {
        self.waiters.notify_waiters();
    }
}

/// Who is to be told of it, and how.
impl Task {
    pub fn add_remark(&mut self, remark: String) {
        self.remarks.push(remark);
    }

    pub fn remarks(&self) -> &[String] {
        &self.remarks
    }

    pub fn take_remarks(&mut self) -> Vec<String> {
        std::mem::take(&mut self.remarks)
    }

    pub fn record(&mut self, deed: Deed, by: &Arc<Caller>) {
        if deed == Deed::Cancelled {
            self.first_cancelled.get_or_insert_with(Instant::now);
        }
        let is_same =
            |(other, doer): &(Deed, Arc<Caller>)| *other == deed && doer.reader() == by.reader();
        if !self.is_owned_by(by) && !self.deeds.iter().any(is_same) {
            self.deeds.push((deed, by.clone()));
        }
    }

    /// What clients other than its owner did to it.
    pub fn deeds(&self) -> &[(Deed, Arc<Caller>)] {
        &self.deeds
    }

    /// The client that must hear of its end or its prompt, if it has reached one.
    pub fn addressee(&self) -> Option<&Arc<Caller>> {
        match &self.phase {
            Phase::Queued | Phase::Running => None,
            Phase::Asking(prompt) => Some(prompt.owner()),
            Phase::Ended { .. } => Some(&self.owner),
        }
    }

    /// The reply to this call will report on the task, which then needs no event.
    pub fn attend(&mut self, caller: &Caller, receipt: Receipt) {
        if self.has_input_of(caller) {
            self.attendants.push((receipt, caller.reader()));
        }
    }

    /// The reply to this call says where the task stands now.
    pub fn mark_reported(&mut self, receipt: Receipt) {
        let addressee = self.addressee().map(|caller| (receipt, caller.reader()));
        self.is_announced |= addressee.is_some_and(|entry| self.attendants.contains(&entry));
    }

    /// That call has returned, or gone.
    pub fn leave(&mut self, receipt: Receipt) {
        self.attendants.retain(|(other, _)| *other != receipt);
        let has_told_prompt = self.prompt().is_some() && self.is_announced;
        self.is_overdue |= !self.has_ended() && !has_told_prompt;
    }

    pub fn attendants(&self) -> impl Iterator<Item = (Receipt, ReaderId)> {
        self.attendants.iter().copied()
    }

    pub fn is_attended(&self) -> bool {
        !self.attendants.is_empty()
    }

    pub fn is_announced(&self) -> bool {
        self.is_announced
    }

    /// Returns whom to send an event, if it has news that no reply has carried or is about to.
    /// That news then counts as announced.
    pub fn take_announcement(&mut self) -> Option<Arc<Caller>> {
        let addressee = self.addressee()?.clone();
        let is_awaited = self
            .attendants()
            .any(|(_, reader)| reader == addressee.reader());
        if self.is_announced || is_awaited {
            return None;
        }
        self.is_announced = true;
        Some(addressee)
    }
}
