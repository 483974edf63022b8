//! Decodes bytes and parses escape sequences into screen operations.
//!
//! The `vte` crate hides whether it is inside a sequence, which both the bulk path and giving up on
//! an unterminated string need to know.

use wide::u8x16;

use crate::screen::Screen;

/// An OSC or DCS string longer than this has lost its terminator.
const MAX_STRING_CHARS: usize = 8192;
const REPLACEMENT: &str = "\u{fffd}";

/// The text that a terminal of unlimited width would show for `bytes`.
pub fn clean(bytes: &[u8]) -> String {
    let mut cleaner = Cleaner::default();
    cleaner.write(bytes);
    cleaner.finish()
}

/// Bytes in, terminal-clean text out. Any split of the same bytes gives the same text.
#[derive(Default)]
pub struct Cleaner {
    pub(crate) screen: Screen,
    state: State,
    /// The first bytes of a character whose rest has not arrived.
    partial: Vec<u8>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Ground,
    Escape,
    EscapeIntermediate,
    /// Inside the first parameter, which is the only one that the supported commands have.
    Csi(u16),
    CsiIgnored,
    String {
        chars: usize,
    },
}

impl Cleaner {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn write(&mut self, mut bytes: &[u8]) {
        while !self.partial.is_empty()
            && let Some((&next, rest)) = bytes.split_first()
        {
            let mut joined = std::mem::take(&mut self.partial);
            joined.push(next);
            self.decode(&joined);
            bytes = rest;
        }
        self.decode(bytes);
    }

    /// Removes and returns the text that no later input can redraw.
    pub fn take_settled(&mut self) -> String {
        let text = &mut self.screen.text;
        let end = text.window_start();
        let settled = text.slice(text.start.offset..end).to_owned();
        text.forget_before(end);
        settled
    }

    /// All the text not yet taken.
    pub fn finish(mut self) -> String {
        self.abandon_sequence();
        self.screen.text.recent
    }

    pub(crate) fn fresh_line(&mut self) {
        self.abandon_sequence();
        self.screen.fresh_line();
    }

    fn abandon_sequence(&mut self) {
        if !std::mem::take(&mut self.partial).is_empty() {
            self.parse(REPLACEMENT);
        }
        self.state = State::Ground;
    }

    fn decode(&mut self, bytes: &[u8]) {
        // Several times faster than `utf8_chunks` on valid text.
        if let Ok(text) = str::from_utf8(bytes) {
            return self.parse(text);
        }
        let mut chunks = bytes.utf8_chunks().peekable();
        while let Some(chunk) = chunks.next() {
            self.parse(chunk.valid());
            match str::from_utf8(chunk.invalid()) {
                Ok(_) => {}
                Err(error) if error.error_len().is_none() && chunks.peek().is_none() => {
                    self.partial = chunk.invalid().to_vec();
                }
                Err(_) => self.parse(REPLACEMENT),
            }
        }
    }

    fn parse(&mut self, mut text: &str) {
        loop {
            if self.state == State::Ground {
                let (plain, rest) = text.split_at(plain_len(text.as_bytes()));
                self.screen.print(plain);
                // The newline returns the cursor anyway, and this keeps terminal output on the
                // appending path.
                if rest.starts_with("\r\n") {
                    text = &rest[1..];
                    continue;
                }
                text = rest;
            }
            let mut chars = text.chars();
            let Some(character) = chars.next() else {
                return;
            };
            self.state = self.step(character);
            text = chars.as_str();
        }
    }

    fn step(&mut self, character: char) -> State {
        match (self.state, character) {
            (_, '\x1b') => State::Escape,
            (State::String { .. }, '\x07' | '\u{9c}' | '\x18' | '\x1a') => State::Ground,
            (State::String { chars }, _) if character != '\n' && chars < MAX_STRING_CHARS => {
                State::String { chars: chars + 1 }
            }
            (State::Escape, '[') => State::Csi(0),
            (State::Escape, ']' | 'P' | 'X' | '^' | '_') => State::String { chars: 0 },
            (State::Escape, '7' | '8') => self.command(character, 0),
            (State::CsiIgnored, 'H') => self.command('H', 0),
            (State::Escape, 'M') => self.command('A', 1),
            (State::Escape | State::EscapeIntermediate, ' '..='/') => State::EscapeIntermediate,
            (State::Csi(value), '0'..='9') => State::Csi(
                value
                    .saturating_mul(10)
                    .saturating_add(u16::from(character as u8 - b'0')),
            ),
            (State::Csi(_) | State::CsiIgnored, ' '..='?') => State::CsiIgnored,
            (State::Csi(value), '@'..='~') => self.command(character, value.into()),
            (State::Escape | State::EscapeIntermediate | State::CsiIgnored, '0'..='~') => {
                State::Ground
            }
            _ => {
                match character {
                    '\r' => self.screen.go_to_column(0),
                    '\x08' => self.screen.left(1),
                    _ if character.is_control() && !matches!(character, '\n' | '\t') => {}
                    _ => self.screen.print(character.encode_utf8(&mut [0; 4])),
                }
                State::Ground
            }
        }
    }

    fn command(&mut self, command: char, value: usize) -> State {
        let screen = &mut self.screen;
        let count = value.max(1);
        match (command, value) {
            ('7', _) => screen.save(),
            ('8', _) => screen.restore(),
            ('H', _) => screen.jump(),
            ('@', _) => screen.insert_blanks(count),
            ('A', _) => screen.up(count, screen.column()),
            ('B', _) => screen.down(count, screen.column()),
            ('C', _) => screen.go_to_column(screen.column() + count),
            ('D', _) => screen.left(count),
            ('E', _) => screen.down(count, 0),
            ('F', _) => screen.up(count, 0),
            ('G' | '`', _) => screen.go_to_column(count - 1),
            ('J', 0) => screen.erase_below(),
            // A cleared screen stays in the scrollback.
            ('J', 2) => screen.fresh_line(),
            ('K', 0) => screen.erase_right(),
            ('K', 1 | 2) => screen.erase_left(value == 2),
            ('P', _) => screen.delete(count),
            _ => {}
        }
        State::Ground
    }
}

/// How many leading bytes can be printed as they are.
fn plain_len(bytes: &[u8]) -> usize {
    const BLOCK: usize = 16;
    let (blocks, rest) = bytes.as_chunks::<BLOCK>();
    // Padded with a control, at which the search ends.
    let last = || std::array::from_fn(|index| rest.get(index).copied().unwrap_or(0));
    let mut length = 0;
    for block in blocks {
        if let Some(place) = first_special(*block) {
            return length + place;
        }
        length += BLOCK;
    }
    length + first_special(last()).unwrap_or(rest.len())
}

/// With explicit vectors, as a build for size does not make them of a loop.
fn first_special(block: [u8; 16]) -> Option<usize> {
    let block = u8x16::from_array(block);
    let is = |byte: u8| block.simd_eq(u8x16::splat(byte));
    let is_control = block.min(u8x16::splat(0x1f)).simd_eq(block);
    // 0xc2 starts the C1 controls.
    let special = (is_control & !(is(b'\n') | is(b'\t'))) | is(0x7f) | is(0xc2);
    special
        .to_bitmask()
        .lowest_one()
        .map(|place| place as usize)
}
