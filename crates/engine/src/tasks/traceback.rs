//! A traceback that a task's output has only in short.

use crate::words::clip;

/// It is kept in memory for as long as its task is.
const MOST_BYTES: usize = 16 << 10;

pub struct Traceback {
    /// `None` if it is too long to be found whole in a reply.
    short: Option<String>,
    full: String,
}

impl Traceback {
    pub fn new(short: String, full: String) -> Self {
        Self {
            short: Some(short).filter(|short| short.len() <= MOST_BYTES),
            full: clip(&full, MOST_BYTES).into(),
        }
    }

    pub fn full(&self) -> &str {
        &self.full
    }

    /// Puts the full form in place of the short one. Returns whether `output` had that.
    pub fn unfold(&self, output: &mut String) -> bool {
        let Some(short) = self.short.as_deref().map(str::trim_end) else {
            return false;
        };
        let Some(start) = output.rfind(short) else {
            return false;
        };
        output.replace_range(start..start + short.len(), self.full.trim_end());
        true
    }

    pub(super) fn bytes(&self) -> u64 {
        (self.full.len() + self.short.as_ref().map_or(0, String::len)) as u64
    }
}
