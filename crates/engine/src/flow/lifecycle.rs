//! Starts and stops sessions, and clears up after a program that has gone.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::sync::Arc;

use repld_session::{Exit, Input, TaskId};

use super::{news, output, scheduling, storage};
use crate::api::MAIN;
use crate::clients::{Caller, ReaderId};
use crate::components::Components;
use crate::error::Error;
use crate::render;
use crate::render::events::Ending;
use crate::sessions::{Afterwards, Life, Spec, Stop, StopOutcome, Waiting};
use crate::tasks::{Code, End, NewTask, Role, Task};

/// Says why input for this session would not be run, if it would not.
pub fn check_takes_input(parts: &Components, name: &str) -> Result<(), Error> {
    refuse_if_crashed(parts, name)?;
    if parts.sessions.is_closing() {
        return Err(Error::Closing);
    }
    let session = parts.sessions.find(name)?;
    let starts_on_use = session.abilities().starts_on_use;
    match session.life() {
        Life::Ended { how } => Err(Error::Ended {
            name: name.into(),
            how: how.clone(),
        }),
        Life::Stopping(stop) if stop.then != Afterwards::StartAgain && !starts_on_use => {
            Err(Error::Stopping(name.into()))
        }
        _ => Ok(()),
    }
}

/// Main runs each client's init file once, and again at each restart. Returns its task, if that
/// is made now.
pub fn add_init_file(parts: &mut Components, name: &str, caller: &Arc<Caller>) -> Option<TaskId> {
    let file = caller.hello().init.as_ref().filter(|_| name == MAIN)?;
    let session = parts.sessions.get_mut(name)?;
    if !session.add_init_file(file) || !session.life().is_running() {
        return None;
    }
    let init = init_task(parts, name, file, caller);
    let id = init.id;
    enqueue(parts, name, init, Place::Last);
    scheduling::advance(parts, name);
    Some(id)
}

/// Whether it has ended, or is live and has run its init files.
pub fn has_settled(parts: &Components, name: &str) -> bool {
    let Some(session) = parts.sessions.get(name) else {
        return true;
    };
    let front = session.queue().front().and_then(|id| parts.tasks.get(id));
    let is_initializing = |task: &Task| task.role() == Role::Init && !task.is_overdue();
    match session.life() {
        Life::Live { .. } => !front.is_some_and(is_initializing),
        Life::Ended { .. } | Life::Crashed { .. } => true,
        Life::Starting | Life::Stopping(_) => false,
    }
}

pub fn refuse_if_crashed(parts: &Components, name: &str) -> Result<(), Error> {
    let life = parts.sessions.get(name).map(|session| session.life());
    match (life, render::session::offer_rollback(parts, name)) {
        (Some(Life::Crashed { how }), Some(offer)) => Err(Error::Crashed {
            name: name.into(),
            how: how.clone(),
            offer,
        }),
        _ => Ok(()),
    }
}

/// Starts `spec` under this name. If the session has a process, that is stopped first, and the
/// outcome of that stop is returned.
pub fn start(parts: &mut Components, name: &str, spec: Spec) -> Result<Option<StopOutcome>, Error> {
    if parts.sessions.is_closing() {
        return Err(Error::Closing);
    }
    let starter = spec.starter.clone();
    parts.sessions.define(name, spec);
    let outcome = stop(
        parts,
        name,
        "was restarted",
        Some(&starter),
        Afterwards::StartAgain,
    );
    match outcome {
        // The caller waits for this task, so it is made now.
        Some(_) => queue_start(parts, name),
        None => launch(parts, name),
    }
    Ok(outcome)
}

fn launch(parts: &mut Components, name: &str) {
    let next = parts.tasks.next_id();
    if parts.sessions.get(name).is_some_and(|it| it.has_run()) {
        let text = format!("Session {name} starts afresh.");
        parts.chronicle.add(next, Some(name), "restart", &text);
    }
    parts.sessions.launch(name, next);
    let Some(session) = parts.sessions.get(name) else {
        return;
    };
    let starter = session.spec().starter.clone();
    let files = session.init_files().to_vec();
    if !files.is_empty() {
        parts.inbox.retract_init_errors();
    }
    let inits: Vec<Waiting> = files
        .iter()
        .map(|file| init_task(parts, name, file, &starter))
        .collect();
    for init in inits.into_iter().rev() {
        enqueue(parts, name, init, Place::First);
    }
    queue_start(parts, name);
    scheduling::advance(parts, name);
    // So that a later engine can tell of this session's loss.
    storage::save(parts);
}

enum Place {
    First,
    Last,
}

fn enqueue(parts: &mut Components, name: &str, waiting: Waiting, place: Place) {
    match (parts.sessions.get_mut(name), place) {
        (Some(session), Place::First) => session.enqueue_first(waiting),
        (Some(session), Place::Last) => session.enqueue(waiting),
        (None, _) => {}
    }
}

fn init_task(parts: &mut Components, name: &str, file: &Path, owner: &Arc<Caller>) -> Waiting {
    let input = Input::File(file.into());
    let code = Code::of(&input, &Default::default());
    let id = parts.tasks.add(NewTask {
        session: name,
        role: Role::Init,
        owner,
        code,
    });
    Waiting::of_our_own(id, input)
}

/// The task of a terminal program's start, if it has not ended.
pub fn start_task(parts: &Components, name: &str) -> Option<TaskId> {
    let queue = parts.sessions.get(name)?.queue();
    let first = queue.waiting().next().into_iter().chain(queue.front());
    let start = parts
        .tasks
        .among(first)
        .find(|task| task.role() == Role::Start)?;
    Some(start.id())
}

fn queue_start(parts: &mut Components, name: &str) {
    let Some(session) = parts
        .sessions
        .get(name)
        .filter(|session| session.abilities().has_screen)
    else {
        return;
    };
    let first = session
        .queue()
        .waiting()
        .next()
        .and_then(|id| parts.tasks.get(id));
    if first.is_some_and(|task| task.role() == Role::Start) {
        return;
    }
    let spec = session.spec();
    let code = Code::described(&spec.program.to_string());
    let id = parts.tasks.add(NewTask {
        session: name,
        role: Role::Start,
        owner: &spec.starter,
        code,
    });
    enqueue(
        parts,
        name,
        Waiting::of_our_own(id, Input::Start),
        Place::First,
    );
}

/// Returns `None` if the session has no process.
pub fn stop(
    parts: &mut Components,
    name: &str,
    how: &'static str,
    by: Option<&Arc<Caller>>,
    then: Afterwards,
) -> Option<StopOutcome> {
    scheduling::drop_queue(parts, name, &format!("session {name} {how}"), by);
    let outcome = parts.sessions.get_mut(name)?.stop(how, by, then);
    if let Some(by) = by.filter(|_| outcome.is_some()) {
        parts.invitations.take(name, by);
    }
    if outcome.is_none() && then == Afterwards::Remove {
        parts.sessions.remove(name);
    }
    outcome
}

/// The session's program has gone. With `has_checkpoints`, those have not.
pub fn hear_exit(parts: &mut Components, name: &str, exit: &Exit, has_checkpoints: bool) {
    let Some(session) = parts.sessions.get_mut(name) else {
        return;
    };
    if let Exit::Refused(reason) = exit {
        return remove_unmade(parts, name, reason);
    }
    let stop = session.life().stop().cloned();
    if session.abilities().is_one_off {
        return end_one_off(parts, name, exit, stop);
    }
    let then = stop
        .as_ref()
        .map_or(Afterwards::StayEnded, |stop| stop.then);
    if has_checkpoints && then != Afterwards::StayEnded {
        // The stop that is on its way ends the checkpoints too, and is reported then.
        return;
    }
    let how = match (&stop, exit) {
        (Some(stop), _) if exit.has_killed() => format!("{}: it {exit}", stop.how),
        (Some(stop), _) => stop.how.into(),
        (None, _) => exit.to_string(),
    };
    let has_quit =
        session.abilities().has_screen && matches!(exit, Exit::Status(status) if status.success());
    let starts_on_use = session.abilities().starts_on_use;
    session.mark_exited(exit, how.clone(), has_checkpoints);

    let lost = if has_checkpoints {
        "state lost since its checkpoint"
    } else {
        "state lost"
    };
    let loss = format!("{how}; {lost}");
    let by = stop.as_ref().and_then(|stop| stop.by.as_ref());
    // What was queued after a stop was meant for the next process. Anything else was not.
    let may_start_again = then == Afterwards::StartAgain || (stop.is_some() && starts_on_use);
    if has_checkpoints || !may_start_again {
        scheduling::drop_queue(parts, name, &format!("session {name} {loss}"), by);
    }
    let end = if has_quit {
        End::Quit(format!("session {name} {how}"))
    } else {
        End::Lost(format!("session {name} {loss}"))
    };
    end_all_work(parts, name, exit, &end, &loss, by);

    let has_waiting = parts
        .sessions
        .get(name)
        .is_some_and(|session| session.queue().has_waiting());
    if !parts.sessions.is_closing() && (has_waiting || then == Afterwards::StartAgain) {
        return launch(parts, name);
    }
    if then == Afterwards::Remove {
        parts.sessions.remove(name);
    }
    storage::save(parts);
}

fn end_one_off(parts: &mut Components, name: &str, exit: &Exit, stop: Option<Stop>) {
    let how = stop
        .as_ref()
        .map_or(exit.to_string(), |stop| stop.how.into());
    let Some(session) = parts.sessions.get_mut(name) else {
        return;
    };
    session.mark_exited(exit, how.clone(), false);
    let running: Vec<TaskId> = session.queue().running().collect();
    let by = stop.as_ref().and_then(|stop| stop.by.as_ref());
    scheduling::drop_queue(parts, name, "a run takes no input", by);
    for id in running {
        scheduling::blame(parts, id, by);
        scheduling::end(parts, id, End::Lost(format!("the command {how}")));
    }
    parts.sessions.remove(name);
    storage::save(parts);
}

/// A fork that could not be made leaves no session, as input would start an empty one.
fn remove_unmade(parts: &mut Components, name: &str, reason: &str) {
    let Some(session) = parts.sessions.get_mut(name) else {
        return;
    };
    let reason = format!("no fork was made: {reason}");
    let open: Vec<TaskId> = session.open_tasks().collect();
    session.mark_exited(&Exit::Stopped, reason.clone(), false);
    for id in open {
        scheduling::end(parts, id, End::Dropped(reason.clone()));
    }
    parts.sessions.remove(name);
    storage::save(parts);
}

/// Ends the tasks of a session whose program has gone, and tells every client once.
fn end_all_work(
    parts: &mut Components,
    name: &str,
    exit: &Exit,
    end: &End,
    how: &str,
    by: Option<&Arc<Caller>>,
) {
    let Some(session) = parts.sessions.get(name) else {
        return;
    };
    let running: Vec<TaskId> = session.queue().running().collect();
    let background: Vec<TaskId> = session.background().collect();
    // Those who asked for this, or are about to read it in a reply, need no event.
    let attendants = parts
        .tasks
        .among(running.iter().copied())
        .flat_map(|task| task.attendants());
    let mut told: Vec<ReaderId> = attendants.map(|(_, reader)| reader).collect();
    told.extend(by.map(|by| by.reader()));
    // A running task's end wakes its owner by itself, and an idle session's stop need wake no one.
    let first_in_background = parts.tasks.among(background.iter().copied()).next();
    let starter = (running.is_empty() && by.is_none()).then(|| &session.spec().starter);
    let owner = first_in_background.map(|task| task.owner()).or(starter);
    let owner = owner.map(|owner| owner.reader());

    for id in running.iter().chain(&background) {
        if let (Some(task), Some(status)) = (parts.tasks.get_mut(*id), shell_status(exit)) {
            task.set_exit_status(status);
        }
        scheduling::blame(parts, *id, by);
        scheduling::end(parts, *id, end.clone());
    }
    let last_words = if running.is_empty() {
        output::take_last_words(parts, name)
    } else {
        Vec::new()
    };
    let ending = Ending {
        name,
        how,
        by: by.map(Arc::as_ref),
        background_tasks: background.len(),
        last_words,
    };
    let mut draft = render::events::session_exited(parts, &ending);
    if let Some(owner) = owner {
        draft = draft.waking(owner, None);
    }
    news::publish(parts, draft.known_to(told));
}

/// As a shell would give it.
fn shell_status(exit: &Exit) -> Option<i32> {
    let Exit::Status(status) = exit else {
        return None;
    };
    status.code().or(status.signal().map(|signal| 128 + signal))
}
