//! Decides whom an event wakes.
//!
//! An event wakes its owner. If the owner has gone, it wakes the parent of a subagent, and else one
//! of the conversations that are idle. A waking only points to events, which stay until a reply
//! has carried them.

use repld_session::TaskId;

use super::Inbox;
use super::entry::Entry;
use crate::api::{Front, TaskState};
use crate::clients::{Caller, ReaderId, Receipt};

/// What hooks have said of a reader's conversation. A later engine hears it from them again.
#[derive(Default)]
pub(super) struct Attention {
    /// The call that waits to wake it, and that call's place in the order of all such.
    pub waiter: Option<(Receipt, u64)>,
    /// It has ended, though its client may stay connected.
    pub has_ended: bool,
    /// A push would wake it a second time.
    pub is_woken_by_hooks: bool,
    /// The last event before it came. Those that were left by then do not wake it.
    pub came_after: u64,
}

/// What can be said of an event without any text that a program chose.
pub struct Headline {
    pub task: Option<TaskId>,
    pub happening: Happening,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Happening {
    Ended,
    Failed,
    /// Through no fault of its code: it was cancelled, dropped, lost or undone.
    CutShort(TaskState),
    Asks,
    AsksAPerson,
    SessionEnded,
    Matched,
    Other,
}

impl Headline {
    fn of(entry: &Entry) -> Self {
        let has_error = entry.event.meta.get("error").is_some_and(|it| it == "1");
        // Code can give its own event any kind, but cannot make it be about a task.
        let happening = match (entry.event.kind.as_str(), entry.about) {
            ("task_done", Some(_)) if !has_error => Happening::Ended,
            ("task_done", Some(_)) => match entry.state_of_task {
                None | Some(TaskState::Failed) => Happening::Failed,
                Some(state) => Happening::CutShort(state),
            },
            ("bg_task_error", _) => Happening::Failed,
            ("awaiting_input", Some(_)) => Happening::Asks,
            ("awaiting_human", Some(_)) => Happening::AsksAPerson,
            ("session_exited", _) if entry.source.is_none() => Happening::SessionEnded,
            ("output_matched", _) if entry.to.is_some() => Happening::Matched,
            _ => Happening::Other,
        };
        Self {
            task: entry.source.or(entry.about),
            happening,
        }
    }
}

impl Inbox {
    /// The conversation is at work, so its waiter has nothing to wait for.
    pub fn mark_busy(&mut self, reader: ReaderId) {
        if let Some(attention) = self.contents.readers.attention_mut(reader) {
            attention.waiter = None;
        }
    }

    /// Stops pushes to the conversation, or lets them go on.
    pub fn set_woken_by_hooks(&mut self, reader: ReaderId, is_woken: bool) {
        if let Some(attention) = self.contents.readers.attention_mut(reader) {
            attention.is_woken_by_hooks = is_woken;
        }
    }

    pub fn is_woken_by_hooks(&self, reader: ReaderId) -> bool {
        let attention = self.contents.readers.attention(reader);
        attention.is_some_and(|attention| attention.is_woken_by_hooks)
    }

    /// Makes this call the conversation's waiter. Returns false if it has one already.
    pub fn mark_idle(&mut self, caller: &Caller, receipt: Receipt) -> bool {
        let place = self.contents.readers.idle().map(|(_, place)| place).max();
        match self.contents.readers.attention_mut(caller.reader()) {
            Some(attention) if attention.waiter.is_none() => {
                attention.waiter = Some((receipt, place.map_or(0, |latest| latest + 1)));
                attention.is_woken_by_hooks |= matches!(caller.front(), Front::Hook { .. });
                true
            }
            _ => false,
        }
    }

    pub fn is_waiter(&self, reader: ReaderId, receipt: Receipt) -> bool {
        let attention = self.contents.readers.attention(reader);
        let waiter = attention.and_then(|attention| attention.waiter);
        waiter.is_some_and(|(waiter, _)| waiter == receipt)
    }

    /// From now on its events, and those of its subagents, go to others.
    pub fn mark_ended(&mut self, reader: ReaderId) {
        if let Some(attention) = self.contents.readers.attention_mut(reader) {
            attention.has_ended = true;
            attention.waiter = None;
        }
        self.mark_subagents_ended(reader);
    }

    pub fn mark_subagents_ended(&mut self, reader: ReaderId) {
        self.contents.readers.end_subagents(reader);
    }

    pub fn has_ended(&self, reader: ReaderId) -> bool {
        let attention = self.contents.readers.attention(reader);
        attention.is_some_and(|attention| attention.has_ended)
    }

    pub fn mark_resumed(&mut self, reader: ReaderId) {
        if let Some(attention) = self.contents.readers.attention_mut(reader) {
            attention.has_ended = false;
        }
    }

    pub fn has_headlines(&self, reader: ReaderId) -> bool {
        let mut entries = self.contents.entries.iter();
        entries.any(|entry| self.is_to_be_told(entry, reader))
    }

    /// Each event's is given once.
    pub fn take_headlines(&mut self, reader: ReaderId) -> Vec<Headline> {
        let mut headlines = Vec::new();
        let mut told = Vec::new();
        for entry in self.contents.entries.iter() {
            if self.is_to_be_told(entry, reader) {
                headlines.push(Headline::of(entry));
                told.push(entry.event.event_id);
            }
        }
        if !told.is_empty() {
            self.update(|entry| {
                if told.contains(&entry.event.event_id) {
                    entry.pointed_out_to.push(reader);
                }
            });
        }
        headlines
    }

    /// Those that it has been given or is owed, and whose events it has not read.
    pub fn unread_headlines(&self, reader: ReaderId) -> Vec<Headline> {
        let is_unread = |entry: &&Entry| {
            let is_its = entry.owner == Some(reader) || entry.pointed_out_to.contains(&reader);
            is_its && self.is_unseen(entry, reader)
        };
        let unread = self.contents.entries.iter().filter(is_unread);
        unread.map(Headline::of).collect()
    }

    fn is_to_be_told(&self, entry: &Entry, reader: ReaderId) -> bool {
        let Some(owner) = entry.owner else {
            return false;
        };
        if entry.pointed_out_to.contains(&reader) || !self.is_unseen(entry, reader) {
            return false;
        }
        owner == reader || self.is_heir(entry, owner, reader)
    }

    fn is_heir(&self, entry: &Entry, owner: ReaderId, reader: ReaderId) -> bool {
        let readers = &self.contents.readers;
        // One that was woken may have no connection until its next call, but will come for it.
        let will_come = |told: &ReaderId| readers.has(*told) && !self.has_ended(*told);
        let is_taken =
            entry.had || !entry.on_the_way.is_empty() || entry.pointed_out_to.iter().any(will_come);
        if is_taken || !readers.may_inherit(reader, owner) {
            return false;
        }
        if readers.parent(owner) == Some(reader) {
            return true;
        }
        let is_new_to = |reader| {
            let attention = readers.attention(reader);
            attention.is_some_and(|attention| entry.event.event_id > attention.came_after)
        };
        let candidates = readers.idle().filter(|(idle, _)| is_new_to(*idle));
        let latest_idle = candidates.max_by_key(|(_, place)| *place);
        is_new_to(reader) && latest_idle.is_none_or(|(idle, _)| idle == reader)
    }
}
