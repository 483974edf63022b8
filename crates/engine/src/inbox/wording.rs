//! Events as a client is given them. A file is named only if it has what it is named for.

use std::collections::BTreeMap;

use super::entry::{Entry, Rest};
use super::log::Log;
use crate::api::Event;
use crate::words::{clip, list};

/// With its content cut to `budget`, and a line on where the rest is.
pub(super) fn readable(entry: &Entry, budget: usize, log: &Log) -> Event {
    let Entry {
        mut event, rest, ..
    } = entry.shortened(budget);
    let pointer = match rest {
        None => return event,
        Some(Rest::InFile(path)) if path.exists() => format!("full output: {}", path.display()),
        Some(Rest::InFile(_)) => "the full output is no longer kept".into(),
        Some(Rest::InLog) => match log.whereabouts(event.event_id, event.event_id) {
            Some(kept) => format!("shortened; whole in {}", kept.files[0].display()),
            None => "shortened; the rest is no longer kept".into(),
        },
    };
    event.content += &format!("\n[{pointer}]");
    event
}

/// One event that stands for these, the last of which is `last_id` at most.
pub(super) fn summary(entries: &[&Entry], last_id: u64, log: &Log) -> Option<Event> {
    let first_id = entries.first()?.event.event_id;
    let mut counts: BTreeMap<String, u64> = BTreeMap::new();
    for entry in entries {
        *counts.entry(entry.class()).or_default() += entry.count();
    }
    let kinds = list(counts.iter().map(|(kind, count)| format!("{count} {kind}")));
    let whereabouts = match log.whereabouts(first_id, last_id) {
        None => ", which are no longer kept".into(),
        Some(kept) => {
            let files: Vec<_> = kept
                .files
                .iter()
                .map(|file| file.display().to_string())
                .collect();
            let lost = if kept.first > first_id {
                format!(
                    "; those before event_id={} are no longer kept, and the rest are",
                    kept.first
                )
            } else {
                ",".into()
            };
            format!("{lost} one per line in {}", files.join(" and "))
        }
    };
    let total: u64 = counts.values().sum();
    let content = format!(
        "{total} more events from this id on ({}){whereabouts}",
        clip(&kinds, 300)
    );
    Some(summary_event(first_id, content))
}

/// The push that stands for those that were held back.
pub(super) fn unpushed(count: u64, last_id: u64) -> Event {
    summary_event(
        last_id,
        format!("{count} more events were not pushed. wait() sums them up"),
    )
}

fn summary_event(event_id: u64, content: String) -> Event {
    Event {
        event_id,
        kind: "summary".into(),
        content,
        meta: BTreeMap::new(),
    }
}
