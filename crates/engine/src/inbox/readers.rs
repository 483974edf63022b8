//! Places in the inbox. A client keeps its place from one connection to the next.

use serde::{Deserialize, Serialize};

use super::budget::PushBudget;
use crate::api::Hello;
use crate::clients::ReaderId;

/// Shared by the shell commands that name no conversation.
pub(super) const SHELL: ReaderId = 0;
/// Stands for a person, who has no place.
pub(super) const PERSON: ReaderId = ReaderId::MAX;
/// How many places with no connection are remembered.
const MAX_CLOSED: usize = 64;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Readers {
    last_reader: ReaderId,
    /// The most recently closed come last.
    readers: Vec<Reader>,
}

#[derive(Serialize, Deserialize)]
struct Reader {
    id: ReaderId,
    name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    conversation: Option<String>,
    /// Only shell commands have used this conversation's place.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_named_shell: bool,
    #[serde(skip)]
    connections: usize,
    #[serde(skip)]
    pushes: PushBudget,
}

impl Reader {
    /// A shell stands in for an agent that cannot be pushed to, so it may take up anyone's event.
    fn is_shell(&self) -> bool {
        self.id == SHELL || self.is_named_shell
    }

    fn is_place_for(&self, hello: &Hello) -> bool {
        if hello.conversation.is_some() {
            return self.conversation == hello.conversation;
        }
        if !hello.front.is_mcp() {
            return self.id == SHELL;
        }
        !self.is_shell() && self.connections == 0 && self.name == hello.name()
    }
}

impl Readers {
    /// Returns the client's place, and whether that is new.
    pub fn join(&mut self, hello: &Hello) -> (ReaderId, bool) {
        if hello.front.is_person() {
            return (PERSON, false);
        }
        let is_mcp = hello.front.is_mcp();
        if let Some(known) = self
            .readers
            .iter_mut()
            .rfind(|reader| reader.is_place_for(hello))
        {
            known.connections += 1;
            known.is_named_shell &= !is_mcp;
            known.conversation.clone_from(&hello.conversation);
            return (known.id, false);
        }
        self.last_reader += 1;
        let is_named = hello.conversation.is_some();
        let id = if is_mcp || is_named {
            self.last_reader
        } else {
            SHELL
        };
        self.readers.push(Reader {
            id,
            name: hello.name().into(),
            conversation: hello.conversation.clone(),
            is_named_shell: is_named && !is_mcp,
            connections: 1,
            pushes: PushBudget::default(),
        });
        (id, true)
    }

    /// Returns a place that was forgotten, to bound their number.
    pub fn leave(&mut self, id: ReaderId) -> Option<ReaderId> {
        let place = self.readers.iter().position(|reader| reader.id == id)?;
        let mut leaving = self.readers.remove(place);
        leaving.connections -= 1;
        self.readers.push(leaving);

        let is_closed = |reader: &Reader| reader.connections == 0 && reader.id != SHELL;
        if self
            .readers
            .iter()
            .filter(|reader| is_closed(reader))
            .count()
            <= MAX_CLOSED
        {
            return None;
        }
        let oldest = self.readers.iter().position(is_closed)?;
        Some(self.readers.remove(oldest).id)
    }

    fn get(&self, id: ReaderId) -> Option<&Reader> {
        self.readers.iter().find(|reader| reader.id == id)
    }

    pub fn has(&self, id: ReaderId) -> bool {
        self.get(id).is_some()
    }

    pub fn is_shell(&self, id: ReaderId) -> bool {
        self.get(id).is_some_and(Reader::is_shell)
    }

    /// Whether its client can be expected to come for what is its own. A shell with a name is
    /// there between its commands too.
    pub fn is_present(&self, id: ReaderId) -> bool {
        self.get(id)
            .is_some_and(|reader| reader.connections > 0 || reader.is_named_shell)
    }

    /// Who is to see a new event that is meant for `to`, or for all.
    pub fn audience(&self, to: Option<ReaderId>) -> Vec<ReaderId> {
        let is_for = |reader: &&Reader| {
            let is_listening_shell = reader.is_shell() && reader.connections > 0;
            to.is_none_or(|to| to == reader.id || is_listening_shell)
        };
        self.readers
            .iter()
            .filter(is_for)
            .map(|reader| reader.id)
            .collect()
    }

    pub fn budget(&mut self, id: ReaderId) -> Option<&mut PushBudget> {
        let reader = self.readers.iter_mut().find(|reader| reader.id == id)?;
        Some(&mut reader.pushes)
    }

    pub fn has_skipped_pushes(&self) -> bool {
        self.readers
            .iter()
            .any(|reader| reader.connections > 0 && reader.pushes.has_skipped())
    }
}
