//! The bridge's connections to the daemon: one for each conversation that it serves.

use std::collections::VecDeque;
use std::sync::Arc;

use repld_engine::api::SUBAGENT_SEPARATOR;

use crate::daemon::Connection;

/// We are not told when a subagent ends, so those that were used longest ago are let go.
const MAX_SUBAGENTS: usize = 32;

#[derive(Default)]
pub struct Connections {
    /// The conversation of a call that names none.
    main_conversation: Option<String>,
    /// It alone brings the client events and gates, which each connection is sent.
    main: Option<Arc<Connection>>,
    subagents: VecDeque<(String, Arc<Connection>)>,
}

impl Connections {
    pub fn main_conversation(&self) -> Option<String> {
        self.main_conversation.clone()
    }

    pub fn is_main(&self, connection: &Arc<Connection>) -> bool {
        let main = self.main.as_ref();
        main.is_some_and(|main| Arc::ptr_eq(main, connection))
    }

    /// Whether a connection for this conversation is to be the main one. Codex gives a subagent a
    /// bridge of its own.
    pub fn would_be_main(&self, conversation: Option<&str>) -> bool {
        let is_subagent = conversation.is_some_and(|name| name.contains(SUBAGENT_SEPARATOR));
        let main = self.main_conversation.as_deref();
        !is_subagent || main.is_none() || main == conversation
    }

    pub fn find_open(&mut self, conversation: Option<&str>) -> Option<Arc<Connection>> {
        if conversation == self.main_conversation.as_deref() {
            return self.main.clone().filter(|main| main.is_open());
        }
        let mut subagents = self.subagents.iter();
        let place = subagents.position(|(name, _)| Some(name.as_str()) == conversation)?;
        let (name, connection) = self.subagents.remove(place)?;
        if !connection.is_open() {
            return None;
        }
        self.subagents.push_back((name, connection.clone()));
        Some(connection)
    }

    /// Hangs up the one that it displaces.
    pub fn add(&mut self, conversation: Option<String>, connection: Arc<Connection>) {
        let displaced = if self.would_be_main(conversation.as_deref()) {
            self.main_conversation = conversation;
            self.main.replace(connection)
        } else {
            let name = conversation.unwrap_or_default();
            self.subagents.push_back((name, connection));
            self.take_spare_subagent()
        };
        if let Some(displaced) = displaced {
            displaced.hang_up();
        }
    }

    fn take_spare_subagent(&mut self) -> Option<Arc<Connection>> {
        if self.subagents.len() <= MAX_SUBAGENTS {
            return None;
        }
        let mut older = self.subagents.range(..MAX_SUBAGENTS);
        let spare = older.position(|(_, connection)| connection.is_idle())?;
        Some(self.subagents.remove(spare)?.1)
    }

    pub fn take_all(&mut self) -> Vec<Arc<Connection>> {
        let subagents = self.subagents.drain(..).map(|(_, connection)| connection);
        subagents.chain(self.main.take()).collect()
    }
}
