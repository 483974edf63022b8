//! A task, as a person's page shows it.

use repld_session::Outcome;

use super::client::{deeds_of, name_of};
use crate::api::{CellKind, Language, MAIN, R, TimelineCell};
use crate::components::Components;
use crate::tasks::{End, Role, Task};

/// Without its output, which may have to be read from a file.
pub fn of(parts: &Components, task: &Task) -> TimelineCell {
    TimelineCell {
        id: task.id(),
        revision: parts.tasks.revision(),
        session: task.session().into(),
        by: task.owner().hello().name().into(),
        kind: kind(task.role()),
        state: task.state(),
        is_undone: task.is_undone(),
        remarks: remarks(task),
        age: task.started().elapsed().as_secs_f64(),
        seconds: task.elapsed().as_secs_f64(),
        language: language(parts, task.session()),
        code: task.code().text().into(),
        is_code_cut: task.role() != Role::Init && task.code().file().is_some(),
        output: Vec::new(),
    }
}

fn kind(role: Role) -> CellKind {
    match role {
        Role::Cell | Role::Give => CellKind::Code,
        Role::Deferred => CellKind::Deferred,
        Role::Trigger => CellKind::Trigger,
        Role::Scratch => CellKind::Scratch,
        Role::Start | Role::Init | Role::Checkpoint | Role::Stray => CellKind::Step,
    }
}

fn language(parts: &Components, name: &str) -> Language {
    match parts.sessions.get(name) {
        Some(session) => session.abilities().language,
        None if name == MAIN => Language::Python,
        None if name == R => Language::R,
        None => Language::Other,
    }
}

fn remarks(task: &Task) -> Vec<String> {
    let cause = match task.end() {
        Some(End::Dropped(reason)) => Some(format!("did not run: {reason}")),
        Some(End::Lost(reason) | End::Quit(reason) | End::Undone(reason)) => Some(reason.clone()),
        Some(End::Ran(Outcome::Refused)) => Some("did not run: its sandbox refused it".into()),
        Some(End::Ran(_)) | None => None,
    };
    let status = task
        .command_status()
        .map(|status| format!("exit status {status}"));
    let deeds = deeds_of(task, |doer| Some(name_of(doer)));
    [cause, status, deeds].into_iter().flatten().collect()
}
