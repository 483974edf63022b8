//! The private engine, under one sandbox policy.

use anyhow::Result;
use repld_engine::api::{Detail, Front, Hello, Reply, Request};
use repld_engine::{Client, Engine};
use repld_sandbox::Policy;

use crate::places::{Places, PrivateFolder};
use crate::settings::Settings;

pub struct World {
    policy: Option<Policy>,
    engine: Engine,
    client: Client,
}

impl World {
    pub fn open(places: &Places, folder: &PrivateFolder, policy: Option<Policy>) -> Result<Self> {
        let engine = Engine::open(folder.folders(places)?, policy.clone())?;
        let usual = Settings::from_environment().hello(places, Front::Private)?;
        let client = engine.connect(
            Hello {
                detail: Detail::Transcript,
                init: None,
                ..usual
            },
            None,
        );
        Ok(Self {
            policy,
            engine,
            client,
        })
    }

    pub fn policy(&self) -> Option<&Policy> {
        self.policy.as_ref()
    }

    pub async fn ask(&self, request: impl Into<Request>) -> Reply {
        let reply = self.client.call(0, request.into(), false).await;
        if reply.needs_confirming {
            self.client.confirm(0, true);
        }
        reply
    }

    /// The call that is under way then reports on it.
    pub fn interrupt(&self) {
        self.client.interrupt_all();
    }

    pub async fn close(&self) {
        self.engine.close().await;
    }
}
