//! Line ranges and searches, streamed in bounded memory.

use std::io::{self, BufRead, Read};
use std::ops::RangeInclusive;

use regex::bytes::Regex;

use crate::position::Position;
use crate::{Error, LineRange, Reader};

/// A longer line is searched a piece at a time.
const PIECE_BYTES: usize = 256 * 1024;
/// How much the pieces overlap: the longest match that is sure to be found across two of them.
const OVERLAP: usize = 4096;
/// How much of a matching line is shown on each side of the match's start.
const CONTEXT: usize = 200;
/// Room for the line that says how to go on.
const FOOTER_BYTES: usize = 128;

impl Reader {
    /// The chosen `lines` as they are, or those of them that match `grep` as `N: text`. Bracketed
    /// lines say what is missing and, past `budget` bytes, how to go on.
    pub fn select(
        &self,
        lines: Option<LineRange>,
        grep: Option<&str>,
        budget: usize,
    ) -> Result<String, Error> {
        let pattern = grep.map(Regex::new).transpose()?;
        let total = self.end.last_line();
        if total == 0 {
            return Ok("[no output]\n".to_owned());
        }
        let wanted = lines.map_or(1..=total, |lines| lines.within(total));
        let first = *wanted.start();
        let last = *wanted.end();
        if wanted.is_empty() {
            return Ok(format!(
                "[line {first} is past the end: the output has {}]\n",
                counted(total, "line")
            ));
        }
        let mut page = Page {
            pattern,
            wanted,
            budget,
            rows: Vec::new(),
            len: 0,
            found: 0,
        };
        page.scan(
            self,
            Position::default(),
            self.gap.map_or(self.end, |gap| gap.from),
        )?;
        if let Some(gap) = self.gap {
            if first <= gap.to.last_line() && gap.from.next_line() <= last {
                page.add(
                    gap.from.next_line().max(first),
                    format!("[… {}]\n", self.describe(gap)),
                    true,
                );
            }
            page.scan(self, gap.to, self.end)?;
        }
        Ok(page.finish(total))
    }
}

struct Row {
    line: usize,
    text: String,
    is_note: bool,
}

struct Page {
    pattern: Option<Regex>,
    wanted: RangeInclusive<usize>,
    budget: usize,
    /// Ends with the first row that passes the budget.
    rows: Vec<Row>,
    len: usize,
    found: usize,
}

impl Page {
    fn is_full(&self) -> bool {
        self.len > self.budget
    }

    fn add(&mut self, line: usize, text: String, is_note: bool) {
        if !self.is_full() {
            self.len += text.len();
            self.rows.push(Row {
                line,
                text,
                is_note,
            });
        }
    }

    fn scan(&mut self, reader: &Reader, from: Position, to: Position) -> io::Result<()> {
        if to.last_line() < *self.wanted.start() || from.offset == to.offset {
            return Ok(());
        }
        let mut stream = reader.stream(from.offset..to.offset);
        let mut buffer = Vec::new();
        for line in from.next_line()..=to.last_line().min(*self.wanted.end()) {
            buffer.clear();
            if line < *self.wanted.start() {
                stream.skip_until(b'\n')?;
            } else if let Some(pattern) = &self.pattern {
                // Goes on when the page is full, to count the matches that remain.
                if let Some(start) = search_line(&mut stream, pattern, &mut buffer)? {
                    self.found += 1;
                    if !self.is_full() {
                        self.add(
                            line,
                            format!("{line}: {}\n", excerpt(&buffer, start)),
                            false,
                        );
                    }
                }
            } else if self.is_full() {
                break;
            } else {
                (&mut stream)
                    .take((self.budget as u64).saturating_add(1))
                    .read_until(b'\n', &mut buffer)?;
                self.add(line, String::from_utf8_lossy(&buffer).into_owned(), false);
            }
        }
        Ok(())
    }

    fn finish(mut self, total: usize) -> String {
        let first = *self.wanted.start();
        let last = *self.wanted.end();
        let footer = if self.is_full() {
            self.trim()
        } else if self.pattern.is_some() && self.found == 0 {
            format!("[no match in lines {first}-{last} of {total}]\n")
        } else {
            String::new()
        };
        let mut text = String::new();
        for piece in self
            .rows
            .iter()
            .map(|row| &row.text)
            .chain([&footer])
            .filter(|piece| !piece.is_empty())
        {
            if !text.is_empty() && !text.ends_with('\n') {
                text.push('\n');
            }
            text += piece;
        }
        text
    }

    /// Makes room for the footer, and returns it. One row always stays, so that going on makes
    /// progress.
    fn trim(&mut self) -> String {
        let room = self.budget.saturating_sub(FOOTER_BYTES);
        let mut next = self.rows[0].line + 1;
        while self.len > room
            && let [_, .., row] = &self.rows[..]
        {
            (self.len, next) = (self.len - row.text.len(), row.line);
            self.rows.pop();
        }
        let mut notes = Vec::new();
        if let [
            Row {
                line,
                text,
                is_note: false,
            },
        ] = &mut self.rows[..]
            && self.len > room
        {
            text.truncate(text.floor_char_boundary(room));
            notes.push(format!("line {line} is cut short; grep can look inside it"));
        }
        let last = *self.wanted.end();
        let (remaining, noun) = match self.pattern {
            Some(_) => (
                self.found - self.rows.iter().filter(|row| !row.is_note).count(),
                "more matching line",
            ),
            None => (last + 1 - next, "more line"),
        };
        if remaining > 0 {
            notes.push(format!(
                "{}; continue with lines {next}:{last}",
                counted(remaining, noun)
            ));
        }
        if notes.is_empty() {
            String::new()
        } else {
            format!("[… {}]\n", notes.join("; "))
        }
    }
}

pub(crate) fn excerpt(piece: &[u8], match_start: usize) -> String {
    let start = match_start
        .min(piece.len().saturating_sub(CONTEXT))
        .saturating_sub(CONTEXT);
    let end = piece.len().min(start + 2 * CONTEXT);
    let text: String = piece[start..end]
        .utf8_chunks()
        .map(|chunk| chunk.valid())
        .collect();
    format!(
        "{}{text}{}",
        if start > 0 { "…" } else { "" },
        if end < piece.len() { "…" } else { "" }
    )
}

/// Consumes one line. Returns where its first match starts in `piece`, which is left holding that
/// part of the line.
pub(crate) fn search_line(
    stream: &mut impl BufRead,
    pattern: &Regex,
    piece: &mut Vec<u8>,
) -> io::Result<Option<usize>> {
    let mut from = 0;
    loop {
        let read = stream.take(PIECE_BYTES as u64).read_until(b'\n', piece)?;
        let ended = piece.pop_if(|byte| *byte == b'\n').is_some() || read < PIECE_BYTES;
        // A match near the end of a piece waits for the next, where `$` and `\b` see what follows.
        let found = pattern
            .find_at(piece, from)
            .filter(|found| ended || found.start() < piece.len() - OVERLAP);
        if found.is_some() && !ended {
            stream.skip_until(b'\n')?;
        }
        if found.is_some() || ended {
            return Ok(found.map(|found| found.start()));
        }
        // Text stays before the overlap too: for the excerpt, and so that `^` does not match there.
        from = OVERLAP;
        piece.drain(..piece.len() - 2 * OVERLAP);
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
