//! Passes the daemon's pushes on to the client.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use repld_engine::api::{Event, Push};
use rmcp::model::{
    CustomNotification, ProgressNotificationParam, ProgressToken, ServerNotification,
};
use rmcp::{Peer, RoleServer};
use serde_json::json;
use tokio::sync::{mpsc, oneshot};

use super::elicitation;
use crate::daemon::Connection;

/// The pushes of one connection.
pub struct Forwarder {
    pub connection: Arc<Connection>,
    pub peer: Peer<RoleServer>,
    /// Whether to pass on events and gates too, and not only what the client has asked for.
    pub brings_news: bool,
    /// A person reads its dialogs, unless it answers them by itself.
    pub is_agent_client: bool,
}

/// For each open call whose progress the client wants, the token to give it under.
#[derive(Default)]
pub struct ProgressTokens(Mutex<HashMap<u64, ProgressToken>>);

impl ProgressTokens {
    pub fn set(&self, call: u64, token: Option<ProgressToken>) {
        match token {
            Some(token) => self.0.lock().insert(call, token),
            None => self.0.lock().remove(&call),
        };
    }
}

impl Forwarder {
    /// Returns when the connection has closed.
    pub async fn run(&self, mut pushes: mpsc::Receiver<Push>, tokens: &ProgressTokens) {
        // Dropping a sender takes its question off the person's screen.
        let mut questions = HashMap::new();
        while let Some(push) = pushes.recv().await {
            match push {
                Push::Progress {
                    call,
                    seconds,
                    message,
                } => {
                    let token = tokens.0.lock().get(&call).cloned();
                    if let Some(token) = token {
                        let progress = ProgressNotificationParam::new(token, seconds);
                        let sent = self.peer.notify_progress(progress.with_message(message));
                        // If the client has gone, no one misses it.
                        sent.await.ok();
                    }
                }
                _ if !self.brings_news => {}
                Push::Event(event) => self.send_event(event).await,
                Push::GateOpened(gate) if elicitation::is_offered(&self.peer) => {
                    let (open, closed) = oneshot::channel();
                    questions.insert(gate.gate_id.clone(), open);
                    let peer = self.peer.clone();
                    let daemon = self.connection.clone();
                    let asking = elicitation::ask(gate, peer, daemon, closed, self.is_agent_client);
                    tokio::spawn(asking);
                }
                Push::GateClosed(id) => drop(questions.remove(&id)),
                _ => {}
            }
        }
    }

    pub async fn send_event(&self, event: Event) {
        let mut meta = event.meta;
        meta.insert("kind".into(), event.kind);
        meta.insert("event_id".into(), event.event_id.to_string());
        let params = json!({"content": event.content, "meta": meta});
        let notification = CustomNotification::new("notifications/claude/channel", Some(params));
        let notification = ServerNotification::CustomNotification(notification);
        // If the client has gone, the event stays in the inbox.
        self.peer.send_notification(notification).await.ok();
    }
}
