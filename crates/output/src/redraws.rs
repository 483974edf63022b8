//! Which text has changed since a reader last looked.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::position::Position;

/// Past this the oldest are merged, so a very old mark may be shown some text again, but never
/// misses any.
const MAX_REDRAWS: usize = 32;

/// A reader has seen up to here. The default is the start.
#[derive(Clone, Debug, Default)]
pub struct Mark {
    pub(crate) end: Position,
    pub(crate) epoch: usize,
    /// How many lines had been drawn over by then.
    pub(crate) erased: usize,
}

impl Mark {
    /// Becomes `other`, unless that is earlier in the text.
    pub fn advance_to(&mut self, other: Self) {
        let erased = self.erased.max(other.erased);
        if other.end.offset >= self.end.offset {
            *self = other;
        }
        self.erased = erased;
    }

    /// Another place in the text, as it stood at the same moment.
    pub(crate) fn moved_to(&self, end: Position) -> Self {
        Self { end, ..*self }
    }
}

struct Redraw {
    epoch: usize,
    offset: usize,
    line_start: Position,
}

#[derive(Default)]
pub(crate) struct Redraws {
    /// Each mark starts an epoch.
    epoch: AtomicUsize,
    /// Epochs and offsets both ascend, so the first entry after a mark is the earliest place
    /// changed since.
    history: Vec<Redraw>,
}

impl Redraws {
    pub fn mark(&self, end: Position, erased: usize) -> Mark {
        Mark {
            end,
            erased,
            epoch: self.epoch.fetch_add(1, Ordering::Relaxed) + 1,
        }
    }

    /// Whether a change at `offset` would tell no reader anything new.
    pub fn covers(&self, offset: usize) -> bool {
        self.history.last().is_some_and(|last| {
            last.epoch == self.epoch.load(Ordering::Relaxed) && last.offset <= offset
        })
    }

    pub fn record(&mut self, offset: usize, line_start: Position) {
        self.history.retain(|redraw| redraw.offset < offset);
        if self.history.len() == MAX_REDRAWS {
            self.history[0].epoch = self.history.remove(1).epoch;
        }
        self.history.push(Redraw {
            epoch: *self.epoch.get_mut(),
            offset,
            line_start,
        });
    }

    /// The last epoch in which any of the text before `offset` was changed.
    pub fn last_change_before(&self, offset: usize) -> Option<usize> {
        let last = self.history.iter().rfind(|redraw| redraw.offset < offset);
        last.map(|redraw| redraw.epoch)
    }

    /// Where the text that `mark` has not seen begins.
    pub fn unseen_from(&self, mark: &Mark) -> Position {
        match self
            .history
            .iter()
            .find(|redraw| redraw.epoch >= mark.epoch)
        {
            Some(redraw) if redraw.offset < mark.end.offset => redraw.line_start,
            _ => mark.end,
        }
    }
}
