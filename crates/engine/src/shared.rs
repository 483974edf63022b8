//! What every call and session of one engine shares: the lock, and waiting for a change.

use std::ops::{Deref, DerefMut};

use parking_lot::{Mutex, MutexGuard};
use repld_sandbox::Policy;
use repld_session::runs::Templates;
use tokio::sync::Notify;

use crate::components::Components;
use crate::flow;
use crate::folders::Folders;
use crate::services::{BrowserOwner, Webhooks};

pub struct Shared {
    components: Mutex<Components>,
    changed: Notify,
    pub folders: Folders,
    /// Confines every session.
    pub policy: Option<Policy>,
    pub browser: BrowserOwner,
    pub webhooks: Webhooks,
    pub templates: Templates,
}

impl Shared {
    pub fn new(components: Components, folders: Folders, policy: Option<Policy>) -> Self {
        Self {
            components: Mutex::new(components),
            changed: Notify::new(),
            folders,
            policy,
            browser: BrowserOwner::default(),
            webhooks: Webhooks::default(),
            templates: Templates::default(),
        }
    }

    /// For a change. Hold it briefly, never across an `await`, and never twice.
    pub fn lock(&self) -> Locked<'_> {
        Locked {
            guard: self.components.lock(),
            changed: &self.changed,
        }
    }

    /// The same lock, for a look that wakes no one.
    pub fn read(&self) -> impl Deref<Target = Components> {
        self.components.lock()
    }

    /// Resolves once `holds` does. It is asked now, and after each change.
    pub async fn until(&self, holds: impl Fn(&Components) -> bool) {
        loop {
            let changed = self.changed.notified();
            if holds(&self.read()) {
                return;
            }
            changed.await;
        }
    }
}

/// Dropping it wakes those who wait for a change, and then does the file work that the change
/// left, without the lock.
pub struct Locked<'a> {
    guard: MutexGuard<'a, Components>,
    changed: &'a Notify,
}

impl Deref for Locked<'_> {
    type Target = Components;

    fn deref(&self) -> &Components {
        &self.guard
    }
}

impl DerefMut for Locked<'_> {
    fn deref_mut(&mut self) -> &mut Components {
        &mut self.guard
    }
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        self.changed.notify_waiters();
        let chores = flow::storage::take_chores(&mut self.guard);
        if !chores.is_empty() {
            MutexGuard::unlocked(&mut self.guard, || chores.run());
        }
    }
}
