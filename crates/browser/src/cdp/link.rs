//! One connection to Chrome: commands with deadlines, and events.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use futures_util::stream::BoxStream;
use futures_util::{Sink, SinkExt, StreamExt};
use parking_lot::Mutex;
use regex::bytes::{Captures, Regex};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use crate::answer::{Error, Result};
use crate::util::text;

/// A discarded or frozen tab never answers.
pub const DEADLINE: Duration = Duration::from_secs(10);
const TIME_TO_EXIT: Duration = Duration::from_secs(3);

/// A WebSocket, or the pipes of a Chrome that we launched.
pub struct Transport {
    pub incoming: BoxStream<'static, Vec<u8>>,
    pub outgoing: std::pin::Pin<Box<dyn Sink<String, Error = ()> + Send>>,
    /// 0 for pipes.
    pub port: u16,
}

pub struct Link {
    pub port: u16,
    outgoing: mpsc::UnboundedSender<String>,
    calls: Mutex<Calls>,
}

#[derive(Default)]
struct Calls {
    last: u64,
    /// With the session that each went to.
    waiting: HashMap<u64, (String, oneshot::Sender<Result<Response>>)>,
    is_closed: bool,
}

pub struct Response {
    pub result: Value,
    /// Tells in which order Chrome answered calls that were open together.
    pub came: Instant,
}

pub struct Event<'a> {
    pub method: &'a str,
    pub params: &'a Value,
    /// Empty for the browser itself.
    pub session: &'a str,
}

impl Link {
    /// `hear` gets each event in order, and `None` once the connection has ended.
    pub fn start(
        transport: Transport,
        hear: impl Fn(&Arc<Self>, Option<Event<'_>>) + Send + 'static,
    ) -> Arc<Self> {
        let Transport {
            mut incoming,
            mut outgoing,
            port,
        } = transport;
        let (sender, mut commands) = mpsc::unbounded_channel();
        let link = Arc::new(Self {
            port,
            outgoing: sender,
            calls: Mutex::default(),
        });
        tokio::spawn(async move {
            while let Some(command) = commands.recv().await
                && outgoing.feed(command).await.is_ok()
                && (!commands.is_empty() || outgoing.flush().await.is_ok())
            {}
        });
        let reader = link.clone();
        tokio::spawn(async move {
            while let Some(bytes) = incoming.next().await {
                let mut message = parse(&bytes);
                match message["id"].as_u64() {
                    Some(id) => reader.resolve(id, &mut message),
                    None => hear(
                        &reader,
                        Some(Event {
                            method: text(&message, "/method"),
                            params: &message["params"],
                            session: text(&message, "/sessionId"),
                        }),
                    ),
                }
            }
            *reader.calls.lock() = Calls {
                is_closed: true,
                ..Calls::default()
            };
            hear(&reader, None);
        });
        link
    }

    fn resolve(&self, id: u64, message: &mut Value) {
        let Some((_, caller)) = self.calls.lock().waiting.remove(&id) else {
            return;
        };
        let result = match message.get("error") {
            Some(error) => {
                let message = format!("{} {}", text(error, "/message"), text(error, "/data"));
                Err(Error::Refused {
                    method: String::new(),
                    message: message.trim().into(),
                })
            }
            None => Ok(Response {
                result: message["result"].take(),
                came: Instant::now(),
            }),
        };
        // The caller may have given up.
        let _ = caller.send(result);
    }

    /// Sends a command whose result does not matter, and returns its id.
    pub fn tell(&self, session: &str, method: &str, params: Value) -> u64 {
        let mut calls = self.calls.lock();
        calls.last += 1;
        let mut command = json!({"id": calls.last, "method": method, "params": params});
        if !session.is_empty() {
            command["sessionId"] = session.into();
        }
        // If the connection has ended, the reading task fails every call.
        let _ = self.outgoing.send(command.to_string());
        calls.last
    }

    pub async fn call(&self, session: &str, method: &str, params: Value) -> Result<Value> {
        Ok(self
            .call_within(DEADLINE, session, method, params)
            .await?
            .result)
    }

    pub async fn call_within(
        &self,
        deadline: Duration,
        session: &str,
        method: &str,
        params: Value,
    ) -> Result<Response> {
        let id = self.tell(session, method, params);
        let (caller, result) = oneshot::channel();
        match &mut *self.calls.lock() {
            calls if calls.is_closed => return Err(Error::Disconnected),
            calls => calls.waiting.insert(id, (session.into(), caller)),
        };
        match tokio::time::timeout(deadline, result).await {
            Ok(Ok(Err(Error::Refused { message, .. }))) => Err(Error::Refused {
                method: method.into(),
                message,
            }),
            Ok(result) => result.unwrap_or(Err(Error::Disconnected)),
            Err(_) => {
                self.calls.lock().waiting.remove(&id);
                Err(Error::Timeout(format!(
                    "The tab did not answer {method} in {deadline:.0?}. It may be busy, frozen or \
                     discarded; browser_navigate reloads it."
                )))
            }
        }
    }

    /// Ends the wait of every call to that session.
    pub fn fail(&self, session: &str, error: &Error) {
        let mut calls = self.calls.lock();
        for (_, (_, caller)) in calls.waiting.extract_if(|_, (to, _)| to == session) {
            // The caller may have given up.
            let _ = caller.send(Err(error.clone()));
        }
    }

    pub async fn close_chrome(&self) {
        self.tell("", "Browser.close", json!({}));
        let gone = async {
            while !self.calls.lock().is_closed {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        };
        if tokio::time::timeout(TIME_TO_EXIT, gone).await.is_err() {
            tracing::warn!("Chrome did not exit when it was asked to");
        }
    }
}

/// Chrome writes half a surrogate pair as it is, which is not JSON.
fn parse(bytes: &[u8]) -> Value {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i-u)\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)")
            .expect("the pattern is valid")
    });
    serde_json::from_slice(bytes).unwrap_or_else(|_| {
        let mended = ESCAPE.replace_all(bytes, |found: &Captures<'_>| {
            if found.get(1).is_some() {
                br"\ufffd".to_vec()
            } else {
                found[0].to_vec()
            }
        });
        let mended = String::from_utf8_lossy(&mended);
        serde_json::from_str(&mended).unwrap_or_else(|error| refusal_of(&mended, &error))
    })
}

/// Stands for an answer that cannot be read, as one that is nested too deeply cannot, so that its
/// caller does not wait in vain.
fn refusal_of(message: &str, error: &serde_json::Error) -> Value {
    let id = message
        .strip_prefix(r#"{"id":"#)
        .and_then(|rest| rest.split(',').next()?.parse::<u64>().ok());
    let message =
        format!("its answer cannot be read ({error}). Ask for less, as with a smaller `depth`.");
    json!({"id": id, "error": {"message": message}})
}
