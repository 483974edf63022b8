//! Named sessions, their tasks, and the events that come of them, behind one request API.
//!
//! A front makes a [`Client`] with [`Engine::connect`] and passes it [`api::Request`]s. All state is under one lock
//! that is never held across an `await`: a request does its work in order of arrival, then waits for a change.

pub mod api;
mod browsing;
mod cancel;
mod checkpoints;
mod client;
mod dashboard;
mod error;
mod exec;
mod feed;
mod gates;
mod hints;
mod history;
mod inbox;
mod lifecycle;
mod limits;
mod news;
mod program;
mod reply;
mod reports;
mod screen;
mod services;
mod slot;
mod state;
mod status;
mod tasks;
mod wait;
mod watch;
mod webhooks;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

pub use client::{Call, Client};
pub use error::Error;
pub use limits::Limits;
use parking_lot::{Mutex, MutexGuard};
use repld_sandbox::{Policy, Sandbox};
use state::State;
use tokio::sync::Notify;
pub use watch::Watch;

/// Changes within this time reach the disk together. Events themselves are written at once.
const SAVE_AFTER: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Folders {
    pub project: PathBuf,
    /// For full outputs and images.
    pub output: PathBuf,
    /// For the inbox, which outlives the engine.
    pub state: PathBuf,
    /// Where repld keeps such things for any project. Confined code sees none of them, and gets its own temp folder in
    /// place of the first.
    pub private: Vec<PathBuf>,
}

impl Folders {
    pub fn sandbox(&self, policy: Policy, environment: &BTreeMap<String, String>) -> Sandbox {
        let homes = environment
            .get("HOME")
            .map(PathBuf::from)
            .into_iter()
            .chain(std::env::home_dir());
        let runtime = environment
            .get("XDG_RUNTIME_DIR")
            .map(|folder| Path::new(folder).join("repld"));
        let private = self.private.iter().cloned().chain(runtime).collect();
        Sandbox {
            policy,
            homes: homes.filter_map(|home| home.canonicalize().ok()).collect(),
            protected: Vec::new(),
            private,
        }
    }
}

pub struct Engine {
    state: Mutex<State>,
    signals: Arc<Signals>,
}

#[derive(Default)]
struct Signals {
    /// A task, session, event or client has changed state.
    changed: Arc<Notify>,
    /// That, or there is new output.
    activity: Notify,
    unsaved: Notify,
}

impl Engine {
    /// `policy` confines every session. Must be called inside a tokio runtime.
    pub fn open(folders: Folders, policy: Option<Policy>) -> Result<Arc<Self>, Error> {
        let signals = Arc::new(Signals::default());
        let inbox = inbox::Inbox::open(&folders.state)?;
        let engine = Arc::new_cyclic(|engine| {
            let state = State::new(folders, policy, inbox, engine.clone(), signals.clone());
            Self {
                state: Mutex::new(state),
                signals,
            }
        });
        tokio::spawn(engine.clone().keep_saved());
        Ok(engine)
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Resolves once `check` has a value. It runs now, and after each change.
    async fn until<T>(&self, mut check: impl FnMut(&mut State) -> Option<T>) -> T {
        loop {
            let changed = self.signals.changed.notified();
            if let Some(value) = check(&mut self.lock()) {
                return value;
            }
            changed.await;
        }
    }

    async fn keep_saved(self: Arc<Self>) {
        loop {
            self.signals.unsaved.notified().await;
            tokio::time::sleep(SAVE_AFTER).await;
            let mut state = self.lock();
            state.announce_unpushed();
            state.save();
        }
    }

    /// Resolves when there has been no session, client or attached tab for the idle timeout.
    pub async fn abandoned(&self) {
        loop {
            let timeout = self
                .until(|state| {
                    state
                        .is_unused()
                        .then(|| state.limits.idle_timeout().max(Duration::from_millis(10)))
                })
                .await;
            let used = self.until(|state| (!state.is_unused()).then_some(()));
            let is_capturing = || {
                self.lock()
                    .browser
                    .as_ref()
                    .is_some_and(|browser| browser.is_in_use())
            };
            if tokio::time::timeout(timeout, used).await.is_err() && !is_capturing() {
                return;
            }
        }
    }

    /// Ends every session, and leaves on disk only what a later engine needs.
    pub async fn close(&self) {
        self.stop_all("was stopped with the daemon", None).await;
        let browser = self.lock().browser.clone();
        if let Some(browser) = browser {
            browser.close().await;
        }
        self.lock().close();
    }
}
