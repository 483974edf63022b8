//! Finds a session's processes after their [keeper](crate::keeper) has been killed.
//!
//! They have no common parent then, so each carries a mark: its soft limit on file locks. Linux has
//! not enforced that limit since 2.4, and it is inherited through `fork`, `exec`, `setsid` and a
//! cleared environment. The mark is a number far above any real limit that names a project and a
//! keeper. macOS has no such limit, and nothing is found there.

use std::collections::HashSet;
use std::hash::Hasher;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use rustix::process::Signal;

use crate::{keeper, processes};

/// The low bits of a mark are the keeper's pid, which Linux keeps below 2^22.
const PID_BITS: u32 = 22;
const PID_MASK: u64 = (1 << PID_BITS) - 1;
/// A process that we may not signal, or that is stuck in the kernel, is given up on.
const KILL_FOR: Duration = Duration::from_secs(2);

static PROJECT: OnceLock<u64> = OnceLock::new();

/// Marks the sessions that this process starts as `project`'s, so that [`end`] can find them.
pub fn mark_sessions_as(project: &Path) {
    PROJECT.get_or_init(|| project_bits(project));
}

/// Kills what is left of `project`'s sessions whose keeper has gone, and returns how many processes
/// that was. Live sessions are not touched. It blocks for a scan of all processes.
pub fn end(project: &Path) -> usize {
    let project = project_bits(project);
    kill_marked(|mark| mark & !PID_MASK == project && !has_keeper(mark))
}

/// Kills every process that was started under this keeper of ours.
pub(crate) fn end_those_of(keeper: i32) {
    let wanted = own_project_bits() | keeper as u64;
    kill_marked(|mark| mark == wanted);
}

/// Has the keeper that `command` starts mark itself, and so all that it starts.
pub(crate) fn mark(command: &mut Command) {
    let project = own_project_bits();
    let set_mark = move || {
        system::set_mark(project | u64::from(std::process::id()));
        Ok(())
    };
    // SAFETY: `set_mark` makes only system calls, which are safe between fork and exec.
    unsafe { command.pre_exec(set_mark) };
}

fn own_project_bits() -> u64 {
    *PROJECT.get_or_init(|| project_bits(Path::new("")))
}

/// The user and the pid namespace are part of it, since a container may have the same paths.
fn project_bits(project: &Path) -> u64 {
    let namespace = std::fs::metadata("/proc/self/ns/pid").map_or(0, |file| file.ino());
    let mut hasher = fnv::FnvHasher::default();
    hasher.write(project.as_os_str().as_bytes());
    hasher.write_u64(namespace);
    hasher.write_u32(rustix::process::getuid().as_raw());
    let hash = hasher.finish();
    // Huge, yet positive for programs that read limits as signed numbers.
    (1 << 62) | ((hash >> 2) & !PID_MASK)
}

fn has_keeper(mark: u64) -> bool {
    let pid = (mark & PID_MASK) as i32;
    if system::mark_of(pid) != Some(mark) {
        return false;
    }
    processes::find(pid).is_some_and(|keeper| !keeper.is_zombie)
}

/// Repeats until none is left, since they may fork meanwhile. Never kills the caller.
fn kill_marked(is_wanted: impl Fn(u64) -> bool) -> usize {
    let started = Instant::now();
    let mut killed = HashSet::new();
    loop {
        let found: Vec<i32> = processes::all()
            .filter(|process| !process.is_zombie && process.pid as u32 != std::process::id())
            .map(|process| process.pid)
            .filter(|pid| system::mark_of(*pid).is_some_and(&is_wanted))
            .collect();
        if found.is_empty() {
            return killed.len();
        }
        if started.elapsed() > KILL_FOR {
            tracing::warn!(?found, "cannot kill what a session left");
            return killed.len();
        }
        for pid in found {
            processes::signal(pid, Signal::KILL);
            killed.insert(pid);
        }
        std::thread::sleep(keeper::KILL_PAUSE);
    }
}

#[cfg(target_os = "linux")]
mod system {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    pub fn set_mark(mark: u64) {
        let limit = Rlimit {
            current: Some(mark),
            ..getrlimit(Resource::Locks)
        };
        // Refused under a finite hard limit. The session then runs as well, only unmarked.
        let _ = setrlimit(Resource::Locks, limit);
    }

    pub fn mark_of(pid: i32) -> Option<u64> {
        let mut limit = libc::rlimit64 {
            rlim_cur: 0,
            rlim_max: 0,
        };
        // SAFETY: with no new limit, the call only fills in `limit`.
        let result =
            unsafe { libc::prlimit64(pid, libc::RLIMIT_LOCKS, std::ptr::null(), &mut limit) };
        (result == 0).then_some(limit.rlim_cur)
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    pub fn set_mark(_mark: u64) {}

    pub fn mark_of(_pid: i32) -> Option<u64> {
        None
    }
}
