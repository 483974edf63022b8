//! A client's side: finds or starts the daemon, and matches replies to calls.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use repld_engine::api::{Event, Hello, Push, Reply, Request, Verdict};
use tokio::net::UnixStream;
use tokio::sync::{mpsc, oneshot};

use super::claim;
use super::wire::{self, Greeting, Reader, ToClient, ToDaemon, Writer};
use crate::places::Places;

/// Covers a daemon that is ending its sessions before it makes way for a new one.
const TIME_TO_CONNECT: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_millis(2);
const PUSH_QUEUE: usize = 256;

#[derive(Debug, thiserror::Error)]
pub enum ConnectionError {
    #[error(
        "this project's daemon (pid {pid}) is repld {version}, and this is {}. Use that version, \
         or run `repld stop`, which ends its sessions and loses their state",
        wire::VERSION
    )]
    OtherVersion { version: String, pid: i32 },
    #[error("the daemon did not start: {0}")]
    NotStarted(String),
    #[error("the daemon at {0} does not answer. If it is suspended, continue it or kill it")]
    Silent(PathBuf),
    #[error(
        "the daemon has ended, and with it every session, variable and running task. The next call starts afresh"
    )]
    Lost,
    #[error("cannot reach the daemon: {0}")]
    Io(#[from] io::Error),
    #[error(transparent)]
    Place(#[from] anyhow::Error),
}

/// `None` once the daemon has gone.
type Waiting = Arc<Mutex<Option<HashMap<u64, oneshot::Sender<Reply>>>>>;

pub struct Connection {
    outgoing: Writer,
    waiting: Waiting,
    last_call: AtomicU64,
}

pub struct Pending {
    pub id: u64,
    reply: oneshot::Receiver<Reply>,
}

/// A daemon that has greeted us, and has yet to hear who we are.
pub struct Greeted(Reader, Writer);

impl Connection {
    /// Starts the daemon if there is none.
    pub async fn reach(places: &Places) -> Result<Greeted, ConnectionError> {
        let socket = places.socket()?;
        let attempts = async {
            loop {
                if let Some(greeted) = Self::find(places).await? {
                    return Ok(greeted);
                }
                let Some(claim) = claim::take(&socket)? else {
                    tokio::time::sleep(RETRY).await;
                    continue;
                };
                let log = super::start::daemon(places, claim)?;
                let why = || {
                    ConnectionError::NotStarted(std::fs::read_to_string(&log).unwrap_or_default())
                };
                return Self::find(places).await?.ok_or_else(why);
            }
        };
        tokio::time::timeout(TIME_TO_CONNECT, attempts)
            .await
            .map_err(|_| ConnectionError::Silent(socket.clone()))?
    }

    /// The daemon, if one is running.
    pub async fn find(places: &Places) -> Result<Option<Greeted>, ConnectionError> {
        let socket = places.socket()?;
        let Ok(stream) = UnixStream::connect(&socket).await else {
            return Ok(None);
        };
        let (mut reader, writer) = wire::split(stream)?;
        match tokio::time::timeout(TIME_TO_CONNECT, reader.next()).await {
            Ok(Ok(Greeting { version, .. })) if version == wire::VERSION => {
                Ok(Some(Greeted(reader, writer)))
            }
            Ok(Ok(Greeting { version, pid })) => {
                Err(ConnectionError::OtherVersion { version, pid })
            }
            Ok(Err(_)) => Ok(None),
            Err(_) => Err(ConnectionError::Silent(socket)),
        }
    }

    /// Waits until someone else has started the daemon again.
    pub async fn await_return(places: &Places) -> Greeted {
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            if let Ok(Some(greeted)) = Self::find(places).await {
                return greeted;
            }
        }
    }

    pub fn call(&self, request: Request, progress: bool) -> Pending {
        let id = self.last_call.fetch_add(1, Ordering::Relaxed);
        let (sender, reply) = oneshot::channel();
        if let Err(error) = self.outgoing.send(&ToDaemon::Call {
            id,
            progress,
            request,
        }) {
            let _ = sender.send(Reply::error(
                Verdict::Refused,
                format!("repld: cannot send that: {error}."),
            ));
        } else if let Some(waiting) = &mut *self.waiting.lock() {
            waiting.insert(id, sender);
        }
        Pending { id, reply }
    }

    /// For a caller that takes the reply's events as seen.
    pub async fn ask(&self, request: Request) -> Result<Reply, ConnectionError> {
        let mut pending = self.call(request, false);
        let reply = pending.reply().await?;
        if !reply.events.is_empty() {
            self.confirm(pending.id, true);
        }
        Ok(reply)
    }

    /// Says whether a reply that carried events reached the user.
    pub fn confirm(&self, id: u64, delivered: bool) {
        let _ = self.outgoing.send(&ToDaemon::Confirm { id, delivered });
    }

    /// Gives up on a call, and interrupts any code that it started.
    pub fn withdraw(&self, id: u64) {
        self.waiting
            .lock()
            .as_mut()
            .and_then(|waiting| waiting.remove(&id));
        let _ = self.outgoing.send(&ToDaemon::Withdraw { id });
    }

    pub fn hang_up(&self) {
        self.outgoing.hang_up();
    }

    pub fn is_open(&self) -> bool {
        self.waiting.lock().is_some()
    }

    /// Returns once all that was sent has been written.
    pub async fn close(self) {
        self.outgoing.flushed().await;
    }
}

impl Greeted {
    /// Returns once the daemon has gone, with what it said of that.
    pub async fn shut_down(self, hello: &Hello) -> Result<String, ConnectionError> {
        let (connection, mut pushes) = self.introduce(hello).await?;
        // One that is already on its way out cannot reply.
        let said = connection
            .ask(Request::Shutdown)
            .await
            .map_or_else(|_| "Daemon stopped.".into(), |reply| reply.output);
        while pushes.recv().await.is_some() {}
        Ok(said)
    }

    /// The pushes end when the daemon does.
    pub async fn introduce(
        self,
        hello: &Hello,
    ) -> Result<(Connection, mpsc::Receiver<Push>), ConnectionError> {
        let Self(mut reader, outgoing) = self;
        outgoing.send(hello)?;
        let waiting: Waiting = Arc::new(Mutex::new(Some(HashMap::new())));
        let (push_sender, pushes) = mpsc::channel(PUSH_QUEUE);
        let callers = waiting.clone();
        tokio::spawn(async move {
            while let Ok(message) = reader.next().await {
                match message {
                    ToClient::Push(push) => drop(push_sender.send(push).await),
                    ToClient::Reply { id, reply } => {
                        let caller = callers
                            .lock()
                            .as_mut()
                            .and_then(|waiting| waiting.remove(&id));
                        if let Some(caller) = caller {
                            let _ = caller.send(reply);
                        }
                    }
                }
            }
            *callers.lock() = None;
        });
        Ok((
            Connection {
                outgoing,
                waiting,
                last_call: AtomicU64::new(0),
            },
            pushes,
        ))
    }
}

impl Pending {
    /// Cancel-safe.
    pub async fn reply(&mut self) -> Result<Reply, ConnectionError> {
        (&mut self.reply).await.map_err(|_| ConnectionError::Lost)
    }
}

/// What a client says when the daemon can no longer say it.
pub fn loss_event() -> Event {
    let content = "The daemon has ended, and with it every session; state lost.".into();
    Event {
        event_id: 0,
        kind: "session_exited".into(),
        content,
        meta: Default::default(),
    }
}
