//! Who hears of a gate.

use repld_session::TaskId;
use tokio::sync::oneshot;

use super::{news, prompts};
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

/// A password is as secret when a gate asked for it as when a prompt did.
pub fn keep_if_secret(parts: &mut Components, number: TaskId, answer: &str) {
    let gate = parts.gates.get(number);
    if let Some(gate) = gate.filter(|gate| gate.question.wants_secret()) {
        let session = gate.session.clone();
        prompts::learn_secret(parts, &session, answer);
    }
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
