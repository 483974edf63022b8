//! Words the events that the engine makes itself. An event is kept as text, so its hints are
//! spelled here, for the client that it is meant for.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use std::path::Path;

use repld_session::{Outcome, TaskId};
use serde_json::json;

use super::client::{deeds, name_for, name_of};
use super::{prompt, session, task};
use crate::api::{Gate, Hint};
use crate::clients::Caller;
use crate::components::Components;
use crate::inbox::Draft;
use crate::services::Delivery;
use crate::tasks::{Deed, End, Role, Task};

/// The kind of event that a task's end or prompt makes, if it makes one.
pub fn kind_for(task: &Task) -> Option<&'static str> {
    let Some(end) = task.end() else {
        return Some("awaiting_input");
    };
    let was_cancelled_by_another = task
        .deeds()
        .iter()
        .any(|(deed, _)| *deed == Deed::Cancelled);
    match task.role() {
        Role::Init if matches!(end, End::Ran(Outcome::Error | Outcome::Refused)) => {
            Some("init_error")
        }
        Role::Cell | Role::Deferred | Role::Scratch => Some("task_done"),
        Role::Start | Role::Checkpoint if task.is_overdue() => Some("task_done"),
        Role::Trigger | Role::Init if was_cancelled_by_another => Some("task_done"),
        _ => None,
    }
}

/// `output` is what the task has printed that `reader` has not been given.
pub fn of_task(task: &Task, kind: &str, output: &str, reader: &Caller) -> Draft {
    let id = task.id();
    let spelling = reader.front().spelling();
    let mut content = match (task.end(), task.prompt()) {
        _ if kind == "init_error" => format!("{} failed", task.code().text()),
        (Some(end), _) => task::ending(task, end),
        (None, asked) => asked
            .map(|asked| prompt::event(task, asked).spell(spelling))
            .unwrap_or_default(),
    };
    if let Some(status) = task.command_status() {
        content += &format!(", exit status {status}");
    }
    if let Some(deeds) = deeds(task, reader) {
        content += &format!(" ({deeds})");
    }
    content = format!("{content}\n{output}").trim_end().into();
    for remark in task.remarks() {
        content += &format!("\n[{remark}]");
    }
    if let images @ 1.. = task.transcript().unshown_images().len() {
        content += &format!("\n[{images} image(s): {}]", spelling(&Hint::Wait(id)));
    }
    let mut draft = Draft::new(kind, &content).with("task_id", id).about(id);
    if kind == "task_done" {
        draft = draft
            .in_state(task.state())
            .with("error", u8::from(task.has_failed()))
            .with("label", task.code().label());
    }
    // Any agent that comes to work in the session must know that its init file failed.
    if kind == "init_error" {
        draft
    } else {
        draft.to(reader.reader()).waking(reader.reader(), Some(id))
    }
}

/// How a session ended.
pub struct Ending<'a> {
    pub name: &'a str,
    /// A clause such as "was stopped; state lost".
    pub how: &'a str,
    pub by: Option<&'a Caller>,
    pub background_tasks: usize,
    /// What its tasks printed that no one has been given.
    pub last_words: Vec<(TaskId, String)>,
}

pub fn session_exited(parts: &Components, ending: &Ending<'_>) -> Draft {
    let Ending { name, how, .. } = ending;
    let starter = parts
        .sessions
        .get(name)
        .map(|session| &session.spec().starter);
    let spelling = starter.map_or(Hint::as_command as _, |starter| starter.front().spelling());
    let mut content = match ending.by {
        Some(by) => format!("Session {name} {how} (asked for by {}).", name_of(by)),
        None => format!("Session {name} {how}."),
    };
    if let Some(offer) = session::offer_rollback(parts, name) {
        content += &format!(" {}.", offer.spell(spelling));
    }
    if let count @ 1.. = ending.background_tasks {
        content += &format!(" Its {count} trigger(s) and deferred task(s) ended with it.");
    }
    for (id, text) in &ending.last_words {
        content += &format!("\n{}", task::late_output(*id, text).spell(spelling));
    }
    Draft::new("session_exited", &content).with("session", name)
}

pub fn processes_left(name: &str, task: TaskId, text: &str) -> Draft {
    Draft::new("processes_left", text)
        .with("task_id", task)
        .with("session", name)
}

pub fn project_moved(old_folder: &Path) -> Draft {
    let old = shell_words::quote(&old_folder.to_string_lossy()).into_owned();
    let content = format!(
        "This project was moved, so its sessions start afresh. The earlier ones still run: \
         `repld status --project {old}` lists them, and `repld stop --all` ends them."
    );
    Draft::new("project_moved", &content)
}

pub fn lost_with_daemon(name: &str) -> Draft {
    let content =
        format!("Session {name} ended with the last daemon; state lost, with any running tasks.");
    Draft::new("session_exited", &content).with("session", name)
}

/// Tells `reader` of a rollback that `by` made. `cells` are those of the reader's that it undoes.
pub fn rolled_back(
    name: &str,
    label: &str,
    cells: &[&Task],
    by: &Caller,
    reader: &Caller,
) -> Draft {
    let content = format!(
        "Session {name} was rolled back to {label} by {}. Undone of yours: {}.",
        name_for(by, reader),
        session::name_cells(cells)
    );
    Draft::new("rolled_back", &content)
        .with("session", name)
        .only_to(reader.reader())
}

pub fn gate_opened(gate: &Gate, number: TaskId) -> Draft {
    Draft::new(
        "awaiting_human",
        &format!("{gate}\n{}.", gate.how_to_answer()),
    )
    .with("gate_id", &gate.gate_id)
    .with("task_id", &gate.task_id)
    .about(number)
}

pub fn loop_blocked(name: &str, task: TaskId, stack: &str) -> Draft {
    let content = format!(
        "Code of {task} blocks the event loop of session {name}, so no cell, server or trigger \
         runs:\n{stack}"
    );
    Draft::new("loop_blocked", &content)
        .with("session", name)
        .with("task_id", task)
}

pub fn background_error(name: &str, task: TaskId, text: &str) -> Draft {
    Draft::new("bg_task_error", text)
        .with("session", name)
        .with("task_id", task)
}

/// Keeps a webhook's request that was accepted, and that no handler saw through.
pub fn unhandled_request(
    session: &str,
    webhook: &str,
    request: &Delivery,
    was_begun: bool,
) -> Draft {
    let is_credential = |name: &str| name.ends_with("authorization") || name == "cookie";
    let headers: Vec<_> = request
        .headers
        .iter()
        .filter(|(name, _)| !is_credential(name))
        .collect();
    let mut kept = json!({"method": request.method, "query": request.query, "headers": headers});
    match str::from_utf8(&request.body) {
        Ok(text) => kept["body"] = text.into(),
        Err(_) => kept["body_base64"] = BASE64_STANDARD.encode(&request.body).into(),
    }
    let when = if was_begun {
        "before it had finished with"
    } else {
        "before it got"
    };
    let content = format!("The handler of webhook {webhook:?} ended {when} this request:\n{kept}");
    Draft::new("webhook_unhandled", &content)
        .with("session", session)
        .with("label", webhook)
}
