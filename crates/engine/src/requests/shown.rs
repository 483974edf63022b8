//! A task's text, pictures and HTML in their order, with long text folded, for a person's page.

use std::ops::Range;
use std::path::Path;

use repld_output::{Ends, Mark, Reader};

use crate::api::{FoldedText, Piece, Shown};
use crate::tasks::Task;

/// This much is read from memory, so no file is opened for it.
const SHORT_BYTES: usize = 4096;
/// How much is read at each end of an output that is only text.
const END_BYTES: usize = 48 << 10;
/// The same, where text may lie between pictures.
const WIDE_END_BYTES: usize = 256 << 10;
const MOST_UNFOLDED: usize = 32;
const HEAD_LINES: usize = 8;
const TAIL_LINES: usize = 22;
const LINE_BYTES: usize = 2000;

/// Taken under the lock, and read without it.
pub struct Unread {
    text: Source,
    lines: usize,
    /// Those that have a file.
    pieces: Vec<Piece>,
}

enum Source {
    Short(String),
    Long(Box<Reader>),
}

impl Unread {
    pub fn of(task: &mut Task) -> Self {
        let mut pieces = task.transcript().pieces();
        pieces.retain(|piece| piece.image.is_some() || piece.html.is_some());
        let start = Mark::default();
        let output = task.transcript_mut().output_mut();
        let text = if output.unseen_bytes(&start) <= SHORT_BYTES {
            Source::Short(output.preview_without_path(&start, SHORT_BYTES))
        } else {
            Source::Long(Box::new(output.reader()))
        };
        let lines = output.lines_after(0);
        Self {
            text,
            lines,
            pieces,
        }
    }

    pub fn read(self) -> Vec<Shown> {
        let bytes = if self.pieces.is_empty() {
            END_BYTES
        } else {
            WIDE_END_BYTES
        };
        let ends = match self.text {
            Source::Short(text) => Ends::whole(text),
            Source::Long(reader) => reader
                .whole_or_ends(bytes, bytes)
                .unwrap_or_else(|error| Ends::whole(format!("[cannot be read: {error}]"))),
        };
        lay_out(&Known::of(&ends), self.lines, &self.pieces)
    }
}

fn lay_out(known: &Known<'_>, total: usize, pieces: &[Piece]) -> Vec<Shown> {
    let mut shown = Vec::new();
    let mut done = 0;
    for piece in pieces {
        let start = piece.line.max(done).min(total);
        shown.extend(known.fold(done..start).map(Shown::Text));
        done = start;
        if let Some(path) = &piece.image {
            let name = file_name(path);
            shown.push(Shown::Image { name });
        } else if let Some(path) = &piece.html {
            done = (start + piece.lines).min(total);
            shown.push(Shown::Html {
                name: file_name(path),
                text: known.fold(start..done),
            });
        }
    }
    shown.extend(known.fold(done..total).map(Shown::Text));
    shown
}

fn file_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default();
    name.to_string_lossy().into()
}

/// The lines at the two ends of an output. They count from 0 here.
struct Known<'a> {
    head: Vec<&'a str>,
    tail: Vec<&'a str>,
    tail_start: usize,
    /// The line in which the head stops short of its end, if it does.
    broken: Option<usize>,
}

impl<'a> Known<'a> {
    fn of(ends: &'a Ends) -> Self {
        let head: Vec<&str> = ends.head.lines().collect();
        let is_broken = !ends.tail.is_empty() && !ends.head.ends_with('\n');
        Self {
            broken: head.len().checked_sub(1).filter(|_| is_broken),
            head,
            tail: ends.tail.lines().collect(),
            tail_start: ends.tail_first_line - 1,
        }
    }

    fn line(&self, number: usize) -> Option<&'a str> {
        let in_tail = || self.tail.get(number.checked_sub(self.tail_start)?);
        self.head.get(number).or_else(in_tail).copied()
    }

    /// `None` if there are no lines.
    fn fold(&self, lines: Range<usize>) -> Option<FoldedText> {
        if lines.is_empty() {
            return None;
        }
        let line = |number| self.line(number);
        let most = match lines.len() {
            ..=MOST_UNFOLDED => MOST_UNFOLDED,
            _ => HEAD_LINES,
        };
        let head: Vec<&str> = lines.clone().take(most).map_while(line).collect();
        let rest = lines.start + head.len()..lines.end;
        let mut tail: Vec<&str> = rest.rev().take(TAIL_LINES).map_while(line).collect();
        tail.reverse();
        let has_long_line = head.iter().chain(&tail).any(|line| line.len() > LINE_BYTES);
        Some(FoldedText {
            first_line: lines.start + 1,
            hidden_lines: lines.len() - head.len() - tail.len(),
            has_cut_line: has_long_line || self.broken.is_some_and(|at| lines.contains(&at)),
            head: join(&head),
            tail: join(&tail),
        })
    }
}

fn join(lines: &[&str]) -> String {
    let shorten = |line: &&str| match line.floor_char_boundary(LINE_BYTES) {
        end if end < line.len() => format!("{}…", &line[..end]),
        _ => (*line).to_owned(),
    };
    lines.iter().map(shorten).collect::<Vec<_>>().join("\n")
}
