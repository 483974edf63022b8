//! What one reader has not been shown of an output.

use crate::Mark;
use crate::position::Gap;

/// Past this the oldest two are joined, so some text may count as unseen again, but none as seen.
const MAX_LEFT_OUT: usize = 32;

/// The default is all of it.
#[derive(Clone, Default)]
pub struct Unseen {
    /// All the text from here on.
    pub(crate) mark: Mark,
    /// The earlier stretches that previews left out, in order.
    pub(crate) left_out: Vec<Gap>,
}

impl Unseen {
    pub fn after(mark: Mark) -> Self {
        Self {
            mark,
            left_out: Vec::new(),
        }
    }

    pub fn mark(&self) -> &Mark {
        &self.mark
    }

    /// Counts the text between its mark and this later one as seen.
    pub fn skip_to(&mut self, mark: Mark) {
        self.mark.advance_to(mark);
    }

    /// The reader was shown `shown`, which ends at `end`, but for the part that was `cut`.
    pub(crate) fn record(&mut self, shown: Gap, cut: Option<Gap>, end: Mark) {
        if self.mark.end.offset < shown.to.offset {
            self.left_out.push(Gap {
                from: self.mark.end,
                to: shown.to,
            });
        }
        self.mark.advance_to(end);
        match cut {
            Some(cut) => {
                self.remove(Gap {
                    to: cut.from,
                    ..shown
                });
                self.remove(Gap {
                    from: cut.to,
                    ..shown
                });
            }
            None => self.remove(shown),
        }
        while self.left_out.len() > MAX_LEFT_OUT {
            self.left_out[0].to = self.left_out.remove(1).to;
        }
    }

    fn remove(&mut self, seen: Gap) {
        let gaps = std::mem::take(&mut self.left_out).into_iter();
        self.left_out = gaps.flat_map(|gap| gap.without(seen)).collect();
    }
}
