//! Picks the events that one reply has room for.

use std::collections::BTreeMap;

use super::entry::Entry;

/// Of each kind in a flood, this many of the first and of the last are shown.
const FLOOD_SAMPLE: usize = 2;

/// How much of the inbox one reply may carry.
pub struct Room {
    bytes: usize,
    pub(super) per_event: usize,
    /// What does not fit is left for a later reply up to this many events. More is a flood, and
    /// is only counted.
    backlog: u64,
}

impl Room {
    /// At the end of a reply about something else.
    pub const DIGEST: Self = Self {
        bytes: 2500,
        per_event: 1800,
        backlog: 100,
    };
    /// In a reply to `wait`.
    pub const WAIT: Self = Self {
        bytes: 10_000,
        per_event: usize::MAX,
        backlog: 200,
    };

    pub(super) fn is_flooded_by(&self, unseen: &[&Entry]) -> bool {
        let total: u64 = unseen.iter().map(|entry| entry.count()).sum();
        total > self.backlog || unseen.iter().any(|entry| entry.folded > 0)
    }

    /// The places in `unseen` of those to show, in order. There is always room for one.
    pub(super) fn select(&self, unseen: &[&Entry]) -> Vec<usize> {
        let candidates = if self.is_flooded_by(unseen) {
            sample(unseen)
        } else {
            (0..unseen.len()).collect()
        };
        let mut chosen = Vec::new();
        let mut used = 0;
        for place in candidates {
            used += unseen[place]
                .shortened(self.per_event)
                .event
                .to_string()
                .len();
            if used > self.bytes && !chosen.is_empty() {
                break;
            }
            chosen.push(place);
        }
        chosen.sort_unstable();
        chosen
    }
}

/// Each kind's first and last events, the outermost first, so that a rare one is not drowned.
fn sample(unseen: &[&Entry]) -> Vec<usize> {
    let mut by_class: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    for (place, entry) in unseen.iter().enumerate() {
        if entry.folded == 0 {
            by_class.entry(entry.class()).or_default().push(place);
        }
    }
    let mut ranked = Vec::new();
    for places in by_class.values() {
        for (from_start, place) in places.iter().enumerate() {
            let from_edge = from_start.min(places.len() - 1 - from_start);
            if from_edge < FLOOD_SAMPLE {
                ranked.push((from_edge, *place));
            }
        }
    }
    ranked.sort_unstable();
    ranked.into_iter().map(|(_, place)| place).collect()
}
