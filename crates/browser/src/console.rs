//! Console messages, uncaught errors, and Chrome's own complaints about a page.

use rusqlite::params;
use serde_json::{Value, json};

use crate::cdp::{Event, Link};
use crate::tabs::State;
use crate::{shorten, text};

const MAX_TEXT: usize = 10_000;

/// A remote object, as the console would print it.
pub fn describe(object: &Value) -> String {
    let properties = object["preview"]["properties"]
        .as_array()
        .filter(|_| matches!(text(object, "/subtype"), "" | "array"));
    if let Some(properties) = properties {
        let is_array = object["subtype"] == "array";
        let show = |property: &Value| {
            // Quotes show where a string ends, which masking relies on.
            let value = if property["type"] == "string" {
                property["value"].to_string()
            } else {
                text(property, "/value").into()
            };
            if is_array {
                value
            } else {
                format!("{}: {value}", text(property, "/name"))
            }
        };
        let inside = properties
            .iter()
            .map(show)
            .chain((object["preview"]["overflow"] == true).then(|| "…".into()))
            .collect::<Vec<String>>()
            .join(", ");
        return if is_array {
            format!("[{inside}]")
        } else {
            format!("{{{inside}}}")
        };
    }
    match (object.get("value"), object["description"].as_str()) {
        (Some(Value::String(value)), _) => value.clone(),
        (_, Some(description)) => description.into(),
        (Some(value), _) => value.to_string(),
        _ => text(object, "/type").into(),
    }
}

pub fn describe_exception(details: &Value) -> String {
    details
        .get("exception")
        .map_or_else(|| text(details, "/text").into(), describe)
}

impl State {
    pub fn note_console(
        &mut self,
        link: &Link,
        Event {
            method,
            params,
            session,
        }: &Event<'_>,
    ) {
        let Some(target) = self.tab_of(session).map(|tab| tab.name.clone()) else {
            return;
        };
        let (level, source, message, place, time) = match *method {
            "Runtime.consoleAPICalled" => {
                let arguments = params["args"].as_array().map_or(&[][..], Vec::as_slice);
                // Chrome would otherwise keep each logged object alive for us.
                for id in arguments
                    .iter()
                    .filter_map(|argument| argument.get("objectId"))
                {
                    link.tell(session, "Runtime.releaseObject", json!({"objectId": id}));
                }
                let level = Some(text(params, "/type"))
                    .filter(|level| *level != "assert")
                    .unwrap_or("error");
                (
                    level,
                    "console",
                    arguments.iter().map(describe).collect::<Vec<_>>().join(" "),
                    &params["stackTrace"]["callFrames"][0],
                    &params["timestamp"],
                )
            }
            "Runtime.exceptionThrown" => (
                "error",
                "exception",
                describe_exception(&params["exceptionDetails"]),
                &params["exceptionDetails"],
                &params["timestamp"],
            ),
            _ => (
                text(params, "/entry/level"),
                text(params, "/entry/source"),
                text(params, "/entry/text").into(),
                &params["entry"],
                &params["entry"]["timestamp"],
            ),
        };
        let (message, line) = (
            shorten(&message, MAX_TEXT),
            place["lineNumber"].as_i64().map(|line| line + 1),
        );
        let row = params![
            target,
            time.as_f64().map(|time| time / 1000.0),
            level,
            source,
            message,
            shorten(text(place, "/url"), 500),
            line
        ];
        self.store.write(
            "insert into log(target, time, level, source, text, url, line) values (?, ?, ?, ?, ?, ?, ?)",
            row,
            message.len(),
        );
    }
}
