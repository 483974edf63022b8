//! Types one input so that the program's line editor, whichever it is, takes it as it was written.

use std::time::Instant;

use super::Conversation;
use crate::terminal::echo::Echo;
use crate::terminal::knowledge::{NODE_CONTINUATION, REDRAWN_PROMPT, SWALLOWS_ENTER};
use crate::terminal::prompts::{self, Prompt};
use crate::terminal::statement::Statement;
use crate::{Asking, Signal, processes};

/// The kernel cuts a longer line, but hands over what it has at each end-of-file character.
const CANONICAL_PIECE: usize = if cfg!(target_os = "linux") { 2000 } else { 500 };
const END_OF_FILE: u8 = 0x04;
/// Makes the kernel or an editor take the next character as text.
const QUOTE: u8 = 0x16;

/// One step of an input. The next is typed when the program has dealt with it.
pub(super) struct Keys {
    bytes: Vec<u8>,
    /// `None` if the echo of the step before goes on.
    echo: Option<Echo>,
}

impl Keys {
    pub fn plain(text: &str) -> Self {
        Self {
            bytes: text.into(),
            echo: None,
        }
    }
}

impl Conversation<'_> {
    /// What the program cannot take at once stays with the task.
    pub(super) fn type_for_task(&mut self, mut line: String) {
        let prompt = self.ready.as_ref().map(|ready| &ready.prompt);
        if let Some(prompt) = prompt.filter(|prompt| self.reads_code(prompt))
            && let Some(task) = &mut self.task
        {
            if let Some(rest) = self.dialect.split_off_excess(&mut line) {
                task.lines.push_front(rest);
            }
            if let Some(fact) = self.dialect.note_code(&line, prompt) {
                let task = task.id;
                self.reading.signal(Signal::Fact { task, fact });
            }
        }
        self.type_line(&line);
    }

    fn reads_code(&self, prompt: &Prompt) -> bool {
        self.dialect.takes_code(prompt) || prompt.asking == Some(Asking::Continuation)
    }

    pub(super) fn type_line(&mut self, line: &str) {
        match line {
            "\x03" => return self.send_interrupt(),
            "\x04" | "\x1a" | "\x1b" => return self.send(line.into(), Echo::none()),
            _ => {}
        }
        let prompt = self.ready.as_ref().map(|ready| ready.prompt.clone());
        let is_code = prompt
            .as_ref()
            .is_some_and(|prompt| self.reads_code(prompt));
        let prompt = prompt.unwrap_or_else(Prompt::out_of_sight);
        if prompt.asking != Some(Asking::Continuation) {
            self.statement = Statement::default();
        }
        if SWALLOWS_ENTER.contains(&prompt.text.as_str()) {
            self.swallows_enter = self.reader;
        }
        if self.pty.modes().canonical {
            self.type_to_kernel(line, &prompt);
        } else if self.reading.bracketed_paste && prompt.asking != Some(Asking::Screen) {
            self.paste(line, &prompt.text);
        } else {
            self.type_to_editor(line, &prompt);
        }
        if is_code {
            self.statement.add(line);
            self.reading.since_input.stop_signs = stop_signs(&prompt.text, line);
            self.reading.since_input.typed_at = Some(prompt.text);
        }
    }

    fn type_to_kernel(&mut self, line: &str, prompt: &Prompt) {
        let is_echoed = self.pty.modes().echo;
        let pieces: Vec<&[u8]> = line.as_bytes().chunks(CANONICAL_PIECE).collect();
        let quotes = self.dialect.takes_controls_as_text();
        if pieces.len() <= 1 {
            let is_shown = is_echoed && prompt.asking != Some(Asking::Screen);
            let echo = self.expect(if is_shown { line } else { "" }, false);
            return self.send([&quoted(line.as_bytes(), quotes)[..], b"\r"].concat(), echo);
        }
        // The program may print a piece before the kernel has echoed the next, so they take turns.
        let steps = pieces.iter().enumerate().map(|(index, piece)| {
            let mut bytes = quoted(piece, quotes);
            let mut echo = echo_by_kernel(&bytes);
            if index + 1 == pieces.len() {
                bytes.push(b'\r');
                echo.extend(b"\r\n");
            } else {
                bytes.push(END_OF_FILE);
            }
            let echo = is_echoed.then(|| Echo::expect_literally(echo));
            Keys { bytes, echo }
        });
        self.send_in_steps(steps);
    }

    fn paste(&mut self, line: &str, prompt: &str) {
        let echo = self.expect(line, !self.editor_keeps_paste);
        if line.is_empty() {
            return self.send(b"\r".into(), echo);
        }
        let clear = if has_editors_indent(prompt) {
            "\x15"
        } else {
            ""
        };
        let pasted = format!("{clear}\x1b[200~{}\x1b[201~", line.replace("\x1b[201~", ""));
        if self.reader.is_none() || self.swallows_enter != self.reader {
            return self.send((pasted + "\r").into(), echo);
        }
        self.send(pasted.into(), echo);
        self.owed.push_back(Keys::plain("\r"));
    }

    fn type_to_editor(&mut self, line: &str, prompt: &Prompt) {
        let echo = if prompt.asking == Some(Asking::Screen) {
            self.expect("", false)
        } else if prompt.text.starts_with(REDRAWN_PROMPT) {
            Echo::expect_redraws()
        } else if prompt.text == NODE_CONTINUATION {
            Echo::expect_until_enter(line, self.reading.display.columns())
        } else {
            self.expect(line, false)
        };
        // A bare tab would ask for completion.
        let keys = if line.contains('\t')
            && self.has_loaded(&["libreadline", "libedit"]).unwrap_or(true)
        {
            line.replace('\t', "\x16\t")
        } else {
            line.into()
        };
        self.send((keys + "\r").into(), echo);
    }

    fn expect(&self, input: &str, in_editor: bool) -> Echo {
        Echo::expect(input, in_editor, self.reading.display.columns()).below(self.statement.lines())
    }

    fn has_loaded(&self, parts: &[&str]) -> Option<bool> {
        self.reader
            .map_or(Some(false), |reader| processes::has_loaded(reader, parts))
    }

    pub(super) fn send_in_steps(&mut self, mut steps: impl Iterator<Item = Keys>) {
        if let Some(Keys { bytes, echo }) = steps.next() {
            self.send(bytes, echo.unwrap_or_else(Echo::none));
            self.owed.extend(steps);
        }
    }

    pub fn owes_keys(&self) -> bool {
        !self.owed.is_empty()
    }

    /// Types the next step, if the program has dealt with the last. An editor shows that it has.
    pub fn type_owed(&mut self, is_waiting: bool, is_late: bool) {
        let has_reacted = self.reading.since_input.bytes > 0 || self.pty.modes().canonical;
        let is_due = is_late || (is_waiting && has_reacted);
        if !is_due || self.pty.has_unread_input() {
            return;
        }
        let Some(Keys { bytes, echo }) = self.owed.pop_front() else {
            return;
        };
        if let Some(echo) = echo {
            self.reading.echo.give_up(&mut self.reading.held);
            self.reading.echo = echo;
        }
        self.reading.since_input.bytes = 0;
        self.last_input = Instant::now();
        self.pty.input.send_bytes(bytes);
    }
}

fn stop_signs(prompt: &str, line: &str) -> &'static [&'static str] {
    let command = line.split([' ', '(']).next().unwrap_or_default();
    let debugger = prompts::known(prompt).and_then(|known| known.runs_on.as_ref());
    let running = debugger.filter(|debugger| debugger.commands.contains(&command));
    running.map_or(&[], |debugger| debugger.stop_signs)
}

fn quoted(text: &[u8], quotes_controls: bool) -> Vec<u8> {
    let mut bytes = Vec::new();
    for &byte in text {
        if quotes_controls && byte.is_ascii_control() && ![0, b'\t'].contains(&byte) {
            bytes.push(QUOTE);
        }
        bytes.push(byte);
    }
    bytes
}

fn echo_by_kernel(keys: &[u8]) -> Vec<u8> {
    let mut echo = Vec::new();
    let mut is_quoted = false;
    for &byte in keys {
        let is_quote = byte == QUOTE && !is_quoted;
        if is_quote {
            echo.extend(b"^\x08");
        } else if byte.is_ascii_control() && byte != b'\t' {
            echo.extend([b'^', byte ^ 0x40]);
        } else {
            echo.push(byte);
        }
        is_quoted = is_quote;
    }
    echo
}

/// Python's editors indent the next line of a block. Ctrl-U removes that, but with none it would
/// join two lines.
fn has_editors_indent(prompt: &str) -> bool {
    prompt.trim_start().starts_with("...") && (prompt.ends_with("  ") || prompt.ends_with("^I"))
}
