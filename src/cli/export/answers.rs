//! Which answers to prompts an export may hold. Any answer can be a password.

use repld_engine::api::{Notes, PastAnswer, PastCell};

use super::cell::{Source, some_of};

/// Too vague to hide an answer for, but enough not to write it down.
const DOUBTFUL_WORDS: [&str; 3] = ["key", "code", "cvv"];
/// No longer than `yes`.
const SHORT: usize = 3;
/// These take commands of their own, and an export does not stop at them.
const DEBUGGERS: [&str; 3] = ["(Pdb)", "help>", "Browse["];

pub struct Answers<'a> {
    cells: &'a [&'a PastCell],
    withheld_from: Vec<String>,
}

impl<'a> Answers<'a> {
    pub fn new(source: &'a Source<'_>) -> Self {
        Self {
            cells: &source.chosen,
            withheld_from: Vec::new(),
        }
    }

    /// A line for each read. `None` is one that must be asked for again.
    pub fn of<'p>(&mut self, past: &'p PastCell) -> Vec<Option<&'p str>> {
        let mut lines = Vec::new();
        let is_to_program = |answer: &&PastAnswer| !answer.is_code && !is_to_debugger(answer);
        for answer in past.answers.iter().filter(is_to_program) {
            let Some(text) = &answer.text else {
                lines.push(None);
                continue;
            };
            let is_suspect =
                may_want_a_secret(&answer.prompt) || asking_lines(past).any(may_want_a_secret);
            for line in text.strip_suffix('\n').unwrap_or(text).split('\n') {
                let line = line.trim_end_matches('\r');
                lines.push((!is_suspect && self.is_harmless(line)).then_some(line));
            }
        }
        if lines.contains(&None) {
            self.withheld_from.push(past.run.id.to_string());
        }
        lines
    }

    /// Other text is written only if the session showed it anyway.
    fn is_harmless(&self, line: &str) -> bool {
        let shows = |cell: &&PastCell| cell.output.contains(line) || cell.code.contains(line);
        line.chars().count() <= SHORT
            || line.trim().parse::<f64>().is_ok()
            || self.cells.iter().any(shows)
    }

    pub fn note_gaps(self, notes: &mut Notes) {
        if !self.withheld_from.is_empty() {
            let ids = some_of(self.withheld_from);
            notes.say(format!(
                "these ask again, as an answer may have been a secret: {ids}"
            ));
        }
    }
}

pub fn is_to_debugger(answer: &PastAnswer) -> bool {
    DEBUGGERS.iter().any(|it| answer.prompt.contains(it))
}

fn asking_lines(past: &PastCell) -> impl Iterator<Item = &str> {
    past.code
        .lines()
        .filter(|line| line.contains("input(") || line.contains("readline("))
}

fn may_want_a_secret(text: &str) -> bool {
    let lower = text.to_lowercase();
    let mut words = lower.split(|c: char| !c.is_alphabetic());
    repld_output::names_a_secret(text) || words.any(|word| DOUBTFUL_WORDS.contains(&word))
}
