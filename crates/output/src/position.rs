//! Places in the clean text, counted as if nothing had been dropped.

use std::fmt;

use bytesize::ByteSize;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Position {
    pub offset: usize,
    pub newlines: usize,
    pub mid_line: bool,
}

impl Position {
    pub fn after(self, text: &[u8]) -> Self {
        Self {
            offset: self.offset + text.len(),
            newlines: self.newlines + memchr::memchr_iter(b'\n', text).count(),
            mid_line: text.last().map_or(self.mid_line, |&byte| byte != b'\n'),
        }
    }

    /// The line of the byte after this place.
    pub fn next_line(self) -> usize {
        self.newlines + 1
    }

    /// The line of the byte before this place.
    pub fn last_line(self) -> usize {
        self.newlines + usize::from(self.mid_line)
    }
}

/// A stretch of text that is missing from a file or a preview. Displays as its line numbers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Gap {
    pub from: Position,
    pub to: Position,
}

impl Gap {
    /// What is left of it on each side of `other`.
    pub fn without(self, other: Self) -> impl Iterator<Item = Self> {
        let offset = |position: &Position| position.offset;
        let before = Self {
            to: std::cmp::min_by_key(self.to, other.from, offset),
            ..self
        };
        let after = Self {
            from: std::cmp::max_by_key(self.from, other.to, offset),
            ..self
        };
        let parts = [before, after].into_iter();
        parts.filter(|part| part.from.offset < part.to.offset)
    }

    pub fn size(self) -> impl fmt::Display {
        ByteSize((self.to.offset - self.from.offset) as u64)
            .display()
            .si()
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let first = self.from.next_line();
        let last = self.to.last_line();
        if first != last {
            write!(f, "lines {first}-{last}")
        } else if self.from.mid_line || self.to.mid_line {
            write!(f, "part of line {first}")
        } else {
            write!(f, "line {first}")
        }
    }
}
