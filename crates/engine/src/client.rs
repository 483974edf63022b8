//! One connection to the engine.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use repld_session::Command;
use repld_session::socket::Writer;

use crate::api::{Front, Hello, MAIN, Push, Reply, Request, ToClient, Verdict};
use crate::inbox::{ReaderId, Receipt};
use crate::state::State;
use crate::{Engine, Error};

const MAX_BACKLOG: usize = 1 << 20;

/// Who is asking. Tasks keep this after the connection has gone.
pub(crate) struct Caller {
    pub connection: u64,
    pub reader: ReaderId,
    pub hello: Hello,
    pub pushes: Pushes,
}

/// Where a client's pushes go. They are written at once, without passing through another task.
pub struct Pushes(Mutex<Option<Writer>>);

impl Pushes {
    /// Returns false, and drops the push, if the client is far behind in reading.
    pub fn offer(&self, push: Push) -> bool {
        self.0.lock().as_ref().is_some_and(|writer| {
            writer.backlog() < MAX_BACKLOG && writer.send(&ToClient::Push(push)).is_ok()
        })
    }

    /// Waits for the client to take it.
    pub async fn deliver(&self, push: Push) {
        let Some(writer) = self.0.lock().clone() else {
            return;
        };
        let _ = writer.send(&ToClient::Push(push));
        writer.flushed().await;
    }
}

impl Caller {
    /// Who has seen a prompt. A new conversation takes over an old one's events, but not what it was shown.
    pub fn viewer(&self) -> u64 {
        if self.hello.front == Front::Cli {
            0
        } else {
            self.connection
        }
    }
}

/// Dropping it disconnects. Its tasks go on.
pub struct Client {
    engine: Arc<Engine>,
    caller: Arc<Caller>,
}

/// One request of a client. Dropping its future abandons the request.
pub struct Call {
    pub(crate) engine: Arc<Engine>,
    pub(crate) caller: Arc<Caller>,
    id: u64,
    wants_progress: bool,
}

impl Engine {
    /// Pushes go to `pushes` as lines of [`ToClient`]. While no one reads those, events only stay in the inbox.
    pub fn connect(self: &Arc<Self>, hello: Hello, pushes: Option<Writer>) -> Client {
        let mut state = self.lock();
        state.connections += 1;
        state.limits.adopt(&hello.limits);
        let reader = state.inbox.join(&hello.front);
        let caller = Arc::new(Caller {
            connection: state.connections,
            reader,
            hello,
            pushes: Pushes(Mutex::new(pushes)),
        });
        state.clients.push(caller.clone());
        state.push_backlog(&caller);
        for open in state.gates.values() {
            caller.pushes.offer(Push::GateOpened(open.gate.clone()));
        }
        if caller.hello.init.is_some() && matches!(caller.hello.front, Front::Mcp { .. }) {
            // A failure here is met again, and reported, by the client's first call.
            let _ = state.ensure_live(MAIN, &caller);
        }
        state.inbox_changed();
        Client {
            engine: self.clone(),
            caller,
        }
    }
}

impl Client {
    pub fn call(&self, id: u64, wants_progress: bool) -> Call {
        Call {
            engine: self.engine.clone(),
            caller: self.caller.clone(),
            id,
            wants_progress,
        }
    }

    /// Says whether the reply to a call reached its user. Until then its events can be neither lost nor repeated.
    pub fn confirm(&self, call: u64, delivered: bool) {
        let mut state = self.engine.lock();
        state.inbox.settle(
            |receipt| {
                receipt
                    == Receipt {
                        connection: self.caller.connection,
                        call,
                    }
            },
            delivered,
        );
        state.inbox_changed();
    }

    /// Interrupts the code that its open calls have started, and leaves them to report on it.
    pub fn interrupt_all(&self) {
        self.engine
            .lock()
            .interrupt_started_by(|call| call.connection == self.caller.connection);
    }

    /// The user gave up on a call, so code that it started is interrupted.
    pub fn withdraw(&self, call: u64) {
        self.engine.lock().interrupt_started_by(|other| {
            *other
                == Receipt {
                    connection: self.caller.connection,
                    call,
                }
        });
        self.confirm(call, false);
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        *self.caller.pushes.0.lock() = None;
        let mut state = self.engine.lock();
        state
            .clients
            .retain(|client| client.connection != self.caller.connection);
        state.inbox.settle(
            |receipt| receipt.connection == self.caller.connection,
            false,
        );
        state.inbox.leave(self.caller.reader);
        state.inbox_changed();
    }
}

impl Call {
    /// Inputs start in the order in which these futures are first polled.
    pub async fn run(self, request: Request) -> Reply {
        let is_agents = matches!(
            request,
            Request::Exec(_)
                | Request::GetTask(_)
                | Request::Cancel(_)
                | Request::Wait(_)
                | Request::Session(_)
                | Request::Start(_)
                | Request::Screen(_)
                | Request::Browser(_)
                | Request::Tool(_)
        );
        let result = match request {
            Request::Exec(exec) => self.exec(exec).await,
            Request::GetTask(get) => self.get_task(get).await,
            Request::Cancel(cancel) => self.cancel(cancel).await,
            Request::Wait(wait) => self.wait(wait).await,
            Request::Session(request) => self.session(request).await,
            Request::Status => Ok(self.engine.lock().status(true)),
            Request::Start(start) => self.start(start).await,
            Request::Screen(screen) => self.screen(screen).await,
            Request::Attach { name, size } => self.attach(&name, size).await,
            Request::Keys { name, keys } => self.send_to_terminal(&name, Command::Keys(keys)),
            Request::Resize { name, size } => {
                self.send_to_terminal(&name, Command::Resize(Some(size)))
            }
            Request::Browser(operation) => self.browse(*operation).await,
            Request::BrowserData(operation) => self.browse_for_data(*operation).await,
            Request::Tool(tool) => self.call_tool(tool).await,
            Request::History(name) => self.engine.lock().history(&name, self.front()),
            Request::Dashboard => self.dashboard(),
            Request::Gates => Ok(self.engine.lock().list_gates()),
            Request::AnswerGate { gate_id, text } => {
                self.engine.lock().answer_gate(&gate_id, text.as_deref())
            }
            Request::Complete(word) => self.complete(word).await,
            Request::Log { follow } => Ok(self.log(follow).await),
            Request::Leave => Ok(self.leave().await),
            Request::Shutdown => Ok(self.shutdown().await),
        };
        let mut reply = result.unwrap_or_else(|error| {
            let failed = matches!(
                error,
                Error::Session(_)
                    | Error::NoAnswer(_)
                    | Error::Browser(_)
                    | Error::Ended { .. }
                    | Error::Crashed { .. }
                    | Error::OtherInterpreter { .. }
            );
            Reply::error(
                if failed {
                    Verdict::Failed
                } else {
                    Verdict::Refused
                },
                error,
            )
        });
        if is_agents && *self.front() != Front::Console {
            let mut state = self.engine.lock();
            reply
                .notes
                .extend(state.what_the_person_ran(self.caller.reader));
            if reply.events.is_empty() {
                state.add_digest(&mut reply, &self.caller, self.receipt());
            }
        }
        reply
    }

    pub(crate) fn front(&self) -> &Front {
        &self.caller.hello.front
    }

    pub(crate) fn receipt(&self) -> Receipt {
        Receipt {
            connection: self.caller.connection,
            call: self.id,
        }
    }

    /// Waits until `ready`, for at most `timeout`.
    pub(crate) async fn wait_until(
        &self,
        timeout: Duration,
        mut ready: impl FnMut(&mut State) -> bool,
        describe: impl Fn(&State) -> String,
    ) -> bool {
        self.wait_on(
            timeout,
            self.engine.until(|state| ready(state).then_some(())),
            describe,
        )
        .await
    }

    /// Returns whether `event` came in time, and tells the client of progress if it asked.
    pub(crate) async fn wait_on(
        &self,
        timeout: Duration,
        event: impl Future<Output = ()>,
        describe: impl Fn(&State) -> String,
    ) -> bool {
        let progress = async {
            for second in (1u32..).take_while(|_| self.wants_progress) {
                tokio::time::sleep(Duration::from_secs(1)).await;
                let message = describe(&self.engine.lock());
                self.caller.pushes.offer(Push::Progress {
                    call: self.id,
                    seconds: second.into(),
                    message,
                });
            }
            std::future::pending().await
        };
        tokio::select! {
            biased;
            () = event => true,
            () = tokio::time::sleep(timeout) => false,
            () = progress => false,
        }
    }
}

pub(crate) fn timeout(seconds: f64) -> Result<Duration, Error> {
    const YEAR: f64 = 365.0 * 86400.0;
    Duration::try_from_secs_f64(seconds.clamp(f64::MIN, YEAR))
        .map_err(|_| Error::BadTimeout(seconds))
}
