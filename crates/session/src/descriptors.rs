//! The limit on open descriptors: the daemon needs a high one, and programs expect the usual one.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::OnceLock;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::Error;

/// Kept free for the sessions that are running, and for the client that comes to stop one.
const RESERVE: u64 = 48;
/// macOS says that there is no hard limit, but refuses a soft one above this.
const MOST_WITHOUT_HARD_LIMIT: u64 = 10_240;

/// The limit that this process started with, once it has been raised.
static ORIGINAL: OnceLock<Rlimit> = OnceLock::new();

/// Lifts the soft limit to the hard one. The usual 1,024 would hold only about 150 sessions.
pub fn raise_descriptor_limit() {
    let original = *ORIGINAL.get_or_init(|| getrlimit(Resource::Nofile));
    let most = original.maximum.unwrap_or(MOST_WITHOUT_HARD_LIMIT);
    if original.current.is_none_or(|current| current >= most) {
        return;
    }
    let raised = Rlimit {
        current: Some(most),
        ..original
    };
    if let Err(error) = setrlimit(Resource::Nofile, raised) {
        tracing::warn!(%error, "cannot raise the limit on descriptors");
    }
}

/// Makes `command` start with the limit from before [`raise_descriptor_limit`]. Programs that use
/// `select`, or that close every possible descriptor, break or crawl under a high one.
///
/// Call it after mapping descriptors for the child, which may need numbers above the old limit.
pub fn restore_descriptor_limit(command: &mut Command) {
    let Some(&original) = ORIGINAL.get() else {
        return;
    };
    let restore = move || {
        // Someone may have lowered the hard limit since, and it cannot be raised again.
        let maximum = getrlimit(Resource::Nofile).maximum;
        let current = [original.current, maximum].into_iter().flatten().min();
        Ok(setrlimit(Resource::Nofile, Rlimit { current, maximum })?)
    };
    // SAFETY: `restore` makes only system calls, which are safe between fork and exec.
    unsafe { command.pre_exec(restore) };
}

pub(crate) fn limit() -> u64 {
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}

/// Refuses a new session that would leave the others too few descriptors to work with.
pub(crate) fn check_room() -> Result<(), Error> {
    // Where they cannot be listed, a start that runs out fails with the same message.
    let open = std::fs::read_dir("/dev/fd").map_or(0, Iterator::count) as u64;
    let limit = limit();
    if open + RESERVE.min(limit / 4) > limit {
        return Err(Error::OutOfDescriptors(limit));
    }
    Ok(())
}
