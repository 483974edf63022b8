//! Reads lines of JSON in bounded memory.

use std::io;

use tokio::io::{AsyncBufRead, AsyncBufReadExt};

/// Room for a message's id and method.
const MAX_OUTLINE: usize = 4096;

pub enum Line {
    Whole(Vec<u8>),
    /// `outline` is its JSON with every nested value emptied, which leaves its id and method.
    TooLong {
        outline: Vec<u8>,
    },
}

pub struct Lines<R> {
    input: R,
    limit: usize,
    start: Vec<u8>,
    /// Takes over from `start` once the line has passed the limit.
    outliner: Option<Outliner>,
}

impl<R: AsyncBufRead + Unpin> Lines<R> {
    pub fn new(input: R, limit: usize) -> Self {
        Self {
            input,
            limit,
            start: Vec::new(),
            outliner: None,
        }
    }

    /// `None` at the end of the input. Cancel-safe.
    pub async fn next(&mut self) -> io::Result<Option<Line>> {
        loop {
            let buffered = self.input.fill_buf().await?;
            let newline = memchr::memchr(b'\n', buffered);
            let piece = &buffered[..newline.map_or(buffered.len(), |place| place + 1)];
            if self.outliner.is_none() && self.start.len() + piece.len() > self.limit {
                self.outliner
                    .insert(Outliner::default())
                    .feed(&std::mem::take(&mut self.start));
            }
            match &mut self.outliner {
                Some(outliner) => outliner.feed(piece),
                None => self.start.extend_from_slice(piece),
            }
            let length = piece.len();
            self.input.consume(length);
            if newline.is_some() || length == 0 {
                return Ok(self.take_line());
            }
        }
    }

    fn take_line(&mut self) -> Option<Line> {
        match self.outliner.take() {
            Some(Outliner { outline, .. }) => Some(Line::TooLong { outline }),
            None if self.start.is_empty() => None,
            None => Some(Line::Whole(std::mem::take(&mut self.start))),
        }
    }
}

/// Keeps the top level of a JSON text. A parser would need the rest too, and clients differ in
/// whether the id comes before the arguments or after them.
#[derive(Default)]
struct Outliner {
    outline: Vec<u8>,
    depth: usize,
    is_in_string: bool,
    is_escaped: bool,
}

impl Outliner {
    fn feed(&mut self, mut bytes: &[u8]) {
        while let Some((byte, rest)) = bytes.split_first() {
            let was_nested = self.depth > 1;
            self.step(*byte);
            if !(was_nested && self.depth > 1) && self.outline.len() < MAX_OUTLINE {
                self.outline.push(*byte);
            }
            bytes = rest;
            if self.depth > 1 && self.is_in_string && !self.is_escaped {
                bytes = &bytes[memchr::memchr2(b'"', b'\\', bytes).unwrap_or(bytes.len())..];
            }
        }
    }

    fn step(&mut self, byte: u8) {
        match byte {
            _ if self.is_escaped => self.is_escaped = false,
            b'\\' => self.is_escaped = true,
            b'"' => self.is_in_string = !self.is_in_string,
            _ if self.is_in_string => {}
            b'{' | b'[' => self.depth += 1,
            b'}' | b']' => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use tokio::io::BufReader;

    use super::*;

    #[tokio::test]
    async fn a_long_line_keeps_its_top_level_and_spoils_no_other() {
        let nested = json!({"id": 1, "code": "\\\"}]{[".repeat(100), "list": [[1], {"a": "\\"}]});
        let long = json!({"method": "a \"b\" {", "params": nested, "id": 7});
        let text = format!("{long}\n[1]");
        for piece in 1..20 {
            let mut lines = Lines::new(BufReader::with_capacity(piece, text.as_bytes()), 50);
            let Some(Line::TooLong { outline }) = lines.next().await.unwrap() else {
                panic!("it was taken whole");
            };
            let outline: Value = serde_json::from_slice(&outline).unwrap();
            assert_eq!(
                outline,
                json!({"method": "a \"b\" {", "params": {}, "id": 7})
            );
            assert!(matches!(lines.next().await, Ok(Some(Line::Whole(line))) if line == b"[1]"));
            assert!(lines.next().await.unwrap().is_none());
        }
    }
}
