//! What the dashboard's handlers share: the way to the engine, and word of the daemon's stop.

use std::sync::Arc;

use repld_browser::api::Operation;
use repld_engine::api::{Detail, Front, Hello, Limits, Reply, Request};
use repld_engine::{Client, Engine};
use tokio::sync::watch;

use super::guard::Address;

/// Why the daemon stops, once it does.
pub type Stopping = watch::Receiver<Option<&'static str>>;

pub struct Site {
    engine: Arc<Engine>,
    hello: Hello,
    address: Arc<Address>,
    stopping: watch::Sender<Option<&'static str>>,
}

impl Site {
    pub fn new(engine: Arc<Engine>, opener: &Hello, address: Arc<Address>) -> Self {
        let hello = Hello {
            front: Front::Dashboard,
            conversation: None,
            name: None,
            detail: Detail::Preview,
            // Each connection would set the opener's again, over those of later clients.
            limits: Limits::default(),
            ..opener.clone()
        };
        Self {
            engine,
            hello,
            address,
            stopping: watch::Sender::new(None),
        }
    }

    pub fn address(&self) -> &Address {
        &self.address
    }

    pub fn connect(&self) -> Client {
        self.engine.connect(self.hello.clone(), None)
    }

    pub async fn run(&self, request: impl Into<Request>) -> Reply {
        let client = self.connect();
        client.call(0, request.into(), false).await
    }

    /// Looking does not start the browser.
    pub async fn browse(&self, operation: Operation) -> Reply {
        if !self.engine.has_browser() {
            return Reply::text("No tab is attached.");
        }
        self.run(Request::Browser(Box::new(operation))).await
    }

    pub fn stopping(&self) -> Stopping {
        self.stopping.subscribe()
    }

    /// Returns when no one holds a [`Stopping`] any more.
    pub async fn close(&self, cause: &'static str) {
        self.stopping.send_replace(Some(cause));
        self.stopping.closed().await;
    }
}
