//! Makes an event safe to put before an agent.

use std::collections::BTreeMap;
use std::path::Path;

use repld_session::TaskId;

use super::{CLI, Entry, Reader, ReaderId};
use crate::api::Event;
use crate::hints::clip;

/// Content up to this size counts as whole; the rest of a larger one is only in the log.
pub const WHOLE: usize = 8192;
const MAX_META_KEYS: usize = 32;
const MAX_META_VALUE: usize = 500;

pub struct Draft {
    kind: String,
    content: String,
    meta: BTreeMap<String, String>,
    to: Option<ReaderId>,
    about: Option<TaskId>,
    known_to: Vec<ReaderId>,
}

impl Draft {
    pub fn new(kind: &str, content: String) -> Self {
        let kind = harmless(&clip(kind, 64))
            .split_whitespace()
            .collect::<Vec<_>>()
            .join("_");
        Self {
            kind,
            content: harmless(&content),
            meta: BTreeMap::new(),
            to: None,
            about: None,
            known_to: Vec::new(),
        }
    }

    /// Clients drop a key with any character outside `[A-Za-z0-9_]`.
    pub fn with(mut self, key: &str, value: impl ToString) -> Self {
        let mut key: String = key
            .chars()
            .take(64)
            .map(|c| if c.is_ascii_alphanumeric() { c } else { '_' })
            .collect();
        while self.meta.contains_key(&key) || ["", "kind", "event_id"].contains(&key.as_str()) {
            key.push('_');
        }
        self.meta.insert(key, harmless(&value.to_string()));
        self
    }

    pub fn to(self, reader: ReaderId) -> Self {
        Self {
            to: Some(reader),
            ..self
        }
    }

    pub fn about(self, task: TaskId) -> Self {
        Self {
            about: Some(task),
            ..self
        }
    }

    pub fn known_to(self, readers: Vec<ReaderId>) -> Self {
        Self {
            known_to: readers,
            ..self
        }
    }

    pub(super) fn into_entry(self, event_id: u64, readers: &[Reader]) -> Entry {
        let is_for = |reader: &&Reader| {
            self.to
                .is_none_or(|to| to == reader.id || (reader.id == CLI && reader.connections > 0))
        };
        Entry {
            unseen_by: readers
                .iter()
                .filter(is_for)
                .map(|reader| reader.id)
                .filter(|id| !self.known_to.contains(id))
                .collect(),
            event: Event {
                event_id,
                kind: self.kind,
                content: self.content,
                meta: self.meta,
            },
            to: self.to,
            about: self.about,
            had: readers
                .iter()
                .any(|reader| self.known_to.contains(&reader.id)),
            folded: 0,
            on_the_way: Vec::new(),
        }
    }
}

/// Terminal-clean, and unable to close or open a `<channel>` tag.
fn harmless(text: &str) -> String {
    let text = repld_output::clean(text.as_bytes());
    let mut pieces = text.split('<');
    let mut safe = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let name = piece
            .trim_start_matches(|c: char| c == '/' || c.is_whitespace())
            .get(.."channel".len());
        safe += if name.is_some_and(|name| name.eq_ignore_ascii_case("channel")) {
            "&lt;"
        } else {
            "<"
        };
        safe += piece;
    }
    safe
}

pub fn shorten(event: &mut Event, budget: usize, log: &Path) {
    let has_long_meta = event.meta.len() > MAX_META_KEYS
        || event
            .meta
            .values()
            .any(|value| value.len() > MAX_META_VALUE);
    if event.content.len() > budget || has_long_meta {
        event.content = format!(
            "{}\n[shortened; whole in {}]",
            clip(&event.content, budget * 9 / 10),
            log.display()
        );
        let meta = std::mem::take(&mut event.meta)
            .into_iter()
            .take(MAX_META_KEYS);
        event.meta = meta
            .map(|(key, value)| (key, clip(&value, MAX_META_VALUE - 10).into_owned()))
            .collect();
    }
}
