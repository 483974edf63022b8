//! Who hears of a gate.

use repld_session::TaskId;
use tokio::sync::oneshot;

use super::news;
use crate::api::{Push, Question};
use crate::components::Components;
use crate::render;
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
pub fn close(parts: &mut Components, number: TaskId) {
    let Some(gate) = parts.gates.close(number) else {
        return;
    };
    parts.inbox.retract(number);
    for client in parts.clients.iter() {
        client.offer(Push::GateClosed(gate.gate_id.clone()));
    }
}
