//! The events that some reader has yet to see.
//!
//! An entry stays until each of its readers has confirmed a reply that carried it. When entries
//! pile up, those of the most frequent kind fold into one that only counts.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::entry::Entry;

const MAX_ENTRIES: usize = 300;
/// Of a kind that is folded, this many of the first and of the last events stay whole.
const KEPT_AT_EACH_END: usize = 5;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Entries {
    last_event: u64,
    entries: Vec<Entry>,
}

impl Entries {
    pub fn last_id(&self) -> u64 {
        self.last_event
    }

    /// The oldest first.
    pub fn iter(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter()
    }

    pub fn add(&mut self, entry: Entry) {
        if self.entries.len() >= MAX_ENTRIES {
            self.fold();
        }
        self.last_event = entry.event.event_id;
        self.entries.push(entry);
    }

    /// Changes each, and drops those that are then done with.
    pub fn update(&mut self, mut change: impl FnMut(&mut Entry)) {
        self.entries.retain_mut(|entry| {
            change(entry);
            !(entry.had && entry.unseen_by.is_empty())
        });
    }

    /// Returns whether there were any.
    pub fn remove(&mut self, is_unwanted: impl Fn(&Entry) -> bool) -> bool {
        self.entries
            .extract_if(.., |entry| is_unwanted(entry))
            .count()
            > 0
    }

    fn fold(&mut self) {
        let alike = self.largest_group_of_alike();
        let is_mixed = alike.len() <= 3 * KEPT_AT_EACH_END;
        let group = if is_mixed {
            (0..MAX_ENTRIES / 2).collect()
        } else {
            alike
        };
        let [target, rest @ ..] = &group[KEPT_AT_EACH_END..group.len() - KEPT_AT_EACH_END] else {
            return;
        };
        for place in rest.iter().rev() {
            let other = self.entries.remove(*place);
            self.entries[*target].absorb(other);
        }
        if is_mixed {
            self.entries[*target].event.kind = "various".into();
            self.entries[*target].to = None;
        }
    }

    /// The places of entries that differ only in their content.
    fn largest_group_of_alike(&self) -> Vec<usize> {
        let mut groups: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for (place, entry) in self.entries.iter().enumerate() {
            let likeness = (
                entry.class(),
                entry.to,
                entry.owner,
                &entry.unseen_by,
                entry.had,
            );
            groups.entry(likeness).or_default().push(place);
        }
        groups
            .into_values()
            .max_by_key(Vec::len)
            .unwrap_or_default()
    }
}
