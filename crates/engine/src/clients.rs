//! Who is connected.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use repld_session::socket::Writer;

use crate::api::{Front, Hello, Limits, Push, ToClient};

/// Bytes of pushes that a client may leave unread.
const MAX_BACKLOG: usize = 1 << 20;

/// A place in the inbox. Tasks belong to one, so a client that reconnects finds its own again.
pub type ReaderId = u64;

/// Names one call of one connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Receipt {
    pub connection: u64,
    pub call: u64,
}

/// One connection. Its tasks keep this after it has closed.
pub struct Caller {
    connection: u64,
    reader: ReaderId,
    hello: Hello,
    /// Pushes are written here at once, without passing through another task.
    outbox: Mutex<Option<Writer>>,
    is_closed: AtomicBool,
}

impl Caller {
    pub fn connection(&self) -> u64 {
        self.connection
    }

    pub fn reader(&self) -> ReaderId {
        self.reader
    }

    pub fn hello(&self) -> &Hello {
        &self.hello
    }

    pub fn front(&self) -> &Front {
        &self.hello.front
    }

    /// Stricter than sharing a reader: a new conversation takes over an old one's events, but has
    /// not seen its prompts.
    pub fn is_same_client(&self, other: &Self) -> bool {
        match (&self.hello.conversation, &other.hello.conversation) {
            (None, None) if *self.front() == Front::Cli => *other.front() == Front::Cli,
            (None, None) => self.connection == other.connection,
            (ours, theirs) => ours == theirs,
        }
    }

    /// Whether no later connection can be the [same client](Self::is_same_client).
    pub fn has_left(&self) -> bool {
        let can_return = self.hello.conversation.is_some() || *self.front() == Front::Cli;
        !can_return && self.is_closed.load(Ordering::Relaxed)
    }

    /// Returns false, and drops the push, if the client is far behind in reading.
    pub fn offer(&self, push: Push) -> bool {
        match &*self.outbox.lock() {
            Some(writer) if writer.backlog() < MAX_BACKLOG => send(writer, push),
            _ => false,
        }
    }

    /// Waits for the client to take it.
    pub async fn deliver(&self, push: Push) {
        let writer = self.outbox.lock().clone();
        if let Some(writer) = writer {
            send(&writer, push);
            writer.flushed().await;
        }
    }
}

fn send(writer: &Writer, push: Push) -> bool {
    let sent = writer.send(&ToClient::Push(push));
    sent.inspect_err(|error| tracing::error!("cannot encode a push: {error}"))
        .is_ok()
}

#[derive(Default)]
pub struct Clients {
    connected: Vec<Arc<Caller>>,
    last_connection: u64,
    /// Those on the whole daemon, which follow the latest client that sets them.
    limits: Limits,
}

impl Clients {
    pub fn add(&mut self, hello: Hello, reader: ReaderId, outbox: Option<Writer>) -> Arc<Caller> {
        self.last_connection += 1;
        self.limits.adopt(&hello.limits);
        let caller = Arc::new(Caller {
            connection: self.last_connection,
            reader,
            hello,
            outbox: Mutex::new(outbox),
            is_closed: AtomicBool::new(false),
        });
        self.connected.push(caller.clone());
        caller
    }

    pub fn remove(&mut self, caller: &Caller) {
        *caller.outbox.lock() = None;
        caller.is_closed.store(true, Ordering::Relaxed);
        self.connected
            .retain(|other| other.connection != caller.connection);
    }

    pub fn iter(&self) -> impl Iterator<Item = &Caller> {
        self.connected.iter().map(Arc::as_ref)
    }

    pub fn count(&self) -> usize {
        self.connected.len()
    }

    pub fn limits(&self) -> &Limits {
        &self.limits
    }
}

/// A client that is not connected to anything.
#[cfg(test)]
pub fn test_caller(front: Front, connection: u64) -> Arc<Caller> {
    let hello = test_hello(front);
    Arc::new(Caller {
        connection,
        reader: connection,
        hello,
        outbox: Mutex::new(None),
        is_closed: AtomicBool::new(false),
    })
}

#[cfg(test)]
pub fn test_hello(front: Front) -> Hello {
    Hello {
        front,
        conversation: None,
        name: None,
        folder: "/".into(),
        environment: Default::default(),
        python: Some("/bin/sh".into()),
        init: None,
        limits: Limits::default(),
        chrome: Default::default(),
        detail: crate::api::Detail::Preview,
    }
}
