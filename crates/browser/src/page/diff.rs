//! Compares two outlines of a page.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use regex::{Captures, Regex};
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

/// A longer line is shown only around its change.
const LONG_LINE: usize = 160;
/// How many characters stay on each side of a change.
const CONTEXT: usize = 50;
/// Lines after these are not shown, so they are not worth pairing.
const MAX_PAIRED: usize = 50;
/// After this, lines that have stayed may be listed among those that have changed.
const TIME_TO_COMPARE: Duration = Duration::from_millis(500);

static REF: LazyLock<Regex> = LazyLock::new(|| compile("ref=[0-9]+e[0-9]+"));
static CHARACTER_OR_REF: LazyLock<Regex> = LazyLock::new(|| compile("ref=[0-9]+e[0-9]+|."));
static FIELD_VALUE: LazyLock<Regex> =
    LazyLock::new(|| compile(r#" = "(?:[^"\\]|\\.)*"| = \(hidden\)| checked\b"#));

fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

fn without_refs(line: &str) -> Cow<'_, str> {
    REF.replace_all(line.trim(), "")
}

/// Whether the page has answered an action. A field that holds what was put into it is no answer.
/// Nor is a number that changes after typing, or late: that is a count of letters, or a clock.
pub fn is_reaction(old: &[String], new: &[String], is_late: bool) -> bool {
    if old.len() != new.len() {
        return true;
    }
    let pairs = old.iter().zip(new).filter(|(old, new)| old != new);
    let pairs: Vec<_> = pairs
        .map(|(old, new)| (without_refs(old), without_refs(new)))
        .collect();
    let without_value = |line: &str| FIELD_VALUE.replace_all(line, "").into_owned();
    let is_input = |(old, new): &(Cow<'_, str>, Cow<'_, str>)| {
        old != new && without_value(old) == without_value(new)
    };
    let ignores_numbers = is_late || pairs.iter().any(is_input);
    let bare = |line: &str| {
        without_value(line).replace(|c: char| ignores_numbers && c.is_ascii_digit(), "")
    };
    pairs.iter().any(|(old, new)| bare(old) != bare(new))
}

/// Lines are compared by these. An element that is in both outlines keeps its ref, which tells it
/// from others that look the same. One that was only built again has not changed.
fn keys<'a>(lines: &'a [String], others: &[String]) -> Vec<Cow<'a, str>> {
    let refs = others.iter().flat_map(|line| REF.find_iter(line));
    let lasting: HashSet<&str> = refs.map(|found| found.as_str()).collect();
    let keep = |found: &Captures<'_>| lasting.get(&found[0]).copied().unwrap_or_default();
    lines
        .iter()
        .map(|line| REF.replace_all(line.trim(), keep))
        .collect()
}

/// What is new, then what has gone.
pub fn difference(old: &[String], new: &[String]) -> Vec<String> {
    if old == new {
        return Vec::new();
    }
    let (mut old_keys, mut new_keys) = (keys(old, new), keys(new, old));
    let deadline = Some(Instant::now() + TIME_TO_COMPARE);
    let mut edits = capture_diff_slices_deadline(Algorithm::Myers, &old_keys, &new_keys, deadline);
    edits.retain(|edit| edit.tag() != DiffTag::Equal);
    let Some(first) = edits.first() else {
        return Vec::new();
    };
    old_keys.sort_unstable();
    new_keys.sort_unstable();
    if old_keys == new_keys {
        let end = edits.last().unwrap_or(first).new_range().end;
        let moved = &new[first.new_range().start..end];
        return [&["The same lines are in a new order:".into()], moved].concat();
    }
    let added = edits.iter().flat_map(|edit| &new[edit.new_range()]);
    let added: Vec<&str> = added.map(|line| line.trim()).collect();
    let removed = edits.iter().flat_map(|edit| &old[edit.old_range()]);
    let removed: Vec<&str> = removed.map(|line| line.trim()).collect();
    [marked("+", &added, &removed), marked("-", &removed, &added)].concat()
}

fn marked(sign: &str, lines: &[&str], others: &[&str]) -> Vec<String> {
    let others: Vec<Vec<&str>> = others
        .iter()
        .take(MAX_PAIRED)
        .map(|line| pieces(line))
        .collect();
    let mark = |(index, line): (usize, &&str)| {
        if index < MAX_PAIRED && line.len() > LONG_LINE {
            format!("{sign} {}", around_change(&pieces(line), &others))
        } else {
            format!("{sign} {line}")
        }
    };
    lines.iter().enumerate().map(mark).collect()
}

fn pieces(line: &str) -> Vec<&str> {
    CHARACTER_OR_REF
        .find_iter(line)
        .map(|piece| piece.as_str())
        .collect()
}

/// Leaves out the start and end that the line shares with the likest of `others`.
fn around_change(line: &[&str], others: &[Vec<&str>]) -> String {
    let is_same =
        |(a, b): &(&&str, &&str)| a == b || (a.starts_with("ref=") && b.starts_with("ref="));
    let shared = |other: &Vec<&str>| {
        let start = line.iter().zip(other).take_while(is_same).count();
        (
            start,
            line[start..]
                .iter()
                .rev()
                .zip(other[start..].iter().rev())
                .take_while(is_same)
                .count(),
        )
    };
    let (start, end) = others
        .iter()
        .map(shared)
        .max_by_key(|(start, end)| start + end)
        .unwrap_or_default();
    let start = start.saturating_sub(CONTEXT);
    let end = end.saturating_sub(CONTEXT);
    let dots = |left_out: usize| if left_out > 0 { "…" } else { "" };
    format!(
        "{}{}{}",
        dots(start),
        line[start..line.len() - end].concat(),
        dots(end)
    )
}
