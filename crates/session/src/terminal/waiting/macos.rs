//! macOS does not say what a thread is blocked on, so prompts and quiet must decide.

use std::os::fd::OwnedFd;

use super::Wait;
use crate::processes;

pub fn probe(group: i32, _terminal: u64, _likely: Option<i32>) -> Wait {
    Wait::Perhaps {
        reader: group,
        others_run: processes::find(group).is_some_and(|leader| leader.is_running),
    }
}

/// `poll` does not work on devices here.
pub fn has_input(terminal: &OwnedFd) -> bool {
    rustix::io::ioctl_fionread(terminal) != Ok(0)
}
