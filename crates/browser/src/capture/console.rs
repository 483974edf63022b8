//! Console messages, uncaught errors, and Chrome's own complaints about a page.

use rusqlite::params;
use serde_json::Value;

use super::credentials::Mask;
use super::store::Store;
use crate::cdp::Event;
use crate::cdp::objects::{describe, describe_exception};
use crate::util::{shorten, text};

const MAX_TEXT: usize = 10_000;
/// Stored between a message's arguments, as each may be a credential that is learned only later.
/// Unicode keeps this character for a program's own use.
const GAP: &str = "\u{fdd0}";

/// A stored message as it reads.
pub fn shown(stored: &str, mask: Option<&Mask>) -> String {
    let show = |argument: &str| mask.map_or_else(|| argument.into(), |mask| mask.result(argument));
    stored.split(GAP).map(show).collect::<Vec<_>>().join(" ")
}

struct Entry<'a> {
    level: &'a str,
    source: &'a str,
    message: String,
    /// Has a `url` and a `lineNumber`.
    place: &'a Value,
    milliseconds: &'a Value,
}

impl<'a> Entry<'a> {
    fn of(event: &Event<'a>) -> Self {
        let params = event.params;
        match event.method {
            "Runtime.consoleAPICalled" => {
                let arguments = params["args"].as_array().into_iter().flatten();
                Self {
                    level: match text(params, "/type") {
                        "assert" => "error",
                        level => level,
                    },
                    source: "console",
                    message: arguments.map(describe).collect::<Vec<_>>().join(GAP),
                    place: &params["stackTrace"]["callFrames"][0],
                    milliseconds: &params["timestamp"],
                }
            }
            "Runtime.exceptionThrown" => Self {
                level: "error",
                source: "exception",
                message: describe_exception(&params["exceptionDetails"]),
                place: &params["exceptionDetails"],
                milliseconds: &params["timestamp"],
            },
            _ => Self {
                level: text(params, "/entry/level"),
                source: text(params, "/entry/source"),
                message: text(params, "/entry/text").into(),
                place: &params["entry"],
                milliseconds: &params["entry"]["timestamp"],
            },
        }
    }
}

/// Stores the event as a message of the tab that is named `target`.
pub fn record(store: &mut Store, target: &str, event: &Event<'_>) {
    let entry = Entry::of(event);
    let message = shorten(&entry.message, MAX_TEXT);
    let row = params![
        target,
        entry.milliseconds.as_f64().map(|time| time / 1000.0),
        entry.level,
        entry.source,
        message,
        shorten(text(entry.place, "/url"), 500),
        entry.place["lineNumber"].as_i64().map(|line| line + 1)
    ];
    store.write(
        "insert into log(target, time, level, source, text, url, line) values (?, ?, ?, ?, ?, ?, \
         ?)",
        row,
        message.len(),
    );
}
