//! Numbered lines as data, for a front that lays them out itself.

use std::io::{self, BufRead, Read};

use regex::bytes::{Regex, RegexBuilder};

use crate::position::Position;
use crate::select::{excerpt, search_line};
use crate::{Ends, Error, Reader};

const MOST_LINES: usize = 1000;
const MOST_BYTES: usize = 512 << 10;
/// A longer line is cut short. A search looks through all of it.
const LINE_BYTES: usize = 64 << 10;

/// One page of an output, or of the lines in it that match.
#[derive(Default)]
pub struct Lines {
    /// Each with its number, which counts from 1.
    pub numbered: Vec<(usize, String)>,
    /// Where the next page starts, if there is one.
    pub next: Option<usize>,
    pub total: usize,
    /// How many lines match, on this page and those after it.
    pub matches: usize,
    /// Says which lines are no longer kept, if any.
    pub missing: Option<String>,
    bytes: usize,
}

impl Reader {
    /// The page that starts at line `first`. With `containing`, it has only the lines with that
    /// text, in any case.
    pub fn lines(&self, first: usize, containing: Option<&str>) -> Result<Lines, Error> {
        let literal = |text| {
            RegexBuilder::new(&regex::escape(text))
                .case_insensitive(true)
                .build()
        };
        let pattern = containing.map(literal).transpose()?;
        let mut lines = Lines {
            total: self.end.last_line(),
            missing: self.gap.map(|gap| self.describe(gap)),
            ..Lines::default()
        };
        let head = (
            Position::default(),
            self.gap.map_or(self.end, |gap| gap.from),
        );
        let tail = self.gap.map(|gap| (gap.to, self.end));
        for (from, to) in [head].into_iter().chain(tail) {
            let stream = self.stream(from.offset..to.offset);
            let numbers = from.next_line()..=to.last_line();
            lines.scan(stream, numbers, first, pattern.as_ref())?;
        }
        Ok(lines)
    }

    /// As [`ends`](Self::ends), for any output. One that fits is all in the head.
    pub fn whole_or_ends(&self, head: usize, tail: usize) -> io::Result<Ends> {
        if self.gap.is_some() || self.size() > head + tail {
            return self.ends(head, tail);
        }
        Ok(Ends::whole(self.text(0..self.size())?))
    }
}

impl Ends {
    /// All of `text` is the head.
    pub fn whole(text: String) -> Self {
        let total_lines = text.lines().count();
        Self {
            head: text,
            tail: String::new(),
            head_last_line: total_lines,
            tail_first_line: total_lines + 1,
            total_lines,
        }
    }
}

impl Lines {
    fn scan(
        &mut self,
        mut stream: impl BufRead,
        numbers: impl Iterator<Item = usize>,
        first: usize,
        pattern: Option<&Regex>,
    ) -> io::Result<()> {
        let mut buffer = Vec::new();
        for number in numbers {
            buffer.clear();
            if number < first {
                stream.skip_until(b'\n')?;
            } else if let Some(pattern) = pattern {
                if let Some(start) = search_line(&mut stream, pattern, &mut buffer)? {
                    self.matches += 1;
                    self.add(number, || excerpt(&buffer, start));
                }
            } else if self.next.is_some() {
                break;
            } else {
                let text = read_line(&mut stream, &mut buffer)?;
                self.add(number, || text);
            }
        }
        Ok(())
    }

    fn add(&mut self, number: usize, text: impl FnOnce() -> String) {
        if self.numbered.len() == MOST_LINES || self.bytes >= MOST_BYTES {
            self.next.get_or_insert(number);
            return;
        }
        let text = text();
        self.bytes += text.len();
        self.numbered.push((number, text));
    }
}

fn read_line(stream: &mut impl BufRead, buffer: &mut Vec<u8>) -> io::Result<String> {
    let read = stream.take(LINE_BYTES as u64).read_until(b'\n', buffer)?;
    let has_ended = buffer.pop_if(|byte| *byte == b'\n').is_some() || read < LINE_BYTES;
    let mut text: String = buffer.utf8_chunks().map(|chunk| chunk.valid()).collect();
    // One byte may be only the line's end.
    if !has_ended && stream.skip_until(b'\n')? > 1 {
        text += " [… the line goes on]";
    }
    Ok(text)
}
