//! A screen as compact text. No word or number is left out, and text keeps its columns.

/// More rows than this that are alike, and have no words, are counted.
const MOST_ALIKE: usize = 3;
/// What is kept of a longer ruled line.
const LONGEST_RULE: usize = 20;
const RULES: [char; 3] = ['─', '━', '═'];
/// More padding than this before a frame's right edge goes, with that edge.
const MOST_PADDING: usize = 20;

pub fn of(rows: impl Iterator<Item = String>) -> String {
    let mut rows: Vec<String> = rows.map(|row| shorten(row.trim_end())).collect();
    while rows.pop_if(|row| row.is_empty()).is_some() {}
    let mut lines = Vec::new();
    for alike in rows.chunk_by(|row, next| row == next) {
        if alike.len() > MOST_ALIKE && !has_words(&alike[0]) {
            let note = format!("[{} rows like this]", alike.len());
            lines.push(format!("{} {note}", alike[0]).trim_start().to_owned());
        } else {
            lines.extend_from_slice(alike);
        }
    }
    lines.join("\n")
}

fn has_words(text: &str) -> bool {
    text.chars().any(char::is_alphanumeric)
}

/// Only what follows the row's last word is shortened.
fn shorten(row: &str) -> String {
    let is_frame = |character: char| character == ' ' || ('─'..='╿').contains(&character);
    let (text, frame) = row.split_at(row.trim_end_matches(is_frame).len());
    let frame: Vec<char> = frame.chars().collect();
    let mut shortened = text.to_owned();
    let mut runs = frame.chunk_by(|character, next| character == next);
    while let Some(run) = runs.next() {
        let is_before_edge = || runs.clone().flatten().count() == 1;
        match run[0] {
            ' ' if run.len() > MOST_PADDING && !shortened.is_empty() && is_before_edge() => break,
            rule if RULES.contains(&rule) => shortened.extend(run.iter().take(LONGEST_RULE)),
            _ => shortened.extend(run),
        }
    }
    shortened
}
