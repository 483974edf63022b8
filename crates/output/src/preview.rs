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
        if self.gap_after(from).is_none() && self.end.offset - from.offset <= budget {
            return self.text(from.offset..self.end.offset);
        }
        let room = budget
            .saturating_sub(self.marker(Gap { from, to: self.end }, path).len() + MARKER_SLACK);
        // The tail gets more, as that is where a traceback says what went wrong.
        let head_end = self.head_end(from, room / 5 * 2)?;
        let mut preview = self.text(from.offset..head_end.offset)?;
        let tail_start = self.tail_start(room - (head_end.offset - from.offset))?;
        if !preview.is_empty() && head_end.mid_line {
            preview.push('\n');
        }
        preview += &self.marker(
            Gap {
                from: head_end,
                to: tail_start,
            },
            path,
        );
        preview += &self.text(tail_start.offset..self.end.offset)?;
        Ok(preview)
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
