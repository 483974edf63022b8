//! Starts, stops and restarts sessions.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use repld_session::{Command, Input, Launch, TaskId};

use crate::api::{
    Action, Front, MAIN, Notes, R, Reply, SessionRequest, Start, TaskState, Verdict, Wanted,
};
use crate::client::{Call, Caller};
use crate::exec::Attendance;
use crate::inbox::ReaderId;
use crate::program::Program;
use crate::reports::SlotObserver;
use crate::slot::{Afterwards, Life, Slot};
use crate::state::State;
use crate::tasks::Role;
use crate::{Engine, Error};

/// An init file that awaits for this long is taken to be serving, and no longer holds the queue.
const INIT_PATIENCE: Duration = Duration::from_secs(5);

pub fn is_name(text: &str) -> bool {
    (1..=64).contains(&text.len())
        && text
            .chars()
            .all(|c| c.is_alphanumeric() || "-_.".contains(c))
}

impl Call {
    pub(crate) async fn session(&self, request: SessionRequest) -> Result<Reply, Error> {
        request.check()?;
        let name = request.name.as_deref().unwrap_or(MAIN);
        let by = Some(self.caller.reader);
        match request.action {
            Action::List => Ok(self.engine.lock().status(false)),
            Action::Vars => self.vars(name).await,
            Action::Checkpoint => self.checkpoint(name, request.label.clone()).await,
            Action::Rollback => self.rollback(name, request.label.as_deref()).await,
            Action::Start | Action::Restart => {
                let restart = matches!(request.action, Action::Restart);
                self.start(Start {
                    name: name.into(),
                    restart,
                    program: request.wanted()?,
                    ..Start::default()
                })
                .await
            }
            Action::Stop => {
                {
                    let mut state = self.engine.lock();
                    state.slot(name, self.front())?;
                    state.stop(name, "was stopped", by, Afterwards::Remove);
                }
                let is_stopping = |state: &State| {
                    matches!(
                        state.sessions.get(name),
                        Some(Slot {
                            life: Life::Stopping { .. },
                            ..
                        })
                    )
                };
                self.engine
                    .until(|state| (!is_stopping(state)).then_some(()))
                    .await;
                Ok(Reply::text(format!("Session {name} stopped; state lost.")))
            }
        }
    }

    pub(crate) async fn start(&self, start: Start) -> Result<Reply, Error> {
        let (name, patience) = (&start.name, crate::client::timeout(start.timeout)?);
        let what = match (
            self.engine.lock().start(&start, &self.caller)?,
            start.restart,
        ) {
            (false, _) => "started",
            (true, false) => "is already running",
            (true, true) => "restarted; state lost",
        };
        let starting = {
            let mut state = self.engine.lock();
            let first = state
                .sessions
                .get(name)
                .and_then(|slot| slot.queue.front().copied().or(slot.front));
            let first = first.filter(|id| {
                state
                    .tasks
                    .get(*id)
                    .is_some_and(|task| task.role == Role::Start)
            });
            first.map(|id| Attendance::begin(self, &mut state, id))
        };
        let Some(attendance) = starting else {
            return Ok(self.when_started(name, what, patience).await);
        };
        let mut reply = self.attend(attendance, patience).await;
        if reply
            .task
            .as_ref()
            .is_some_and(|task| task.state == TaskState::Done)
        {
            reply
                .notes
                .put_first(Notes::from_iter([format!("[session {name} {what}]")]));
        }
        Ok(reply)
    }

    async fn when_started(&self, name: &str, what: &str, patience: Duration) -> Reply {
        let is_settled = |state: &mut State| {
            state.sessions.get(name).is_none_or(|slot| {
                let is_init = |id| {
                    state
                        .tasks
                        .get(id)
                        .is_some_and(|task| task.role == Role::Init && !task.overdue)
                };
                slot.has_ended()
                    || (matches!(slot.life, Life::Live { .. }) && !slot.front.is_some_and(is_init))
            })
        };
        self.wait_until(patience, is_settled, |_| "starting".into())
            .await;
        let mut state = self.engine.lock();
        let mut reply = match state.sessions.get(name).map(|slot| &slot.life) {
            Some(Life::Live { description, .. }) => {
                Reply::text(format!("Session {name} {what}: {description}."))
            }
            Some(Life::Starting(_) | Life::Stopping { .. }) => Reply::error(
                Verdict::Running,
                format!("Session {name} is still starting; input sent now will wait for it."),
            ),
            _ => {
                return Reply::error(
                    Verdict::Failed,
                    format!("Session {name} ended as it started."),
                );
            }
        };
        let mut inits = state
            .tasks
            .all
            .values()
            .rev()
            .filter(|task| task.session == name);
        if inits
            .next()
            .is_some_and(|task| task.role == Role::Init && task.failed())
        {
            reply.verdict = Verdict::Failed;
        }
        state.add_session_notes(&mut reply, name, &self.caller, &[]);
        reply
    }

    pub(crate) async fn leave(&self) -> Reply {
        let is_own = |slot: &Slot| slot.starter.reader == self.caller.reader;
        {
            let mut state = self.engine.lock();
            let names: Vec<String> = state
                .sessions
                .iter()
                .filter(|(_, slot)| is_own(slot))
                .map(|(name, _)| name.clone())
                .collect();
            names.iter().for_each(|name| {
                state.stop(
                    name,
                    "was stopped when its client's sandbox policy changed",
                    Some(self.caller.reader),
                    Afterwards::Remove,
                )
            });
        }
        self.engine
            .until(|state| (!state.sessions.values().any(is_own)).then(Reply::default))
            .await
    }

    pub(crate) async fn shutdown(&self) -> Reply {
        let names = self
            .engine
            .stop_all("was stopped with the daemon", Some(self.caller.reader))
            .await;
        match names.is_empty() {
            true => Reply::text("Daemon stopped."),
            false => Reply::text(format!(
                "Daemon stopped; state lost in: {}.",
                names.join(", ")
            )),
        }
    }
}

impl Engine {
    /// Returns the names of the sessions that were live.
    pub(crate) async fn stop_all(&self, how: &str, by: Option<ReaderId>) -> Vec<String> {
        let names: Vec<String> = {
            let mut state = self.lock();
            state.closing = true;
            let names: Vec<_> = state
                .sessions
                .iter()
                .filter(|(_, slot)| !slot.has_ended())
                .map(|(name, _)| name.clone())
                .collect();
            names
                .iter()
                .for_each(|name| state.stop(name, how, by, Afterwards::Remove));
            names
        };
        self.until(|state| state.sessions.values().all(Slot::has_ended).then_some(()))
            .await;
        names
    }
}

impl State {
    pub fn unknown_session(&self, name: &str, front: &Front) -> Error {
        let names = self.sessions.keys().map(String::as_str);
        let existing =
            Some(names.clone().collect::<Vec<_>>().join(", ")).filter(|names| !names.is_empty());
        let advice = match names
            .chain([MAIN, R])
            .find(|other| other.eq_ignore_ascii_case(name))
        {
            Some(same) if same == name => "It starts on first use".into(),
            Some(similar) => format!("Did you mean {similar:?}? Names keep their case"),
            None if is_name(name) => front.start(name),
            None => return Error::BadName(crate::hints::clip(name, 80).into()),
        };
        Error::UnknownSession {
            name: name.into(),
            existing: existing.unwrap_or("none".into()),
            advice,
        }
    }

    pub fn slot(&self, name: &str, front: &Front) -> Result<&Slot, Error> {
        self.sessions
            .get(name)
            .ok_or_else(|| self.unknown_session(name, front))
    }

    /// Makes sure that input for this session will be run: starts it if it starts on use, and runs the caller's init file.
    pub fn ensure_live(&mut self, name: &str, caller: &Arc<Caller>) -> Result<(), Error> {
        self.refuse_if_crashed(name, &caller.hello.front)?;
        match self.sessions.get(name) {
            _ if self.closing => return Err(Error::Closing),
            None if ![MAIN, R].contains(&name) => {
                return Err(self.unknown_session(name, &caller.hello.front));
            }
            Some(slot) if !slot.has_ended() => {
                if let Some(asked) = caller.hello.python.as_ref().filter(|_| name == MAIN)
                    && !slot
                        .program
                        .satisfies(&Wanted::Python(Some(asked.clone())), &slot.launch)
                {
                    return Err(Error::OtherInterpreter {
                        name: name.into(),
                        live: slot.program.to_string().into(),
                        asked: asked.clone(),
                    });
                }
            }
            Some(Slot {
                life: Life::Ended(how),
                program,
                ..
            }) if !program.starts_on_use() => {
                let restart = caller.hello.front.session_action("restart", name);
                return Err(Error::Ended {
                    name: name.into(),
                    how: how.clone(),
                    restart,
                });
            }
            _ => {
                self.prepare(
                    &Start {
                        name: name.into(),
                        ..Start::default()
                    },
                    caller,
                )?;
                self.launch(name);
            }
        }
        if let Some((file, slot)) = caller
            .hello
            .init
            .as_ref()
            .filter(|_| name == MAIN)
            .zip(self.sessions.get_mut(name))
            && !slot.init_files.contains(file)
        {
            if slot
                .launch
                .sandbox
                .as_ref()
                .is_some_and(|sandbox| sandbox.can_write(file))
            {
                return Err(Error::InitNotProtected(file.clone()));
            }
            slot.init_files.push(file.clone());
            if slot.session().is_some() {
                let place = slot.queue.len();
                self.queue_init(name, file.clone(), caller, place);
                self.advance(name);
            }
        }
        Ok(())
    }

    /// Returns whether the session was running.
    fn start(&mut self, start: &Start, caller: &Arc<Caller>) -> Result<bool, Error> {
        let (name, wanted) = (start.name.as_str(), start.program.as_ref());
        if start.restart && ![MAIN, R].contains(&name) && wanted.is_none() {
            self.slot(name, &caller.hello.front)?;
        }
        let live = self.sessions.get(name).filter(|slot| !slot.has_ended());
        let was_live = live.is_some();
        match live {
            Some(slot)
                if !start.restart
                    && wanted
                        .is_some_and(|wanted| !slot.program.satisfies(wanted, &slot.launch)) =>
            {
                return Err(Error::NameTaken {
                    name: name.into(),
                    program: slot.program.to_string(),
                });
            }
            Some(slot)
                if !start.restart
                    && start.policy.is_some()
                    && start.policy.as_deref()
                        != slot.launch.sandbox.as_ref().map(|sandbox| &sandbox.policy) =>
            {
                return Err(Error::OtherPolicy(name.into()));
            }
            Some(_) if !start.restart => {}
            Some(_) => {
                self.prepare(start, caller)?;
                self.stop(
                    name,
                    "was restarted",
                    Some(caller.reader),
                    Afterwards::StartAgain,
                );
                self.queue_start(name);
            }
            None => {
                self.prepare(start, caller)?;
                self.launch(name);
            }
        }
        self.ensure_live(name, caller)?;
        Ok(was_live)
    }

    /// Settles what the session's next process will be. On an error nothing has changed.
    fn prepare(&mut self, start: &Start, caller: &Arc<Caller>) -> Result<(), Error> {
        let (name, wanted) = (start.name.as_str(), start.program.as_ref());
        if self.closing {
            return Err(Error::Closing);
        }
        if !is_name(name) {
            return Err(Error::BadName(crate::hints::clip(name, 80).into()));
        }
        let hello = &caller.hello;
        let previous = self.sessions.get(name);
        let folder = if [MAIN, R].contains(&name) {
            &self.folders.project
        } else {
            previous
                .filter(|_| wanted.is_none())
                .map_or(&hello.folder, |slot| &slot.launch.folder)
        };
        let kept = previous
            .and_then(|slot| slot.launch.sandbox.as_ref())
            .map(|sandbox| &sandbox.policy);
        let policy = self.policy.as_ref().or(start.policy.as_deref()).or(kept);
        let mut launch = Launch {
            sandbox: policy.map(|policy| self.folders.sandbox(policy.clone(), &hello.environment)),
            folder: folder.clone(),
            environment: hello.environment.clone(),
            memory_limit: hello.limits.max_memory(),
        };
        let program = Program::find(
            name,
            wanted,
            previous.map(|slot| &slot.program),
            hello,
            &launch,
            &self.folders.project,
        )?;
        if let Some(sandbox) = &mut launch.sandbox {
            sandbox.protected.extend(
                self.sessions
                    .values()
                    .flat_map(|slot| slot.init_files.clone())
                    .chain(hello.init.clone()),
            );
            if let Program::Python { interpreter, .. } = &program {
                sandbox.protected.extend(
                    interpreter
                        .ancestors()
                        .nth(2)
                        .filter(|prefix| prefix.join("pyvenv.cfg").exists())
                        .map(Into::into),
                );
            }
            // Refused now, with its reason, rather than as a session that dies.
            sandbox
                .confine(&mut hello.environment.clone(), 0)
                .map_err(repld_session::Error::from)?;
        }
        match self.sessions.get_mut(name) {
            Some(slot) => {
                (slot.program, slot.launch, slot.starter) = (program, launch, caller.clone())
            }
            None => drop(
                self.sessions
                    .insert(name.into(), Slot::new(program, launch, caller.clone())),
            ),
        }
        Ok(())
    }

    pub fn launch(&mut self, name: &str) {
        let Some(slot) = self.sessions.get_mut(name) else {
            return;
        };
        let observer = Arc::new(SlotObserver {
            engine: self.engine.clone(),
            name: name.into(),
        });
        slot.life = Life::Starting(slot.program.start(
            slot.launch.clone(),
            &self.folders.project,
            &slot.starter.hello.front,
            observer,
        ));
        let first = slot.queue.iter().min().copied().unwrap_or(self.tasks.next);
        slot.undone = std::iter::once(TaskId(0)..first).collect();
        let (files, starter) = (slot.init_files.clone(), slot.starter.clone());
        if !files.is_empty() {
            self.inbox.retract_init_errors();
        }
        for (place, file) in files.into_iter().enumerate() {
            self.queue_init(name, file, &starter, place);
        }
        self.queue_start(name);
        self.advance(name);
        self.save();
        self.changed();
    }

    /// A terminal program's start is a task, since it has output and may ask questions.
    fn queue_start(&mut self, name: &str) {
        let Some(slot) = self
            .sessions
            .get(name)
            .filter(|slot| slot.program.has_terminal())
        else {
            return;
        };
        if slot
            .queue
            .front()
            .and_then(|id| self.tasks.get(*id))
            .is_none_or(|task| task.role != Role::Start)
        {
            let (starter, command) = (slot.starter.clone(), slot.program.to_string());
            let task = self.add_task(name, Role::Start, &starter, Input::Start);
            task.code = command;
            let id = task.id;
            self.sessions
                .get_mut(name)
                .into_iter()
                .for_each(|slot| slot.queue.push_front(id));
        }
    }

    fn queue_init(&mut self, name: &str, file: PathBuf, owner: &Arc<Caller>, place: usize) {
        let id = self.add_task(name, Role::Init, owner, Input::File(file)).id;
        let Some(slot) = self.sessions.get_mut(name) else {
            return;
        };
        slot.queue.insert(place.min(slot.queue.len()), id);
        let (engine, session) = (self.engine.clone(), name.to_owned());
        tokio::spawn(async move {
            tokio::time::sleep(INIT_PATIENCE).await;
            let Some(engine) = engine.upgrade() else {
                return;
            };
            let mut state = engine.lock();
            state
                .tasks
                .all
                .get_mut(&id)
                .into_iter()
                .for_each(|task| task.overdue = true);
            state.advance(&session);
            state.changed();
        });
    }

    pub fn stop(&mut self, name: &str, how: &str, by: Option<ReaderId>, then: Afterwards) {
        self.drop_queue(name, &format!("session {name} {how}"));
        let Some(slot) = self.sessions.get_mut(name) else {
            return;
        };
        match std::mem::replace(&mut slot.life, Life::Ended(how.into())) {
            Life::Starting(session)
            | Life::Live { session, .. }
            | Life::Crashed { session, .. }
            | Life::Stopping { session, .. } => {
                session.send(Command::Stop {
                    force: then == Afterwards::StayEnded,
                });
                slot.life = Life::Stopping {
                    session,
                    how: how.into(),
                    by,
                    then,
                };
            }
            Life::Ended(_) => drop(self.sessions.remove(name)),
        }
    }
}
