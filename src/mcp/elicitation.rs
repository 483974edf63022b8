//! Puts a gate to the person through their MCP client.

use std::sync::Arc;

use repld_engine::api::{Gate, GateKind, Request};
use rmcp::model::{ClientResult, ElicitRequest, ElicitationAction, ServerRequest};
use rmcp::service::PeerRequestOptions;
use rmcp::{Peer, RoleServer};
use serde_json::{Value, json};
use tokio::sync::oneshot;

use crate::daemon::Connection;

pub fn is_offered(peer: &Peer<RoleServer>) -> bool {
    let info = peer.peer_info();
    let offer = info
        .as_ref()
        .and_then(|info| info.capabilities.elicitation.as_ref());
    offer.is_some_and(|modes| modes.form.is_some() || modes.url.is_none())
}

/// If the person only closes the dialog, the gate stays open for the other ways to answer.
pub async fn ask(
    gate: Gate,
    peer: Peer<RoleServer>,
    daemon: Arc<Connection>,
    closed: oneshot::Receiver<()>,
) -> Option<()> {
    let field = match gate.question.kind {
        GateKind::Ask => json!({"type": "string", "title": "Answer"}),
        GateKind::Confirm => json!({"type": "boolean", "title": "Yes"}),
        GateKind::Choose => {
            json!({"type": "string", "title": "Choice", "enum": gate.question.options})
        }
    };
    let schema = json!({"type": "object", "properties": {"answer": field}, "required": ["answer"]});
    let params = serde_json::from_value(
        json!({"mode": "form", "message": gate.question.prompt, "requestedSchema": schema}),
    )
    .ok()?;
    let request = ServerRequest::ElicitRequest(ElicitRequest::new(params));
    let mut asked = peer
        .send_cancellable_request(request, PeerRequestOptions::no_options())
        .await
        .ok()?;
    let response = tokio::select! {
        response = &mut asked.rx => response,
        _ = closed => return asked.cancel(Some("The question is no longer open.".into())).await.ok(),
    };
    let Ok(Ok(ClientResult::ElicitResult(result))) = response else {
        return None;
    };
    let text = match (
        result.action,
        result
            .content
            .as_ref()
            .and_then(|content| content.get("answer")),
    ) {
        (ElicitationAction::Accept, Some(Value::String(text)))
            if !text.is_empty() || gate.question.kind == GateKind::Ask =>
        {
            Some(text.clone())
        }
        (ElicitationAction::Accept, Some(Value::Bool(yes))) => Some(yes.to_string()),
        (ElicitationAction::Decline, _) => None,
        _ => return None,
    };
    daemon
        .call(
            Request::AnswerGate {
                gate_id: gate.gate_id,
                text,
            },
            false,
        )
        .reply()
        .await
        .ok()
        .map(drop)
}
