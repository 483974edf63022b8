//! Events, and who has yet to see each.
//!
//! Every event goes whole into a log on disk. Memory holds an entry for it until each of its readers has confirmed a
//! reply that carried it. When entries pile up, those of the most frequent kind fold into one that only counts.

mod delivery;
mod draft;
mod store;

use std::collections::{BTreeMap, VecDeque};
use std::path::Path;

pub use draft::Draft;
use repld_session::TaskId;
use serde::{Deserialize, Serialize};
use store::Store;

use crate::Error;
use crate::api::{Event, Front};

const MAX_ENTRIES: usize = 300;
/// Of a kind that is folded, this many of the first and of the last events stay whole.
const KEPT_AT_EACH_END: usize = 5;
/// Closed connections whose places are remembered.
const MAX_CLOSED_READERS: usize = 16;
const RECENT_EVENTS: usize = 20;

pub type ReaderId = u64;
const CLI: ReaderId = 0;
/// Has no place in the inbox.
const CONSOLE: ReaderId = ReaderId::MAX;

/// Names one call, whose reply may carry events.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Receipt {
    pub connection: u64,
    pub call: u64,
}

pub struct Inbox {
    pub saved: Saved,
    store: Store,
    recent: VecDeque<Event>,
}

/// What outlives the daemon.
#[derive(Default, Serialize, Deserialize)]
pub struct Saved {
    pub next_task: u64,
    pub live_sessions: Vec<String>,
    last_event: u64,
    last_reader: ReaderId,
    /// The most recently closed come last.
    readers: Vec<Reader>,
    entries: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
struct Reader {
    id: ReaderId,
    name: String,
    #[serde(skip)]
    connections: usize,
    #[serde(skip)]
    pushes: delivery::PushBudget,
}

#[derive(Clone, Serialize, Deserialize)]
struct Entry {
    #[serde(flatten)]
    event: Event,
    /// The one reader that it is meant for, while that reader is there.
    to: Option<ReaderId>,
    /// The task whose end or prompt it reports.
    about: Option<TaskId>,
    unseen_by: Vec<ReaderId>,
    /// Whether any reader has had it.
    had: bool,
    /// How many later events of this kind are folded into this entry.
    folded: u64,
    /// Replies that carry it, and that are not yet confirmed.
    #[serde(skip)]
    on_the_way: Vec<(ReaderId, Receipt)>,
}

impl Inbox {
    pub fn open(folder: &Path) -> Result<Self, Error> {
        let (store, saved, unsaved) = Store::open(folder)?;
        let mut inbox = Self {
            saved,
            store,
            recent: VecDeque::new(),
        };
        unsaved.for_each(|entry| _ = inbox.keep(entry));
        Ok(inbox)
    }

    pub fn save(&mut self) {
        self.store.save(&self.saved);
    }

    pub fn last_id(&self) -> u64 {
        self.saved.last_event
    }

    pub fn recent_after(&self, id: u64) -> impl Iterator<Item = &Event> {
        self.recent.iter().filter(move |event| event.event_id > id)
    }

    pub fn join(&mut self, front: &Front) -> ReaderId {
        let readers = &mut self.saved.readers;
        let (known, name) = match front {
            Front::Console => return CONSOLE,
            Front::Cli | Front::Private => {
                (readers.iter().position(|reader| reader.id == CLI), "shell")
            }
            Front::Mcp { client } => {
                let is_vacant = |reader: &Reader| {
                    reader.id != CLI && reader.connections == 0 && reader.name == *client
                };
                (readers.iter().rposition(is_vacant), client.as_str())
            }
        };
        if let Some(place) = known {
            readers[place].connections += 1;
            return readers[place].id;
        }
        self.saved.last_reader += 1;
        let id = if matches!(front, Front::Mcp { .. }) {
            self.saved.last_reader
        } else {
            CLI
        };
        readers.push(Reader {
            id,
            name: name.into(),
            connections: 1,
            pushes: Default::default(),
        });
        for entry in self
            .saved
            .entries
            .iter_mut()
            .filter(|entry| !entry.had && entry.to.is_none())
        {
            entry.unseen_by.push(id);
        }
        id
    }

    pub fn leave(&mut self, id: ReaderId) {
        let readers = &mut self.saved.readers;
        let Some(place) = readers.iter().position(|reader| reader.id == id) else {
            return;
        };
        readers[place].connections -= 1;
        readers[place..].rotate_left(1);
        let mut closed = readers
            .iter()
            .filter(|reader| reader.connections == 0 && reader.id != CLI);
        if let Some(oldest) = closed
            .next()
            .map(|reader| reader.id)
            .filter(|_| closed.count() >= MAX_CLOSED_READERS)
        {
            readers.retain(|reader| reader.id != oldest);
            self.update(|entry| entry.unseen_by.retain(|reader| *reader != oldest));
        }
    }

    pub fn is_connected(&self, id: ReaderId) -> bool {
        self.saved
            .readers
            .iter()
            .any(|reader| reader.id == id && reader.connections > 0)
    }

    /// `push` goes first, as the agent need not wait for the disk.
    fn add(&mut self, draft: Draft, push: impl FnOnce(&mut Self, &Entry)) {
        let whole = draft.into_entry(self.saved.last_event + 1, &self.saved.readers);
        let entry = self.keep(whole.clone()).clone();
        push(self, &entry);
        self.store.append(&whole);
        if self.recent.len() == RECENT_EVENTS {
            self.recent.pop_front();
        }
        self.recent.push_back(entry.event);
    }

    fn keep(&mut self, mut entry: Entry) -> &Entry {
        if self.saved.entries.len() >= MAX_ENTRIES {
            self.fold();
        }
        self.saved.last_event = entry.event.event_id;
        draft::shorten(&mut entry.event, draft::WHOLE, self.store.log_path());
        self.saved.entries.push_mut(entry)
    }

    fn fold(&mut self) {
        let entries = &mut self.saved.entries;
        let mut groups: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for (index, entry) in entries.iter().enumerate() {
            groups
                .entry((entry.class(), entry.to, &entry.unseen_by, entry.had))
                .or_default()
                .push(index);
        }
        let largest = groups
            .into_values()
            .max_by_key(Vec::len)
            .filter(|group| group.len() > 3 * KEPT_AT_EACH_END);
        let is_mixed = largest.is_none();
        let group = largest.unwrap_or_else(|| (0..MAX_ENTRIES / 2).collect());
        let [target, rest @ ..] = &group[KEPT_AT_EACH_END..group.len() - KEPT_AT_EACH_END] else {
            return;
        };
        for index in rest.iter().rev() {
            let (other, target) = (entries.remove(*index), &mut entries[*target]);
            target.folded += other.folded + 1;
            target.had &= other.had;
            target.unseen_by.extend(other.unseen_by);
            target.unseen_by.sort_unstable();
            target.unseen_by.dedup();
        }
        let target = &mut entries[*target];
        target.about = None;
        target.on_the_way.clear();
        if is_mixed {
            (target.event.kind, target.to) = ("various".into(), None);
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
        // The CLI stands in for an agent that cannot be pushed to, so it may take up anyone's event.
        let is_open_to_all = entry
            .to
            .is_some_and(|owner| reader == CLI || !self.is_connected(owner));
        entry.unseen_by.contains(&reader)
            || (!entry.had && entry.on_the_way.is_empty() && is_open_to_all)
    }

    pub fn has_unseen(&self, reader: ReaderId) -> bool {
        self.saved
            .entries
            .iter()
            .any(|entry| self.is_unseen(entry, reader))
    }

    /// Whether an event that no one has had reports on this task.
    pub fn is_news(&self, task: TaskId) -> bool {
        self.saved
            .entries
            .iter()
            .any(|entry| entry.about == Some(task) && !entry.had)
    }

    /// A reply about this task makes its events needless for that reader. Returns whether there were any.
    pub fn mark_known(&mut self, reader: ReaderId, task: TaskId) -> bool {
        let any = reader != CONSOLE
            && self
                .saved
                .entries
                .iter()
                .any(|entry| entry.about == Some(task));
        if any {
            self.update(|entry| {
                if entry.about == Some(task) {
                    entry.mark_seen(reader);
                }
            });
        }
        any
    }

    /// A prompt that has been answered is no longer news.
    pub fn retract(&mut self, task: TaskId) {
        self.saved.entries.retain(|entry| entry.about != Some(task));
    }

    /// An init file's failure is no longer news once it runs again.
    pub fn retract_init_errors(&mut self) {
        self.saved
            .entries
            .retain(|entry| entry.event.kind != "init_error");
    }

    /// An init file's failure that a shell has seen waits for the next agent only while its session lasts.
    pub fn release_seen_init_errors(&mut self) {
        if self.saved.readers.iter().any(|reader| reader.id == CLI) {
            self.update(|entry| {
                entry.had |= entry.event.kind == "init_error" && !entry.unseen_by.contains(&CLI)
            });
        }
    }

    pub fn settle(&mut self, is_settled: impl Fn(Receipt) -> bool, delivered: bool) {
        self.update(|entry| {
            let carried: Vec<_> = entry
                .on_the_way
                .extract_if(.., |(_, receipt)| is_settled(*receipt))
                .collect();
            carried
                .into_iter()
                .filter(|_| delivered)
                .for_each(|(reader, _)| entry.mark_seen(reader));
        });
    }

    fn update(&mut self, mut change: impl FnMut(&mut Entry)) {
        self.saved.entries.retain_mut(|entry| {
            change(entry);
            !(entry.had && entry.unseen_by.is_empty())
        });
    }
}

impl Entry {
    /// What a flood is counted by. One failure must not hide among many successes.
    fn class(&self) -> String {
        let has_failed = self
            .event
            .meta
            .get("error")
            .is_some_and(|error| error == "1");
        format!(
            "{}{}",
            self.event.kind,
            if has_failed { " with an error" } else { "" }
        )
    }

    fn mark_seen(&mut self, reader: ReaderId) {
        // Whoever started the session has seen this, but the agent that comes to work in it has not.
        self.had |= reader != CLI || self.event.kind != "init_error";
        self.unseen_by.retain(|other| *other != reader);
    }
}
