//! The bridge's connection to the daemon, made again whenever it is lost.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use parking_lot::Mutex;
use repld_engine::api::{Event, Front, Push, Reply, Request, Verdict};
use rmcp::model::{
    CustomNotification, ProgressNotificationParam, ProgressToken, RequestId, ServerNotification,
};
use rmcp::service::RequestContext;
use rmcp::{Peer, RoleServer};
use serde_json::json;
use tokio::sync::mpsc;

use super::elicitation;
use super::policy::policy_of_call;
use crate::daemon::{self, Connection};
use crate::places::Places;
use crate::settings::Settings;

pub struct Link {
    /// Under Codex its policy can change from call to call.
    places: Mutex<Places>,
    pub settings: Settings,
    /// This lock is fair, so calls that wait for a connection keep their order.
    connection: tokio::sync::Mutex<Option<Arc<Connection>>>,
    progress_tokens: Mutex<HashMap<u64, ProgressToken>>,
    /// Responses that need confirming, and are not yet written.
    unconfirmed: Mutex<HashMap<RequestId, (Arc<Connection>, u64)>>,
    client_has_gone: AtomicBool,
    /// The name of a client of MCP 2026-07-28, which takes nothing that it has not asked for.
    modern_client: OnceLock<String>,
}

impl Link {
    pub fn new(places: Places, settings: Settings) -> Self {
        Self {
            places: Mutex::new(places),
            settings,
            connection: Default::default(),
            progress_tokens: Default::default(),
            unconfirmed: Default::default(),
            client_has_gone: AtomicBool::new(false),
            modern_client: OnceLock::new(),
        }
    }

    pub async fn connection(self: &Arc<Self>, peer: &Peer<RoleServer>) -> Result<Arc<Connection>> {
        let mut current = self.connection.lock().await;
        if let Some(open) = current.as_ref().filter(|connection| connection.is_open()) {
            return Ok(open.clone());
        }
        let client = self
            .modern_client
            .get()
            .cloned()
            .or_else(|| Some(peer.peer_info()?.client_info.name.clone()))
            .unwrap_or("mcp".into());
        let places = self.places.lock().clone();
        let hello = self.settings.hello(&places, Front::Mcp { client })?;
        let (connection, pushes) = daemon::reach(&places).await?.introduce(&hello)?;
        let connection = current.insert(Arc::new(connection)).clone();
        self.clone()
            .spawn_forwarder(connection.clone(), pushes, peer.clone());
        Ok(connection)
    }

    fn spawn_forwarder(
        self: Arc<Self>,
        connection: Arc<Connection>,
        mut pushes: mpsc::Receiver<Push>,
        peer: Peer<RoleServer>,
    ) {
        tokio::spawn(async move {
            // Dropping a sender takes its question off the person's screen.
            let mut questions = HashMap::new();
            while let Some(push) = pushes.recv().await {
                match push {
                    Push::Event(_) | Push::GateOpened(_) if self.modern_client.get().is_some() => {}
                    Push::GateOpened(gate) if elicitation::is_offered(&peer) => {
                        let (open, closed) = tokio::sync::oneshot::channel();
                        questions.insert(gate.gate_id.clone(), open);
                        tokio::spawn(elicitation::ask(
                            gate,
                            peer.clone(),
                            connection.clone(),
                            closed,
                        ));
                    }
                    Push::GateClosed(id) => drop(questions.remove(&id)),
                    push => self.forward(push, &peer).await,
                }
            }
            drop(questions);
            if self
                .connection
                .lock()
                .await
                .as_ref()
                .is_none_or(|current| !Arc::ptr_eq(current, &connection))
            {
                return;
            }
            if self.modern_client.get().is_some() {
                return;
            }
            self.forward(Push::Event(daemon::loss_event()), &peer).await;
            // An agent that is waiting for pushes makes no call that would reconnect it.
            let places = self.places.lock().clone();
            drop(daemon::await_return(&places).await);
            if let Err(error) = self.connection(&peer).await {
                tracing::info!("cannot connect again, which the next call will say: {error:#}");
            }
        });
    }

    async fn forward(&self, push: Push, peer: &Peer<RoleServer>) {
        match push {
            Push::Event(Event {
                event_id,
                kind,
                content,
                mut meta,
            }) => {
                meta.extend([
                    ("kind".into(), kind),
                    ("event_id".into(), event_id.to_string()),
                ]);
                let params = json!({"content": content, "meta": meta});
                let notification =
                    CustomNotification::new("notifications/claude/channel", Some(params));
                // If the client has gone, the event stays in the inbox.
                peer.send_notification(ServerNotification::CustomNotification(notification))
                    .await
                    .ok();
            }
            Push::Progress {
                call,
                seconds,
                message,
            } => {
                let Some(token) = self.progress_tokens.lock().get(&call).cloned() else {
                    return;
                };
                let progress = ProgressNotificationParam::new(token, seconds).with_message(message);
                // If the client has gone, no one misses it.
                peer.notify_progress(progress).await.ok();
            }
            Push::Activity(_) | Push::Terminal(_) | Push::GateOpened(_) | Push::GateClosed(_) => {}
        }
    }

    pub async fn call(
        self: &Arc<Self>,
        request: Request,
        context: &RequestContext<RoleServer>,
    ) -> Reply {
        let result = self.try_call(request, context).await;
        result.unwrap_or_else(|error| Reply::error(Verdict::Failed, format!("repld: {error:#}.")))
    }

    async fn try_call(
        self: &Arc<Self>,
        request: Request,
        context: &RequestContext<RoleServer>,
    ) -> Result<Reply> {
        if context
            .meta
            .contains_key("io.modelcontextprotocol/protocolVersion")
        {
            self.modern_client.get_or_init(|| {
                context
                    .client_info()
                    .map_or("mcp".into(), |client| client.name.clone())
            });
        }
        let has_moved = self.settings.sandbox.inherits() && self.follow_codex(context).await?;
        let connection = self.connection(&context.peer).await?;
        let token = context.meta.get_progress_token();
        let mut pending = connection.call(request, token.is_some());
        self.progress_tokens
            .lock()
            .extend(token.map(|token| (pending.id, token)));
        let reply = tokio::select! {
            biased;
            () = context.ct.cancelled() => None,
            reply = pending.reply() => Some(reply),
        };
        self.progress_tokens.lock().remove(&pending.id);
        let Some(mut reply) = reply.transpose()? else {
            // A client that leaves has not asked for its work to stop.
            if !self.client_has_gone.load(Ordering::Relaxed) {
                connection.withdraw(pending.id);
            }
            return Ok(Reply::default());
        };
        if has_moved {
            reply.notes.say(
                "Codex's sandbox policy changed, so sessions restarted under the new one; \
                 state lost",
            );
        }
        if reply.needs_confirming {
            self.unconfirmed
                .lock()
                .insert(context.id.clone(), (connection, pending.id));
        }
        Ok(reply)
    }

    /// Returns whether that meant leaving a daemon. Its code must not run on under the old policy.
    async fn follow_codex(&self, context: &RequestContext<RoleServer>) -> Result<bool> {
        let mut current = self.connection.lock().await;
        let Places {
            project,
            policy: old,
            ..
        } = self.places.lock().clone();
        let policy = policy_of_call(
            &self.settings.sandbox,
            &project,
            context.meta.get(repld_sandbox::codex::KEY),
        )?;
        if policy == old {
            return Ok(false);
        }
        *self.places.lock() = Places::new(project, policy);
        let Some(left) = current.take() else {
            return Ok(false);
        };
        // A daemon that has gone has no code left to end.
        left.ask(Request::Leave).await.ok();
        left.hang_up();
        Ok(true)
    }

    pub fn hear_client_leave(&self) {
        self.client_has_gone.store(true, Ordering::Relaxed);
    }

    pub fn confirm(&self, response: &RequestId, delivered: bool) {
        if let Some((connection, call)) = self.unconfirmed.lock().remove(response) {
            connection.confirm(call, delivered);
        }
    }
}
