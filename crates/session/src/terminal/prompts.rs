//! Reads the cursor's line: is it a prompt, and of what kind?

use std::collections::VecDeque;

use super::knowledge::{CONTINUATIONS, KnownPrompt, PROMPTS};
use crate::Asking;

const MAX_LEARNED: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub struct Prompt {
    /// `None` when the program is ready for a new command.
    pub asking: Option<Asking>,
    /// The end of the cursor's line that is the prompt.
    pub text: String,
    /// Whether the text alone shows that the program wants input.
    pub is_familiar: bool,
}

impl Prompt {
    pub fn familiar(asking: Option<Asking>, text: &str) -> Self {
        Self {
            asking,
            text: text.into(),
            is_familiar: true,
        }
    }

    /// The main prompt, when it is not on the cursor's line.
    pub fn out_of_sight() -> Self {
        Self {
            asking: None,
            text: String::new(),
            is_familiar: false,
        }
    }
}

#[derive(Default)]
pub struct Prompts {
    /// Given by the user.
    pub fixed: Option<String>,
    /// Shapes, each with the process that showed it.
    learned: VecDeque<(String, i32)>,
    last_guess: Option<String>,
    /// The process that was certainly waiting when it showed no prompt.
    promptless: Option<i32>,
}

impl Prompts {
    pub fn new(fixed: Option<String>) -> Self {
        Self {
            fixed,
            ..Self::default()
        }
    }

    /// `hides_input` says that the terminal takes a line without showing it.
    pub fn read(&self, line: &str, reader: i32, hides_input: bool) -> Prompt {
        let prompt = |asking, text: &str, is_familiar| Prompt {
            asking,
            text: text.into(),
            is_familiar,
        };
        let mut own = self
            .learned
            .iter()
            .filter(|(_, pid)| *pid == reader)
            .map(|(shape, _)| shape.as_str());
        let is_new_reader = own.clone().next().is_none();
        let has_no_prompt = own.clone().any(str::is_empty);
        let fixed = self.fixed.as_deref().and_then(|fixed| {
            [fixed, fixed.trim_end()]
                .into_iter()
                .find(|fixed| line.ends_with(fixed))
        });
        let is_promptless = has_no_prompt && self.promptless == Some(reader);
        let ends_like_prompt = line.trim_end().ends_with(['>', '$', '#', '%', ')', '❯']);
        let line_shape = shape(line);
        if !line.is_empty()
            && (own.clone().any(|learned| learned == line_shape) || known(line).is_some())
        {
            prompt(None, line, true)
        } else if (hides_input && !has_no_prompt) || is_password(line) {
            prompt(Some(Asking::Password), line, !line.is_empty())
        } else if is_continuation(line)
            && !(is_new_reader && line.trim() == ">")
            && Some(line) != fixed
        {
            prompt(Some(Asking::Continuation), line, true)
        } else if let Some(fixed) = fixed {
            prompt(None, fixed, true)
        } else if is_choice(line) {
            prompt(Some(Asking::Question), line, true)
        } else if let Some(end) = own.find_map(|learned| ending_shaped(line, learned)) {
            // Output that lacks a last newline runs into the prompt.
            prompt(None, end, false)
        } else if (ends_like_prompt && !is_promptless) || self.may_be_main(line, reader) {
            prompt(None, line, false)
        } else if line.trim_end().ends_with(['?', ':']) {
            prompt(Some(Asking::Question), line, false)
        } else if has_no_prompt {
            prompt(None, "", false)
        } else if self.learned.is_empty() && self.fixed.is_none() {
            prompt(None, line, false)
        } else {
            prompt(Some(Asking::Question), line, false)
        }
    }

    /// A prompt that ends in a sign of its own, such as `* `, `1 ?- ` or DuckDB's `memory D `. It
    /// must be a program's first, or end as that program's others do.
    fn may_be_main(&self, line: &str, reader: i32) -> bool {
        let Some(sign) = last_word(line) else {
            return false;
        };
        // After words, a colon or dots make a question or a label.
        let is_label = sign.ends_with([':', '.']) && line != ": ";
        let is_sign = sign == "D" || (is_only_signs(sign) && !is_label);
        let is_question = sign == "?" && line != "? ";
        let mut own = self
            .learned
            .iter()
            .filter(|(_, pid)| *pid == reader)
            .peekable();
        is_sign
            && !is_question
            && (own.peek().is_none() || own.any(|(shape, _)| last_word(shape) == Some(sign)))
    }

    /// This reader's main prompts, as shapes.
    fn of(&self, reader: i32) -> impl Iterator<Item = &str> {
        let own = self.learned.iter().filter(move |(_, pid)| *pid == reader);
        own.map(|(shape, _)| shape.as_str())
            .filter(|shape| !shape.is_empty())
    }

    pub fn has_main(&self, reader: i32) -> bool {
        self.of(reader).next().is_some()
    }

    pub fn ends_with_main(&self, line: &str, reader: i32) -> bool {
        self.of(reader)
            .any(|main| ending_shaped(line, main).is_some())
    }

    pub fn knows_none(&self) -> bool {
        self.learned.is_empty()
    }

    /// Whether `line` is a main prompt with a bracket, a quote, a bar or a star for its last sign,
    /// as `php { ` is of `php > `.
    pub fn is_variant(&self, line: &str, reader: i32) -> bool {
        let line = shape(line.trim_end());
        let Some(stem) = line.strip_suffix(['{', '(', '[', '\'', '"', '`', '|', '*']) else {
            return false;
        };
        self.of(reader)
            .any(|main| main.trim_end().strip_suffix('>') == Some(stem))
    }

    /// A guess is believed when it is the first prompt, or when two inputs in a row end at it.
    /// Returns whether it is new.
    pub fn learn(&mut self, text: &str, reader: i32, is_guess: bool) -> bool {
        let entry = (shape(text), reader);
        if self.learned.contains(&entry) {
            self.forget_guess();
            return false;
        }
        if text.is_empty() && !is_guess {
            self.promptless = Some(reader);
        }
        let is_first = self.learned.iter().all(|(shape, _)| shape.is_empty());
        if !is_guess
            || is_first
            || self.last_guess.replace(entry.0.clone()).as_ref() == Some(&entry.0)
        {
            // A program that was slow to show its prompt does have one.
            self.learned
                .retain(|(shape, pid)| !(shape.is_empty() && *pid == reader));
            self.learned.push_front(entry);
            self.learned.truncate(MAX_LEARNED);
        }
        true
    }

    pub fn forget_guess(&mut self) {
        self.last_guess = None;
    }

    pub fn has_learned(&self, text: &str, reader: i32) -> bool {
        self.learned.contains(&(shape(text), reader))
    }

    pub fn may_have_none(&self, reader: i32) -> bool {
        self.fixed.is_none() && (self.learned.is_empty() || self.has_learned("", reader))
    }

    /// Whether a row begins with this reader's prompt.
    pub fn begins(&self, row: &str, reader: i32) -> bool {
        let row = shape(row);
        self.of(reader).any(|shape| row.starts_with(shape))
    }
}

pub fn known(text: &str) -> Option<&'static KnownPrompt> {
    let shape = shape(text);
    PROMPTS
        .iter()
        .find(|known| known.text.replace('#', "0") == shape)
}

/// The text with each number as `0`.
fn shape(text: &str) -> String {
    let mut shape = String::new();
    for character in text
        .chars()
        .map(|c| if c.is_ascii_digit() { '0' } else { c })
    {
        if character != '0' || !shape.ends_with('0') {
            shape.push(character);
        }
    }
    shape
}

fn ending_shaped<'a>(line: &'a str, wanted: &str) -> Option<&'a str> {
    let endings = line
        .char_indices()
        .rev()
        .take(wanted.len() + 12)
        .map(|(start, _)| &line[start..]);
    endings.into_iter().find(|ending| shape(ending) == wanted)
}

/// Of a line that ends in a space.
fn last_word(line: &str) -> Option<&str> {
    line.strip_suffix(' ')?.split_whitespace().next_back()
}

pub fn is_only_signs(text: &str) -> bool {
    !text.chars().any(char::is_alphanumeric)
}

/// The answers that a question lists at its end, as in `[y,n,q,?]?` or `(a/b/all)`.
pub fn listed_answers(line: &str) -> Option<impl Iterator<Item = &str>> {
    let line = line.trim_end().trim_end_matches(['?', ':']).trim_end();
    let (_, list) = line.strip_suffix([']', ')'])?.rsplit_once(['[', '('])?;
    let separators = [',', '/', '|'];
    let answers = list.split(separators).map(str::trim);
    list.contains(separators).then_some(answers)
}

fn is_password(line: &str) -> bool {
    let line = line.trim_end().to_lowercase();
    line.ends_with(':')
        && ["password", "passphrase"]
            .iter()
            .any(|word| line.contains(word))
}

pub fn is_choice(line: &str) -> bool {
    let line = line.trim_end().to_lowercase().replace(['[', ']'], "");
    ["y/n", "y or n", "yes/no", "yes or no"]
        .iter()
        .any(|choice| line.contains(choice) && line.len() - line.rfind(choice).unwrap_or(0) < 32)
}

fn is_continuation(line: &str) -> bool {
    // That is how Python's editor shows an indent of tabs.
    let line = line.trim().trim_end_matches("^I").trim_end();
    let is_one_word = !line.contains(' ');
    [">", ">>", "+", "|"].contains(&line)
        || (line.starts_with("...") && line.trim_end_matches(':').chars().all(|c| c == '.'))
        || CONTINUATIONS.contains(&line)
        // Elixir's.
        || (line.starts_with("...(") && line.ends_with('>'))
        || (is_one_word && shows_open_statement(line))
        // irb shows what is open as its last character.
        || (line.starts_with("irb(") && !line.ends_with('>'))
        || line.ends_with("...>")
}

/// psql and mysql show what is open before the prompt's last character.
fn shows_open_statement(line: &str) -> bool {
    let Some(rest) = line.strip_suffix(['#', '>']) else {
        return false;
    };
    let rest = rest.trim_end_matches(['*', '!']);
    rest.ends_with(['-', '(', '\'', '"', '$', '`'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kinds_of_prompt() {
        let mut prompts = Prompts::default();
        prompts.learn("app [12]=# ", 1, false);
        let read = |line| {
            let prompt = prompts.read(line, 1, false);
            (prompt.asking, prompt.text)
        };
        assert_eq!(
            read("no newlineapp [345]=# "),
            (None, "app [345]=# ".into())
        );
        assert_eq!(read("other=*# ").0, None);
        for line in [
            "app-# ",
            "app(# ",
            "   ...> ",
            "... ",
            "..... ",
            "   ...: ",
            ">> ",
            "    -> ",
            "irb(main):002:1* ",
        ] {
            assert_eq!(read(line).0, Some(Asking::Continuation), "{line}");
        }
        for line in [
            "Delete? (y/n) ",
            "Quit anyway? (y or [n]) ",
            "Name: ",
            "working... ",
            "",
        ] {
            assert_eq!(read(line).0, Some(Asking::Question), "{line}");
        }
        assert_eq!(read("[sudo] password for me: ").0, Some(Asking::Password));
    }
}
