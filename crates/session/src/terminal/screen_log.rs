//! Makes output of what a full-screen program draws when it takes no keys. Such a program never
//! wants input, so no reply would show its screen.

use std::time::{Duration, Instant};

use super::reading::Reading;
use crate::Report;

/// Lets a program that does take keys get ready for them, and keeps a clock from flooding the log.
const BETWEEN_LOOKS: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct ScreenLog {
    /// When the program was first seen like this, or its screen was last looked at.
    since: Option<Instant>,
    screen: String,
}

impl ScreenLog {
    /// Reports the rows that were not on the screen at the last look, if another is due.
    pub fn follow(&mut self, reading: &mut Reading<'_>) {
        if self.since.get_or_insert_with(Instant::now).elapsed() < BETWEEN_LOOKS {
            return;
        }
        self.since = Some(Instant::now());
        let earlier = std::mem::replace(&mut self.screen, reading.display.text());
        let is_new = |row: &&str| !row.is_empty() && earlier.lines().all(|old| old != *row);
        let rows: String = self
            .screen
            .lines()
            .filter(is_new)
            .flat_map(|row| [row, "\n"])
            .collect();
        if !rows.is_empty() {
            reading.release();
            let (task, bytes) = (reading.task, rows.as_bytes());
            reading.observer.report(Report::FreshLine(task));
            reading.observer.report(Report::Output { task, bytes });
        }
    }
}
