//! Where each part of the text is in its file.

use crate::position::Gap;

/// How the file maps to the text: whole, or a head, a marker line and a tail.
#[derive(Clone, Copy, Default)]
pub(crate) struct Layout {
    pub gap: Option<Gap>,
    pub marker_len: usize,
    pub len: usize,
}

impl Layout {
    pub fn file_offset(&self, offset: usize) -> usize {
        match self.gap {
            Some(gap) if offset >= gap.to.offset => {
                gap.from.offset + self.marker_len + offset - gap.to.offset
            }
            _ => offset,
        }
    }
}
