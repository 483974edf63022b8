//! Keeps a flood from reaching an agent as thousands of pushes.

use std::time::{Duration, Instant};

const BURST: f64 = 100.0;
const PER_SECOND: f64 = 10.0;
/// One push stands for all that were held back, at most this often.
const SUMMARY_INTERVAL: Duration = Duration::from_secs(5);

pub(super) struct PushBudget {
    left: f64,
    counted_at: Instant,
    skipped: u64,
    summarized_at: Option<Instant>,
}

impl Default for PushBudget {
    fn default() -> Self {
        Self {
            left: BURST,
            counted_at: Instant::now(),
            skipped: 0,
            summarized_at: None,
        }
    }
}

impl PushBudget {
    /// Returns false if there is nothing left to spend.
    pub fn spend(&mut self) -> bool {
        let earned = self.counted_at.elapsed().as_secs_f64() * PER_SECOND;
        self.counted_at = Instant::now();
        self.left = BURST.min(self.left + earned);
        if self.left < 1.0 {
            return false;
        }
        self.left -= 1.0;
        true
    }

    pub fn skip(&mut self, events: u64) {
        self.skipped += events;
    }

    pub fn has_skipped(&self) -> bool {
        self.skipped > 0
    }

    /// How many events were held back, if it is time to say so.
    pub fn take_skipped(&mut self) -> Option<u64> {
        let is_too_soon = self
            .summarized_at
            .is_some_and(|time| time.elapsed() < SUMMARY_INTERVAL);
        if !self.has_skipped() || is_too_soon {
            return None;
        }
        self.summarized_at = Some(Instant::now());
        Some(std::mem::take(&mut self.skipped))
    }
}
