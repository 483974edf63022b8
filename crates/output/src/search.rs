//! Finds the first line that matches a pattern, among those that a reader has not seen.

use std::fmt;
use std::io::{self, BufRead, Read};

use regex::bytes::Regex;

use crate::erased::ErasedLine;
use crate::position::{Gap, Position};
use crate::select::{excerpt, search_line};
use crate::{Error, Mark, Reader};

/// How much of a line that was seen in part is searched again, along with its rest.
pub(crate) const LOOK_BACK: usize = 1024;

/// A regular expression for one line.
#[derive(Clone)]
pub struct Pattern(Regex);

impl Pattern {
    pub fn new(text: &str) -> Result<Self, Error> {
        Ok(Self(Regex::new(text)?))
    }

    pub fn matches(&self, line: &str) -> bool {
        self.0.is_match(line.as_bytes())
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// A line that matches.
#[derive(Clone)]
pub struct Found {
    /// The line, or the part of a long one that is around the match.
    pub text: String,
    /// It counts from 1.
    pub number: usize,
    /// It has its newline.
    pub is_whole: bool,
    /// It has been drawn over since.
    pub is_erased: bool,
    /// Where the stretch begins, if it is in one that a preview left out.
    pub left_out_since: Option<Mark>,
    /// Just after the line.
    pub end: Mark,
}

/// A snapshot of the unseen text, to be searched without holding the output.
pub struct Search {
    pub(crate) reader: Reader,
    pub(crate) left_out: Vec<Gap>,
    pub(crate) erased: Vec<ErasedLine>,
    pub(crate) from: Position,
    pub(crate) end: Mark,
}

impl Search {
    /// About how many bytes it covers.
    pub fn size(&self) -> usize {
        let stretches = self.left_out.iter().copied().chain([self.last_stretch()]);
        let lengths = stretches.map(|gap| gap.to.offset.saturating_sub(gap.from.offset));
        lengths.sum()
    }

    /// Where the text ended when the snapshot was taken.
    pub fn end(&self) -> Mark {
        self.end.clone()
    }

    /// Blocks on the file. The line with the number `except` does not count.
    pub fn find(&self, pattern: &Pattern, except: Option<usize>) -> Result<Option<Found>, Error> {
        for stretch in &self.left_out {
            if let Some(found) = self.find_in(*stretch, pattern, except)? {
                return Ok(Some(Found {
                    // More of the output follows, so this line will not grow.
                    is_whole: true,
                    left_out_since: Some(self.end.moved_to(stretch.from)),
                    ..found
                }));
            }
        }
        let standing = self.find_in(self.last_stretch(), pattern, except)?;
        Ok(standing.or_else(|| self.find_erased(pattern, except)))
    }

    /// All the text counts as seen with it, as no line that stands matches.
    fn find_erased(&self, pattern: &Pattern, except: Option<usize>) -> Option<Found> {
        let mut lines = self.erased.iter();
        lines.find_map(|line| {
            let text = line.text.as_bytes();
            let found = pattern
                .0
                .find(text)
                .filter(|_| except != Some(line.number))?;
            let mut end = self.end();
            end.erased = line.serial + 1;
            Some(Found {
                text: excerpt(text, found.start()),
                number: line.number,
                is_whole: true,
                is_erased: true,
                left_out_since: None,
                end,
            })
        })
    }

    fn last_stretch(&self) -> Gap {
        Gap {
            from: self.from,
            to: self.reader.end,
        }
    }

    fn find_in(
        &self,
        stretch: Gap,
        pattern: &Pattern,
        except: Option<usize>,
    ) -> io::Result<Option<Found>> {
        let end = self.reader.end;
        let past_the_end = Gap {
            from: end,
            to: stretch.to,
        };
        let dropped = self.reader.gap.unwrap_or(Gap { from: end, to: end });
        for kept in stretch.without(past_the_end) {
            for part in kept.without(dropped) {
                if let Some(found) = self.scan(part, pattern, except)? {
                    return Ok(Some(found));
                }
            }
        }
        Ok(None)
    }

    fn scan(
        &self,
        part: Gap,
        pattern: &Pattern,
        except: Option<usize>,
    ) -> io::Result<Option<Found>> {
        let mut seen = self.seen_of_first_line(part.from)?;
        let range = part.from.offset - seen..part.to.offset;
        let mut stream = self.reader.stream(range.clone()).take(range.len() as u64);
        let mut line = Vec::new();
        let mut number = part.from.next_line();
        while !stream.fill_buf()?.is_empty() {
            line.clear();
            let start = search_line(&mut stream, &pattern.0, &mut line)?;
            let is_new = |found: regex::bytes::Match<'_>| found.end() > seen;
            let counts = |_: &usize| {
                except != Some(number) && (seen == 0 || pattern.0.find_iter(&line).any(is_new))
            };
            if let Some(start) = start.filter(counts) {
                let offset = range.end - stream.limit() as usize;
                let is_whole = offset < range.end || !part.to.mid_line;
                let end = Position {
                    offset,
                    newlines: number - usize::from(!is_whole),
                    mid_line: !is_whole,
                };
                return Ok(Some(Found {
                    text: excerpt(&line, start),
                    number,
                    is_whole,
                    is_erased: false,
                    left_out_since: None,
                    end: self.end.moved_to(end),
                }));
            }
            seen = 0;
            number += 1;
        }
        Ok(None)
    }

    /// How many bytes of the line around `from` lie before it.
    fn seen_of_first_line(&self, from: Position) -> io::Result<usize> {
        if !from.mid_line {
            return Ok(0);
        }
        let dropped_until = self.reader.gap.map(|gap| gap.to.offset);
        let kept_from = dropped_until.filter(|offset| *offset <= from.offset);
        let start = from.offset.saturating_sub(LOOK_BACK);
        let before = self
            .reader
            .bytes(start.max(kept_from.unwrap_or(0))..from.offset)?;
        Ok(before.len() - memchr::memrchr(b'\n', &before).map_or(0, |place| place + 1))
    }
}
