//! Carries the bridge's calls to the daemon, each as the conversation that made it.

use std::collections::HashMap;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::Instant;

use anyhow::Result;
use parking_lot::Mutex;
use repld_clients::Client;
use repld_engine::api::{Front, Hello, Push, Reply, Request, Verdict};
use rmcp::model::RequestId;
use rmcp::service::RequestContext;
use rmcp::{Peer, RoleServer};
use tokio::sync::mpsc;

use super::client::{self, ServedClient};
use super::connections::Connections;
use super::policy::policy_of_call;
use super::pushes::{Forwarder, ProgressTokens};
use crate::agents::conversation;
use crate::daemon::{self, Connection};
use crate::places::Places;
use crate::settings::Settings;

pub struct Link {
    /// Under Codex its policy can change from call to call.
    places: Mutex<Places>,
    pub settings: Settings,
    client: OnceLock<ServedClient>,
    /// This lock is fair, so calls that wait for a connection keep their order.
    connections: tokio::sync::Mutex<Connections>,
    progress_tokens: Arc<ProgressTokens>,
    /// Responses that need confirming, and are not yet written.
    unconfirmed: Mutex<HashMap<RequestId, (Arc<Connection>, u64)>>,
    /// Open calls, each with whether the client has said that it timed out.
    timed_out: Mutex<HashMap<RequestId, bool>>,
    client_has_gone: AtomicBool,
    /// A client of MCP 2026-07-28 takes nothing that it has not asked for.
    is_client_modern: AtomicBool,
}

/// The client.
impl Link {
    pub fn new(places: Places, settings: Settings) -> Self {
        Self {
            places: Mutex::new(places),
            settings,
            client: OnceLock::new(),
            connections: Default::default(),
            progress_tokens: Default::default(),
            unconfirmed: Default::default(),
            timed_out: Default::default(),
            client_has_gone: AtomicBool::new(false),
            is_client_modern: AtomicBool::new(false),
        }
    }

    /// The first name that it gives is the one that counts.
    pub fn meet(&self, name: &str) {
        let project = self.places.lock().project.clone();
        self.client
            .get_or_init(|| ServedClient::new(name.into(), &project));
    }

    pub fn knows_client(&self) -> bool {
        self.client.get().is_some()
    }

    pub fn client(&self) -> &ServedClient {
        static NAMELESS: LazyLock<ServedClient> =
            LazyLock::new(|| ServedClient::new("mcp".into(), Path::new("/")));
        self.client.get().unwrap_or_else(|| &NAMELESS)
    }

    pub fn prefers_older_revision(&self, has_tasks: bool) -> bool {
        let name = &self.client().name;
        client::prefers_older_revision(name, has_tasks, &self.places.lock().project)
    }

    pub fn hear_client_leave(&self) {
        self.client_has_gone.store(true, Ordering::Relaxed);
    }

    /// The reply to a request that is cancelled reaches no one, even if it has been made.
    pub fn hear_cancel(&self, request: &RequestId, reason: Option<&str>) {
        self.confirm(request, false);
        if let Some(timed_out) = self.timed_out.lock().get_mut(request) {
            *timed_out = reason.is_some_and(|reason| reason.contains("timed out"));
        }
    }

    pub fn confirm(&self, response: &RequestId, delivered: bool) {
        if let Some((connection, call)) = self.unconfirmed.lock().remove(response) {
            connection.confirm(call, delivered);
        }
    }
}

/// Connections.
impl Link {
    /// Before any call, so that an init file runs and events are pushed.
    pub async fn connect_early(self: &Arc<Self>, peer: &Peer<RoleServer>) -> Result<()> {
        if self.client().kind() != Some(Client::Codex) {
            return self.connection(None, peer).await.map(drop);
        }
        // Only a call says which conversation this is. A connection that stayed would own what
        // the init file starts, and no conversation would be woken for that.
        let places = self.places.lock().clone();
        let hello = self.hello(&places, Some(Client::Codex.name().into()))?;
        let (connection, _) = daemon::reach(&places).await?.introduce(&hello)?;
        connection.ask(Request::Gates).await?;
        connection.hang_up();
        Ok(())
    }

    fn hello(&self, places: &Places, conversation: Option<String>) -> Result<Hello> {
        let client = self.client().name.clone();
        let mut hello = self.settings.hello(places, Front::Mcp { client })?;
        hello.conversation = conversation;
        self.client().refresh_environment(&mut hello);
        Ok(hello)
    }

    /// Without a conversation, the main one's.
    async fn connection(
        self: &Arc<Self>,
        conversation: Option<String>,
        peer: &Peer<RoleServer>,
    ) -> Result<Arc<Connection>> {
        let mut connections = self.connections.lock().await;
        let conversation = conversation
            .or_else(|| connections.main_conversation())
            .or_else(|| conversation::of_bridge(self.client().kind()));
        if let Some(open) = connections.find_open(conversation.as_deref()) {
            return Ok(open);
        }
        let places = self.places.lock().clone();
        let hello = self.hello(&places, conversation.clone())?;
        let (connection, pushes) = daemon::reach(&places).await?.introduce(&hello)?;
        let connection = Arc::new(connection);
        let is_main = connections.would_be_main(conversation.as_deref());
        let forwarder = Forwarder {
            connection: connection.clone(),
            peer: peer.clone(),
            brings_news: is_main && !self.is_client_modern.load(Ordering::Relaxed),
            is_agent_client: self.client().quirks.is_some(),
        };
        connections.add(conversation, connection.clone());
        self.clone().spawn_forwarder(forwarder, pushes);
        Ok(connection)
    }

    fn spawn_forwarder(self: Arc<Self>, forwarder: Forwarder, pushes: mpsc::Receiver<Push>) {
        tokio::spawn(async move {
            forwarder.run(pushes, &self.progress_tokens).await;
            let is_main = self.connections.lock().await.is_main(&forwarder.connection);
            if !is_main || !forwarder.brings_news {
                return;
            }
            forwarder.send_event(daemon::loss_event()).await;
            // An agent that is waiting for pushes makes no call that would reconnect it.
            let places = self.places.lock().clone();
            drop(daemon::await_return(&places).await);
            if let Err(error) = self.connection(None, &forwarder.peer).await {
                tracing::info!("cannot connect again, which the next call will say: {error:#}");
            }
        });
    }

    /// Returns whether that meant leaving a daemon. Its code must not run on under the old policy.
    async fn follow_codex(&self, context: &RequestContext<RoleServer>) -> Result<bool> {
        let mut connections = self.connections.lock().await;
        let old = self.places.lock().clone();
        let carried = context.meta.get(repld_sandbox::codex::KEY);
        let policy = policy_of_call(&self.settings.sandbox, &old.project, carried)?;
        if policy == old.policy {
            return Ok(false);
        }
        *self.places.lock() = Places::new(old.project, policy);
        let left = connections.take_all();
        for connection in &left {
            // A daemon that has gone has no code left to end.
            connection.ask(Request::Leave).await.ok();
            connection.hang_up();
        }
        Ok(!left.is_empty())
    }
}

/// Calls.
impl Link {
    pub async fn call(
        self: &Arc<Self>,
        request: Request,
        context: &RequestContext<RoleServer>,
    ) -> Reply {
        self.timed_out.lock().insert(context.id.clone(), false);
        let result = self.try_call(request, context).await;
        self.timed_out.lock().remove(&context.id);
        result.unwrap_or_else(|error| Reply::error(Verdict::Failed, format!("repld: {error:#}.")))
    }

    async fn try_call(
        self: &Arc<Self>,
        mut request: Request,
        context: &RequestContext<RoleServer>,
    ) -> Result<Reply> {
        let began = Instant::now();
        let meta = &context.meta;
        if meta.contains_key("io.modelcontextprotocol/protocolVersion") {
            self.is_client_modern.store(true, Ordering::Relaxed);
        }
        let kind = self.client().kind();
        let conversation = kind.and_then(|kind| conversation::of_call(kind, meta));
        let has_moved = self.settings.sandbox.inherits() && self.follow_codex(context).await?;
        let connection = self.connection(conversation, &context.peer).await?;
        self.client().fit_in_time(&mut request, began.elapsed());

        let token = meta.get_progress_token();
        let mut pending = connection.call(request, token.is_some());
        self.progress_tokens.set(pending.id, token);
        let reply = tokio::select! {
            biased;
            () = context.ct.cancelled() => None,
            reply = pending.reply() => Some(reply),
        };
        self.progress_tokens.set(pending.id, None);
        let Some(mut reply) = reply.transpose()? else {
            self.give_up(&connection, pending.id, &context.id, began);
            return Ok(Reply::default());
        };
        if has_moved {
            reply.notes.say(
                "Codex's sandbox policy changed, so sessions restarted under the new one; \
                 state lost",
            );
        }
        if reply.needs_confirming {
            let mut unconfirmed = self.unconfirmed.lock();
            unconfirmed.insert(context.id.clone(), (connection, pending.id));
        }
        Ok(reply)
    }

    /// A client that leaves or times out has not asked for its work to stop.
    fn give_up(&self, connection: &Connection, call: u64, request: &RequestId, began: Instant) {
        let elapsed = began.elapsed();
        if self.timed_out.lock().get(request) == Some(&true) {
            self.client().learn_limit(elapsed);
            connection.abandon(call);
        } else if self.client().is_overdue(elapsed) {
            connection.abandon(call);
        } else if !self.client_has_gone.load(Ordering::Relaxed) {
            connection.withdraw(call);
        }
    }
}
