//! Lines that were drawn over, kept for a while so that a wait for one does not miss it.

use std::collections::VecDeque;

use crate::{Mark, Secrets};

/// Past this the oldest go.
const MAX_BYTES: usize = 32 * 1024;

#[derive(Clone)]
pub(crate) struct ErasedLine {
    pub text: String,
    /// It counts from 1.
    pub number: usize,
    /// How many had been erased before it.
    pub serial: usize,
    /// Where in the text it ended.
    pub end: usize,
    /// The last epoch in which it had been drawn, if that was over other text.
    pub drawn_in: Option<usize>,
}

#[derive(Default)]
pub(crate) struct Erased {
    lines: VecDeque<ErasedLine>,
    bytes: usize,
    count: usize,
    /// How many had been erased when they were last searched for secrets.
    masked: usize,
}

impl Erased {
    /// Of all that there have been.
    pub fn count(&self) -> usize {
        self.count
    }

    pub fn add(&mut self, text: &str, number: usize, end: usize, drawn_in: Option<usize>) {
        if text.trim().is_empty() {
            return;
        }
        self.lines.push_back(ErasedLine {
            text: text.into(),
            number,
            serial: self.count,
            end,
            drawn_in,
        });
        self.count += 1;
        self.bytes += text.len() + size_of::<ErasedLine>();
        while self.bytes > MAX_BYTES
            && let Some(oldest) = self.lines.pop_front()
        {
            self.bytes -= oldest.text.len() + size_of::<ErasedLine>();
        }
    }

    pub fn mask(&mut self, secrets: &Secrets) {
        let masked = std::mem::replace(&mut self.masked, self.count);
        for line in self.lines.iter_mut().rev().take(self.count - masked) {
            line.text = secrets.mask(&line.text).into_owned();
        }
    }

    /// Those that came and went since `mark`, the oldest first.
    pub fn unseen_by(&self, mark: &Mark) -> Vec<ErasedLine> {
        let first = self.lines.partition_point(|line| line.serial < mark.erased);
        let is_new = |line: &&ErasedLine| {
            line.end > mark.end.offset || line.drawn_in.is_some_and(|epoch| epoch >= mark.epoch)
        };
        self.lines.range(first..).filter(is_new).cloned().collect()
    }
}
