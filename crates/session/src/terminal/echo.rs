//! Takes the echo of one input out of the output, and nothing else.

use memchr::memchr;

use super::knowledge::REDRAWN_PROMPT;

/// With this many other lines before it, the echo is not coming.
const MAX_LINES_BEFORE: usize = 20;

pub struct Echo {
    /// The input's ASCII letters, digits and signs. An echo has them in order, whatever an editor
    /// draws in between.
    wanted: Vec<u8>,
    /// Whether an editor may spread the echo over several lines.
    is_tall: bool,
    phase: Phase,
    held: Vec<u8>,
    lines_before: usize,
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
    RestOfLine,
    Over,
}

impl Echo {
    pub fn expect(input: &str, in_editor: bool, columns: u16) -> Self {
        let wanted = input.bytes().filter(u8::is_ascii_graphic).collect();
        let is_tall = input.contains('\n') || input.len() > usize::from(columns) / 2;
        Self {
            wanted,
            is_tall,
            phase: if in_editor {
                Phase::InEditor
            } else {
                Phase::Matching
            },
            held: Vec::new(),
            lines_before: 0,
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
            return output.extend_from_slice(bytes);
        }
        self.held.extend_from_slice(bytes);
        // Editors redraw the whole line at each key, so an echo can be long. An endless one is not
        // an echo.
        if self.held.len() > (1 << 20) + 1000 * self.wanted.len() {
            self.give_up(output);
        } else if bytes.contains(&b'\n') {
            self.search(output);
        }
    }

    fn search(&mut self, output: &mut Vec<u8>) {
        if self.phase == Phase::UntilEnter
            && let Some(end) = memchr::memmem::find(&self.held, b"\r\r\n")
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
            let starts_right = visible(&self.held[..newline]).next().map(|(_, byte)| byte)
                == self.wanted.first().copied();
            let end = match self.phase {
                Phase::RestOfLine => Some(newline),
                _ if self.is_tall && (starts_right || self.held.contains(&0x1b)) => {
                    let Some(end) = self
                        .match_end(&self.held)
                        .and_then(|end| Some(end + memchr(b'\n', &self.held[end..])?))
                    else {
                        return;
                    };
                    Some(end)
                }
                _ => self
                    .match_end(&self.held[..newline])
                    .filter(|_| starts_right || self.held[..newline].contains(&0x1b))
                    .map(|_| newline),
            };
            self.lines_before += 1;
            match end {
                Some(end) => drop(self.held.drain(..=end)),
                None => output.extend(self.held.drain(..=newline)),
            }
            if end.is_some() || self.lines_before > MAX_LINES_BEFORE {
                self.phase = Phase::Over;
                output.append(&mut self.held);
            }
        }
    }

    fn match_end(&self, bytes: &[u8]) -> Option<usize> {
        let mut shown = visible(bytes);
        self.wanted.iter().try_fold(0, |_, wanted| {
            shown
                .find(|(_, byte)| byte == wanted)
                .map(|(place, _)| place)
        })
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
        self.phase = Phase::Over;
        output.append(&mut self.held);
    }
}

/// Printable ASCII outside escape sequences, with its places.
fn visible(bytes: &[u8]) -> impl Iterator<Item = (usize, u8)> {
    let mut bytes = bytes.iter().copied().enumerate();
    std::iter::from_fn(move || {
        loop {
            match bytes.next()? {
                (_, 0x1b) => match bytes.next()?.1 {
                    b'[' => drop(bytes.find(|(_, byte)| (0x40..0x7f).contains(byte))),
                    b']' => drop(bytes.find(|(_, byte)| [0x07, b'\\'].contains(byte))),
                    b'(' => drop(bytes.next()),
                    _ => {}
                },
                found @ (_, b'!'..=b'~') => return Some(found),
                _ => {}
            }
        }
    })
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
    fn only_the_echo_goes_however_the_bytes_are_split() {
        for (input, bytes, kept) in [
            ("1", "1\r\n1\r\n", "1\r\n"),
            ("1", "tick 1\r\n1\r\n2\r\n", "tick 1\r\n2\r\n"),
            ("x + y", "\x1b[31mx\x1b[0m + \ry\r\r\nout\r\n", "out\r\n"),
            ("", "\r\nout\r\n", "out\r\n"),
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
