//! An event, and who has yet to see it. This is also the form of a line in the log.

use std::path::PathBuf;

use repld_session::TaskId;
use serde::{Deserialize, Serialize};

use crate::api::{Event, TaskState};
use crate::clients::{ReaderId, Receipt};
use crate::words::clip;

/// Content up to this size counts as whole; the rest of a larger one is only in the log.
pub const WHOLE: usize = 8192;
const MAX_META_KEYS: usize = 32;
const MAX_META_VALUE: usize = 500;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Entry {
    #[serde(flatten)]
    pub event: Event,
    /// The one reader that it is meant for, while that reader is there.
    pub to: Option<ReaderId>,
    /// The task whose end or prompt it reports.
    pub about: Option<TaskId>,
    /// The state that this task was in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state_of_task: Option<TaskState>,
    pub unseen_by: Vec<ReaderId>,
    /// Whether any reader has had it. Until then, others may take it in place of `to`.
    pub had: bool,
    /// The reader that it wakes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<ReaderId>,
    /// The task whose code caused it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<TaskId>,
    /// Readers that have been told that it is there.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pointed_out_to: Vec<ReaderId>,
    /// How many later events of this kind are folded into this entry.
    pub folded: u64,
    /// Where what the content leaves out can be read. It is named only if it is still there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rest: Option<Rest>,
    /// Replies that carry it, and that are not yet confirmed.
    #[serde(skip)]
    pub on_the_way: Vec<(ReaderId, Receipt)>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Rest {
    InLog,
    /// The file with a task's output.
    InFile(PathBuf),
}

impl Entry {
    /// What a flood is counted by. One failure must not hide among many successes.
    pub fn class(&self) -> String {
        match self.event.meta.get("error").map(String::as_str) {
            Some("1") => format!("{} with an error", self.event.kind),
            _ => self.event.kind.clone(),
        }
    }

    /// How many events it stands for.
    pub fn count(&self) -> u64 {
        1 + self.folded
    }

    pub fn is_init_error(&self) -> bool {
        self.event.kind == "init_error"
    }

    /// A copy whose content fits `budget`, and whose meta is of a modest size.
    pub fn shortened(&self, budget: usize) -> Self {
        let Event { content, meta, .. } = &self.event;
        let has_long_meta =
            meta.len() > MAX_META_KEYS || meta.values().any(|value| value.len() > MAX_META_VALUE);
        if content.len() <= budget && !has_long_meta {
            return self.clone();
        }
        let shorten = |(key, value): (&String, &String)| {
            (key.clone(), clip(value, MAX_META_VALUE - 10).into_owned())
        };
        let event = Event {
            event_id: self.event.event_id,
            kind: self.event.kind.clone(),
            content: clip(content, budget / 10 * 9).into(),
            meta: meta.iter().take(MAX_META_KEYS).map(shorten).collect(),
        };
        Self {
            event,
            unseen_by: self.unseen_by.clone(),
            pointed_out_to: self.pointed_out_to.clone(),
            rest: self.rest.clone().or(Some(Rest::InLog)),
            on_the_way: self.on_the_way.clone(),
            ..*self
        }
    }

    /// It then stands for `other` too.
    pub fn absorb(&mut self, other: Self) {
        self.folded += other.count();
        self.had &= other.had;
        self.unseen_by.extend(other.unseen_by);
        self.unseen_by.sort_unstable();
        self.unseen_by.dedup();
        self.about = None;
        self.on_the_way.clear();
    }
}
