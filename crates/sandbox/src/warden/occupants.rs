//! Looks at the sandbox's processes, which are all that the warden's `/proc` lists.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::StatVfsMountFlags;

use crate::paths;

/// Time for a program that was only reading a file to close it, or for a busy one to show itself.
const MOMENT: Duration = Duration::from_millis(50);
const RUNNING: &str = "(running)";

fn threads() -> impl Iterator<Item = PathBuf> {
    let processes = paths::entries(Path::new("/proc"));
    processes
        .flat_map(|process| paths::entries(&process.path().join("task")))
        .map(|thread| thread.path())
}

/// Whether a process keeps a way into `path` from before it was mounted read-only.
pub fn hold_open(path: &Path) -> bool {
    let is_held = || {
        threads().any(|thread| {
            let descriptors = paths::entries(&thread.join("fd")).map(|entry| entry.path());
            let mut handles = descriptors.chain([thread.join("cwd")]);
            handles.any(|handle| can_write_through(&handle, path))
        })
    };
    is_held() && {
        std::thread::sleep(MOMENT);
        is_held()
    }
}

fn can_write_through(handle: &Path, path: &Path) -> bool {
    // The warden's root is not the sandbox's, so these links are spelled from the latter.
    handle.read_link().is_ok_and(|held| held.starts_with(path))
        && handle.metadata().is_ok_and(|about| about.nlink() > 0)
        && rustix::fs::statvfs(handle)
            .is_ok_and(|mount| !mount.f_flag.contains(StatVfsMountFlags::RDONLY))
}

/// It differs from an earlier one if any thread has run since.
#[derive(Clone, PartialEq)]
pub struct Activity(Vec<String>);

impl Activity {
    pub fn so_far() -> Self {
        let is_telling = |line: &&str| line.contains("ctxt_switches") || line.contains(RUNNING);
        let mut lines = Vec::new();
        for status in threads().filter_map(|thread| paths::read_text(&thread.join("status"))) {
            lines.extend(status.lines().filter(is_telling).map(String::from));
        }
        Self(lines)
    }
}

/// Whether any thread wakes or runs within a moment.
pub fn are_active() -> bool {
    let before = Activity::so_far();
    std::thread::sleep(MOMENT);
    before.0.iter().any(|line| line.contains(RUNNING)) || before != Activity::so_far()
}
