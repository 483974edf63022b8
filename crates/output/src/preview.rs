//! Head, marker line and tail within a budget.

use std::io;
use std::path::Path;

use crate::position::{Gap, Position};
use crate::reader::Reader;

/// How much longer than the marker for all the text the real marker can be, with the newlines round
/// it.
const MARKER_SLACK: usize = 24;

impl Reader {
    pub(crate) fn preview(
        &self,
        from: Position,
        budget: usize,
        path: Option<&Path>,
    ) -> io::Result<String> {
        let Some(cut) = self.cut(from, budget, path)? else {
            return self.text(from.offset..self.end.offset);
        };
        let mut preview = self.text(from.offset..cut.from.offset)?;
        if !preview.is_empty() && cut.from.mid_line {
            preview.push('\n');
        }
        preview += &self.marker(cut, path);
        preview += &self.text(cut.to.offset..self.end.offset)?;
        Ok(preview)
    }

    /// What that preview leaves out, if anything.
    pub(crate) fn cut(
        &self,
        from: Position,
        budget: usize,
        path: Option<&Path>,
    ) -> io::Result<Option<Gap>> {
        if self.gap_after(from).is_none() && self.end.offset - from.offset <= budget {
            return Ok(None);
        }
        let room = budget
            .saturating_sub(self.marker(Gap { from, to: self.end }, path).len() + MARKER_SLACK);
        // The tail gets more, as that is where a traceback says what went wrong.
        let head_end = self.head_end(from, room / 5 * 2)?;
        Ok(Some(Gap {
            from: head_end,
            to: self.tail_start(room - (head_end.offset - from.offset))?,
        }))
    }

    fn marker(&self, left_out: Gap, path: Option<&Path>) -> String {
        let whereabouts = match (&self.loss, self.gap, path) {
            (Some(reason), ..) => format!("; the full output could not be saved: {reason}"),
            (None, Some(gap), Some(path)) => format!(
                "; {}, otherwise full output: {}",
                self.describe(gap),
                path.display()
            ),
            (None, None, Some(path)) => format!("; full output: {}", path.display()),
            (None, Some(gap), None) => format!("; {}", self.describe(gap)),
            (None, None, None) => String::new(),
        };
        format!(
            "[… {left_out} of {} left out ({}){whereabouts}]\n",
            self.end.last_line(),
            left_out.size()
        )
    }
}
