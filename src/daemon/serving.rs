//! The daemon's side of one connection: passes calls to the engine, and replies back.

use std::collections::HashMap;
use std::io;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use repld_engine::api::{Hello, Reply, Request, Verdict};
use repld_engine::{Client, Engine};
use repld_session::{aside, aside_if_large, processes};
use tokio::net::UnixStream;
use tokio::sync::Notify;
use tokio::task::{AbortHandle, JoinSet};

use super::wire::{self, Greeting, Reader, ToClient, ToDaemon, Writer, tell};
use crate::dashboard::Dashboard;

const NOT_A_PERSON: &str = "A process under a session cannot answer a gate, nor open the \
                            dashboard. A person must, from their own terminal.";
const BUG: &str = "That met a bug in repld; the daemon's log has the details.";

pub struct Daemon {
    engine: Arc<Engine>,
    dashboard: Dashboard,
    stop: Notify,
}

impl Daemon {
    pub fn new(engine: Engine) -> Self {
        Self {
            engine: Arc::new(engine),
            dashboard: Dashboard::default(),
            stop: Notify::new(),
        }
    }

    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    pub fn dashboard(&self) -> &Dashboard {
        &self.dashboard
    }

    pub async fn told_to_stop(&self) {
        self.stop.notified().await;
    }

    pub async fn serve(self: Arc<Self>, stream: UnixStream) {
        let Err(error) = self.try_serve(stream).await;
        match error.kind() {
            io::ErrorKind::UnexpectedEof | io::ErrorKind::ConnectionReset => {}
            _ => tracing::warn!("a client was dropped: {error}"),
        }
    }

    async fn try_serve(
        self: Arc<Self>,
        stream: UnixStream,
    ) -> io::Result<std::convert::Infallible> {
        let pid = stream.peer_cred()?.pid();
        let (mut reader, writer) = wire::split(stream)?;
        writer.send(&Greeting {
            version: wire::VERSION.into(),
            pid: std::process::id() as i32,
        })?;
        let hello: Hello = reader.next().await?;
        tracing::debug!("{} connected, from pid {pid:?}", hello.name());
        let client = self.engine.connect(hello, Some(writer.clone()));
        let peer = Peer {
            calls: JoinSet::new(),
            open: HashMap::new(),
            client,
            daemon: self,
            writer,
            pid,
        };
        peer.serve(reader).await
    }
}

/// One connected client.
struct Peer {
    /// Dropping the set abandons the calls of a client that has gone.
    calls: JoinSet<u64>,
    open: HashMap<u64, AbortHandle>,
    client: Client,
    daemon: Arc<Daemon>,
    writer: Writer,
    pid: Option<i32>,
}

impl Peer {
    async fn serve(mut self, mut reader: Reader) -> io::Result<std::convert::Infallible> {
        loop {
            let message = reader.next().await?;
            while let Some(finished) = self.calls.try_join_next() {
                if let Ok(id) = finished {
                    self.open.remove(&id);
                }
            }
            self.hear(message);
        }
    }

    fn hear(&mut self, message: ToDaemon) {
        match message {
            ToDaemon::Call {
                id,
                request: Request::AnswerGate { .. },
                ..
            }
            | ToDaemon::OpenDashboard { id }
                if aside(|| self.pid.is_none_or(processes::is_under_a_session)) =>
            {
                send_reply(
                    &self.writer,
                    id,
                    Reply::error(Verdict::Failed, NOT_A_PERSON),
                );
            }
            ToDaemon::Call {
                id,
                progress,
                request,
            } => self.begin(id, request, progress),
            ToDaemon::OpenDashboard { id } => {
                let Daemon {
                    engine, dashboard, ..
                } = &*self.daemon;
                send_reply(
                    &self.writer,
                    id,
                    dashboard.open(engine, self.client.hello()),
                );
            }
            ToDaemon::Confirm { id, delivered } => self.client.confirm(id, delivered),
            ToDaemon::Withdraw { id } => {
                self.client.withdraw(id);
                self.abandon(id);
            }
            ToDaemon::Abandon { id } => self.abandon(id),
            ToDaemon::Ping => tell(&self.writer, &ToClient::Pong),
        }
    }

    fn begin(&mut self, id: u64, request: Request, progress: bool) {
        // Its name alone, as its text may be private.
        tracing::debug!("call {id} is {}", <&str>::from(&request));
        let stop = matches!(request, Request::Shutdown).then(|| StopOnDrop(self.daemon.clone()));
        let call = AssertUnwindSafe(self.client.call(id, request, progress)).catch_unwind();
        let writer = self.writer.clone();
        let mut running = Box::pin(async move {
            let reply = call
                .await
                .unwrap_or_else(|_| Reply::error(Verdict::Failed, BUG));
            send_reply(&writer, id, reply);
            drop(stop);
            id
        });
        // The call starts before the next message is looked at, even if that is a goodbye.
        if (&mut running).now_or_never().is_none() {
            self.open.insert(id, self.calls.spawn(running));
        }
    }

    fn abandon(&mut self, id: u64) {
        if let Some(call) = self.open.remove(&id) {
            call.abort();
        }
        self.client.confirm(id, false);
    }
}

fn send_reply(writer: &Writer, id: u64, reply: Reply) {
    tracing::debug!(
        "call {id} ended as {:?}, with {} bytes",
        reply.verdict,
        reply.output.len()
    );
    let message = |reply| ToClient::Reply {
        id,
        reply: Box::new(reply),
    };
    if let Err(error) = aside_if_large(reply.size(), || writer.send(&message(reply))) {
        let reason = format!("repld: cannot send the reply: {error}.");
        tell(writer, &message(Reply::error(Verdict::Failed, reason)));
    }
}

/// A shutdown goes ahead even if its client leaves first.
struct StopOnDrop(Arc<Daemon>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.stop.notify_one();
    }
}
