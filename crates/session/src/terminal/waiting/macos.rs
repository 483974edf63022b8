//! macOS does not say what a thread is blocked on, so prompts and quiet must decide.

use std::os::fd::OwnedFd;

use super::Wait;
use crate::processes;

pub fn probe(group: i32, _terminal: u64, _likely: Option<i32>) -> Wait {
    Wait::Perhaps {
        reader: group,
        others_run: processes::find(group).is_some_and(|leader| leader.is_running),
        is_reading: false,
    }
}

/// `poll` does not work on devices here.
pub fn has_input(terminal: &OwnedFd) -> bool {
    rustix::io::ioctl_fionread(terminal) != Ok(0)
}

/// This is asked only of a process that is surely waiting, which here none is.
pub fn is_redirected(_pid: i32, _terminal: u64) -> bool {
    false
}

/// The kernel does not say what a wrapper waits for.
pub fn probe_behind(_wrapper: i32) -> Option<Wait> {
    None
}
