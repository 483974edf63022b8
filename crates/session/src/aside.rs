//! Keeps one session's slow work from delaying the others.

use tokio::runtime::{Handle, RuntimeFlavor};

/// Parsing or copying this many bytes takes about a millisecond.
const LARGE: usize = 256 << 10;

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
    if bytes > LARGE { aside(work) } else { work() }
}
