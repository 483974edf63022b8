//! Chrome's targets, the tabs that we have attached, and their sessions.

mod bodies;
mod closing;
mod downloads;
mod events;
mod loading;
mod naming;
mod popups;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use downloads::Downloads;
use loading::Loading;
pub use naming::{matches, name, origin};
use parking_lot::{Mutex, MutexGuard};
use popups::ExpectedTab;
use serde_json::{Value, json};
use tokio::sync::Notify;

use crate::capture::{Capture, Store};
use crate::cdp::{Event, Link};
use crate::util::{shorten, text};

/// Tabs that have closed stay known, since their traffic does.
const MAX_CLOSED_TABS: usize = 100;

/// The state, as operations and Chrome's events share it.
pub struct Shared {
    state: Mutex<State>,
    /// Chrome has reported something.
    changed: Notify,
    /// Chrome asks the person's permission for each connection, so only one is ever being made.
    pub connecting: tokio::sync::Mutex<()>,
}

impl Shared {
    pub fn new(store: Store) -> Self {
        Self {
            state: Mutex::new(State::new(store)),
            changed: Notify::new(),
            connecting: Default::default(),
        }
    }

    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub fn try_lock(&self) -> Option<MutexGuard<'_, State>> {
        self.state.try_lock()
    }

    /// `None` says that the connection has ended.
    pub fn hear(self: &Arc<Self>, link: &Arc<Link>, event: Option<Event<'_>>) {
        self.lock().hear(self, link, event);
        self.changed.notify_waiters();
    }

    /// Resolves once `check` has a value. It runs now, and after each event.
    pub async fn until<T>(&self, mut check: impl FnMut(&mut State) -> Option<T>) -> T {
        loop {
            let changed = self.changed.notified();
            if let Some(value) = check(&mut self.lock()) {
                return value;
            }
            changed.await;
        }
    }
}

pub struct State {
    pub link: Option<Arc<Link>>,
    /// Chrome's own descriptions, by id.
    pub targets: BTreeMap<String, Value>,
    pub tabs: Vec<Tab>,
    pub sessions: HashMap<String, Session>,
    pub patterns: Vec<String>,
    pub capture: Capture,
    pub store: Store,
    pub last_world: u64,
    /// The newest request at the time when Chrome was last asked for these tabs' cookies.
    pub hop_at_cookies: Option<i64>,
    /// Chrome stops each new tab until we have seen whose it is.
    holds_new_tabs: bool,
    expected_tab: Option<ExpectedTab>,
}

pub struct Tab {
    pub id: String,
    /// `PORT:abc123`.
    pub name: String,
    /// Of a frame that was asked for by itself, the name of the tab that holds it. That one has
    /// the frame's traffic.
    pub host: Option<String>,
    /// Of a pop-up, the id of the tab that opened it.
    pub opener: Option<String>,
    stops_at_close: bool,
    /// Chrome's id of the script that pins it.
    pub pin: Option<String>,
    pub url: String,
    pub title: String,
    /// It stays wanted when the connection drops, and is attached again.
    pub is_wanted: bool,
    pub session: Option<String>,
    /// The main session cannot get bodies that a service worker served, so a tab that has one gets
    /// a second.
    plain_session: Option<Option<String>>,
    /// That one, and one that Chrome makes when it holds new tabs. They last as long as the main
    /// session, since Chrome stops keeping a tab's bodies when any of its sessions ends.
    extra_sessions: Vec<String>,
    pub dialog: Option<String>,
    /// The page before the last action, to compare with once a dialog that it opened is answered.
    pub outline: Option<Vec<String>>,
    pub has_crashed: bool,
    pub loading: Loading,
    pub documents: u64,
    /// The ids of its frames. Chrome says only which frame a download is of.
    pub frames: HashSet<String>,
    pub downloads: Downloads,
    /// One that the running action has opened, and that has not been given files.
    pub file_chooser: Option<FileChooser>,
    pub last_activity: Instant,
}

pub struct FileChooser {
    pub session: String,
    /// Chrome's id of its `<input>`, if it has one.
    pub input: Option<u64>,
    pub takes_several: bool,
}

pub struct Session {
    pub tab: String,
    /// It is of a frame in a process of its own.
    pub is_frame: bool,
    pub worlds: Worlds,
}

/// Chrome's id of our isolated world in each frame.
pub type Worlds = HashMap<String, u64>;

impl Tab {
    pub fn describe(&self) -> String {
        format!(
            "{} {} {:?}",
            self.name,
            shorten(&self.url, 200),
            shorten(&self.title, 80)
        )
    }

    pub fn data(&self) -> Value {
        let kind = if self.host.is_some() {
            "iframe"
        } else {
            "page"
        };
        json!({"target_id": self.name, "url": self.url, "title": self.title, "type": kind})
    }

    pub fn is_named(&self, target: &str) -> bool {
        self.name == target.to_lowercase() || matches(target, &self.url)
    }
}

impl State {
    fn new(store: Store) -> Self {
        Self {
            link: None,
            targets: BTreeMap::new(),
            tabs: Vec::new(),
            sessions: HashMap::new(),
            patterns: Vec::new(),
            capture: Capture::default(),
            store,
            last_world: 0,
            hop_at_cookies: None,
            holds_new_tabs: false,
            expected_tab: None,
        }
    }

    pub fn is_in_use(&self) -> bool {
        self.link.is_some()
            && (!self.patterns.is_empty() || self.tabs.iter().any(|tab| tab.is_wanted))
    }

    pub fn tab(&mut self, id: &str) -> Option<&mut Tab> {
        self.tabs.iter_mut().find(|tab| tab.id == id)
    }

    fn tab_of(&mut self, session: &str) -> Option<&mut Tab> {
        let id = &self.sessions.get(session)?.tab;
        self.tabs.iter_mut().find(|tab| tab.id == *id)
    }

    /// The sessions of the tab's frames that are in processes of their own, in a lasting order.
    pub fn frame_sessions(&self, tab: &str) -> Vec<String> {
        let frames = self
            .sessions
            .iter()
            .filter(|(_, session)| session.tab == tab && session.is_frame);
        let mut ids: Vec<String> = frames.map(|(id, _)| id.clone()).collect();
        ids.sort();
        ids
    }

    /// The id of the tab that holds this frame.
    fn host_of(&self, frame: &str) -> Option<String> {
        let mut info = self
            .targets
            .get(frame)
            .filter(|info| info["type"] == "iframe")?;
        while info["type"] != "page" {
            let mut parents = ["/parentId", "/parentFrameId"].into_iter();
            info = parents.find_map(|field| self.targets.get(text(info, field)))?;
        }
        Some(text(info, "/targetId").into())
    }

    /// Starts to attach the tab, unless that has been done.
    pub fn want(&mut self, link: &Link, id: &str) {
        if self.tab(id).is_some_and(|tab| tab.is_wanted) {
            return;
        }
        let host = self.host_of(id);
        if let Some(host) = &host {
            self.want(link, host);
        }
        self.tabs.retain(|tab| tab.id != id);
        let closed = self.tabs.iter().filter(|tab| !tab.is_wanted).count();
        if closed > MAX_CLOSED_TABS
            && let Some(oldest) = self.tabs.iter().position(|tab| !tab.is_wanted)
        {
            self.tabs.remove(oldest);
        }
        let info = self.targets.get(id).unwrap_or_default();
        self.tabs.push(Tab {
            id: id.into(),
            name: name(link.port, id),
            host: host.map(|host| name(link.port, &host)),
            opener: None,
            stops_at_close: false,
            pin: None,
            url: text(info, "/url").into(),
            title: text(info, "/title").into(),
            is_wanted: true,
            session: None,
            plain_session: None,
            extra_sessions: Vec::new(),
            dialog: None,
            outline: None,
            has_crashed: false,
            loading: Loading::default(),
            documents: 0,
            frames: HashSet::new(),
            downloads: Downloads::default(),
            file_chooser: None,
            last_activity: Instant::now(),
        });
        link.tell(
            "",
            "Target.attachToTarget",
            json!({"targetId": id, "flatten": true}),
        );
    }

    pub fn release(&mut self, id: &str) {
        let link = self.link.clone();
        let Some(tab) = self.tab(id) else { return };
        tab.is_wanted = false;
        tab.plain_session = None;
        let mut sessions = std::mem::take(&mut tab.extra_sessions);
        sessions.extend(tab.session.take());
        let Some(link) = link else { return };
        for session in sessions {
            link.tell("", "Target.detachFromTarget", json!({"sessionId": session}));
        }
    }
}
