//! A client's side: sends calls, and matches replies to them.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use repld_engine::api::{Event, Limits, Push, Reply, Request, Verdict};
use tokio::sync::{mpsc, oneshot};

use super::error::ConnectionError;
use super::pulse::Pulse;
use super::wire::{Reader, ToClient, ToDaemon, Writer, tell};

const PUSH_QUEUE: usize = 256;

/// Shared by all connections, so that an id names one call of this process.
static LAST_CALL: AtomicU64 = AtomicU64::new(0);

type Answer = Result<Reply, ConnectionError>;

pub struct Connection {
    line: Arc<Line>,
    limits: Limits,
}

/// What the connection shares with its calls, and with the task that reads for them.
struct Line {
    outgoing: Writer,
    /// `None` once the daemon has gone.
    waiting: Mutex<Option<HashMap<u64, oneshot::Sender<Answer>>>>,
    pulse: Pulse,
}

impl Line {
    fn take_waiting(&self, id: u64) -> Option<oneshot::Sender<Answer>> {
        self.waiting.lock().as_mut()?.remove(&id)
    }
}

/// A call that has been sent. Dropping it leaves the call to go on.
pub struct Pending {
    pub id: u64,
    answer: oneshot::Receiver<Answer>,
    line: Arc<Line>,
}

impl Connection {
    pub(super) fn open(
        reader: Reader,
        outgoing: Writer,
        pid: i32,
        limits: Limits,
    ) -> (Self, mpsc::Receiver<Push>) {
        let line = Arc::new(Line {
            outgoing,
            waiting: Mutex::new(Some(HashMap::new())),
            pulse: Pulse::new(pid),
        });
        let (push_sender, pushes) = mpsc::channel(PUSH_QUEUE);
        tokio::spawn(read(reader, line.clone(), push_sender));
        (Self { line, limits }, pushes)
    }

    /// With `progress`, the daemon pushes word of a long call each second.
    pub fn call(&self, request: Request, progress: bool) -> Pending {
        match self.limits.refuse_input(request.input_size()) {
            Some(refusal) => self.begin(|_| Err(refusal)),
            None => self.begin(|id| {
                Ok(ToDaemon::Call {
                    id,
                    progress,
                    request,
                })
            }),
        }
    }

    pub fn open_dashboard(&self) -> Pending {
        self.begin(|id| Ok(ToDaemon::OpenDashboard { id }))
    }

    /// `message` gives what to send under the call's id, or why the call is refused.
    fn begin(&self, message: impl FnOnce(u64) -> Result<ToDaemon, String>) -> Pending {
        let id = LAST_CALL.fetch_add(1, Ordering::Relaxed);
        let (sender, answer) = oneshot::channel();
        let send = |message| {
            let sent = self.line.outgoing.send(&message);
            sent.map_err(|error| format!("repld: cannot send that: {error}."))
        };
        match self.line.pulse.check().map(|()| message(id).and_then(send)) {
            Ok(Ok(())) => {
                if let Some(waiting) = &mut *self.line.waiting.lock() {
                    waiting.insert(id, sender);
                }
            }
            Ok(Err(refusal)) => drop(sender.send(Ok(Reply::error(Verdict::Refused, refusal)))),
            Err(error) => drop(sender.send(Err(error))),
        }
        Pending {
            id,
            answer,
            line: self.line.clone(),
        }
    }

    /// For a caller that takes all that the reply shows as seen.
    pub async fn ask(&self, request: Request) -> Answer {
        let mut pending = self.call(request, false);
        let reply = pending.reply().await?;
        if reply.needs_confirming {
            self.confirm(pending.id, true);
        }
        Ok(reply)
    }

    /// Says whether a reply that needs confirming reached the user.
    pub fn confirm(&self, id: u64, delivered: bool) {
        tell(&self.line.outgoing, &ToDaemon::Confirm { id, delivered });
    }

    /// Gives up on a call, and interrupts any code that it started.
    pub fn withdraw(&self, id: u64) {
        self.line.take_waiting(id);
        tell(&self.line.outgoing, &ToDaemon::Withdraw { id });
    }

    /// Gives up on a call, whose code goes on. Its end then comes as an event.
    pub fn abandon(&self, id: u64) {
        self.line.take_waiting(id);
        tell(&self.line.outgoing, &ToDaemon::Abandon { id });
    }

    /// Whether no call waits for its reply.
    pub fn is_idle(&self) -> bool {
        self.line
            .waiting
            .lock()
            .as_ref()
            .is_none_or(HashMap::is_empty)
    }

    pub fn hang_up(&self) {
        self.line.outgoing.hang_up();
    }

    pub fn is_open(&self) -> bool {
        self.line.waiting.lock().is_some()
    }

    /// Returns once all that was sent has been written.
    pub async fn close(self) {
        self.line.outgoing.flushed().await;
    }
}

async fn read(mut reader: Reader, line: Arc<Line>, pushes: mpsc::Sender<Push>) {
    while let Ok(message) = reader.next().await {
        line.pulse.hear();
        // A push or a reply that no one waits for any longer is dropped.
        match message {
            ToClient::Push(push) => drop(pushes.send(push).await),
            ToClient::Reply { id, reply } => {
                if let Some(caller) = line.take_waiting(id) {
                    drop(caller.send(Ok(*reply)));
                }
            }
            ToClient::Pong => {}
        }
    }
    *line.waiting.lock() = None;
}

impl Pending {
    /// Cancel-safe.
    pub async fn reply(&mut self) -> Answer {
        tokio::select! {
            biased;
            answer = &mut self.answer => answer.unwrap_or(Err(ConnectionError::Lost)),
            error = self.line.pulse.failure(&self.line.outgoing) => {
                self.line.take_waiting(self.id);
                tell(&self.line.outgoing, &ToDaemon::Abandon { id: self.id });
                Err(error)
            }
        }
    }
}

/// What a client says when the daemon can no longer say it.
pub fn loss_event() -> Event {
    Event {
        event_id: 0,
        kind: "session_exited".into(),
        content: "The daemon has ended, and with it every session; state lost.".into(),
        meta: Default::default(),
    }
}
