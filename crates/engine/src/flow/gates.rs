//! Who hears of a gate.

use repld_session::TaskId;
use tokio::sync::oneshot;

use super::news;
use crate::api::{Push, Question};
use crate::components::Components;
use crate::render;
use crate::render::gate::Closing;
use crate::services::GateAnswer;

/// Returns the gate's number, and where its answer will come.
pub fn open(
    parts: &mut Components,
    session: &str,
    task: TaskId,
    question: Question,
) -> (TaskId, oneshot::Receiver<GateAnswer>) {
    let number = parts.tasks.take_id();
    let (gate, answered) = parts.gates.open(number, session, task, question);
    news::publish_from(
        parts,
        session,
        task,
        render::events::gate_opened(&gate, number),
    );
    for client in parts.clients.iter() {
        client.offer(Push::GateOpened(gate.clone()));
    }
    (number, answered)
}

/// Does nothing if it is closed already.
pub fn close(parts: &mut Components, number: TaskId, how: Closing<'_>) {
    let Some(gate) = parts.gates.close(number) else {
        return;
    };
    let (before, text) = (parts.tasks.next_id(), render::gate::closed(&gate, how));
    parts
        .chronicle
        .add(before, Some(&gate.session), "question", &text);
    parts.inbox.retract(number);
    for client in parts.clients.iter() {
        client.offer(Push::GateClosed(gate.gate_id.clone()));
    }
}
