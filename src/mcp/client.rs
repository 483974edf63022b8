//! The client that the bridge serves, and how long a call from it may take.

use std::path::Path;
use std::time::Duration;

use parking_lot::Mutex;
use repld_clients::{Client, Entry, Hooks, Quirks};
use repld_engine::api::{Hello, Request};
use repld_session::processes;

use crate::host;

/// A reply leaves this long before the client would give up, or at three quarters of a short limit.
const MARGIN: Duration = Duration::from_secs(5);

pub struct ServedClient {
    /// As it said in the handshake.
    pub name: String,
    pub quirks: Option<&'static Quirks>,
    entry: Entry,
    call_limit: Mutex<Option<Duration>>,
}

impl ServedClient {
    pub fn new(name: String, project: &Path) -> Self {
        let quirks = Quirks::by_mcp_name(&name);
        let entry = quirks.map_or_else(Entry::default, |quirks| {
            let process = host::find(quirks.client);
            let arguments = process.map(|process| processes::arguments(process.pid));
            Entry::in_effect(project, quirks.client, &arguments.unwrap_or_default())
        });
        let call_limit = quirks.and_then(|quirks| quirks.call_limit_with(&entry));
        Self {
            name,
            quirks,
            entry,
            call_limit: Mutex::new(call_limit),
        }
    }

    pub fn kind(&self) -> Option<Client> {
        Some(self.quirks?.client)
    }

    /// Has the request answer, with its task's id, before the client gives up on it.
    pub fn fit_in_time(&self, request: &mut Request, elapsed: Duration) {
        if let Some(timeout) = request.timeout_mut()
            && let Some(longest) = self.longest_wait()
        {
            *timeout = timeout.min(longest.saturating_sub(elapsed).as_secs_f64());
        }
    }

    fn longest_wait(&self) -> Option<Duration> {
        let limit = (*self.call_limit.lock())?;
        Some(limit - MARGIN.min(limit / 4))
    }

    /// Whether a cancel after this long is the client's timeout. Codex words that as it does Esc.
    pub fn is_overdue(&self, elapsed: Duration) -> bool {
        self.longest_wait().is_some_and(|longest| elapsed > longest)
    }

    /// For a limit that is set where we do not look.
    pub fn learn_limit(&self, limit: Duration) {
        // A program that uses an SDK gives each call a limit of its own.
        if self.quirks.is_some() {
            *self.call_limit.lock() = Some(limit);
        }
    }

    /// Gives sessions the variables that Codex would pass on, had it been started just now.
    pub fn refresh_environment(&self, hello: &mut Hello) {
        if self.kind() != Some(Client::Codex) {
            return;
        }
        let Some(window) = host::codex_window_environment() else {
            return;
        };
        let forwarded = self.entry.forwarded.iter().map(String::as_str);
        for name in forwarded.chain(["PATH"]) {
            match window.get(name) {
                _ if self.entry.environment.contains_key(name) => None,
                Some(value) => hello.environment.insert(name.into(), value.clone()),
                None => hello.environment.remove(name),
            };
        }
    }
}

/// Whether this client does better on MCP 2025-11-25. The later revision has no way to open a
/// gate's dialog, and its tasks add nothing where the client lacks them or hooks wake it anyway.
pub fn prefers_older_revision(name: &str, has_tasks: bool, project: &Path) -> bool {
    let has_hooks = |client: Client| {
        let hooks = Hooks::read(project, project, client);
        client.hooks_file().is_some() && matches!(hooks, Ok(Hooks::Whole))
    };
    Quirks::by_mcp_name(name).is_some_and(|quirks| !has_tasks || has_hooks(quirks.client))
}
