//! Brings events to clients: by push, in the digest that ends a reply, and through `wait`.

use std::collections::BTreeMap;
use std::time::Instant;

use super::draft::shorten;
use super::{Draft, Entry, Inbox, ReaderId, Receipt};
use crate::api::{Event, Front, Push, Reply, Topic};
use crate::client::Caller;
use crate::hints::clip;
use crate::state::State;

const PUSH_BURST: f64 = 100.0;
const PUSHES_PER_SECOND: f64 = 10.0;

/// How much of the inbox one reply may carry.
struct Room {
    bytes: usize,
    per_event: usize,
    /// What does not fit is left for a later reply up to this many events; more is a flood, and is only counted.
    backlog: u64,
}

const DIGEST: Room = Room {
    bytes: 2500,
    per_event: 1800,
    backlog: 100,
};
const WAIT: Room = Room {
    bytes: 10_000,
    per_event: usize::MAX,
    backlog: 200,
};
/// Of each kind in a flood, this many of the first and of the last are shown.
const FLOOD_SAMPLE: usize = 2;

/// Keeps a flood from reaching an agent as thousands of pushes.
pub struct PushBudget {
    left: f64,
    counted: Instant,
    skipped: u64,
    announced: Option<Instant>,
}

impl Default for PushBudget {
    fn default() -> Self {
        Self {
            left: PUSH_BURST,
            counted: Instant::now(),
            skipped: 0,
            announced: None,
        }
    }
}

impl PushBudget {
    fn allows(&mut self) -> bool {
        let elapsed = std::mem::replace(&mut self.counted, Instant::now()).elapsed();
        self.left = PUSH_BURST.min(self.left + elapsed.as_secs_f64() * PUSHES_PER_SECOND);
        let allowed = self.left >= 1.0;
        self.left -= f64::from(u8::from(allowed));
        allowed
    }
}

impl Inbox {
    fn budget(&mut self, reader: ReaderId) -> Option<&mut PushBudget> {
        self.saved
            .readers
            .iter_mut()
            .find(|other| other.id == reader)
            .map(|reader| &mut reader.pushes)
    }

    fn push(&mut self, entry: &Entry, client: &Caller) {
        if !matches!(client.hello.front, Front::Mcp { .. }) || !self.is_unseen(entry, client.reader)
        {
            return;
        }
        let Some(budget) = self.budget(client.reader) else {
            return;
        };
        // A flood must not keep the agent from hearing that its own task has ended.
        let may_push = entry.folded == 0 && (entry.to.is_some() || budget.allows());
        if !(may_push && client.pushes.offer(Push::Event(entry.event.clone()))) {
            budget.skipped += 1 + entry.folded;
        }
    }

    /// Takes unseen events for a reply, and says how many are left.
    fn take(
        &mut self,
        reader: ReaderId,
        receipt: Receipt,
        room: &Room,
        is_wanted: impl Fn(&Entry) -> bool,
    ) -> (Vec<Entry>, u64) {
        let entries = self.saved.entries.iter().enumerate();
        let unseen: Vec<_> = entries
            .filter(|(_, entry)| self.is_unseen(entry, reader) && is_wanted(entry))
            .collect();
        let total: u64 = unseen.iter().map(|(_, entry)| 1 + entry.folded).sum();
        let is_flood = total > room.backlog || unseen.iter().any(|(_, entry)| entry.folded > 0);

        // In a flood each kind's first and last events come first, so that a rare one is not drowned.
        let mut by_kind: BTreeMap<String, Vec<usize>> = BTreeMap::new();
        for (index, entry) in unseen.iter().filter(|(_, entry)| entry.folded == 0) {
            by_kind
                .entry(if is_flood {
                    entry.class()
                } else {
                    String::new()
                })
                .or_default()
                .push(*index);
        }
        let mut ranked: Vec<(usize, usize)> = Vec::new();
        for indices in by_kind.values() {
            let rank = |place: usize| {
                if is_flood {
                    place.min(indices.len() - 1 - place)
                } else {
                    place
                }
            };
            ranked.extend(
                indices
                    .iter()
                    .enumerate()
                    .map(|(place, index)| (rank(place), *index)),
            );
        }
        ranked.sort_unstable();

        let (mut carried, mut used) = (BTreeMap::new(), 0);
        for (rank, index) in ranked {
            let mut entry = self.saved.entries[index].clone();
            shorten(&mut entry.event, room.per_event, self.store.log_path());
            used += entry.event.to_string().len();
            if (used > room.bytes || (is_flood && rank >= FLOOD_SAMPLE)) && !carried.is_empty() {
                break;
            }
            carried.insert(index, entry);
        }
        let mut taken: Vec<usize> = carried.keys().copied().collect();
        let rest: Vec<&Entry> = unseen
            .iter()
            .filter(|(index, _)| !carried.contains_key(index))
            .map(|(_, entry)| *entry)
            .collect();
        let mut carried: Vec<Entry> = carried.into_values().collect();
        let mut left = rest.len() as u64;
        if is_flood && let Some(summary) = self.summarize(&rest) {
            carried.push(summary);
            (taken, left) = (unseen.iter().map(|(index, _)| *index).collect(), 0);
        }
        for index in taken {
            self.saved.entries[index].on_the_way.push((reader, receipt));
        }
        if let Some(budget) = self.budget(reader).filter(|_| left == 0) {
            *budget = PushBudget::default();
        }
        (carried, left)
    }

    fn summarize(&self, entries: &[&Entry]) -> Option<Entry> {
        let mut counts: BTreeMap<String, u64> = BTreeMap::new();
        for entry in entries {
            *counts.entry(entry.class()).or_default() += 1 + entry.folded;
        }
        let kinds: Vec<_> = counts
            .iter()
            .map(|(kind, count)| format!("{count} {kind}"))
            .collect();
        let mut summary = (*entries.first()?).clone();
        let content = format!(
            "{} more events from this id on ({}), one per line in {}",
            counts.values().sum::<u64>(),
            clip(&kinds.join(", "), 300),
            self.store.log_path().display()
        );
        summary.event = Event {
            kind: "summary".into(),
            content,
            meta: BTreeMap::new(),
            ..summary.event
        };
        summary.about = None;
        Some(summary)
    }
}

impl State {
    pub fn publish(&mut self, draft: Draft) {
        self.inbox.add(draft, |inbox, entry| {
            self.clients
                .iter()
                .for_each(|client| inbox.push(entry, client))
        });
        self.inbox_changed();
    }

    pub fn push_backlog(&mut self, client: &Caller) {
        if matches!(client.hello.front, Front::Mcp { .. }) {
            for entry in self.inbox.saved.entries.clone() {
                self.inbox.push(&entry, client);
            }
        }
    }

    /// One push stands for all that were held back, at most every few seconds.
    pub fn announce_unpushed(&mut self) {
        let (event_id, log) = (self.inbox.last_id(), self.inbox.store.log_path().to_owned());
        for client in &self.clients {
            let Some(budget) = self
                .inbox
                .budget(client.reader)
                .filter(|budget| budget.skipped > 0)
            else {
                continue;
            };
            if budget
                .announced
                .is_some_and(|time| time.elapsed().as_secs() < 5)
            {
                self.signals.unsaved.notify_one();
                continue;
            }
            budget.announced = Some(Instant::now());
            let skipped = std::mem::take(&mut budget.skipped);
            let content = format!(
                "{skipped} more events were not pushed. wait() sums them up; all are in {}",
                log.display()
            );
            client.pushes.offer(Push::Event(Event {
                event_id,
                kind: "summary".into(),
                content,
                meta: BTreeMap::new(),
            }));
        }
    }

    pub fn take_events(&mut self, caller: &Caller, receipt: Receipt) -> Reply {
        let mut reply = Reply::default();
        let left = self.carry(&mut reply, caller, receipt, &WAIT, |_| true);
        reply.output = reply
            .events
            .iter()
            .map(|event| format!("{event}\n"))
            .collect();
        reply.notes.extend(left);
        reply
    }

    pub fn add_digest(&mut self, reply: &mut Reply, caller: &Caller, receipt: Receipt) {
        // A shell command reports only what concerns it; the rest is for `repld wait`.
        let concerns_shell = |entry: &Entry| {
            entry.to == Some(caller.reader)
                || ["session_exited", "init_error"].contains(&entry.event.kind.as_str())
        };
        let is_cli = caller.hello.front == Front::Cli;
        let left = self.carry(reply, caller, receipt, &DIGEST, |entry| {
            !is_cli || concerns_shell(entry)
        });
        reply
            .events
            .iter()
            .for_each(|event| reply.notes.add(Topic::Event, event.to_string()));
        reply.notes.extend(left);
    }

    /// Returns a note on what is left.
    fn carry(
        &mut self,
        reply: &mut Reply,
        caller: &Caller,
        receipt: Receipt,
        room: &Room,
        is_wanted: impl Fn(&Entry) -> bool,
    ) -> Option<String> {
        if !self.inbox.has_unseen(caller.reader) {
            return None;
        }
        let (carried, left) = self.inbox.take(caller.reader, receipt, room, is_wanted);
        for entry in carried {
            if let Some(task) = entry.about.and_then(|id| self.tasks.all.get_mut(&id)) {
                task.show_prompt_to(caller);
            }
            reply.events.push(entry.event);
        }
        (left > 0).then(|| {
            format!(
                "[{left} more unseen events: {}]",
                caller.hello.front.wait_for_events()
            )
        })
    }
}
