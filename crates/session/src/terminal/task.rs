//! One input on its way into the program, a prompt at a time.

use std::collections::VecDeque;

use super::prompts;
use super::readiness::Ready;
use crate::{Asking, Outcome, TaskId};

#[derive(Default)]
pub struct Task {
    pub id: TaskId,
    /// Yet to be typed.
    pub lines: VecDeque<String>,
    /// How many an error or a cancel has kept from being typed.
    pub untyped: usize,
    /// Whether any of its lines, or an answer, was typed.
    pub has_begun: bool,
    /// Whether anything was typed that sets an exit status.
    pub has_typed: bool,
    /// A single line may be the start of a block that is sent line by line.
    has_several_lines: bool,
    /// The shell that has taken several lines at once.
    pub pasted_to: Option<i32>,
    /// The last line was inside a Python block.
    pub needs_empty_line: bool,
    pub owes_ctrl_c: bool,
    pub is_interrupted: bool,
    pub has_failed: bool,
    /// Our own last line has been typed.
    pub is_closing: bool,
    /// The prompt that the client has been told of.
    pub asked: Option<(Asking, String)>,
    /// The client, not a person or `screen`, typed last, and so is owed a picture of the screen.
    pub wants_screen: bool,
}

impl Task {
    pub fn new(id: TaskId, text: Option<&str>) -> Self {
        let lines = text.map(lines).unwrap_or_default();
        Self {
            id,
            has_several_lines: lines.len() > 1,
            lines,
            wants_screen: true,
            ..Self::default()
        }
    }

    /// Returns the answer's first line. Its others go before the lines that were waiting.
    pub fn take_answer(&mut self, text: &str) -> String {
        let mut lines = lines(text);
        let first = lines.pop_front().unwrap_or_default();
        lines.append(&mut self.lines);
        self.has_several_lines = !lines.is_empty();
        self.lines = lines;
        self.asked = None;
        self.wants_screen = true;
        self.has_failed = false;
        self.has_begun = true;
        self.has_typed = true;
        first
    }

    pub fn interrupt(&mut self) {
        self.is_interrupted |= !self.lines.is_empty();
        self.untyped += std::mem::take(&mut self.lines).len();
        self.owes_ctrl_c = true;
        self.needs_empty_line = false;
    }

    /// Whether there is a next line, and it is meant for this prompt.
    pub fn has_line_for(&self, ready: &Ready, answers_any_question: bool) -> bool {
        let Some(line) = self.lines.front() else {
            return false;
        };
        let text = &ready.prompt.text;
        match ready.prompt.asking {
            None => true,
            Some(Asking::Password | Asking::Screen) => false,
            _ if !self.has_typed || ready.is_guess => false,
            Some(Asking::Continuation) => true,
            // Only a line that was clearly written as the answer may answer a question.
            Some(Asking::Question) => answers_any_question || may_answer(line.trim(), text),
        }
    }

    /// The next line, or all of them where a shell or Python's editor takes a paste.
    pub fn take_next(&mut self, ready: &Ready, can_paste: bool) -> String {
        let prompt = &ready.prompt.text;
        let is_python = prompts::known(prompt).is_some_and(|known| known.is_python);
        let is_shell = ready.status.is_some();
        let count = if can_paste && (is_python || is_shell) {
            self.lines.len()
        } else {
            1
        };
        let text = self.lines.drain(..count).collect::<Vec<_>>().join("\n");
        self.pasted_to = (is_shell && text.trim().contains('\n')).then_some(ready.reader);
        self.needs_empty_line = (is_python || prompt.trim() == "...")
            && self.has_several_lines
            && may_end_inside_block(&text, is_python);
        self.has_begun = true;
        self.has_typed |= text.lines().any(is_code);
        self.asked = None;
        text
    }

    /// `status` is that of the shell's last command, if it is this task's.
    pub fn outcome(&self, status: Option<i32>) -> Outcome {
        if self.is_interrupted {
            Outcome::Cancelled
        } else if self.has_failed || status.is_some_and(|status| status != 0) {
            Outcome::Error
        } else {
            Outcome::Ok
        }
    }
}

fn may_answer(line: &str, question: &str) -> bool {
    let is_line = |answer: &str| answer.eq_ignore_ascii_case(line);
    let is_closed = prompts::is_choice(question) || question.trim_end().ends_with('?');
    !is_closed
        || ["y", "n", "yes", "no"].into_iter().any(is_line)
        || prompts::listed_answers(question).is_some_and(|mut answers| answers.any(is_line))
}

fn may_end_inside_block(text: &str, is_python: bool) -> bool {
    let last_line = text.lines().last().unwrap_or_default();
    let is_in_block = last_line.starts_with([' ', '\t'])
        || text.contains('\n')
        || (is_python && text.contains(':'));
    is_in_block && !text.trim_end().ends_with(':')
}

fn is_code(line: &str) -> bool {
    let line = line.trim();
    !line.is_empty() && !line.starts_with('#')
}

fn lines(text: &str) -> VecDeque<String> {
    text.strip_suffix('\n')
        .unwrap_or(text)
        .split('\n')
        .map(|line| line.trim_end_matches('\r').into())
        .collect()
}
