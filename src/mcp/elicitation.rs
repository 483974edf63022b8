//! Puts a gate to the person through their MCP client.

use std::sync::Arc;
use std::time::{Duration, Instant};

use repld_engine::api::{Gate, GateKind, Request};
use rmcp::model::{ClientResult, ElicitRequest, ElicitationAction, ServerRequest};
use rmcp::service::PeerRequestOptions;
use rmcp::{Peer, RoleServer};
use serde_json::{Value, json};
use tokio::sync::oneshot;

use crate::daemon::Connection;

/// No person declines sooner. Nothing else tells a client's own decline from theirs.
const TIME_TO_READ: Duration = Duration::from_millis(1500);

pub fn is_offered(peer: &Peer<RoleServer>) -> bool {
    let info = peer.peer_info();
    let offer = info
        .as_ref()
        .and_then(|info| info.capabilities.elicitation.as_ref());
    offer.is_some_and(|modes| modes.form.is_some() || modes.url.is_none())
}

/// If the person only closes the dialog, the gate stays open for the other ways to answer. So it
/// does if an agent's client declines by itself, as Codex does when it is never to ask.
pub async fn ask(
    gate: Gate,
    peer: Peer<RoleServer>,
    daemon: Arc<Connection>,
    closed: oneshot::Receiver<()>,
    is_agent_client: bool,
) -> Option<()> {
    let shown = Instant::now();
    let options = PeerRequestOptions::no_options();
    let mut asked = peer
        .send_cancellable_request(form(&gate)?, options)
        .await
        .ok()?;
    let response = tokio::select! {
        response = &mut asked.rx => response,
        _ = closed => return asked.cancel(Some("The question has closed.".into())).await.ok(),
    };
    let Ok(Ok(ClientResult::ElicitResult(result))) = response else {
        return None;
    };
    let text = match result.action {
        ElicitationAction::Accept => Some(answer_in(&result.content?, &gate)?),
        ElicitationAction::Decline if is_agent_client && shown.elapsed() < TIME_TO_READ => {
            return None;
        }
        ElicitationAction::Decline => None,
        _ => return None,
    };
    let gate_id = gate.gate_id;
    let answered = daemon.ask(Request::AnswerGate { gate_id, text }).await;
    answered.ok().map(drop)
}

fn form(gate: &Gate) -> Option<ServerRequest> {
    let question = &gate.question;
    let field = match question.kind {
        GateKind::Ask => json!({"type": "string", "title": "Answer"}),
        GateKind::Confirm => json!({"type": "boolean", "title": "Yes"}),
        GateKind::Choose => json!({"type": "string", "title": "Choice", "enum": question.options}),
    };
    let schema = json!({"type": "object", "properties": {"answer": field}, "required": ["answer"]});
    let params = json!({"mode": "form", "message": question.prompt, "requestedSchema": schema});
    let request = ElicitRequest::new(serde_json::from_value(params).ok()?);
    Some(ServerRequest::ElicitRequest(request))
}

fn answer_in(content: &Value, gate: &Gate) -> Option<String> {
    match &content["answer"] {
        Value::String(text) if text.is_empty() && gate.question.kind != GateKind::Ask => None,
        Value::String(text) => Some(text.clone()),
        Value::Bool(yes) => Some(yes.to_string()),
        _ => None,
    }
}
