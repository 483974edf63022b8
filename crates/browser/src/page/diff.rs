//! Compares two outlines of a page.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

/// A longer line is shown only around its change.
const LONG_LINE: usize = 160;
/// How many characters stay on each side of a change.
const CONTEXT: usize = 50;
/// Lines after these are not shown, so they are not worth pairing.
const MAX_PAIRED: usize = 50;

static REF: LazyLock<Regex> = LazyLock::new(|| compile("ref=[0-9a-z]*"));
static CHARACTER_OR_REF: LazyLock<Regex> = LazyLock::new(|| compile("ref=[0-9a-z]*|."));
static FIELD_VALUE: LazyLock<Regex> = LazyLock::new(|| {
    compile(r#"(?: = "(?:[^"\\]|\\.)*"| = \(hidden\)| checked)((?: [a-z]+)* ref=)"#)
});

fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// An element that was only built again has a new ref, but has not changed.
fn without_refs(line: &str) -> Cow<'_, str> {
    REF.replace_all(line.trim(), "")
}

/// Whether they differ in nothing but what fields hold.
pub fn is_only_input(old: &[String], new: &[String]) -> bool {
    let bare = |line: &str| without_refs(&FIELD_VALUE.replace_all(line, "$1")).into_owned();
    old.len() == new.len()
        && old
            .iter()
            .zip(new)
            .all(|(old, new)| old == new || bare(old) == bare(new))
}

/// What is new, then what has gone.
pub fn difference(old: &[String], new: &[String]) -> Vec<String> {
    let added = only_in(new, old);
    let removed = only_in(old, new);
    let changed = [marked("+", &added, &removed), marked("-", &removed, &added)].concat();
    let first_moved = old
        .iter()
        .zip(new)
        .position(|(old, new)| without_refs(old) != without_refs(new));
    match first_moved.filter(|_| changed.is_empty()) {
        Some(first) => ["The same lines are in a new order:".into()]
            .into_iter()
            .chain(new[first..].iter().cloned())
            .collect(),
        None => changed,
    }
}

fn only_in<'a>(lines: &'a [String], others: &'a [String]) -> Vec<&'a str> {
    let mut left: HashMap<Cow<'_, str>, usize> = HashMap::new();
    for line in others {
        *left.entry(without_refs(line)).or_default() += 1;
    }
    let is_extra = |line: &&String| {
        left.get_mut(&*without_refs(line))
            .filter(|count| **count > 0)
            .map(|count| *count -= 1)
            .is_none()
    };
    lines
        .iter()
        .filter(is_extra)
        .map(|line| line.trim())
        .collect()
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
