//! Which answers to prompts an export may hold. Any answer can be a password.

use std::sync::LazyLock;

use regex::Regex;
use repld_engine::api::{Notes, PastAnswer, PastCell};

use super::cell::{Source, some_of};

/// Parts of the words by which a prompt, or the code that asks, gives a secret away.
const SECRET_WORDS: [&str; 14] = [
    "passw",
    "passphrase",
    "passcode",
    "secret",
    "token",
    "credential",
    "apikey",
    "key",
    "pin",
    "otp",
    "pw",
    "pwd",
    "code",
    "cvv",
];
/// A shorter word counts only as a whole one, as `pin` is also in `shipping`.
const SHORTEST_PART: usize = 5;
/// No longer than `yes`.
const SHORT: usize = 3;
/// These take commands of their own, and an export does not stop at them.
const DEBUGGERS: [&str; 3] = ["(Pdb)", "help>", "Browse["];
/// An assignment, or a command that ends the cell or skips a part of it.
static STEERING: LazyLock<Regex> = LazyLock::new(|| {
    let assignment = r"^[^(\n]*[^(=!<>\n]=[^=]|<-|->|\b(assign|append|extend|update|pop)\(";
    Regex::new(&format!(
        r"(?m){assignment}|^\s*([Qq]|quit|j \d+|jump \d+)\s*$"
    ))
    .expect("it is valid")
});

pub struct Answers<'a> {
    cells: &'a [&'a PastCell],
    withheld_from: Vec<String>,
    /// The cells that were changed from a debugger's prompt.
    steered: Vec<String>,
}

impl<'a> Answers<'a> {
    pub fn new(source: &'a Source<'_>) -> Self {
        Self {
            cells: &source.chosen,
            withheld_from: Vec::new(),
            steered: Vec::new(),
        }
    }

    /// A line for each read. `None` is one that must be asked for again.
    pub fn of<'p>(&mut self, past: &'p PastCell) -> Vec<Option<&'p str>> {
        let mut lines = Vec::new();
        let mut is_steered = false;
        for answer in past.answers.iter().filter(|answer| !answer.is_code) {
            if is_to_debugger(answer) {
                is_steered |= answer.text.as_ref().is_some_and(|it| STEERING.is_match(it));
                continue;
            }
            let Some(text) = &answer.text else {
                lines.push(None);
                continue;
            };
            let is_suspect =
                names_a_secret(&answer.prompt) || asking_lines(past).any(names_a_secret);
            for line in text.strip_suffix('\n').unwrap_or(text).split('\n') {
                let line = line.trim_end_matches('\r');
                lines.push((!is_suspect && self.is_harmless(line)).then_some(line));
            }
        }
        if is_steered {
            self.steered.push(past.run.id.to_string());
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
        if !self.steered.is_empty() {
            let ids = some_of(self.steered);
            notes.say(format!(
                "these run without what was done at a debugger's prompt: {ids}"
            ));
        }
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

fn names_a_secret(text: &str) -> bool {
    let text = text.to_lowercase();
    SECRET_WORDS.iter().any(|secret| {
        if secret.len() >= SHORTEST_PART {
            text.contains(secret)
        } else {
            text.split(|c: char| !c.is_alphabetic())
                .any(|word| word == *secret)
        }
    })
}
