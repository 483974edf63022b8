//! Makes an event safe to put before an agent.

use std::collections::BTreeMap;
use std::path::PathBuf;

use repld_session::TaskId;

use super::entry::{Entry, Rest};
use super::readers::Readers;
use crate::api::{Event, TaskState};
use crate::clients::ReaderId;
use crate::words::clip;

/// An event that has no id yet. Making one takes time in proportion to its content.
pub struct Draft {
    kind: String,
    content: String,
    meta: BTreeMap<String, String>,
    to: Option<ReaderId>,
    /// No other reader may take it in place of `to`.
    is_personal: bool,
    about: Option<TaskId>,
    state_of_task: Option<TaskState>,
    owner: Option<ReaderId>,
    source: Option<TaskId>,
    known_to: Vec<ReaderId>,
    rest: Option<Rest>,
}

impl Draft {
    pub fn new(kind: &str, content: &str) -> Self {
        let kind = harmless(&clip(kind, 64));
        Self {
            kind: kind.split_whitespace().collect::<Vec<_>>().join("_"),
            content: harmless(content),
            meta: BTreeMap::new(),
            to: None,
            is_personal: false,
            about: None,
            state_of_task: None,
            owner: None,
            source: None,
            known_to: Vec::new(),
            rest: None,
        }
    }

    pub fn with(mut self, key: &str, value: impl ToString) -> Self {
        // Clients drop a key with any character outside `[A-Za-z0-9_]`.
        let allowed = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
        let mut key: String = key.chars().take(64).map(allowed).collect();
        while self.meta.contains_key(&key) || ["", "kind", "event_id"].contains(&key.as_str()) {
            key.push('_');
        }
        self.meta.insert(key, harmless(&value.to_string()));
        self
    }

    /// Without this it is for every reader.
    pub fn to(self, reader: ReaderId) -> Self {
        Self {
            to: Some(reader),
            ..self
        }
    }

    /// As [`to`](Self::to), for what would mislead any other reader.
    pub fn only_to(self, reader: ReaderId) -> Self {
        Self {
            is_personal: true,
            ..self.to(reader)
        }
    }

    /// It wakes this reader, as the owner of `source` or of the session.
    pub fn waking(self, owner: ReaderId, source: Option<TaskId>) -> Self {
        Self {
            owner: Some(owner),
            source,
            ..self
        }
    }

    /// A reply about that task makes the event needless.
    pub fn about(self, task: TaskId) -> Self {
        Self {
            about: Some(task),
            ..self
        }
    }

    /// For the line that wakes an agent, which has none of the event's text.
    pub fn in_state(self, state: TaskState) -> Self {
        Self {
            state_of_task: Some(state),
            ..self
        }
    }

    /// These readers learn of it in another way.
    pub fn known_to(self, readers: Vec<ReaderId>) -> Self {
        Self {
            known_to: readers,
            ..self
        }
    }

    /// The content has only part of the output that is in this file.
    pub fn cut_from(self, file: PathBuf) -> Self {
        Self {
            rest: Some(Rest::InFile(file)),
            ..self
        }
    }

    pub(super) fn into_entry(self, event_id: u64, readers: &Readers) -> Entry {
        let mut unseen_by = readers.audience(self.to);
        // A subagent hears only of its own work, and of what is no one's.
        let is_its = |reader: &ReaderId| self.owner.is_none_or(|owner| owner == *reader);
        unseen_by.retain(|reader| !readers.is_subagent(*reader) || is_its(reader));
        unseen_by.retain(|reader| !self.known_to.contains(reader));
        unseen_by.retain(|reader| !self.is_personal || self.to == Some(*reader));
        Entry {
            event: Event {
                event_id,
                kind: self.kind,
                content: self.content,
                meta: self.meta,
            },
            to: self.to,
            about: self.about,
            state_of_task: self.state_of_task,
            owner: self.owner,
            source: self.source,
            pointed_out_to: Vec::new(),
            unseen_by,
            had: self.is_personal || self.known_to.iter().any(|reader| readers.has(*reader)),
            folded: 0,
            rest: self.rest,
            on_the_way: Vec::new(),
        }
    }
}

/// Terminal-clean, and unable to close or open a `<channel>` tag.
fn harmless(text: &str) -> String {
    const TAG: &str = "channel";
    let text = repld_output::clean(text.as_bytes());
    let mut pieces = text.split('<');
    let mut safe = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let name = piece.trim_start_matches(|c: char| c == '/' || c.is_whitespace());
        let is_tag = name
            .get(..TAG.len())
            .is_some_and(|name| name.eq_ignore_ascii_case(TAG));
        safe += if is_tag { "&lt;" } else { "<" };
        safe += piece;
    }
    safe
}
