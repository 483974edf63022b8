//! Takes the echo of one input out of the output, and nothing else.

use memchr::{memchr, memmem};

use super::escapes::{self, end_of_match, visible};
use super::knowledge::REDRAWN_PROMPT;
use super::redraw::Redraw;

/// With this many other lines before it, the echo is not coming.
const MAX_LINES_BEFORE: usize = 20;

pub struct Echo {
    input: Vec<u8>,
    /// The input's ASCII letters, digits and signs. An echo has them in order, whatever an editor
    /// draws in between.
    wanted: Vec<u8>,
    /// Whether an editor may spread the echo over several lines.
    is_tall: bool,
    /// The earlier lines of the statement, which an editor draws again after moving up.
    earlier_lines: usize,
    /// How many of those it has yet to draw this time.
    redrawn_lines_left: usize,
    phase: Phase,
    held: Vec<u8>,
    lines_before: usize,
    /// From the end of the echo until the first output.
    redraw: Option<Redraw>,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    /// All is echo until the editor switches bracketed paste off.
    InEditor,
    Matching,
    /// All is echo until a line that neither begins with the prompt nor ends in a cursor move.
    Redrawing,
    /// All is echo until the editor's own CR LF, to which the terminal adds a CR.
    UntilEnter,
    /// The kernel echoes exactly the input, perhaps in the middle of a line of output.
    Literal,
    RestOfLine,
    Over,
}

enum Finding {
    /// This many of the held bytes are the echo.
    EndsAt(usize),
    Output,
    Undecided,
}

impl Echo {
    pub fn expect(input: &str, in_editor: bool, columns: u16) -> Self {
        let wanted = input.bytes().filter(u8::is_ascii_graphic).collect();
        let is_tall = input.contains('\n') || input.len() > usize::from(columns) / 2;
        Self {
            input: input.into(),
            wanted,
            is_tall,
            earlier_lines: 0,
            redrawn_lines_left: 0,
            phase: if in_editor {
                Phase::InEditor
            } else {
                Phase::Matching
            },
            held: Vec::new(),
            lines_before: 0,
            redraw: None,
        }
    }

    /// For a line that continues a statement.
    pub fn below(self, earlier_lines: usize) -> Self {
        Self {
            earlier_lines,
            ..self
        }
    }

    pub fn expect_literally(bytes: Vec<u8>) -> Self {
        Self {
            input: bytes,
            phase: Phase::Literal,
            ..Self::none()
        }
    }

    pub fn expect_redraws() -> Self {
        Self {
            phase: Phase::Redrawing,
            ..Self::none()
        }
    }

    pub fn expect_until_enter(input: &str, columns: u16) -> Self {
        Self {
            phase: Phase::UntilEnter,
            ..Self::expect(input, false, columns)
        }
    }

    pub fn none() -> Self {
        Self {
            phase: Phase::Over,
            ..Self::expect("", false, 0)
        }
    }

    pub fn is_over(&self) -> bool {
        self.phase == Phase::Over
    }

    pub fn is_in_editor(&self) -> bool {
        self.phase == Phase::InEditor
    }

    /// Adds to `output` what is not echo.
    pub fn filter(&mut self, bytes: &[u8], output: &mut Vec<u8>) {
        if self.is_over() {
            return self.pass_on(bytes, output);
        }
        self.held.extend_from_slice(bytes);
        // Editors redraw the whole line at each key, so an echo can be long. An endless one is not
        // an echo.
        if self.held.len() > (1 << 20) + 1000 * self.wanted.len() {
            self.give_up(output);
        } else if self.phase == Phase::Literal {
            self.search_literally(output);
        } else if bytes.contains(&b'\n') {
            self.search(output);
        }
    }

    /// For what comes after the echo.
    fn pass_on(&mut self, bytes: &[u8], output: &mut Vec<u8>) {
        let Some(redraw) = &mut self.redraw else {
            return output.extend_from_slice(bytes);
        };
        if !redraw.filter(bytes, &self.wanted, output) {
            self.redraw = None;
        }
    }

    fn search_literally(&mut self, output: &mut Vec<u8>) {
        if let Some(start) = memmem::find(&self.held, &self.input) {
            self.held.drain(start..start + self.input.len());
            return self.give_up(output);
        }
        let nearest = self.held.len().saturating_sub(self.input.len());
        let may_begin = |start: &usize| self.input.starts_with(&self.held[*start..]);
        let start = (nearest..self.held.len()).find(may_begin);
        output.extend(self.held.drain(..start.unwrap_or(self.held.len())));
    }

    fn search(&mut self, output: &mut Vec<u8>) {
        if self.phase == Phase::UntilEnter
            && let Some(end) = memmem::find(&self.held, b"\r\r\n")
        {
            self.held.drain(..end + 3);
            self.phase = Phase::Over;
            output.append(&mut self.held);
        }
        while let Some(newline) =
            memchr(b'\n', &self.held).filter(|_| self.phase == Phase::Redrawing)
        {
            let shown: Vec<u8> = visible(&self.held[..newline])
                .map(|(_, byte)| byte)
                .collect();
            if shown.starts_with(REDRAWN_PROMPT.as_bytes())
                || !self.held[..newline].ends_with(b"\r")
            {
                self.held.drain(..=newline);
            } else {
                self.give_up(output);
            }
        }
        while let Some(newline) = memchr(b'\n', &self.held)
            .filter(|_| matches!(self.phase, Phase::Matching | Phase::RestOfLine))
        {
            if self.is_earlier_line(newline) {
                self.held.drain(..=newline);
                continue;
            }
            let end = match self.find_end(newline) {
                Finding::Undecided => return,
                Finding::EndsAt(end) => Some(end),
                Finding::Output => None,
            };
            self.lines_before += 1;
            match end {
                Some(end) => drop(self.held.drain(..end)),
                None => output.extend(self.held.drain(..=newline)),
            }
            if end.is_some() || self.lines_before > MAX_LINES_BEFORE {
                self.phase = Phase::Over;
                self.redraw = (end.is_some() && !self.wanted.is_empty()).then(Redraw::default);
                let rest = std::mem::take(&mut self.held);
                self.pass_on(&rest, output);
            }
        }
    }

    fn is_earlier_line(&mut self, newline: usize) -> bool {
        let line = &self.held[..newline];
        if self.phase == Phase::Matching && escapes::commands(line).any(|name| name == b'A') {
            self.redrawn_lines_left = self.earlier_lines;
        }
        let left = self.redrawn_lines_left;
        self.redrawn_lines_left = left.saturating_sub(1);
        left > 0
    }

    /// Looks at the first line that is held.
    fn find_end(&self, newline: usize) -> Finding {
        let line = &self.held[..newline];
        if self.phase == Phase::RestOfLine {
            return Finding::EndsAt(newline + 1);
        }
        let is_drawn = is_drawn_by_editor(line);
        if !is_drawn {
            // Forth prints its result on the line of the input.
            let rest = line.strip_prefix(&self.input[..]).unwrap_or_default();
            if !self.input.is_empty() && rest.starts_with(b" ") && visible(rest).next().is_some() {
                return Finding::EndsAt(self.input.len() + 1);
            }
            if letters(line).eq(letters(&self.input)) {
                return Finding::EndsAt(newline + 1);
            }
        }
        let starts_right =
            visible(line).next().map(|(_, byte)| byte) == self.wanted.first().copied();
        if self.is_tall && (starts_right || self.held.contains(&0x1b)) {
            let end = end_of_match(&self.held, &self.wanted);
            let newline = end.and_then(|end| Some(end + memchr(b'\n', &self.held[end..])?));
            return newline.map_or(Finding::Undecided, |newline| Finding::EndsAt(newline + 1));
        }
        // A control character is shown in some other way, or acts on the line.
        let may_differ = is_drawn || self.input.iter().any(u8::is_ascii_control);
        let is_likely = may_differ && (starts_right || line.contains(&0x1b));
        match end_of_match(line, &self.wanted).filter(|_| is_likely) {
            Some(_) => Finding::EndsAt(newline + 1),
            None => Finding::Output,
        }
    }

    /// The editor has switched bracketed paste off.
    pub fn leave_editor(&mut self) {
        if self.is_in_editor() {
            let last_line = self
                .held
                .rsplit(|byte| *byte == b'\n')
                .next()
                .unwrap_or_default();
            let is_ended = last_line.len() < self.held.len() && visible(last_line).next().is_none();
            self.phase = if is_ended {
                Phase::Over
            } else {
                Phase::RestOfLine
            };
            self.held.clear();
        }
    }

    /// The editor does not say when it lets go, so the echo must be found by its text.
    pub fn stop_waiting_for_editor(&mut self, output: &mut Vec<u8>) {
        if matches!(self.phase, Phase::InEditor | Phase::UntilEnter) {
            self.phase = Phase::Matching;
            self.search(output);
        }
    }

    pub fn give_up(&mut self, output: &mut Vec<u8>) {
        self.stop_waiting_for_editor(output);
        if let Some(mut redraw) = self.redraw.take() {
            redraw.give_up(output);
        }
        self.phase = Phase::Over;
        output.append(&mut self.held);
    }
}

/// Whether the cursor moves about in this line. If not, an echo is the input and no more.
fn is_drawn_by_editor(line: &[u8]) -> bool {
    let mut text = line.trim_ascii_end().iter();
    text.any(|byte| [b'\r', 0x08].contains(byte))
        || escapes::commands(line).any(|name| name != b'm')
}

/// All but spaces, controls and escape sequences.
fn letters(bytes: &[u8]) -> impl Iterator<Item = u8> {
    let outside = escapes::outside(bytes).map(|(_, byte)| byte);
    outside.filter(|byte| *byte > b' ')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn earlier_lines_that_node_draws_again_are_echo() {
        let mut echo = Echo::expect_until_enter("1]", 200);
        let mut output = Vec::new();
        echo.filter(
            b"\x1b[1A\x1b[1G\x1b[0J> [1,[]\r\n| 1]\x1b[5G\r\r\nout\r\n",
            &mut output,
        );
        assert_eq!(output, b"out\r\n");
    }

    #[test]
    fn a_line_that_is_drawn_again_is_echo_and_other_text_up_there_is_not() {
        for (after, kept) in [
            ("\x1b[1A\x1b[0G> \x1b[32mf\x1b[0m x\x1b[1Bout", "out"),
            ("\x1b[A\r\n\x1b[Af x\r\n  ", "  "),
            ("\x1b[Aout\r\nmore", "\x1b[Aout\r\nmore"),
            ("\x1b[2Aout", "\x1b[2Aout"),
            ("1\r\n\x1b[Af x\r\n", "1\r\n\x1b[Af x\r\n"),
        ] {
            let mut echo = Echo::expect("f x", false, 200);
            let mut output = Vec::new();
            echo.filter(format!("f x\r\n{after}").as_bytes(), &mut output);
            echo.give_up(&mut output);
            assert_eq!(String::from_utf8(output).unwrap(), kept);
        }
    }

    #[test]
    fn only_the_echo_goes_however_the_bytes_are_split() {
        for (input, bytes, kept) in [
            ("1", "1\r\n1\r\n", "1\r\n"),
            ("1", "tick 1\r\n1\r\n2\r\n", "tick 1\r\n2\r\n"),
            ("x + y", "\x1b[31mx\x1b[0m + \ry\r\r\nout\r\n", "out\r\n"),
            ("", "\r\nout\r\n", "out\r\n"),
            ("1", "10\r\n", "10\r\n"),
            ("ok", "\x1b[1mlook\x1b[0m\r\n", "\x1b[1mlook\x1b[0m\r\n"),
            ("", "\x1b[1mhi\x1b[0m\r\n", "\x1b[1mhi\x1b[0m\r\n"),
            ("", "日本\r\n", "日本\r\n"),
            ("1 2 + .", "1 2 + . 3  ok\r\n", "3  ok\r\n"),
            ("unechoed", "out\r\nprompt", "out\r\nprompt"),
        ] {
            for size in 1..=bytes.len() {
                let mut echo = Echo::expect(input, false, 200);
                let mut output = Vec::new();
                bytes
                    .as_bytes()
                    .chunks(size)
                    .for_each(|chunk| echo.filter(chunk, &mut output));
                echo.give_up(&mut output);
                assert_eq!(String::from_utf8(output).unwrap(), kept);
            }
        }
    }
}
