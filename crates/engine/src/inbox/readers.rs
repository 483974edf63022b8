//! Places in the inbox. A client keeps its place from one connection to the next.

use serde::{Deserialize, Serialize};

use super::budget::PushBudget;
use super::waking::Attention;
use crate::api::{Hello, SUBAGENT_SEPARATOR};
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
    #[serde(skip)]
    attention: Attention,
}

impl Reader {
    /// A shell stands in for an agent that cannot be pushed to, so it may take up anyone's event.
    fn is_shell(&self) -> bool {
        self.id == SHELL || (self.is_named_shell && self.parent().is_none())
    }

    /// The conversation that this is a subagent of.
    fn parent(&self) -> Option<&str> {
        Some(
            self.conversation
                .as_ref()?
                .split_once(SUBAGENT_SEPARATOR)?
                .0,
        )
    }

    fn is_place_for(&self, hello: &Hello) -> bool {
        if hello.conversation.is_some() {
            return self.conversation == hello.conversation;
        }
        if !hello.front.is_mcp() {
            return self.id == SHELL;
        }
        let is_free = self.conversation.is_none() && self.connections == 0;
        is_free && !self.is_shell() && self.name == hello.name()
    }
}

impl Readers {
    /// Returns the client's place, and whether that is new.
    pub fn join(&mut self, hello: &Hello, last_event: u64) -> (ReaderId, bool) {
        if hello.front.is_person() || (hello.front.is_hook() && !self.has_met(hello)) {
            return (PERSON, false);
        }
        let is_agent = hello.front.is_mcp() || hello.front.is_hook();
        if let Some(known) = self
            .readers
            .iter_mut()
            .rfind(|reader| reader.is_place_for(hello))
        {
            known.connections += 1;
            known.is_named_shell &= !is_agent;
            known.attention.has_ended = false;
            return (known.id, false);
        }
        self.last_reader += 1;
        let is_named = hello.conversation.is_some();
        let id = if is_agent || is_named {
            self.last_reader
        } else {
            SHELL
        };
        self.readers.push(Reader {
            id,
            name: hello.name().into(),
            conversation: hello.conversation.clone(),
            is_named_shell: is_named && !is_agent,
            connections: 1,
            pushes: PushBudget::default(),
            attention: Attention {
                came_after: last_event,
                ..Attention::default()
            },
        });
        (id, true)
    }

    /// A project has a daemon for each sandbox policy, and a hook tries them all. Only the one that
    /// its client uses may tell it anything.
    fn has_met(&self, hello: &Hello) -> bool {
        // Most subagents never use us, and their places would push out those of conversations.
        let conversation = hello.conversation.as_deref().unwrap_or_default();
        let is_subagent = conversation.contains(SUBAGENT_SEPARATOR);
        let is_alike =
            |reader: &Reader| !is_subagent && reader.name == hello.name() && !reader.is_shell();
        self.readers
            .iter()
            .any(|reader| is_alike(reader) || reader.is_place_for(hello))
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
        self.get(id).is_some_and(|reader| {
            !reader.attention.has_ended && (reader.connections > 0 || reader.is_named_shell)
        })
    }

    pub fn is_subagent(&self, id: ReaderId) -> bool {
        self.get(id).is_some_and(|reader| reader.parent().is_some())
    }

    pub fn parent(&self, id: ReaderId) -> Option<ReaderId> {
        let name = self.get(id)?.parent()?;
        let is_named = |reader: &&Reader| reader.conversation.as_deref() == Some(name);
        Some(self.readers.iter().find(is_named)?.id)
    }

    /// Whether `heir` may have what was meant for `owner`. A subagent's goes to its parent, and a
    /// subagent is never an heir, as what it reads is lost when it ends.
    pub fn may_inherit(&self, heir: ReaderId, owner: ReaderId) -> bool {
        let parent = self.parent(owner).filter(|parent| self.is_present(*parent));
        !self.is_present(owner) && !self.is_subagent(heir) && parent.is_none_or(|it| it == heir)
    }

    pub fn end_subagents(&mut self, id: ReaderId) {
        let Some(name) = self.get(id).and_then(|reader| reader.conversation.clone()) else {
            return;
        };
        for reader in &mut self.readers {
            if reader.parent() == Some(&name) {
                reader.attention.has_ended = true;
            }
        }
    }

    pub fn attention(&self, id: ReaderId) -> Option<&Attention> {
        Some(&self.get(id)?.attention)
    }

    pub fn attention_mut(&mut self, id: ReaderId) -> Option<&mut Attention> {
        let reader = self.readers.iter_mut().find(|reader| reader.id == id)?;
        Some(&mut reader.attention)
    }

    /// Those that wait to be woken, each with its place in the order in which they began to.
    pub fn idle(&self) -> impl Iterator<Item = (ReaderId, u64)> {
        self.readers
            .iter()
            .filter_map(|reader| Some((reader.id, reader.attention.waiter?.1)))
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
