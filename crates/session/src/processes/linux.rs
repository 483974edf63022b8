//! Processes, from `/proc`.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::LazyLock;

use procfs::Current;
use procfs::process::{Process as Folder, Stat};
use rustix::process::Signal;

use super::{Moment, Process};

impl From<Stat> for Process {
    fn from(stat: Stat) -> Self {
        let bit = |signal: Signal| 1 << (signal.as_raw() - 1);
        Self {
            pid: stat.pid,
            parent: stat.ppid,
            name: stat.comm,
            started: stat.starttime,
            is_running: stat.state == 'R',
            is_zombie: stat.state == 'Z',
            is_suspended: matches!(stat.state, 'T' | 't'),
            is_killed: stat.signal & bit(Signal::KILL) != 0,
            ignores_sigint: stat.sigignore & bit(Signal::INT) != 0,
            threads: stat.num_threads as u64,
            page_faults: stat.minflt + stat.majflt,
            resident_bytes: stat.rss * procfs::page_size(),
        }
    }
}

pub fn find(pid: i32) -> Option<Process> {
    Some(Folder::new(pid).ok()?.stat().ok()?.into())
}

pub fn all() -> impl Iterator<Item = Process> {
    procfs::process::all_processes()
        .into_iter()
        .flatten()
        .filter_map(|folder| Some(folder.ok()?.stat().ok()?.into()))
}

pub fn arguments(pid: i32) -> Vec<String> {
    Folder::new(pid)
        .and_then(|folder| folder.cmdline())
        .unwrap_or_default()
}

/// Its current folder.
pub fn folder(pid: i32) -> Option<PathBuf> {
    Folder::new(pid).ok()?.cwd().ok()
}

/// The variables that it was started with.
pub fn environment(pid: i32) -> Option<BTreeMap<String, String>> {
    let mut variables = BTreeMap::new();
    for (name, value) in Folder::new(pid).ok()?.environ().ok()? {
        variables.insert(
            name.to_string_lossy().into(),
            value.to_string_lossy().into(),
        );
    }
    Some(variables)
}

/// Whether it has loaded a file with one of these in its path. `None` if that cannot be seen.
pub fn has_loaded(pid: i32, parts: &[&str]) -> Option<bool> {
    let maps = fs::read_to_string(format!("/proc/{pid}/maps")).unwrap_or_default();
    Some(parts.iter().any(|part| maps.contains(part)))
}

/// The process below `root` that has this pid in the namespace below ours.
pub fn with_inner_pid(root: i32, inner: i32) -> Option<i32> {
    let numbers = |pid| {
        Folder::new(pid)
            .and_then(|folder| folder.status())
            .ok()?
            .nspid
    };
    let depth = numbers(root)?.len();
    super::descendants_and_forks(root)
        .into_iter()
        .map(|process| process.pid)
        .find(|pid| numbers(*pid).is_some_and(|all| all.get(depth) == Some(&inner)))
}

/// The pid by which a process knows itself, which in a sandbox is not ours.
pub fn innermost_pid(pid: i32) -> i32 {
    let status = Folder::new(pid).and_then(|folder| folder.status());
    let numbers = status.ok().and_then(|status| status.nspid);
    numbers.and_then(|mut all| all.pop()).unwrap_or(pid)
}

/// `None` if the kernel does not tell a process's children apart by thread.
pub fn children_of_main_thread(pid: i32) -> Option<Vec<i32>> {
    let thread = Folder::new(pid).ok()?.task_main_thread().ok()?;
    let children = thread.children().ok()?;
    Some(children.into_iter().map(|child| child as i32).collect())
}

/// Bytes in use, with each shared page divided among the processes that share it.
pub fn proportional_memory(pid: i32) -> u64 {
    sum_of_mappings(pid, "Pss")
}

/// The part of that which is files that live in memory.
pub fn mapped_from_memory(pid: i32) -> u64 {
    sum_of_mappings(pid, "Pss_Shmem")
}

fn sum_of_mappings(pid: i32, figure: &str) -> u64 {
    let rollup = Folder::new(pid).and_then(|folder| folder.smaps_rollup());
    rollup
        .iter()
        .flat_map(|rollup| &rollup.memory_map_rollup)
        .filter_map(|map| map.extension.map.get(figure))
        .sum()
}

pub fn machine_memory() -> u64 {
    let container = fs::read_to_string("/sys/fs/cgroup/memory.max")
        .ok()
        .and_then(|text| text.trim().parse().ok());
    let machine = procfs::Meminfo::current().map_or(u64::MAX, |info| info.mem_total);
    machine.min(container.unwrap_or(u64::MAX))
}

/// This path still leads to our own code after an upgrade has replaced the file.
pub fn own_binary() -> io::Result<PathBuf> {
    Ok("/proc/self/exe".into())
}

/// Not SIGINT, whose handler a hosted server replaces, nor one that programs commonly claim.
pub fn interrupt_signal() -> Signal {
    // SAFETY: libc reserves only signals below its SIGRTMIN.
    unsafe { Signal::from_raw_unchecked(libc::SIGRTMAX() - 5) }
}

pub fn stack_signal() -> Signal {
    // SAFETY: as above.
    unsafe { Signal::from_raw_unchecked(libc::SIGRTMAX() - 6) }
}

/// Start times count in 10 ms ticks, so ties are common.
pub fn now() -> Moment {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::Boottime);
    let rate = procfs::ticks_per_second();
    (
        time.tv_sec as u64 * rate + time.tv_nsec as u64 * rate / 1_000_000_000,
        latest_pid().unwrap_or(0),
    )
}

/// Asked for every cell, so the file stays open.
fn latest_pid() -> Option<i32> {
    static LOAD: LazyLock<Option<File>> = LazyLock::new(|| File::open("/proc/loadavg").ok());
    let mut text = [0; 128];
    let length = LOAD.as_ref()?.read_at(&mut text, 0).ok()?;
    str::from_utf8(&text[..length])
        .ok()?
        .split_whitespace()
        .last()?
        .parse()
        .ok()
}
