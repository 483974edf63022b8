//! Types one input so that the program's line editor, whichever it is, takes it as it was written.

use std::time::Instant;

use super::Conversation;
use crate::terminal::echo::Echo;
use crate::terminal::knowledge::{NODE_CONTINUATION, REDRAWN_PROMPT, SWALLOWS_ENTER};
use crate::terminal::readiness::Ready;
use crate::{Asking, processes};

/// The kernel cuts a line at 4,095 bytes, but hands over what it has at each end-of-file character.
const CANONICAL_PIECE: usize = 1000;

impl Conversation<'_> {
    pub(super) fn type_line(&mut self, line: &str) {
        if line.len() == 1 && line.starts_with(['\x03', '\x04', '\x1a', '\x1b']) {
            return self.send(line.into(), Echo::none());
        }
        let modes = self.pty.modes();
        let columns = self.reading.display.columns();
        let (asking, prompt) = match &self.ready {
            Some(Ready { prompt, .. }) => (prompt.asking, prompt.text.as_str()),
            None => (None, ""),
        };
        let is_on_screen = asking == Some(Asking::Screen);
        let pastes = self.reading.bracketed_paste && !modes.canonical && !is_on_screen;
        let has_loaded = |parts| {
            self.reader
                .map_or(Some(false), |reader| processes::has_loaded(reader, parts))
        };
        let mut bytes: Vec<u8> = if modes.canonical {
            line.as_bytes()
                .chunks(CANONICAL_PIECE)
                .collect::<Vec<_>>()
                .join(&0x04)
        } else if pastes && !line.is_empty() {
            let clear = if has_editors_indent(prompt) {
                "\x15"
            } else {
                ""
            };
            format!("{clear}\x1b[200~{}\x1b[201~", line.replace("\x1b[201~", "")).into()
        } else if line.contains('\t') && has_loaded(&["libreadline", "libedit"]).unwrap_or(true) {
            // Quoted, or it would ask for completion.
            line.replace('\t', "\x16\t").into()
        } else {
            line.into()
        };
        let echo = if (modes.canonical && !modes.echo) || is_on_screen {
            Echo::expect("", false, columns)
        } else if !pastes && prompt.starts_with(REDRAWN_PROMPT) {
            Echo::expect_redraws()
        } else if !pastes && !modes.canonical && prompt == NODE_CONTINUATION {
            Echo::expect_until_enter(line, columns)
        } else {
            Echo::expect(line, pastes && !self.editor_keeps_paste, columns)
        };
        if SWALLOWS_ENTER.contains(&prompt) {
            self.swallows_enter = self.reader;
        }
        let owes_enter = pastes
            && !line.is_empty()
            && self.reader.is_some()
            && self.swallows_enter == self.reader;
        let is_tab_lost =
            owes_enter && has_tab_in_text(line) && has_loaded(&["python3.13"]) == Some(true);
        if !owes_enter {
            bytes.push(b'\r');
        }
        self.send(bytes, echo);
        self.reading.since_input.owes_enter = owes_enter;
        if is_tab_lost {
            self.reading.remark(
                r"Python 3.13's editor drops or expands tabs; in a string, write \t".into(),
            );
        }
    }

    /// Types the Enter that a paste lacks, once the editor has drawn that. Returns whether one was
    /// owed.
    pub fn finish_paste(&mut self, is_late: bool) -> bool {
        let since = &mut self.reading.since_input;
        let was_owed = since.owes_enter;
        if was_owed && (since.bytes > 0 || is_late) && !self.pty.has_unread_input() {
            since.owes_enter = false;
            since.bytes = 0;
            self.last_input = Instant::now();
            self.pty.input.send_bytes(b"\r".into());
        }
        was_owed
    }
}

/// Python's editors indent the next line of a block. Ctrl-U removes that, but with none it would
/// join two lines.
fn has_editors_indent(prompt: &str) -> bool {
    prompt.trim_start().starts_with("...") && (prompt.ends_with("  ") || prompt.ends_with("^I"))
}

fn has_tab_in_text(code: &str) -> bool {
    let has_long_string = code.contains(r#"""""#) || code.contains("'''");
    code.lines().any(|line| {
        if has_long_string {
            line
        } else {
            line.trim_start()
        }
        .contains('\t')
    })
}
