//! The engine's state, and the rules by which tasks start and end.

use std::collections::{BTreeMap, VecDeque};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use repld_sandbox::Policy;
use repld_session::{Command, Input, Lane, TaskId};

use crate::api::TaskState;
use crate::client::Caller;
use crate::gates::OpenGate;
use crate::inbox::{Draft, Inbox, ReaderId};
use crate::slot::Slot;
use crate::tasks::{End, Phase, Role, Task, Tasks};
use crate::webhooks::Webhooks;
use crate::{Engine, Folders, Limits, Signals};

/// Ids are reserved on disk in blocks, so that none is used twice even after a crash.
const RESERVED_IDS: u64 = 200;
/// Output that an earlier daemon left behind is removed after this long.
const LEFTOVER_AGE: Duration = Duration::from_secs(24 * 3600);

pub struct State {
    pub folders: Folders,
    pub policy: Option<Policy>,
    pub sessions: BTreeMap<String, Slot>,
    pub tasks: Tasks,
    pub inbox: Inbox,
    pub gates: BTreeMap<TaskId, OpenGate>,
    pub browser: Option<Arc<repld_browser::Browser>>,
    pub webhooks: Option<Webhooks>,
    /// Its address, once it is open.
    pub dashboard: Option<String>,
    /// Cells typed in the console, each with the readers that have been told of it.
    pub typed: VecDeque<(TaskId, Vec<ReaderId>)>,
    pub clients: Vec<Arc<Caller>>,
    pub connections: u64,
    pub limits: Limits,
    pub closing: bool,
    pub engine: Weak<Engine>,
    pub signals: Arc<Signals>,
}

impl State {
    pub fn new(
        folders: Folders,
        policy: Option<Policy>,
        mut inbox: Inbox,
        engine: Weak<Engine>,
        signals: Arc<Signals>,
    ) -> Self {
        for file in folders.output.read_dir().into_iter().flatten().flatten() {
            let age = file
                .metadata()
                .and_then(|file| file.modified())
                .ok()
                .and_then(|time| time.elapsed().ok());
            if age > Some(LEFTOVER_AGE) {
                let _ = std::fs::remove_file(file.path());
            }
        }
        let lost = std::mem::take(&mut inbox.saved.live_sessions);
        let mut state = Self {
            folders: folders.clone(),
            policy,
            sessions: BTreeMap::new(),
            tasks: Tasks::new(folders.output, TaskId(inbox.saved.next_task.max(1))),
            inbox,
            gates: BTreeMap::new(),
            browser: None,
            webhooks: None,
            dashboard: None,
            typed: VecDeque::new(),
            clients: Vec::new(),
            connections: 0,
            limits: Limits::default(),
            closing: false,
            engine,
            signals,
        };
        for name in lost {
            let content = format!(
                "Session {name} ended when the daemon died; state lost, with any running tasks."
            );
            state.publish(Draft::new("session_exited", content).with("session", name));
        }
        state
    }

    pub fn changed(&self) {
        self.signals.changed.notify_waiters();
        self.signals.activity.notify_waiters();
    }

    pub fn inbox_changed(&self) {
        self.signals.unsaved.notify_one();
        self.changed();
    }

    pub fn is_unused(&self) -> bool {
        self.clients.is_empty() && self.sessions.values().all(Slot::has_ended)
    }

    pub fn save(&mut self) {
        let live = self.sessions.iter().filter(|(_, slot)| !slot.has_ended());
        self.inbox.saved.live_sessions = live.map(|(name, _)| name.clone()).collect();
        self.inbox.saved.next_task =
            self.tasks.next.0 + if self.closing { 0 } else { RESERVED_IDS };
        self.inbox.save();
    }

    pub fn close(&mut self) {
        self.inbox.release_seen_init_errors();
        self.save();
        for task in std::mem::take(&mut self.tasks.all).into_values() {
            if !self.inbox.is_news(task.id) {
                task.delete();
            }
        }
        let _ = std::fs::remove_dir(&self.tasks.folder);
    }

    pub fn take_id(&mut self) -> TaskId {
        if self.tasks.next.0 >= self.inbox.saved.next_task {
            self.save();
        }
        let id = self.tasks.next;
        self.tasks.next.0 += 1;
        id
    }

    pub fn add_task(
        &mut self,
        session: &str,
        role: Role,
        owner: &Arc<Caller>,
        input: Input,
    ) -> &mut Task {
        let id = self.take_id();
        self.tasks.add(id, session, role, owner, input)
    }

    /// The task of this session that waits for input.
    pub fn asking(&self, session: &str) -> Option<&Task> {
        let running = &self.sessions.get(session)?.running;
        running
            .iter()
            .filter_map(|id| self.tasks.get(*id))
            .find(|task| task.prompt().is_some())
    }

    /// Starts the next queued task, if nothing holds the queue.
    pub fn advance(&mut self, session: &str) {
        if self.asking(session).is_some() {
            return;
        }
        let Some(slot) = self
            .sessions
            .get_mut(session)
            .filter(|slot| slot.session().is_some())
        else {
            return;
        };
        slot.front.take_if(|id| {
            self.tasks
                .get(*id)
                .is_none_or(|task| task.suspended && task.overdue)
        });
        if slot.front.is_none()
            && let Some(next) = slot.queue.pop_front()
        {
            slot.front = Some(next);
            self.start_task(next, Lane::Front);
        }
    }

    pub fn start_task(&mut self, id: TaskId, lane: Lane) {
        let Some(task) = self.tasks.change(id) else {
            return;
        };
        let Some(slot) = self.sessions.get_mut(&task.session) else {
            return;
        };
        if let Phase::Queued(input) = std::mem::replace(&mut task.phase, Phase::Running) {
            task.started = Instant::now();
            task.turn.notify_waiters();
            slot.running.insert(id);
            slot.send(Command::Run {
                task: id,
                input,
                lane,
            });
        }
        self.signals.activity.notify_waiters();
    }

    pub fn end_task(&mut self, id: TaskId, end: End) {
        let Some(task) = self.tasks.get(id).filter(|task| task.end().is_none()) else {
            return;
        };
        let (session, is_queued) = (task.session.clone(), matches!(task.phase, Phase::Queued(_)));
        let mut behind = None;
        if let Some(slot) = self.sessions.get_mut(&session) {
            slot.running.remove(&id);
            slot.background.remove(&id);
            let place = is_queued
                .then(|| slot.queue.iter().position(|queued| *queued == id))
                .flatten();
            place.and_then(|place| slot.queue.remove(place));
            behind = place.or(slot.front.take_if(|front| *front == id).map(|_| 0));
        }
        self.record_end(id, end);
        if let Some(place) = behind {
            self.drop_sequels(id, &session, place);
        }
        self.tasks.forget_oldest(id, &self.limits);
        self.changed();
    }

    pub fn drop_queue(&mut self, session: &str, reason: &str) {
        let queue = self
            .sessions
            .get_mut(session)
            .map(|slot| std::mem::take(&mut slot.queue));
        for id in queue.into_iter().flatten() {
            self.record_end(id, End::Dropped(reason.into()));
        }
        self.changed();
    }

    /// If the cell `ahead` failed, drops what its sender queued from `place` on.
    fn drop_sequels(&mut self, mut ahead: TaskId, session: &str, place: usize) {
        let has_failed = self
            .tasks
            .get(ahead)
            .is_some_and(|task| task.failed() && task.role == Role::Cell);
        let Some(slot) = self.sessions.get_mut(session).filter(|_| has_failed) else {
            return;
        };
        let mut kept = slot.queue.split_off(place);
        kept.retain(|id| {
            let pair = self.tasks.get(*id).zip(self.tasks.get(ahead));
            let Some((_, earlier)) = pair.filter(|(task, earlier)| task.is_sequel_of(earlier))
            else {
                return true;
            };
            let state = earlier.state();
            let verb = if state == TaskState::Failed {
                ""
            } else {
                "was "
            };
            self.record_end(
                *id,
                End::Dropped(format!("{ahead}, ahead of it, {verb}{state}")),
            );
            ahead = *id;
            false
        });
        self.sessions
            .get_mut(session)
            .into_iter()
            .for_each(|slot| slot.queue.append(&mut kept));
    }

    fn record_end(&mut self, id: TaskId, end: End) {
        let Some(task) = self.tasks.change(id) else {
            return;
        };
        task.phase = Phase::Ended(end, task.started.elapsed());
        task.announced = false;
        task.turn.notify_waiters();
        self.tasks.ended.push_back(id);
        self.announce(id);
        self.tasks.count(id);
    }
}

pub fn private_folder(path: &Path) -> std::io::Result<()> {
    std::fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path)
}
