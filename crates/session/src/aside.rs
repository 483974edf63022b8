//! Keeps one session's slow work from delaying the others.

use std::time::{Duration, Instant};

use tokio::runtime::{Handle, RuntimeFlavor};

/// Parsing or copying this many bytes takes about a millisecond.
const LARGE: usize = 256 << 10;
const SLOW: Duration = Duration::from_micros(500);

/// Runs work that may block or take long, while another thread serves every other task.
///
/// Only the calling task waits. Hold no lock that other tasks need. Handing over costs tens of
/// microseconds, so keep it off the path of an ordinary call.
pub fn aside<T>(work: impl FnOnce() -> T) -> T {
    match Handle::try_current().map(|runtime| runtime.runtime_flavor()) {
        Ok(RuntimeFlavor::MultiThread) => tokio::task::block_in_place(work),
        // Only the daemon has several sessions, and only it has a runtime that can hand over.
        _ => work(),
    }
}

/// As [`aside`], for work whose cost grows with `bytes`. Small work runs in place.
pub fn aside_if_large<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    aside_if(bytes > LARGE, work)
}

pub(crate) fn aside_if<T>(is_slow: bool, work: impl FnOnce() -> T) -> T {
    if is_slow { aside(work) } else { work() }
}

/// For work that is repeated often, and whose cost depends on the machine: it steps aside only
/// while it is being slow.
#[derive(Default)]
pub(crate) struct Repeated {
    was_slow: bool,
}

impl Repeated {
    pub fn run<T>(&mut self, work: impl FnOnce() -> T) -> T {
        aside_if(self.was_slow, || {
            let started = Instant::now();
            let result = work();
            self.was_slow = started.elapsed() > SLOW;
            result
        })
    }
}
