//! Events, and who has yet to see each. It is on disk too, and outlives the engine.
//!
//! An event reaches a client by a push, which is never acknowledged, and by a reply, which is.

mod budget;
mod draft;
mod entries;
mod entry;
mod log;
mod readers;
mod selection;
mod snapshot;
#[cfg(test)]
mod tests;
mod waking;
mod wording;

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use draft::Draft;
use entries::Entries;
use entry::{Entry, WHOLE};
use log::{Log, MAX_LOG};
use readers::{PERSON, Readers, SHELL};
use repld_session::TaskId;
pub use selection::Room;
use serde::{Deserialize, Serialize};
pub use snapshot::SessionRecord;
use snapshot::{Snapshot, SnapshotFile};
pub use waking::{Happening, Headline};

use crate::api::{Event, Hello, Push};
use crate::chores::Chores;
use crate::clients::{Caller, ReaderId, Receipt};
use crate::error::Error;

/// How many events an onlooker can fall behind by.
const RECENT_EVENTS: usize = 20;

pub struct Inbox {
    folder: PathBuf,
    contents: Contents,
    recent: VecDeque<Event>,
    log: Arc<Log>,
    snapshot: Arc<SnapshotFile>,
    /// The `next_task` of the latest snapshot.
    reserved_ids: TaskId,
    is_unsaved: bool,
    has_told_trouble: bool,
    chores: Chores,
}

#[derive(Default, Serialize, Deserialize)]
struct Contents {
    #[serde(flatten)]
    readers: Readers,
    #[serde(flatten)]
    entries: Entries,
}

/// What one reply takes from the inbox.
#[derive(Default)]
pub struct Taken {
    /// Each with the task that it is about.
    pub events: Vec<(Event, Option<TaskId>)>,
    /// How many it had no room for.
    pub left: usize,
}

/// Its files.
impl Inbox {
    /// Also returns the sessions that were live when the last engine was killed.
    pub fn open(folder: &Path) -> Result<(Self, SessionRecord), Error> {
        Self::open_with_log_of(folder, MAX_LOG)
    }

    fn open_with_log_of(folder: &Path, max_log: u64) -> Result<(Self, SessionRecord), Error> {
        let (file, snapshot) = SnapshotFile::open::<Contents>(folder)?;
        let log = Log::new(folder, max_log);
        let mut contents = snapshot.contents;
        for entry in log.read_after(contents.entries.last_id(), snapshot.log_length) {
            contents.entries.add(entry.shortened(WHOLE));
        }
        let inbox = Self {
            folder: folder.into(),
            contents,
            recent: VecDeque::new(),
            log: Arc::new(log),
            snapshot: Arc::new(file),
            reserved_ids: TaskId(snapshot.next_task.max(1)),
            is_unsaved: false,
            has_told_trouble: false,
            chores: Chores::default(),
        };
        Ok((inbox, snapshot.sessions))
    }

    /// A later engine starts its task ids here.
    pub fn reserved_ids(&self) -> TaskId {
        self.reserved_ids
    }

    pub fn is_unsaved(&self) -> bool {
        self.is_unsaved
    }

    pub fn save(&mut self, reserved_ids: TaskId, sessions: SessionRecord) {
        self.reserved_ids = reserved_ids;
        self.is_unsaved = false;
        let log_length = self.log.settled_length();
        self.snapshot.queue(&Snapshot::new(
            log_length,
            reserved_ids.0,
            sessions,
            &self.contents,
        ));
        let file = self.snapshot.clone();
        self.chores.add(Chores::SLOW, move || file.flush());
    }

    /// Says that the disk has begun to fail us, once until it has worked again.
    pub fn take_trouble(&mut self) -> Option<Draft> {
        let trouble = self.log.trouble().or_else(|| self.snapshot.trouble());
        let was_told = std::mem::replace(&mut self.has_told_trouble, trouble.is_some());
        let error = trouble.filter(|_| !was_told)?;
        let content = format!(
            "Events cannot be saved in {}: {error}. Sessions go on and events still arrive, but \
             unseen ones would be lost with the daemon, and long ones are kept only in part.",
            self.folder.display()
        );
        tracing::error!("{content}");
        Some(Draft::new("storage_error", &content))
    }

    pub fn chores(&mut self) -> &mut Chores {
        &mut self.chores
    }
}

/// Its readers.
impl Inbox {
    /// A new reader starts with the events that no one has had.
    pub fn join(&mut self, hello: &Hello) -> ReaderId {
        let (reader, is_new) = self.contents.readers.join(hello, self.last_id());
        if is_new && !self.contents.readers.is_subagent(reader) {
            self.update(|entry| {
                if !entry.had && entry.to.is_none() {
                    entry.unseen_by.push(reader);
                }
            });
        }
        reader
    }

    pub fn leave(&mut self, caller: &Caller) {
        self.settle(|receipt| receipt.connection == caller.connection(), false);
        if let Some(attention) = self.contents.readers.attention_mut(caller.reader()) {
            attention
                .waiter
                .take_if(|(call, _)| call.connection == caller.connection());
        }
        if let Some(forgotten) = self.contents.readers.leave(caller.reader()) {
            self.update(|entry| entry.unseen_by.retain(|reader| *reader != forgotten));
        }
    }

    pub fn has_place(&self, reader: ReaderId) -> bool {
        self.contents.readers.has(reader)
    }

    /// Whether that reader's client can be expected to come for what is its own.
    pub fn is_present(&self, reader: ReaderId) -> bool {
        self.contents.readers.is_present(reader)
    }

    /// Whether that place is shared by all shell commands that give no name.
    pub fn is_shared(&self, reader: ReaderId) -> bool {
        reader == SHELL
    }
}

/// Its events.
impl Inbox {
    pub fn last_id(&self) -> u64 {
        self.contents.entries.last_id()
    }

    pub fn recent_after(&self, id: u64) -> impl Iterator<Item = &Event> {
        self.recent.iter().filter(move |event| event.event_id > id)
    }

    /// Keeps the event, and pushes it to those of `clients` that it is for.
    pub fn publish<'a>(&mut self, draft: Draft, clients: impl Iterator<Item = &'a Caller>) {
        let whole = draft.into_entry(self.last_id() + 1, &self.contents.readers);
        let entry = whole.shortened(WHOLE);
        let meta_bytes: usize = whole.event.meta.values().map(String::len).sum();
        let log = self.log.clone();
        self.chores
            .add(whole.event.content.len() + meta_bytes, move || log.flush());
        self.log.queue(whole);

        for client in clients {
            self.push(&entry, client);
        }
        if self.recent.len() == RECENT_EVENTS {
            self.recent.pop_front();
        }
        self.recent
            .push_back(wording::readable(&entry, WHOLE, &self.log));
        self.contents.entries.add(entry);
        self.is_unsaved = true;
    }

    /// Pushes all that a client which has just connected has not seen.
    pub fn push_backlog(&mut self, client: &Caller) {
        if client.front().is_mcp() {
            let entries: Vec<Entry> = self.contents.entries.iter().cloned().collect();
            for entry in &entries {
                self.push(entry, client);
            }
        }
    }

    fn push(&mut self, entry: &Entry, client: &Caller) {
        let takes_pushes = client.front().is_mcp() && !self.is_woken_by_hooks(client.reader());
        if !takes_pushes || !self.is_unseen(entry, client.reader()) {
            return;
        }
        let Some(budget) = self.contents.readers.budget(client.reader()) else {
            return;
        };
        // A flood must not keep the agent from hearing that its own task has ended.
        let may_push = entry.folded == 0 && (entry.to.is_some() || budget.spend());
        if !(may_push && client.offer(Push::Event(wording::readable(entry, WHOLE, &self.log)))) {
            budget.skip(entry.count());
        }
    }

    pub fn has_unpushed(&self) -> bool {
        self.contents.readers.has_skipped_pushes()
    }

    /// Tells the client, now and then, how many pushes it has been spared.
    pub fn summarize_unpushed(&mut self, client: &Caller) {
        let budget = self.contents.readers.budget(client.reader());
        if client.front().is_mcp()
            && let Some(count) = budget.and_then(|budget| budget.take_skipped())
        {
            client.offer(Push::Event(wording::unpushed(count, self.last_id())));
        }
    }

    fn is_unseen(&self, entry: &Entry, reader: ReaderId) -> bool {
        if entry
            .on_the_way
            .iter()
            .any(|(carried_to, _)| *carried_to == reader)
        {
            return false;
        }
        if entry.unseen_by.contains(&reader) {
            return true;
        }
        let readers = &self.contents.readers;
        let is_unclaimed = !entry.had && entry.on_the_way.is_empty();
        let may_stand_in = |owner| readers.is_shell(reader) || readers.may_inherit(reader, owner);
        is_unclaimed && entry.to.is_some_and(may_stand_in)
    }

    pub fn has_unseen(&self, reader: ReaderId) -> bool {
        self.contents
            .entries
            .iter()
            .any(|entry| self.is_unseen(entry, reader))
    }

    /// Takes unseen events for the reply to this call. They stay until it is
    /// [settled](Self::settle).
    /// `is_wanted` is asked with each event, and whether it is meant for this reader alone.
    pub fn take(
        &mut self,
        reader: ReaderId,
        receipt: Receipt,
        room: &Room,
        is_wanted: impl Fn(&Event, bool) -> bool,
    ) -> Taken {
        let is_due = |entry: &&Entry| {
            self.is_unseen(entry, reader) && is_wanted(&entry.event, entry.to == Some(reader))
        };
        let unseen: Vec<&Entry> = self.contents.entries.iter().filter(is_due).collect();
        if unseen.is_empty() {
            return Taken::default();
        }
        let chosen = room.select(&unseen);
        let mut taken = Taken::default();
        let mut carried = Vec::new();
        let mut rest = Vec::new();
        for (place, entry) in unseen.iter().enumerate() {
            if chosen.contains(&place) {
                taken.events.push((
                    wording::readable(entry, room.per_event, &self.log),
                    entry.about,
                ));
                carried.push(entry.event.event_id);
            } else {
                rest.push(*entry);
            }
        }
        if room.is_flooded_by(&unseen) {
            let summary = wording::summary(&rest, self.last_id(), &self.log);
            taken.events.extend(summary.map(|event| (event, None)));
            carried.extend(rest.iter().map(|entry| entry.event.event_id));
        } else {
            taken.left = rest.len();
        }
        self.contents.entries.update(|entry| {
            if carried.contains(&entry.event.event_id) {
                entry.on_the_way.push((reader, receipt));
            }
        });
        if taken.left == 0
            && let Some(budget) = self.contents.readers.budget(reader)
        {
            *budget = Default::default();
        }
        taken
    }

    /// Says whether the replies to these calls reached their user.
    pub fn settle(&mut self, is_settled: impl Fn(Receipt) -> bool, delivered: bool) {
        if self
            .contents
            .entries
            .iter()
            .all(|entry| entry.on_the_way.is_empty())
        {
            return;
        }
        self.update(|entry| {
            let settled = entry
                .on_the_way
                .extract_if(.., |(_, receipt)| is_settled(*receipt));
            let readers: Vec<ReaderId> = settled.map(|(reader, _)| reader).collect();
            for reader in readers.into_iter().filter(|_| delivered) {
                mark_seen(entry, reader);
            }
        });
    }

    /// Whether an event that no one has had reports on this task.
    pub fn is_news(&self, task: TaskId) -> bool {
        self.contents
            .entries
            .iter()
            .any(|entry| entry.about == Some(task) && !entry.had)
    }

    /// A reply about this task makes its events needless for that reader.
    pub fn mark_known(&mut self, reader: ReaderId, task: TaskId) {
        let is_about_it = |entry: &Entry| entry.about == Some(task);
        if reader != PERSON && self.contents.entries.iter().any(is_about_it) {
            self.update(|entry| {
                if is_about_it(entry) {
                    mark_seen(entry, reader);
                }
            });
        }
    }

    pub fn is_event_unseen(&self, reader: ReaderId, event_id: u64) -> bool {
        let mut entries = self.contents.entries.iter();
        entries.any(|entry| entry.event.event_id == event_id && self.is_unseen(entry, reader))
    }

    /// A reply has told the reader what this event would.
    pub fn mark_event_known(&mut self, reader: ReaderId, event_id: u64) {
        self.update(|entry| {
            if entry.event.event_id == event_id {
                mark_seen(entry, reader);
            }
        });
    }

    /// A prompt or gate that is no longer open is no longer news.
    pub fn retract(&mut self, task: TaskId) {
        self.is_unsaved |= self
            .contents
            .entries
            .remove(|entry| entry.about == Some(task));
    }

    /// An init file's failure is no longer news once it runs again.
    pub fn retract_init_errors(&mut self) {
        self.is_unsaved |= self.contents.entries.remove(Entry::is_init_error);
    }

    /// An init file's failure that a shell has seen waits for the next agent only while its
    /// session lasts.
    pub fn release_seen_init_errors(&mut self) {
        if self.contents.readers.has(SHELL) {
            self.update(|entry| {
                entry.had |= entry.is_init_error() && !entry.unseen_by.contains(&SHELL)
            });
        }
    }

    fn update(&mut self, change: impl FnMut(&mut Entry)) {
        self.contents.entries.update(change);
        self.is_unsaved = true;
    }
}

fn mark_seen(entry: &mut Entry, reader: ReaderId) {
    // Whoever started the session has seen that, but the agent that comes to work in it has not.
    entry.had |= !(reader == SHELL && entry.is_init_error());
    entry.unseen_by.retain(|other| *other != reader);
}
