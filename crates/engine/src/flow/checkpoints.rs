//! Making a checkpoint, and returning to one. Each is a task.

use std::collections::BTreeMap;
use std::sync::Arc;

use repld_session::{Input, TaskId};

use super::{news, scheduling};
use crate::api::TaskState;
use crate::clients::{Caller, ReaderId};
use crate::components::Components;
use crate::error::Error;
use crate::render;
use crate::sessions::{Checkpoint, Order, Session, Waiting};
use crate::tasks::{Code, End, NewTask, Role, Task};
use crate::words::list;

pub fn begin_checkpoint(
    parts: &mut Components,
    name: &str,
    label: Option<String>,
    caller: &Arc<Caller>,
) -> Result<TaskId, Error> {
    let session = parts.sessions.find(name)?;
    if !session.abilities().has_checkpoints {
        return Err(Error::NoCheckpoints(name.into()));
    }
    let open = parts
        .tasks
        .among(session.open_tasks())
        .find(|task| !matches!(task.role(), Role::Trigger | Role::Scratch));
    if let Some(task) = open {
        return Err(refusal_for(task, "checkpoint"));
    }
    let task = parts.tasks.next_id();
    let label = label.unwrap_or_else(|| format!("c{}", task.0));
    let code = format!("checkpoint {label}");
    if let Some(session) = parts.sessions.get_mut(name) {
        session.order_checkpoint(Order {
            task,
            label,
            limit: caller.hello().limits.max_checkpoints(),
        });
    }
    Ok(begin_step(parts, name, Input::Checkpoint, &code, caller))
}

/// Why no `copy` can be made while this task is open.
pub fn refusal_for(task: &Task, copy: &'static str) -> Error {
    match task.prompt() {
        Some(_) => Error::StillAsking(copy, task.id()),
        None => Error::StillRunning(copy, task.id()),
    }
}

/// The program has made the checkpoint that this task asked for.
pub fn hear_checkpoint(parts: &mut Components, name: &str, id: TaskId, pid: i32) {
    let Some(session) = parts.sessions.get_mut(name) else {
        return;
    };
    let Some(replaced) = session.add_checkpoint(id, pid) else {
        return;
    };
    let remark = match session.checkpoints().find(Some(replaced.label())) {
        Some(_) => "it replaces the earlier one of that label".into(),
        None => format!(
            "the oldest checkpoint, {}, made way for it (--max-checkpoints)",
            replaced.label()
        ),
    };
    if let Some(task) = parts.tasks.get_mut(id) {
        task.add_remark(remark);
    }
}

/// The checkpoint that a rollback would return to now. Without a label, the latest.
pub fn target(parts: &Components, name: &str, label: Option<&str>) -> Result<Checkpoint, Error> {
    let session = parts.sessions.find(name)?;
    let step = parts
        .tasks
        .among(session.open_tasks())
        .find(|task| task.role() == Role::Checkpoint);
    if let Some(step) = step {
        return Err(Error::StepUnderWay(step.id()));
    }
    find(parts, name, label)
}

pub fn find(parts: &Components, name: &str, label: Option<&str>) -> Result<Checkpoint, Error> {
    let session = parts.sessions.find(name)?;
    let checkpoints = session.checkpoints();
    match checkpoints.find(label) {
        Some(_) if session.life().stop().is_some() => Err(Error::Stopping(name.into())),
        Some(found) => Ok(found.clone()),
        None => Err(Error::NoCheckpoint {
            name: name.into(),
            existing: list(checkpoints.iter().map(Checkpoint::label)),
        }),
    }
}

/// Ends all of the session's work, and tells the other clients whose cells are undone.
pub fn begin_rollback(
    parts: &mut Components,
    name: &str,
    target: &Checkpoint,
    caller: &Arc<Caller>,
) -> TaskId {
    tell_owners(parts, name, target, caller);
    parts.invitations.take(name, caller);
    let reason = format!("session {name} was rolled back to {}", target.label());
    scheduling::drop_queue(parts, name, &reason, Some(caller));
    let open: Vec<TaskId> = parts
        .sessions
        .get(name)
        .iter()
        .flat_map(|session| session.open_tasks())
        .collect();
    for id in open {
        scheduling::blame(parts, id, Some(caller));
        scheduling::end(parts, id, End::Undone(reason.clone()));
    }
    if let Some(session) = parts.sessions.get_mut(name) {
        session.roll_back(target, parts.tasks.next_id());
    }
    mark_undone(parts, name);
    let code = format!("rollback {}", target.label());
    begin_step(parts, name, Input::Rollback(target.id()), &code, caller)
}

/// For onlookers: marks the code that is undone, and unmarks what has come back. A checkpoint
/// outlasts a rollback, and what never ran has nothing to undo.
fn mark_undone(parts: &mut Components, name: &str) {
    let Some(checkpoints) = parts.sessions.get(name).map(Session::checkpoints) else {
        return;
    };
    let has_changed = |task: &&Task| {
        matches!(task.role(), Role::Cell | Role::Deferred | Role::Trigger)
            && task.state() != TaskState::Dropped
            && !checkpoints.is_before_start(task.id())
            && task.is_undone() != checkpoints.has_rolled_back(task.id())
    };
    let changed = parts.tasks.of_session(name).filter(has_changed);
    for id in changed.map(Task::id).collect::<Vec<_>>() {
        if let Some(task) = parts.tasks.change(id) {
            task.set_undone(!task.is_undone());
        }
    }
}

fn tell_owners(parts: &mut Components, name: &str, target: &Checkpoint, caller: &Caller) {
    let mut by_owner: BTreeMap<ReaderId, Vec<&Task>> = BTreeMap::new();
    for cell in render::session::cells_since(parts, name, target) {
        if !cell.is_owned_by(caller) {
            by_owner
                .entry(cell.owner().reader())
                .or_default()
                .push(cell);
        }
    }
    let word = |cells: &Vec<&Task>| {
        render::events::rolled_back(name, target.label(), cells, caller, cells[0].owner())
    };
    let drafts: Vec<_> = by_owner.values().map(word).collect();
    for draft in drafts {
        news::publish(parts, draft);
    }
}

pub fn begin_step(
    parts: &mut Components,
    name: &str,
    input: Input,
    code: &str,
    owner: &Arc<Caller>,
) -> TaskId {
    let code = Code::described(code);
    let id = parts.tasks.add(NewTask {
        session: name,
        role: Role::Checkpoint,
        owner,
        code,
    });
    if let Some(session) = parts.sessions.get_mut(name) {
        session.enqueue(Waiting::of_our_own(id, input));
    }
    scheduling::advance(parts, name);
    id
}
