//! Picks out of the output the few escape sequences that the driver acts on.

use memchr::memchr;

use super::escapes::{Extent, extent};
use super::queries::Query;

#[derive(Debug, PartialEq)]
pub enum Piece<'a> {
    /// Any other bytes.
    Text(&'a [u8]),
    Sequence(Sequence, &'a [u8]),
    /// What a prompt of ours says.
    Mark(&'a str),
}

#[derive(Debug, PartialEq)]
pub enum Sequence {
    BracketedPaste(bool),
    AlternateScreen(bool),
    /// Line editors switch the cursor keys' mode on while they read.
    Keypad(bool),
    LineDrawing(bool),
    CursorHome,
    CursorDown,
    BackTab,
    /// Our emulator knows it only by this other spelling.
    Respelled(&'static [u8]),
    Query(Query),
}

impl Sequence {
    fn parse(bytes: &[u8]) -> Option<Self> {
        Some(match &bytes[1..] {
            b"[?2004h" => Self::BracketedPaste(true),
            b"[?2004l" => Self::BracketedPaste(false),
            b"[?1049h" | b"[?1047h" | b"[?47h" => Self::AlternateScreen(true),
            b"[?1049l" | b"[?1047l" | b"[?47l" => Self::AlternateScreen(false),
            b"[?1h" => Self::Keypad(true),
            b"[?1l" => Self::Keypad(false),
            b"(0" => Self::LineDrawing(true),
            b"(B" => Self::LineDrawing(false),
            b"[H" => Self::CursorHome,
            b"[1B" => Self::CursorDown,
            b"[Z" => Self::BackTab,
            b"E" => Self::Respelled(b"\r\n"),
            b"D" => Self::Respelled(b"\n"),
            b"[s" => Self::Respelled(b"\x1b7"),
            b"[u" => Self::Respelled(b"\x1b8"),
            _ => Self::Query(Query::parse(bytes)?),
        })
    }
}

pub struct Scanner {
    /// A mark is ESC, this, `;`, its text and BEL. The random part keeps a printed transcript from
    /// imitating one.
    pub mark: String,
    partial: Vec<u8>,
}

impl Scanner {
    pub fn new(nonce: u32) -> Self {
        Self {
            mark: format!("]7770;{nonce}"),
            partial: Vec::new(),
        }
    }

    pub fn scan(&mut self, bytes: &[u8], mut found: impl FnMut(Piece<'_>)) {
        let mut joined = std::mem::take(&mut self.partial);
        let mut rest = bytes;
        if !joined.is_empty() {
            joined.extend_from_slice(bytes);
            rest = &joined;
        }
        let mut plain = 0;
        while let Some(start) = memchr(0x1b, &rest[plain..]).map(|place| plain + place) {
            let here = &rest[start..];
            let (piece, length) = match extent(here) {
                Extent::Whole(length) => (self.recognise(&here[..length]), length),
                Extent::Broken => (None, 1),
                Extent::Partial => {
                    self.partial = here.to_vec();
                    rest = &rest[..start];
                    break;
                }
            };
            let Some(piece) = piece else {
                plain = start + length;
                continue;
            };
            if start > 0 {
                found(Piece::Text(&rest[..start]));
            }
            found(piece);
            rest = &here[length..];
            plain = 0;
        }
        if !rest.is_empty() {
            found(Piece::Text(rest));
        }
    }

    fn recognise<'a>(&self, sequence: &'a [u8]) -> Option<Piece<'a>> {
        let Some(inside) = sequence[1..].strip_prefix(self.mark.as_bytes()) else {
            return Some(Piece::Sequence(Sequence::parse(sequence)?, sequence));
        };
        let text = inside.strip_prefix(b";")?.strip_suffix(b"\x07")?;
        Some(Piece::Mark(str::from_utf8(text).ok()?))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn transcript(bytes: &[u8], size: usize) -> Vec<u8> {
        let mut scanner = Scanner::new(1);
        let mut seen = Vec::new();
        for chunk in bytes.chunks(size) {
            scanner.scan(chunk, |piece| match piece {
                Piece::Text(text) => seen.extend(text),
                other => seen.extend(format!("<{other:?}>").bytes()),
            });
        }
        [seen, scanner.partial].concat()
    }

    const PARTS: &[&str] = &[
        "a",
        "\x1b",
        "[",
        "H",
        "?2004",
        "h",
        "\x1b[6n",
        "\x1b]7770;1;",
        "\x07",
        "\x1b]11;?",
        "\\",
        "(0",
        "\n",
    ];

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Default::default()
        })]

        #[test]
        fn any_split_gives_the_same_pieces(
            parts in prop::collection::vec(prop::sample::select(PARTS), 1..60),
            size in 1..20usize,
        ) {
            let bytes = parts.concat().into_bytes();
            prop_assert_eq!(transcript(&bytes, size), transcript(&bytes, bytes.len()));
        }
    }
}
