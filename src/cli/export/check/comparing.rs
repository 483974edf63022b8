//! Compares what a cell gave in the session with what it gives now.

use std::sync::LazyLock;

use regex::Regex;
use repld_engine::api::{PastCell, PieceKind};

use crate::cli::export::answers::is_to_debugger;
use crate::cli::export::cell::Role;
use crate::cli::export::outputs::{self, Output};

/// Of a line that is quoted.
const MOST_CHARS: usize = 200;
static ADDRESS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"( at 0x)[0-9a-fA-F]+|(: 0x)[0-9a-f]{8,}").expect("it is valid"));
/// A warning's place and its line of code, both of which an export may change.
static WARNING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"<cell[^>\n]*>:\d+: (\w+: .*)(\n  .*)?").expect("it is valid"));

#[derive(Default)]
pub struct Rerun {
    pub printed: String,
    /// The `repr` of each value that was shown.
    pub values: Vec<String>,
    pub error: Option<String>,
}

impl Rerun {
    pub fn joined(parts: &[Self]) -> Self {
        Self {
            printed: parts.iter().map(|part| part.printed.as_str()).collect(),
            values: parts.iter().flat_map(|part| part.values.clone()).collect(),
            error: None,
        }
    }
}

/// With `may_print_more`, other lines and values may come between the session's.
pub fn difference(role: Role<'_>, rerun: &Rerun, may_print_more: bool) -> Option<String> {
    let (Role::Whole(past) | Role::Part(past)) = role else {
        return None;
    };
    let then = Original::of(past);
    let now = lines_of(&rerun.printed);
    if past.answers.iter().any(is_to_debugger) {
        // The debugger printed the rest.
        let extra =
            first_missing(&now, &then.head).filter(|_| !may_print_more && then.tail.is_none());
        return extra.map(|line| describe(None, Some(line))).or_else(|| {
            let is_whole = matches!(role, Role::Whole(_));
            then.difference_in_values(&rerun.values, may_print_more)
                .filter(|_| is_whole)
        });
    }
    if matches!(role, Role::Part(_)) {
        // The code that was left out printed the rest.
        let common = now.len().min(then.head.len());
        return first_difference(&then.head[..common], &now[..common]).filter(|_| !may_print_more);
    }
    let in_printed = match &then.tail {
        _ if may_print_more => {
            first_missing(&then.head, &now).map(|line| describe(Some(line), None))
        }
        None => first_difference(&then.head, &now),
        Some(tail) => first_difference(&then.head, &now[..then.head.len().min(now.len())])
            .or_else(|| first_difference(tail, &now[now.len().saturating_sub(tail.len())..])),
    };
    in_printed.or_else(|| then.difference_in_values(&rerun.values, may_print_more))
}

#[derive(Default)]
struct Original {
    /// What was printed, or the start of that if it was cut.
    head: Vec<String>,
    tail: Option<Vec<String>>,
    values: Vec<Vec<String>>,
    /// Some value was shown in a form that only a session makes, such as a picture.
    has_other_values: bool,
}

impl Original {
    fn of(past: &PastCell) -> Self {
        let mut original = Self::default();
        for output in outputs::of(past) {
            match (output, &mut original.tail) {
                (Output::Printed(text), None) => original.head.extend(lines_of(&text)),
                (Output::Printed(text), Some(tail)) => tail.extend(lines_of(&text)),
                (Output::Cut(_), tail) => *tail = Some(Vec::new()),
                (Output::Piece(piece, text), _) => match piece.kind {
                    PieceKind::Note => {}
                    PieceKind::Repr if outputs::is_intact(piece, &text) => {
                        original.values.push(lines_of(&text));
                    }
                    _ => original.has_other_values = true,
                },
            }
        }
        // The cut may have gone through a line.
        if let Some(tail) = &mut original.tail {
            original.head.pop();
            tail.drain(..tail.len().min(1));
        }
        original
    }

    fn difference_in_values(&self, now: &[String], may_show_more: bool) -> Option<String> {
        let now: Vec<Vec<String>> = now.iter().map(|value| lines_of(value)).collect();
        if !self.has_other_values && !may_show_more {
            return first_difference(&self.values.concat(), &now.concat());
        }
        let missing = first_missing(&self.values, &now)?;
        first_difference(missing, now.last().map_or(&[], Vec::as_slice))
            .or_else(|| Some(describe(missing.first(), None)))
    }
}

fn lines_of(text: &str) -> Vec<String> {
    let text = WARNING.replace_all(text, "$1");
    let text = ADDRESS.replace_all(&text, "$1$2…");
    let lines = text.lines().map(str::trim_end);
    lines
        .filter(|line| !line.is_empty())
        .map(Into::into)
        .collect()
}

fn first_difference(then: &[String], now: &[String]) -> Option<String> {
    let place = (0..then.len().max(now.len())).find(|line| then.get(*line) != now.get(*line))?;
    Some(describe(then.get(place), now.get(place)))
}

/// The first of `then` that `now` does not have in the same order.
fn first_missing<'a, T: PartialEq>(then: &'a [T], now: &[T]) -> Option<&'a T> {
    let mut rest = now.iter();
    then.iter().find(|item| !rest.any(|other| other == *item))
}

fn describe(then: Option<&String>, now: Option<&String>) -> String {
    let pairs = then
        .zip(now)
        .map(|(then, now)| then.chars().zip(now.chars()));
    let alike = pairs.map_or(0, |pairs| {
        pairs.take_while(|(one, other)| one == other).count()
    });
    let quote =
        |line: Option<&String>| line.map_or("(nothing)".into(), |line| shortened(line, alike));
    format!(
        "  in the session: {}\n  in the export:  {}\n",
        quote(then),
        quote(now)
    )
}

/// The part of a long line that is around that character.
pub fn shortened(line: &str, around: usize) -> String {
    let skipped = around.saturating_sub(MOST_CHARS / 2);
    let mut rest = line.chars().skip(skipped);
    let part: String = rest.by_ref().take(MOST_CHARS).collect();
    let dots = |is_cut| if is_cut { "…" } else { "" };
    format!("{}{part}{}", dots(skipped > 0), dots(rest.next().is_some()))
}
