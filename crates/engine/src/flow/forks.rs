//! Copies of a session that run beside it: a fork, which is a session, and a scratch cell's copy.

use std::sync::Arc;

use repld_session::python::Offshoot;
use repld_session::{Input, Launch, Observer, Session as Driver, Source, TaskId};

use super::{checkpoints, heritage, lifecycle, scheduling, storage};
use crate::clients::Caller;
use crate::components::Components;
use crate::error::Error;
use crate::sessions::{Session, Spec};
use crate::tasks::{Code, NewTask, Role, Task};

pub struct Fork<'a> {
    pub name: &'a str,
    pub from: &'a str,
    pub label: Option<&'a str>,
}

impl Fork<'_> {
    pub fn source(&self) -> String {
        match self.label {
            Some(label) => format!("{} at checkpoint {label}", self.from),
            None => self.from.into(),
        }
    }
}

/// The task that the session's main thread is at, or is about to be.
pub fn task_in_the_way<'a>(parts: &'a Components, name: &str) -> Option<&'a Task> {
    let queue = parts.sessions.get(name)?.queue();
    let mut ahead = parts
        .tasks
        .among(queue.front().into_iter().chain(queue.waiting()));
    ahead.find(|task| task.holds_queue())
}

/// Returns the new session's first task, which ends when that is ready.
pub fn begin_fork(
    parts: &mut Components,
    fork: &Fork<'_>,
    caller: &Arc<Caller>,
    observer: Arc<dyn Observer>,
) -> Result<TaskId, Error> {
    let Fork { name, from, label } = *fork;
    let namesake = parts.sessions.get(name);
    if namesake.is_some_and(|session| !session.life().has_ended()) {
        return Err(Error::ForkExists(name.into()));
    }
    let checkpoint = match label {
        Some(_) => Some(checkpoints::find(parts, from, label)?),
        None => {
            check_is_live(parts, from)?;
            if let Some(task) = task_in_the_way(parts, from) {
                return Err(checkpoints::refusal_for(task, "fork"));
            }
            None
        }
    };
    let heritage = heritage::of(parts, from, checkpoint.as_ref());
    let parent = parts.sessions.find(from)?;
    let source = checkpoint.map_or(Source::Live, |made| Source::Checkpoint(made.id()));
    let spec = Spec {
        program: parent.spec().program.clone(),
        launch: parent.spec().launch.clone(),
        starter: caller.clone(),
    };
    let secrets = parent.secrets().clone();
    let driver = start_copy(parent, source, spec.launch.clone(), observer);

    parts.sessions.define(name, spec);
    parts
        .sessions
        .begin_with(name, driver, parts.tasks.next_id());
    if let Some(session) = parts.sessions.get_mut(name) {
        session.inherit(heritage, secrets);
    }
    storage::save(parts);
    let code = format!("fork of {}", fork.source());
    Ok(checkpoints::begin_step(
        parts,
        name,
        Input::Start,
        &code,
        caller,
    ))
}

/// `observer` is given the task's id.
pub fn begin_scratch(
    parts: &mut Components,
    name: &str,
    input: Input,
    owner: &Arc<Caller>,
    observer: impl FnOnce(TaskId) -> Arc<dyn Observer>,
) -> Result<TaskId, Error> {
    check_is_live(parts, name)?;
    let session = parts.sessions.get_mut(name).ok_or(Error::Closing)?;
    let id = parts.tasks.add(NewTask {
        session: name,
        role: Role::Scratch,
        owner,
        code: Code::of(&input, session.secrets()),
    });
    let launch = session.spec().launch.clone();
    let copy = start_copy(session, Source::LiveForScratch, launch, observer(id));
    session.start_in_copy(id, input, copy);
    scheduling::mark_started(parts, id);
    Ok(id)
}

/// Says why the session has no state now, if it has none.
pub fn check_is_live(parts: &Components, name: &str) -> Result<(), Error> {
    lifecycle::check_takes_input(parts, name)?;
    if parts.sessions.find(name)?.life().is_running() {
        return Ok(());
    }
    Err(Error::NoState(name.into()))
}

fn start_copy(
    parent: &Session,
    source: Source,
    launch: Launch,
    observer: Arc<dyn Observer>,
) -> Driver {
    let (offshoot, order) = Offshoot::of(source);
    parent.order_copy(order);
    Driver::start(offshoot, launch, observer)
}
