//! A cursor over the text: a terminal of unlimited width, where each character takes one column.

use std::ops::Range;

use crate::text::{Text, WINDOW};

/// The most blanks that one cursor move can create.
const MAX_PADDING: usize = 256;
/// Taller than any screen. Bounds the time that one vertical move takes.
const MAX_ROWS: usize = 1000;

#[derive(Default)]
pub(crate) struct Screen {
    pub text: Text,
    /// Never more than `WINDOW` bytes from the end.
    cursor: usize,
    /// Columns past the end of the line. They become spaces only if something is printed there.
    padding: usize,
    /// Where the text ended when the cursor was saved, and whether that has jumped since.
    saved: Option<(usize, bool)>,
    /// The line has been kept as it was, and the cursor has not gone back since.
    is_redrawing: bool,
}

impl Screen {
    /// The cursor, unless its text has left memory.
    fn cursor(&self) -> usize {
        self.cursor.max(self.text.start.offset)
    }

    fn line(&self) -> Range<usize> {
        self.text.line_start(self.cursor())..self.text.line_end(self.cursor())
    }

    pub fn line_text(&self) -> &str {
        self.text.slice(self.line())
    }

    /// Prints text whose only controls are tabs and newlines.
    pub fn print(&mut self, mut text: &str) {
        self.cursor = self.cursor();
        while !text.is_empty() {
            if self.cursor == self.text.len() && self.padding == 0 {
                self.text.push(text);
                self.cursor = self.text.len();
                return;
            }
            if let Some(rest) = text.strip_prefix('\n') {
                self.newline();
                text = rest;
            } else {
                let (line, rest) = text.split_at(text.find('\n').unwrap_or(text.len()));
                self.overwrite(line);
                text = rest;
            }
        }
    }

    fn newline(&mut self) {
        let end = self.text.line_end(self.cursor);
        if end == self.text.len() {
            self.text.push("\n");
        }
        (self.cursor, self.padding) = (end + 1, 0);
        self.is_redrawing = false;
    }

    /// Once for each pass of the cursor, so that no mix of old and new text is kept.
    fn keep_line(&mut self) {
        let cursor = self.cursor();
        if !self.is_redrawing && cursor < self.text.line_end(cursor) {
            self.text.keep_lines(cursor..cursor + 1);
            self.is_redrawing = true;
        }
    }

    fn overwrite(&mut self, mut text: &str) {
        self.keep_line();
        let padding = " ".repeat(std::mem::take(&mut self.padding));
        self.put(0, &padding);
        // A character at a time, because widths in bytes differ and the window must slide alike for
        // any split.
        while let Some(new) = text.chars().next()
            && let Some(old) = self.text.slice(self.cursor..self.text.len()).chars().next()
            && old != '\n'
        {
            let (character, rest) = text.split_at(new.len_utf8());
            self.put(old.len_utf8(), character);
            text = rest;
        }
        self.put(0, text);
    }

    fn put(&mut self, replaced: usize, text: &str) {
        self.text.replace(self.cursor..self.cursor + replaced, text);
        self.cursor += text.len();
    }

    pub fn column(&self) -> usize {
        self.text
            .slice(self.text.line_start(self.cursor())..self.cursor())
            .chars()
            .count()
            + self.padding
    }

    pub fn go_to_column(&mut self, column: usize) {
        let (cursor, missing) = self.advance(self.text.line_start(self.cursor()), column);
        (self.cursor, self.padding) = (cursor, missing.min(MAX_PADDING));
        self.is_redrawing = false;
    }

    /// The offset `columns` to the right of `from`, and by how many columns the line falls short.
    fn advance(&self, from: usize, columns: usize) -> (usize, usize) {
        let line = self.text.slice(from..self.text.line_end(from));
        let mut rest = line.chars();
        match columns.checked_sub(1).map(|skipped| rest.nth(skipped)) {
            Some(None) => (from + line.len(), columns - line.chars().count()),
            _ => (from + line.len() - rest.as_str().len(), 0),
        }
    }

    pub fn left(&mut self, columns: usize) {
        let through_text = columns.saturating_sub(self.padding);
        self.padding = self.padding.saturating_sub(columns);
        let before = self
            .text
            .slice(self.text.window_start()..self.cursor())
            .chars()
            .rev();
        let passed: usize = before
            .take_while(|c| *c != '\n')
            .take(through_text)
            .map(char::len_utf8)
            .sum();
        self.cursor = self.cursor() - passed;
        self.is_redrawing = false;
    }

    pub fn up(&mut self, lines: usize, column: usize) {
        let first = self.text.window_start();
        let above = self.text.slice(first..self.cursor()).as_bytes();
        self.cursor = first
            + memchr::memrchr_iter(b'\n', above)
                .take(lines.min(MAX_ROWS))
                .last()
                .unwrap_or(above.len());
        self.go_to_column(column);
    }

    pub fn down(&mut self, lines: usize, column: usize) {
        let below = self.text.slice(self.cursor()..self.text.len()).as_bytes();
        self.cursor = self.cursor()
            + memchr::memchr_iter(b'\n', below)
                .take(lines.min(MAX_ROWS))
                .last()
                .map_or(0, |index| index + 1);
        self.go_to_column(column);
    }

    pub fn save(&mut self) {
        self.saved = (self.cursor() == self.text.len()).then(|| (self.text.len(), false));
    }

    /// To a row and a column, which mean nothing here.
    pub fn jump(&mut self) {
        self.saved = self.saved.map(|(end, _)| (end, true));
    }

    /// What was drawn elsewhere in between, such as a status line, is no part of this line.
    pub fn restore(&mut self) {
        if let Some((end, true)) = self.saved.take()
            && (self.text.line_start(self.text.len())..self.text.len()).contains(&end)
            && self
                .text
                .recent
                .is_char_boundary(end - self.text.start.offset)
        {
            self.text.replace(end..self.text.len(), "");
            self.cursor = self.cursor.min(end);
        }
    }

    pub fn erase_right(&mut self) {
        self.keep_line();
        self.text
            .replace(self.cursor()..self.text.line_end(self.cursor()), "");
    }

    pub fn erase_below(&mut self) {
        self.keep_line();
        let below = self.text.len().min(self.text.line_end(self.cursor()) + 1);
        if below < self.text.len() {
            self.text.keep_lines(below..self.text.len());
        }
        self.text.replace(self.cursor()..self.text.len(), "");
    }

    /// Erases from the start of the line through the cursor, or the `whole` line.
    pub fn erase_left(&mut self, whole: bool) {
        let line = self.line();
        self.text.keep_lines(line.clone());
        let column = self.column();
        let (end, _) = self.advance(self.cursor(), 1);
        if whole || end == line.end {
            self.text.replace(line.clone(), "");
        } else {
            self.text.replace(line.start..end, &" ".repeat(column + 1));
        }
        self.cursor = line.start;
        self.go_to_column(column);
    }

    pub fn delete(&mut self, columns: usize) {
        self.text
            .replace(self.cursor()..self.advance(self.cursor(), columns).0, "");
    }

    pub fn insert_blanks(&mut self, columns: usize) {
        let cursor = self.cursor();
        let columns = columns.min(MAX_PADDING);
        if cursor < self.text.line_end(cursor) && self.text.len() - cursor + columns <= WINDOW {
            self.text.replace(cursor..cursor, &" ".repeat(columns));
        }
    }

    pub fn fresh_line(&mut self) {
        if self
            .text
            .recent
            .chars()
            .next_back()
            .map_or(self.text.start.mid_line, |last| last != '\n')
        {
            self.text.push("\n");
        }
        (self.cursor, self.padding) = (self.text.len(), 0);
    }
}
