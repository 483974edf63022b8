//! How things stand, for a person's page: sessions, and what waits for an answer.

use std::time::Duration;

use repld_session::Asking;

use crate::api::{Asker, GateView, Overview, PromptView, SessionStatus, SessionView, Status};
use crate::components::Components;
use crate::sessions::Variables;
use crate::tasks::Task;

const LISTED_TASKS: usize = 30;

/// A task that runs on for `time_to_stop` after a cancel counts as not stopped.
pub fn of(parts: &Components, status: Status, time_to_stop: Duration) -> Overview {
    let sessions = || parts.sessions.iter();
    let open = sessions().flat_map(|(_, session)| session.open_tasks());
    let is_unstopped = |task: &&Task| task.since_cancel().is_some_and(|time| time > time_to_stop);
    let unstopped = parts.tasks.among(open).filter(is_unstopped);
    let view = |status| session(parts, status);
    Overview {
        project: status.project.display().to_string(),
        sandbox: status.sandbox,
        is_closing: parts.sessions.is_closing(),
        sessions: status.sessions.into_iter().filter_map(view).collect(),
        gates: gates(parts),
        prompts: sessions()
            .flat_map(|(name, _)| prompts(parts, name))
            .collect(),
        unstopped: unstopped.map(|task| task.id().to_string()).collect(),
    }
}

fn session(parts: &Components, mut status: SessionStatus) -> Option<SessionView> {
    let abilities = parts.sessions.get(&status.name)?.abilities();
    let more_tasks = status.tasks.len().saturating_sub(LISTED_TASKS);
    status.tasks.truncate(LISTED_TASKS);
    Some(SessionView {
        status,
        more_tasks,
        has_screen: abilities.has_screen,
        has_variables: abilities.variables != Variables::Never,
    })
}

fn gates(parts: &Components) -> Vec<GateView> {
    let mut views = Vec::new();
    for (gate, id, waited) in parts.gates.waiting() {
        // A thread can ask long after the task that started it is forgotten.
        let task = parts.tasks.get(id);
        let client = task.map(|task| task.owner().hello().name().into());
        let left = |timeout: f64| (timeout - waited.as_secs_f64()).max(0.0);
        views.push(GateView {
            gate: gate.clone(),
            asker: Asker {
                task: id,
                session: gate.session.clone(),
                client: client.unwrap_or_default(),
                label: task.map(|task| task.code().label()).unwrap_or_default(),
            },
            seconds_left: gate.question.timeout.map(left),
            is_secret: gate.question.wants_secret(),
        });
    }
    views
}

/// A full-screen program always waits for keys, and that is no question.
fn prompts(parts: &Components, name: &str) -> impl Iterator<Item = PromptView> {
    let open = parts.prompts(name);
    let questions = open.filter(|(_, prompt)| prompt.asking() != Asking::Screen);
    questions.map(|(task, prompt)| PromptView {
        id: task.latest_prompt(),
        asker: Asker {
            task: task.id(),
            session: task.session().into(),
            client: prompt.owner().hello().name().into(),
            label: task.code().label(),
        },
        text: prompt.text().into(),
        is_secret: prompt.wants_secret(),
        is_continuation: prompt.asking() == Asking::Continuation,
    })
}
