//! One task's output.

use std::path::{Path, PathBuf};

use crate::position::{Gap, Position};
use crate::search::LOOK_BACK;
use crate::spill::Spill;
use crate::text::{KEPT, Text};
use crate::{Cleaner, Compacted, Compaction, Excerpt, Mark, Reader, Search, Secrets, Unseen};

/// Input is cleaned in steps of this size, because cursor moves can make text many times longer
/// than their bytes.
const STEP_BYTES: usize = 4096;
/// How much text gathers in memory before it is saved and forgotten.
const SPILL_BYTES: usize = 192 * 1024;
const PROMPT_CHARS: usize = 200;

/// Clean text in bounded memory, mirrored to a capped file.
pub struct Output {
    cleaner: Cleaner,
    spill: Spill,
    /// The start of the text that can be redrawn, while `close` has left some of it only in the
    /// file.
    parked: Option<Position>,
}

impl Output {
    /// Does no I/O: the file is created when first needed. It holds at most `cap` bytes (1 KiB, if
    /// `cap` is less).
    pub fn new(path: PathBuf, cap: u64) -> Self {
        Self {
            cleaner: Cleaner::default(),
            spill: Spill::new(path, cap),
            parked: None,
        }
    }

    /// Never fails: trouble with the file shows in previews. May follow [`close`](Self::close).
    pub fn write(&mut self, bytes: &[u8]) {
        self.write_masked(bytes, &Secrets::default());
    }

    /// As [`write`](Self::write), and returns whether a secret was masked. The clean text is what
    /// is searched, so a secret is found however it was split or coloured.
    pub fn write_masked(&mut self, bytes: &[u8], secrets: &Secrets) -> bool {
        self.unpark();
        let mut has_masked = false;
        for step in bytes.chunks(STEP_BYTES) {
            self.cleaner.write(step);
            let text = &mut self.cleaner.screen.text;
            has_masked |= !secrets.is_empty() && text.mask(secrets);
            if text.recent.len() > SPILL_BYTES {
                self.spill.sync(text);
                text.forget_before(text.window_start());
            }
        }
        has_masked
    }

    /// The slow work of shrinking a large file that has passed its cap. Run it without holding
    /// the output, and [`adopt`](Self::adopt) the result. Otherwise a later write does it in place.
    pub fn compaction(&mut self) -> Option<Compaction> {
        self.spill.compaction(&mut self.cleaner.screen.text)
    }

    /// Does nothing if the text has changed since the compaction began.
    pub fn adopt(&mut self, compacted: &Compacted) {
        self.spill.adopt(compacted, &self.cleaner.screen.text);
    }

    /// Goes to the start of an empty line below all the text, and abandons any half-read escape
    /// sequence.
    pub fn fresh_line(&mut self) {
        self.cleaner.fresh_line();
    }

    /// The end of the cursor's line, such as a prompt.
    pub fn current_line(&self) -> String {
        let line = self.cleaner.screen.line_text();
        line[line
            .char_indices()
            .nth_back(PROMPT_CHARS - 1)
            .map_or(0, |(index, _)| index)..]
            .to_owned()
    }

    /// Saves everything so far and releases spare memory.
    pub fn close(&mut self) {
        let text = &mut self.cleaner.screen.text;
        self.spill.sync(text);
        let window_start = text.window_start();
        let kept = text.last_bytes(KEPT);
        if window_start < kept {
            self.parked.get_or_insert(text.position(window_start));
        }
        text.forget_before(kept);
        text.recent.shrink_to_fit();
    }

    /// Reads back what `close` let go of, so that closing in the middle of a tall redraw changes
    /// nothing.
    fn unpark(&mut self) {
        let Some(parked) = self.parked.take() else {
            return;
        };
        let reader = self.reader();
        let from = reader.gap_after(parked).map_or(parked, |gap| gap.to);
        let text = &mut self.cleaner.screen.text;
        match reader.text(from.offset..text.start.offset) {
            Ok(recalled) => text.recall(from, &recalled),
            Err(error) => self.spill.lose(&error),
        }
    }

    /// The file with all of the text, which is made again if it was deleted. `None` if there is
    /// no output, or it cannot be saved.
    pub fn saved_path(&mut self) -> Option<&Path> {
        self.spill.sync(&mut self.cleaner.screen.text);
        if self.text().len() > 0 && !self.spill.path.exists() {
            self.reader();
        }
        self.spill.layout.map(|_| self.spill.path.as_path())
    }

    pub fn disk_bytes(&self) -> u64 {
        self.spill.layout.map_or(0, |layout| layout.len as u64)
    }

    /// Records that a reader has seen all the text so far.
    pub fn mark(&self) -> Mark {
        let text = self.text();
        text.redraws.mark(text.end(), text.erased.count())
    }

    pub fn has_text_since(&self, mark: &Mark) -> bool {
        self.unseen_bytes(mark) > 0
    }

    /// Whether a preview from `mark` would repeat a line that has changed.
    pub fn is_redrawn_since(&self, mark: &Mark) -> bool {
        self.text().redraws.unseen_from(mark).offset < mark.end.offset
    }

    /// The text after `since`, from the start of the first line redrawn since then, if any. More
    /// than `budget` bytes become a head, a marker line and a tail; the marker is whole even if it
    /// passes the budget by itself.
    pub fn preview(&mut self, since: &Mark, budget: usize) -> String {
        self.cut(since, budget, true)
    }

    /// As [`preview`](Self::preview), for a text that may outlive the file, and so names none.
    pub fn preview_without_path(&mut self, since: &Mark, budget: usize) -> String {
        self.cut(since, budget, false)
    }

    /// As [`preview`](Self::preview), but a long text is read only when the caller asks for it.
    pub fn excerpt(&mut self, since: &Mark, budget: usize) -> Excerpt {
        if self.unseen_bytes(since).min(budget) <= KEPT {
            return self.preview(since, budget).into();
        }
        let from = self.text().redraws.unseen_from(since);
        Excerpt::in_file(self.reader(), from, budget, self.spill.path.clone())
    }

    /// As [`excerpt`](Self::excerpt), for a text that stops at `end`.
    pub fn excerpt_until(&mut self, since: &Mark, end: &Mark, budget: usize) -> Excerpt {
        let from = self.text().redraws.unseen_from(since);
        let reader = self.reader().ending_at(end.end);
        if from.offset >= reader.size() {
            return String::new().into();
        }
        Excerpt::in_file(reader, from, budget, self.spill.path.clone())
    }

    /// Takes out of `unseen` what a preview from `since` to `end` shows.
    pub fn record_preview(&mut self, unseen: &mut Unseen, since: &Mark, end: Mark, budget: usize) {
        let shown = Gap {
            from: self.text().redraws.unseen_from(since),
            to: end.end,
        };
        let length = shown.to.offset.min(self.text().len());
        let mut cut = None;
        if length.saturating_sub(shown.from.offset) > budget {
            let reader = self.reader().ending_at(shown.to);
            // The preview says so if the file cannot be read, and then no search could read it.
            cut = reader
                .cut(shown.from, budget, Some(&self.spill.path))
                .unwrap_or(None);
        }
        unseen.record(shown, cut, end);
    }

    /// `None` if there is nothing to search.
    pub fn search(&mut self, unseen: &Unseen) -> Option<Search> {
        let erased = self.text().erased.unseen_by(&unseen.mark);
        if erased.is_empty() && unseen.left_out.is_empty() && !self.has_text_since(&unseen.mark) {
            return None;
        }
        let text = self.text();
        let from = text.redraws.unseen_from(&unseen.mark);
        let is_in_memory = unseen.left_out.is_empty()
            && from.offset.saturating_sub(LOOK_BACK) >= text.start.offset;
        let reader = if is_in_memory {
            Reader::new(text, None, None)
        } else {
            self.reader()
        };
        Some(Search {
            reader,
            left_out: unseen.left_out.clone(),
            erased,
            from,
            end: self.mark(),
        })
    }

    /// How many lines follow this one, which counts from 1.
    pub fn lines_after(&self, number: usize) -> usize {
        self.text().end().last_line().saturating_sub(number)
    }

    pub fn unseen_lines(&self, since: &Mark) -> usize {
        if !self.has_text_since(since) {
            return 0;
        }
        self.lines_after(self.text().redraws.unseen_from(since).newlines)
    }

    pub fn unseen_bytes(&self, since: &Mark) -> usize {
        let from = self.text().redraws.unseen_from(since);
        self.text().len().saturating_sub(from.offset)
    }

    fn cut(&mut self, since: &Mark, budget: usize, names_file: bool) -> String {
        let text = self.text();
        let from = text.redraws.unseen_from(since);
        let unseen = from.offset..text.len();
        if unseen.is_empty() {
            return String::new();
        }
        if unseen.start >= text.start.offset && unseen.len() <= budget {
            return text.slice(unseen).to_owned();
        }
        let path = names_file.then(|| self.spill.path.clone());
        let error = match self.reader().preview(from, budget, path.as_deref()) {
            Ok(preview) => return preview,
            Err(error) => error,
        };
        self.spill.lose(&error);
        let in_memory = Reader::new(self.text(), None, Some(error.to_string()));
        in_memory
            .preview(from, budget, None)
            .unwrap_or_else(|error| crate::Error::from(error).to_string())
    }

    /// Saves everything so far and takes a snapshot of it.
    pub fn reader(&mut self) -> Reader {
        self.spill.reader(&mut self.cleaner.screen.text)
    }

    /// Removes the file, which dropping does not.
    pub fn delete(mut self) {
        self.spill.remove();
    }

    fn text(&self) -> &Text {
        &self.cleaner.screen.text
    }
}
