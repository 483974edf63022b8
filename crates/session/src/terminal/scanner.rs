//! Picks out of the output the few escape sequences that the driver acts on.

use memchr::memchr;

const MAX_MARK: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Piece<'a> {
    /// Any other bytes.
    Text(&'a [u8]),
    Sequence(Sequence, &'a [u8]),
    /// What a prompt of ours says.
    Mark(&'a str),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sequence {
    BracketedPaste(bool),
    AlternateScreen(bool),
    CursorHome,
    CursorDown,
    CursorQuery,
    IdentityQuery,
}

const SEQUENCES: &[(&[u8], Sequence)] = &[
    (b"\x1b[?2004h", Sequence::BracketedPaste(true)),
    (b"\x1b[?2004l", Sequence::BracketedPaste(false)),
    (b"\x1b[?1049h", Sequence::AlternateScreen(true)),
    (b"\x1b[?1049l", Sequence::AlternateScreen(false)),
    (b"\x1b[H", Sequence::CursorHome),
    (b"\x1b[1B", Sequence::CursorDown),
    (b"\x1b[6n", Sequence::CursorQuery),
    (b"\x1b[c", Sequence::IdentityQuery),
    (b"\x1b[0c", Sequence::IdentityQuery),
];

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
        let opening = format!("\x1b{};", self.mark).into_bytes();
        let mut plain = 0;
        while let Some(start) = memchr(0x1b, &rest[plain..]).map(|place| plain + place) {
            let here = &rest[start..];
            let inside = here
                .strip_prefix(&opening[..])
                .map(|inside| &inside[..inside.len().min(MAX_MARK)]);
            let (piece, length) = if let Some((text, sequence)) =
                SEQUENCES.iter().find(|(text, _)| here.starts_with(text))
            {
                (Piece::Sequence(*sequence, text), text.len())
            } else if let Some(end) = inside.and_then(|inside| memchr(0x07, inside)) {
                (
                    Piece::Mark(str::from_utf8(&here[opening.len()..][..end]).unwrap_or_default()),
                    opening.len() + end + 1,
                )
            } else if inside.is_some_and(|inside| inside.len() < MAX_MARK)
                || opening.starts_with(here)
                || SEQUENCES.iter().any(|(text, _)| text.starts_with(here))
            {
                self.partial = here.to_vec();
                rest = &rest[..start];
                break;
            } else {
                plain = start + 1;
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
