//! When a task starts, and what follows from its end.

use std::sync::Arc;

use repld_session::{Command, Input, TaskId};

use super::news;
use crate::api::TaskState;
use crate::clients::{Caller, Receipt};
use crate::components::Components;
use crate::error::Error;
use crate::render;
use crate::sessions::Waiting;
use crate::tasks::{Code, Deed, End, NewTask, Role};

/// Adds a client's input to a session. With `is_parallel` it passes the queue.
pub fn submit(
    parts: &mut Components,
    name: &str,
    input: Input,
    is_parallel: bool,
    sender: &Arc<Caller>,
) -> Result<TaskId, Error> {
    let session = parts.sessions.get_mut(name).ok_or(Error::Closing)?;
    let code = Code::of(&input, session.secrets());
    let id = parts.tasks.add(NewTask {
        session: name,
        role: Role::Cell,
        owner: sender,
        code,
    });
    if sender.front().is_person() {
        parts.typed.add(id);
    }
    if is_parallel && session.life().is_running() {
        session.start_beside(id, input);
        if let Some(task) = parts.tasks.get_mut(id) {
            task.replay_mut().mark_parallel();
        }
        mark_started(parts, id);
        return Ok(id);
    }
    let has_returned = |id: &TaskId| parts.tasks.get(*id).is_some_and(|task| !task.is_attended());
    let follows = session.queue().last().filter(has_returned);
    session.enqueue(Waiting {
        id,
        input,
        sender: Some(sender.clone()),
        follows,
    });
    advance(parts, name);
    Ok(id)
}

/// Adds a task that the session runs by itself, such as a trigger.
pub fn begin_background(parts: &mut Components, new: NewTask<'_>) -> Option<TaskId> {
    let session = parts.sessions.get_mut(new.session)?;
    let id = parts.tasks.add(new);
    session.add_background(id);
    mark_started(parts, id);
    Some(id)
}

/// Starts the next queued task, if nothing holds the queue.
pub fn advance(parts: &mut Components, name: &str) {
    if parts.prompts(name).next().is_some() {
        return;
    }
    let Some(session) = parts.sessions.get_mut(name) else {
        return;
    };
    let holds_queue = |id| parts.tasks.get(id).is_some_and(|task| task.holds_queue());
    if let Some(started) = session.start_next(holds_queue) {
        mark_started(parts, started);
    }
}

pub fn mark_started(parts: &mut Components, id: TaskId) {
    if let Some(task) = parts.tasks.change(id) {
        task.start();
    }
}

/// Ends a task, unless it has ended. If it is a cell that failed, this also drops what its sender
/// queued behind it.
pub fn end(parts: &mut Components, id: TaskId, end: End) {
    if !record_end(parts, id, end) {
        return;
    }
    let Some(task) = parts.tasks.get(id) else {
        return;
    };
    let has_failed = task.role() == Role::Cell && task.has_failed();
    let session = parts.sessions.get_mut(task.session());
    let sequels = session.map(|session| session.remove_task(id, has_failed.then(|| task.owner())));
    let mut reason = render::task::failure_ahead(id, task.state());
    for sequel in sequels.unwrap_or_default() {
        record_end(parts, sequel, End::Dropped(reason));
        parts.tasks.put_away(sequel);
        reason = render::task::failure_ahead(sequel, TaskState::Dropped);
    }
    parts.tasks.put_away(id);
}

pub fn end_and_advance(parts: &mut Components, id: TaskId, how: End) {
    end(parts, id, how);
    if let Some(name) = parts.tasks.get(id).map(|task| task.session().to_owned()) {
        advance(parts, &name);
    }
}

/// Ends every task that has not started. `by` is the client that brought this about.
pub fn drop_queue(parts: &mut Components, name: &str, reason: &str, by: Option<&Arc<Caller>>) {
    let waiting = parts
        .sessions
        .get_mut(name)
        .map(|session| session.take_waiting());
    for id in waiting.unwrap_or_default() {
        blame(parts, id, by);
        record_end(parts, id, End::Dropped(reason.into()));
        parts.tasks.put_away(id);
    }
}

/// Notes that the task is about to end because of what `by` did to its session.
pub fn blame(parts: &mut Components, id: TaskId, by: Option<&Arc<Caller>>) {
    if let (Some(task), Some(by)) = (parts.tasks.get_mut(id), by) {
        task.record(Deed::EndedSession, by);
    }
}

fn record_end(parts: &mut Components, id: TaskId, end: End) -> bool {
    let is_new = parts.tasks.end(id, end);
    if is_new {
        // An event about its last prompt is out of date.
        parts.inbox.retract(id);
        news::announce(parts, id);
    }
    is_new
}

/// Asks the program to stop the task. One that has not started ends at once.
pub fn interrupt(parts: &mut Components, id: TaskId, by: &Arc<Caller>) {
    let Some(task) = parts.tasks.change(id).filter(|task| !task.has_ended()) else {
        return;
    };
    task.record(Deed::Cancelled, by);
    if task.state() == TaskState::Queued {
        return end(
            parts,
            id,
            End::Dropped("it was cancelled while queued".into()),
        );
    }
    task.resume();
    parts.inbox.retract(id);
    parts.invitations.withdraw(id, by);
    if let Some(session) = parts.sessions.get(task.session()) {
        session.send(Command::Interrupt(id));
    }
}

/// Interrupts the latest task that one of these calls of `caller` waits for.
pub fn interrupt_attended(
    parts: &mut Components,
    caller: &Arc<Caller>,
    is_call: impl Fn(Receipt) -> bool,
) {
    let attended = parts
        .tasks
        .iter()
        .rfind(|task| task.attendants().any(|(call, _)| is_call(call)));
    if let Some(id) = attended.map(|task| task.id()) {
        interrupt(parts, id, caller);
    }
}

/// The call that waited for this task has returned, or gone.
pub fn leave(parts: &mut Components, id: TaskId, receipt: Receipt) {
    let Some(task) = parts.tasks.get_mut(id) else {
        return;
    };
    task.leave(receipt);
    let name = task.session().to_owned();
    news::announce(parts, id);
    advance(parts, &name);
}
