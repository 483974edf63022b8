//! Says what else there is to know of a session.

use repld_session::TaskId;

use super::task::id_for;
use crate::api::{Hint, Note, TaskState, Text, Topic, text};
use crate::clients::Caller;
use crate::components::Components;
use crate::sessions::{Checkpoint, Life, Session};
use crate::tasks::{Role, Task};
use crate::typed::Typed;
use crate::words::{clip, list, split_latest};

const NAMED_CELLS: usize = 10;
const NAMED_TYPED_CELLS: usize = 5;

/// What to say of a session whose program has died and left checkpoints.
pub fn offer_rollback(parts: &Components, name: &str) -> Option<Text> {
    let session = parts.sessions.get(name)?;
    let Life::Crashed { .. } = session.life() else {
        return None;
    };
    let latest = session.checkpoints().find(None)?;
    let since = name_cells(&cells_since(parts, name, latest));
    Some(text![
        Hint::Rollback(name.into()),
        format!(
            " returns to checkpoint {} (cells since: {since}); ",
            latest.label()
        ),
        Hint::Restart(name.into()),
        " starts afresh, without checkpoints"
    ])
}

/// The cells that a rollback to this checkpoint would undo.
pub fn cells_since<'a>(
    parts: &'a Components,
    name: &'a str,
    checkpoint: &Checkpoint,
) -> Vec<&'a Task> {
    let Some(session) = parts.sessions.get(name) else {
        return Vec::new();
    };
    let would_be_undone = |task: &&Task| {
        task.role() == Role::Cell
            && !matches!(task.state(), TaskState::Queued | TaskState::Dropped)
            && session.checkpoints().remembers(task.id())
            && !checkpoint.remembers(task.id())
    };
    parts
        .tasks
        .of_session(name)
        .filter(would_be_undone)
        .collect()
}

pub fn name_cells(cells: &[&Task]) -> String {
    if cells.is_empty() {
        return "no cell".into();
    }
    let (earlier, latest) = split_latest(cells, NAMED_CELLS);
    let count = earlier
        .first()
        .map(|first| format!("{} cells from {}", earlier.len(), first.id()));
    let named = latest
        .iter()
        .map(|task| format!("{} `{}`", task.id(), clip(&task.code().label(), 40)));
    list(count.into_iter().chain(named))
}

pub fn blocked(session: &Session) -> Option<Note> {
    let (task, stack) = session.blocked()?;
    let text = format!("{task} blocks the event loop at:\n{}", stack.trim_end());
    Some(Note::new(Topic::Other, text))
}

/// The tasks that run on after their calls have returned, other than those `mentioned` already.
pub fn still_running(
    parts: &Components,
    session: &Session,
    mentioned: &[TaskId],
    reader: &Caller,
) -> Option<Note> {
    let others = session
        .queue()
        .running()
        .filter(|id| !mentioned.contains(id));
    let overdue = parts.tasks.among(others).filter(|task| task.is_overdue());
    let names: Vec<String> = overdue.map(|task| id_for(task, reader)).collect();
    if names.is_empty() {
        return None;
    }
    Some(Note::new(
        Topic::Other,
        format!("still running: {}", clip(&list(names), 100)),
    ))
}

pub fn stale(session: &Session) -> Option<Note> {
    let text = session.stale()?;
    Some(Note::new(Topic::Warning, clip(text, 1000).into_owned()))
}

/// Tells an agent of these cells from the console.
pub fn typed_cells(parts: &Components, ids: Vec<TaskId>) -> Option<Note> {
    let describe = |task: &Task| {
        let code = clip(task.code().text().trim(), 200);
        format!("{} ({}): {code}", task.id(), task.state())
    };
    let cells: Vec<String> = parts.tasks.among(ids.into_iter()).map(describe).collect();
    let (earlier, latest) = split_latest(&cells, NAMED_TYPED_CELLS);
    let more = match earlier.len() {
        0 if latest.is_empty() => return None,
        0 => String::new(),
        count if cells.len() == Typed::LIMIT => format!(", after at least {count} earlier cells"),
        count => format!(", after {count} earlier cells"),
    };
    let heading = format!("the person ran in the console{more}");
    Some(Note::new(Topic::Other, heading).quoting(latest.join("\n")))
}
