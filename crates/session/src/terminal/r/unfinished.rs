//! Has R say what an input left behind if it was cancelled, failed or was debugged.

use std::collections::BTreeMap;
use std::time::{SystemTime, UNIX_EPOCH};

use super::long_input::NO_NEWLINE;
use crate::socket::Writer;
use crate::{Cause, Fact, Outcome, State, Value};

/// What R has been given of the present input, as far as that may have been cut short.
#[derive(Default)]
pub struct Typed {
    /// The lines before the last, from the one at which the debugger first stopped.
    debugged: String,
    /// The last line at the main prompt, with those that continue it.
    last: String,
    to_debugger: String,
    is_in_debugger: bool,
    /// When the input's first line was typed.
    began: Option<SystemTime>,
    questions_put: u64,
}

impl Typed {
    pub fn begin_statement(&mut self, is_in_debugger: bool) {
        self.is_in_debugger = is_in_debugger;
        if !is_in_debugger {
            if !self.to_debugger.is_empty() {
                self.debugged += &self.last;
            }
            self.last.clear();
        }
    }

    pub fn add_line(&mut self, line: &str) -> Option<Fact> {
        self.began.get_or_insert_with(SystemTime::now);
        let text = if self.is_in_debugger {
            &mut self.to_debugger
        } else {
            &mut self.last
        };
        match line.strip_suffix(NO_NEWLINE) {
            Some(part) => *text += part,
            None => text.extend([line, "\n"]),
        }
        self.is_in_debugger.then(|| Fact::DebuggerLine(line.into()))
    }

    /// The line that asks, unless the input simply ran.
    pub fn end(&mut self, outcome: Outcome, pipe: &Writer) -> Option<String> {
        let texts = [&mut self.debugged, &mut self.last, &mut self.to_debugger].map(std::mem::take);
        let began = self.began.take();
        if outcome == Outcome::Ok && texts[2].is_empty() {
            return None;
        }
        self.questions_put += 1;
        let number = self.questions_put;
        // The number shows that this text is not what an interrupt left in the pipe.
        let texts = texts.map(|text| text.replace(['\0', '\x01'], " "));
        let text = format!("{number}\x01{}", texts.join("\x01"));
        let is_cancelled = if outcome == Outcome::Cancelled {
            "TRUE"
        } else {
            "FALSE"
        };
        let length = text.len();
        let since = began.and_then(|began| began.duration_since(UNIX_EPOCH).ok());
        let since = since.unwrap_or_default().as_secs_f64();
        pipe.send_bytes(text.into());
        Some(format!(
            r#"base::getOption("repld")$left({length}, "{number}", {is_cancelled}, {since:.3})"#
        ))
    }
}

/// Reads R's answer, whose rows have tabs between their fields.
pub fn facts_in(answer: &str) -> Vec<Fact> {
    let mut facts = Vec::new();
    let mut cause = None;
    let mut variables = BTreeMap::new();
    let mut generators = Vec::new();
    let mut files = BTreeMap::new();
    let mut has_more_files = false;
    let mut environment = BTreeMap::new();
    for row in answer.lines() {
        match row.splitn(3, '\t').collect::<Vec<_>>()[..] {
            ["unfinished", stopped, debugged] => facts.push(Fact::Unfinished {
                stopped: stopped.parse().unwrap_or_default(),
                debugged: debugged.parse().unwrap_or_default(),
            }),
            ["cause", "failed_from_outside"] => cause = Some(Cause::FailedFromOutside),
            ["cause", _] => cause = Some(Cause::Unrepeatable),
            ["generator", code] => generators.push(code.into()),
            ["file", digest, path] => drop(files.insert(path.into(), digest.parse().ok())),
            ["more files"] => has_more_files = true,
            ["environment", name, value] => drop(environment.insert(name.into(), value.into())),
            [kind, name, code] => drop(variables.insert(name.into(), value(kind, name, code))),
            _ => {}
        }
    }
    facts.push(Fact::Environment(environment));
    facts.extend(cause.map(|cause| {
        Fact::Left(State {
            cause,
            function: String::new(),
            variables,
            generators,
            files,
            has_more_files,
        })
    }));
    facts
}

fn value(kind: &str, name: &str, code: &str) -> Value {
    match kind {
        _ if [name, code].into_iter().any(repld_output::names_a_secret) => Value::Lost,
        "rebound" => Value::Rebound(code.into()),
        "set by" => Value::SetBy(code.into()),
        "refilled" => Value::Refilled(code.into()),
        _ => Value::Lost,
    }
}
