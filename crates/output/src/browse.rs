//! Reading by offset, for fronts that word their own pages and cuts. The output must be under its
//! cap.

use std::io::{self, BufRead};
use std::ops::Range;

use crate::Reader;
use crate::position::Position;

/// How much of a matching line is shown.
const MATCH_BYTES: usize = 400;

pub struct Ends {
    pub head: String,
    pub tail: String,
    pub head_last_line: usize,
    pub tail_first_line: usize,
    pub total_lines: usize,
}

impl Reader {
    pub fn size(&self) -> usize {
        self.end.offset
    }

    /// The output must be longer than `head` and `tail` bytes together.
    pub fn ends(&self, head: usize, tail: usize) -> io::Result<Ends> {
        let head_end = self.head_end(Position::default(), head)?;
        let tail_start = self.tail_start(tail)?;
        Ok(Ends {
            head: self.text(0..head_end.offset)?,
            tail: self.text(tail_start.offset..self.size())?,
            head_last_line: head_end.last_line(),
            tail_first_line: tail_start.next_line(),
            total_lines: self.end.last_line(),
        })
    }

    /// At most `length` bytes from `offset`, ending at a line's end where one is near.
    pub fn page(&self, offset: usize, length: usize) -> io::Result<(String, Range<usize>)> {
        let is_last = offset + length >= self.size();
        let end = if is_last {
            self.size()
        } else {
            self.head_end(
                Position {
                    offset,
                    ..Position::default()
                },
                length,
            )?
            .offset
        };
        Ok((
            self.text(offset..end)?
                .trim_start_matches('\u{fffd}')
                .into(),
            offset..end,
        ))
    }

    /// The first, or the last, line that starts `within` and holds `text`, with its offset.
    pub fn find(
        &self,
        text: &str,
        within: Range<usize>,
        last: bool,
    ) -> io::Result<Option<(usize, String)>> {
        let finder = memchr::memmem::Finder::new(text);
        let mut offset = 0;
        let mut found = None;
        for line in self.stream(0..self.size()).split(b'\n') {
            let line = line?;
            if offset >= within.end || (found.is_some() && !last) {
                break;
            }
            if let Some(place) = finder.find(&line).filter(|_| offset >= within.start) {
                let from = place.saturating_sub(MATCH_BYTES / 2);
                found = Some((
                    offset,
                    String::from_utf8_lossy(&line[from..line.len().min(from + MATCH_BYTES)])
                        .into_owned(),
                ));
            }
            offset += line.len() + 1;
        }
        Ok(found)
    }
}
