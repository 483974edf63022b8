//! Opens an engine, connects clients to it, and closes it.

use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::Duration;

use repld_sandbox::Policy;
use repld_session::Observer;
use repld_session::socket::Writer;
use tokio_util::task::AbortOnDropHandle;

use crate::api::{Hello, Limits, MAIN, Push, Reply, Request};
use crate::chronicle::Chronicle;
use crate::clients::{Caller, Clients, Receipt};
use crate::components::Components;
use crate::error::Error;
use crate::flow::{news, scheduling, storage};
use crate::folders::{Folders, remove_file};
use crate::inbox::Inbox;
use crate::invitations::Invitations;
use crate::lookouts::Lookouts;
use crate::render;
use crate::requests::{self, Call, Listener};
use crate::services::Gates;
use crate::sessions::{Sessions, Spec};
use crate::shared::Shared;
use crate::tasks::{Retention, Tasks};
use crate::typed::Typed;

/// Changes within this time reach the disk together. Events themselves are written at once.
const SAVE_AFTER: Duration = Duration::from_millis(100);
/// Output that an earlier engine left behind is removed after this long.
const LEFTOVER_AGE: Duration = Duration::from_secs(24 * 3600);
/// Lets the client that started the daemon connect, even with an idle timeout of 0.
const SHORTEST_IDLE: Duration = Duration::from_millis(10);

pub struct Engine {
    shared: Arc<Shared>,
    _saver: AbortOnDropHandle<()>,
}

impl Engine {
    /// `policy` confines every session. Must be called inside a tokio runtime.
    pub fn open(folders: Folders, policy: Option<Policy>) -> Result<Self, Error> {
        Self::open_with(folders.clone(), policy, move |spec, observer| {
            spec.start(&folders, observer)
        })
    }

    /// `start` starts a session's program.
    pub(crate) fn open_with(
        folders: Folders,
        policy: Option<Policy>,
        start: impl Fn(&Spec, Arc<dyn Observer>) -> repld_session::Session + Send + 'static,
    ) -> Result<Self, Error> {
        remove_leftovers(&folders.output);
        let (inbox, earlier) = Inbox::open(&folders.state)?;
        let shared = Arc::new_cyclic(|shared: &Weak<Shared>| {
            let shared = shared.clone();
            let launcher = move |name: &str, spec: &Arc<Spec>| {
                start(spec, Arc::new(Listener::new(shared.clone(), name)))
            };
            let retention = retention(&Limits::default());
            let components = Components {
                clients: Clients::default(),
                sessions: Sessions::new(Box::new(launcher)),
                tasks: Tasks::new(folders.output.clone(), inbox.reserved_ids(), retention),
                inbox,
                invitations: Invitations::restore(earlier.awaiting_secrets),
                lookouts: Lookouts::default(),
                gates: Gates::default(),
                typed: Typed::default(),
                credentials: Arc::default(),
                chronicle: Chronicle::default(),
            };
            Shared::new(components, folders, policy)
        });
        for name in earlier.live_sessions {
            news::publish(&mut shared.lock(), render::events::lost_with_daemon(&name));
        }
        let saver = tokio::spawn(keep_saved(shared.clone()));
        Ok(Self {
            shared,
            _saver: AbortOnDropHandle::new(saver),
        })
    }

    /// Pushes go to `outbox`, as lines of [`ToClient`](crate::api::ToClient). While no one reads
    /// those, events only stay in the inbox.
    pub fn connect(&self, hello: Hello, outbox: Option<Writer>) -> Client {
        let mut parts = self.shared.lock();
        let reader = parts.inbox.join(&hello);
        let caller = parts.clients.add(hello, reader, outbox);
        let retention = retention(parts.clients.limits());
        parts.tasks.set_retention(retention);
        parts.inbox.push_backlog(&caller);
        for gate in parts.gates.iter() {
            caller.offer(Push::GateOpened(gate.clone()));
        }
        drop(parts);

        // An agent's init file runs before its first call, so that its triggers can wake it.
        if caller.hello().init.is_some()
            && caller.front().is_mcp()
            && let Err(error) = requests::admit(&self.shared, MAIN, &caller)
        {
            tracing::info!("main did not start, which the client's first call will say: {error}");
        }
        Client {
            shared: self.shared.clone(),
            caller,
        }
    }

    /// Tells clients of a daemon that still runs for the project under its earlier name.
    pub fn announce_move(&self, old_folder: &Path) {
        let draft = render::events::project_moved(old_folder);
        news::publish(&mut self.shared.lock(), draft);
    }

    /// Whether any client has used the browser.
    pub fn has_browser(&self) -> bool {
        self.shared.browser.existing().is_some()
    }

    /// Resolves when there has been no session, client, template or attached tab for the idle
    /// timeout.
    pub async fn abandoned(&self) {
        let is_unused = |parts: &Components| {
            parts.clients.count() == 0 && parts.sessions.live().next().is_none()
        };
        loop {
            self.shared.until(is_unused).await;
            let patience = self
                .shared
                .read()
                .clients
                .limits()
                .idle_timeout()
                .max(SHORTEST_IDLE);
            let used = self.shared.until(|parts| !is_unused(parts));
            let is_capturing = || {
                self.shared
                    .browser
                    .existing()
                    .is_some_and(|browser| browser.is_in_use())
            };
            let is_idle = tokio::time::timeout(patience, used).await.is_err();
            if is_idle && !is_capturing() && !self.shared.templates.is_in_use() {
                return;
            }
        }
    }

    /// Ends every session, and leaves on disk only what a later engine needs.
    pub async fn close(&self) {
        requests::stop_all(&self.shared, None).await;
        self.shared.templates.close().await;
        self.shared.webhooks.close().await;
        if let Some(browser) = self.shared.browser.existing() {
            browser.close().await;
        }
        storage::close(&mut self.shared.lock());
    }
}

fn retention(limits: &Limits) -> Retention {
    Retention {
        tasks: limits.keep_tasks(),
        bytes: limits.keep_output(),
    }
}

fn remove_leftovers(folder: &Path) {
    for file in folder.read_dir().into_iter().flatten().flatten() {
        let modified = file.metadata().and_then(|about| about.modified());
        if modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > LEFTOVER_AGE)) {
            remove_file(&file.path());
        }
    }
}

async fn keep_saved(shared: Arc<Shared>) {
    loop {
        shared
            .until(|parts| storage::is_unsaved(parts) || parts.inbox.has_unpushed())
            .await;
        tokio::time::sleep(SAVE_AFTER).await;
        {
            let mut locked = shared.lock();
            let parts = &mut *locked;
            for client in parts.clients.iter() {
                parts.inbox.summarize_unpushed(client);
            }
            storage::save(parts);
        }
        news::announce_storage_trouble(&mut shared.lock());
    }
}

/// One connection. Dropping it disconnects; its tasks go on.
pub struct Client {
    shared: Arc<Shared>,
    caller: Arc<Caller>,
}

impl Client {
    /// Inputs start in the order in which these futures are first polled. Dropping one abandons
    /// the call, and what it was waiting for then comes as an event.
    pub fn call(
        &self,
        id: u64,
        request: Request,
        wants_progress: bool,
    ) -> impl Future<Output = Reply> + Send + use<> {
        let call = Call {
            shared: self.shared.clone(),
            caller: self.caller.clone(),
            id,
            wants_progress,
        };
        requests::run(call, request)
    }

    /// Says whether a reply that [needs confirming](Reply::needs_confirming) reached its user.
    /// Until then its events can be neither lost nor repeated.
    pub fn confirm(&self, call: u64, delivered: bool) {
        news::confirm(&mut self.shared.lock(), self.receipt(call), delivered);
    }

    /// The user gave up on a call, so code that it started is interrupted.
    pub fn withdraw(&self, call: u64) {
        let receipt = self.receipt(call);
        let mut parts = self.shared.lock();
        scheduling::interrupt_attended(&mut parts, &self.caller, |other| other == receipt);
        news::confirm(&mut parts, receipt, false);
    }

    /// Interrupts the code that its open calls have started, and leaves them to report on it.
    pub fn interrupt_all(&self) {
        let is_ours = |receipt: Receipt| receipt.connection == self.caller.connection();
        scheduling::interrupt_attended(&mut self.shared.lock(), &self.caller, is_ours);
    }

    pub fn hello(&self) -> &Hello {
        self.caller.hello()
    }

    fn receipt(&self, call: u64) -> Receipt {
        Receipt {
            connection: self.caller.connection(),
            call,
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let mut parts = self.shared.lock();
        parts.clients.remove(&self.caller);
        parts.inbox.leave(&self.caller);
        // A bridge outlives a daemon that stops, and its client may yet send the answer.
        if self.caller.has_left() && !parts.sessions.is_closing() {
            parts.invitations.withdraw_all(&self.caller);
        }
    }
}
