//! The part of the clean text that is in memory. Offsets count from the start of the whole text.

use std::ops::Range;

use crate::Secrets;
use crate::erased::Erased;
use crate::position::Position;
use crate::redraws::Redraws;

/// How far from the end text can be redrawn: a large screen of box-drawing characters.
pub(crate) const WINDOW: usize = 32 * 1024;
/// How much of each end stays in memory, so that previews outlive the file.
pub(crate) const KEPT: usize = 4096;

#[derive(Default)]
pub(crate) struct Text {
    /// The first bytes of what lies before `start`.
    pub head: String,
    pub start: Position,
    /// Everything from `start` on.
    pub recent: String,
    /// The earliest change that the file lacks.
    pub unsaved: Option<usize>,
    pub redraws: Redraws,
    pub erased: Erased,
    /// Keeps the window from sliding back when text is erased.
    floor: usize,
    /// A place before which nothing has changed since its lines were counted.
    counted: Option<Position>,
}

impl Text {
    pub fn len(&self) -> usize {
        self.start.offset + self.recent.len()
    }

    pub fn end(&self) -> Position {
        self.position(self.len())
    }

    pub fn position(&self, offset: usize) -> Position {
        self.start
            .after(self.slice(self.start.offset..offset).as_bytes())
    }

    pub fn slice(&self, range: Range<usize>) -> &str {
        &self.recent[range.start - self.start.offset..range.end - self.start.offset]
    }

    /// The first offset that can still change. It depends on the edits made, not on how they were
    /// batched.
    pub fn window_start(&self) -> usize {
        self.floor.max(self.last_bytes(WINDOW))
    }

    /// Where the last `count` bytes in memory begin, less any split character.
    pub fn last_bytes(&self, count: usize) -> usize {
        self.start.offset
            + self
                .recent
                .ceil_char_boundary(self.recent.len().saturating_sub(count))
    }

    /// The start of the line around `offset`, or of the window if the line is longer.
    pub fn line_start(&self, offset: usize) -> usize {
        let first = self.window_start();
        memchr::memrchr(b'\n', self.slice(first..offset).as_bytes())
            .map_or(first, |index| first + index + 1)
    }

    pub fn line_end(&self, offset: usize) -> usize {
        memchr::memchr(b'\n', self.slice(offset..self.len()).as_bytes())
            .map_or(self.len(), |index| offset + index)
    }

    pub fn push(&mut self, text: &str) {
        self.unsaved.get_or_insert(self.len());
        self.recent.push_str(text);
    }

    pub fn replace(&mut self, range: Range<usize>, text: &str) {
        if self.slice(range.clone()) == text {
            return;
        }
        if !self.redraws.covers(range.start) {
            self.redraws
                .record(range.start, self.position(self.line_start(range.start)));
        }
        self.counted.take_if(|known| range.start < known.offset);
        self.floor = self.window_start();
        self.unsaved = Some(
            self.unsaved
                .map_or(range.start, |unsaved| unsaved.min(range.start)),
        );
        self.recent.replace_range(
            range.start - self.start.offset..range.end - self.start.offset,
            text,
        );
    }

    /// The lines that `range` touches are about to be drawn over.
    pub fn keep_lines(&mut self, range: Range<usize>) {
        let mut start = self.line_start(range.start);
        let mut number = self.line_number(start);
        while start < range.end {
            let end = self.line_end(start);
            let line = &self.recent[start - self.start.offset..end - self.start.offset];
            let drawn_in = self.redraws.last_change_before(end);
            self.erased.add(line, number, end, drawn_in);
            (start, number) = (end + 1, number + 1);
        }
    }

    /// Counted from the last line that was asked about, as a bar is drawn again and again.
    fn line_number(&mut self, line_start: usize) -> usize {
        let is_usable = |known: &Position| (self.start.offset..=line_start).contains(&known.offset);
        let known = self.counted.filter(is_usable).unwrap_or(self.start);
        let position = known.after(self.slice(known.offset..line_start).as_bytes());
        self.counted = Some(position);
        position.newlines + 1
    }

    /// Returns whether there was a secret. A mask is as long as what it hides, so no offset moves.
    pub fn mask(&mut self, secrets: &Secrets) -> bool {
        self.erased.mask(secrets);
        let start = self.window_start();
        let places = secrets.find_in(self.slice(start..self.len()));
        for place in &places {
            let stars = "*".repeat(place.len());
            self.replace(start + place.start..start + place.end, &stars);
        }
        !places.is_empty()
    }

    pub fn forget_before(&mut self, offset: usize) {
        let start = self.position(offset);
        let forgotten = self.recent.drain(..offset - self.start.offset);
        if self.head.len() == self.start.offset {
            let text = forgotten.as_str();
            let text = &text[..text.floor_char_boundary(KEPT - self.head.len())];
            self.head.reserve_exact(text.len());
            self.head.push_str(text);
        }
        self.start = start;
    }

    /// Takes back forgotten `text`, which runs from `start` to what is in memory.
    pub fn recall(&mut self, start: Position, text: &str) {
        self.head.truncate(start.offset);
        self.recent.insert_str(0, text);
        self.start = start;
    }
}
