//! Adds to a reply about a running task where its code is.

use std::time::Duration;

use repld_session::{Query, Whereabouts};

use super::call::Call;
use super::query;
use crate::api::{Detail, Reply, TaskState, Verdict};
use crate::components::Components;
use crate::render;
use crate::tasks::Task;

/// A driver answers for a stuck program well within this.
const PATIENCE: Duration = Duration::from_millis(400);

pub async fn add(call: &Call, reply: &mut Reply) {
    // A transcript has none of our notes on where a task stands.
    if call.caller.hello().detail == Detail::Transcript {
        return;
    }
    let Some(summary) = reply
        .task
        .as_ref()
        .filter(|_| reply.verdict == Verdict::Running)
    else {
        return;
    };
    let (id, name, secrets) = {
        let parts = call.shared.read();
        let task = parts.tasks.find(&summary.task_id).ok();
        let Some(task) = task.filter(|task| is_worth_asking(&parts, task)) else {
            return;
        };
        let Some(session) = parts.sessions.get(task.session()) else {
            return;
        };
        (
            task.id(),
            task.session().to_owned(),
            session.secrets().clone(),
        )
    };
    // The reply is true without it.
    if let Ok(Whereabouts {
        place: Some(place),
        holds_lock,
    }) = query::ask(call, &name, Query::Where(id), PATIENCE).await
    {
        let note = render::task::whereabouts(&secrets.mask(&place), holds_lock);
        reply.notes.extend([note]);
    }
}

/// Not where the reply already says what the task waits for.
fn is_worth_asking(parts: &Components, task: &Task) -> bool {
    let session = parts.sessions.get(task.session());
    let can_tell = session.is_some_and(|session| {
        let blocks_loop = session.blocked().is_some_and(|(id, _)| *id == task.id());
        session.abilities().tells_whereabouts && !blocks_loop
    });
    can_tell && task.state() == TaskState::Running && parts.gates.of_task(task.id()).is_none()
}
