//! Works inside Chrome over CDP.
//!
//! A [`Browser`] has a thread of its own, as parsing Chrome's messages and running SQL can take a while. Events are
//! handled in order under one lock, and never wait for Chrome: a target that does not answer holds up only calls to it.

mod actions;
pub mod api;
mod capture;
mod cdp;
mod changes;
mod charset;
mod chrome;
mod console;
mod diff;
mod dispatch;
mod downloads;
mod events;
mod frames;
mod har;
mod keys;
mod mask;
mod page;
mod selector;
mod store;
mod tabs;
mod traffic;

use std::sync::Arc;

pub use chrome::{Flags, Settings, has_desktop};
use dispatch::Visit;
use parking_lot::Mutex;
use serde_json::Value;
pub use tabs::{matches, origin};
use tokio::sync::{Notify, mpsc, oneshot};

pub struct Browser {
    shared: Arc<Shared>,
    visits: mpsc::UnboundedSender<(Visit, api::Operation, oneshot::Sender<Result<Answer>>)>,
}

struct Shared {
    state: Mutex<tabs::State>,
    /// Chrome has reported something.
    changed: Notify,
    /// Chrome asks the person's permission for each connection, so only one is ever being made.
    connecting: tokio::sync::Mutex<()>,
}

#[derive(Default)]
pub struct Answer {
    /// For an agent. Credentials are masked unless it asked to see them.
    pub text: String,
    /// For code, with the real values.
    pub data: Value,
    pub png: Option<Vec<u8>>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    NoChrome(String),
    #[error("The connection to Chrome is lost. The next call reconnects.")]
    Disconnected,
    #[error("The tab has {0}.")]
    TabGone(&'static str),
    #[error("{0}")]
    Timeout(String),
    #[error("The page shows {0}. Answer it with browser_dialog.")]
    Dialog(String),
    #[error("Chrome refused {method}: {message}")]
    Refused { method: String, message: String },
    /// What was asked for is not there, or cannot be done to it.
    #[error("{0}")]
    Failed(String),
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self::Failed(format!("SQL: {error}"))
    }
}

type Result<T> = std::result::Result<T, Error>;

impl Browser {
    /// Does not connect yet.
    pub fn new() -> Result<Self> {
        let state = Mutex::new(tabs::State::new(store::Store::open()?));
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(|error| Error::Failed(error.to_string()))?;
        let (visits, mut waiting) = mpsc::unbounded_channel::<(Visit, _, oneshot::Sender<_>)>();
        std::thread::spawn(move || {
            tokio::task::LocalSet::new().block_on(&runtime, async {
                while let Some((visit, operation, mut caller)) = waiting.recv().await {
                    tokio::task::spawn_local(async move {
                        tokio::select! {
                            answer = visit.run(operation) => drop(caller.send(answer)),
                            () = caller.closed() => {}
                        }
                    });
                }
            });
        });
        Ok(Self {
            shared: Arc::new(Shared {
                state,
                changed: Notify::new(),
                connecting: Default::default(),
            }),
            visits,
        })
    }

    /// `for_code` asks for [`Answer::data`] in full. Dropping the future abandons the operation.
    pub async fn run(
        &self,
        operation: api::Operation,
        settings: Settings,
        for_code: bool,
    ) -> Result<Answer> {
        let (caller, answer) = oneshot::channel();
        let _ = self.visits.send((
            Visit {
                shared: self.shared.clone(),
                settings,
                for_code,
            },
            operation,
            caller,
        ));
        answer.await.map_err(|_| {
            Error::Failed(
                "A bug in repld ended this call; the daemon's log has the details.".into(),
            )
        })?
    }

    /// Whether it is capturing, or is to attach tabs as they appear.
    pub fn is_in_use(&self) -> bool {
        self.shared.state.lock().is_in_use()
    }

    /// A Chrome that we launched is asked to exit, so that it saves its cookies.
    pub async fn close(&self) {
        let link = self
            .shared
            .state
            .lock()
            .link
            .clone()
            .filter(|link| link.port == 0);
        if let Some(link) = link {
            link.close_chrome().await;
        }
    }
}

/// The text at a JSON pointer, or nothing. Chrome's messages change, so none of their fields is relied on.
fn text<'a>(value: &'a Value, pointer: &str) -> &'a str {
    value
        .pointer(pointer)
        .and_then(Value::as_str)
        .unwrap_or_default()
}

fn shorten(text: &str, length: usize) -> String {
    if text.len() <= length {
        text.into()
    } else {
        format!("{}…", &text[..text.floor_char_boundary(length)])
    }
}

fn now() -> f64 {
    std::time::UNIX_EPOCH
        .elapsed()
        .unwrap_or_default()
        .as_secs_f64()
}
