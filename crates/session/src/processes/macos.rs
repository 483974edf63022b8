//! Processes, from libproc. It describes only the user's own, and none that has ended.

use std::collections::BTreeMap;
pub use std::env::current_exe as own_binary;
use std::mem::MaybeUninit;
use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use rustix::process::Signal;
use sysinfo::{MemoryRefreshKind, Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use super::{Moment, Process};

/// The kernel gives out no pid above 99,999.
const MOST_PROCESSES: usize = 100_000;

/// sysinfo has start times only to the second, which is too coarse to tell cells apart.
pub fn find(pid: i32) -> Option<Process> {
    let mut info = MaybeUninit::<libc::proc_taskallinfo>::zeroed();
    let size = size_of::<libc::proc_taskallinfo>() as i32;
    let target = info.as_mut_ptr().cast();
    // SAFETY: the call writes at most `size` bytes.
    let written = unsafe { libc::proc_pidinfo(pid, libc::PROC_PIDTASKALLINFO, 0, target, size) };
    // SAFETY: any bytes are valid for this struct of numbers.
    let libc::proc_taskallinfo { pbsd, ptinfo } = unsafe { info.assume_init() };
    let name: Vec<u8> = pbsd
        .pbi_comm
        .iter()
        .map(|byte| *byte as u8)
        .take_while(|byte| *byte != 0)
        .collect();
    (written == size).then(|| Process {
        pid,
        parent: pbsd.pbi_ppid as i32,
        name: String::from_utf8_lossy(&name).into(),
        started: pbsd.pbi_start_tvsec * 1_000_000 + pbsd.pbi_start_tvusec,
        is_running: ptinfo.pti_numrunning > 0,
        is_zombie: false,
        is_suspended: pbsd.pbi_status == libc::SSTOP,
        is_killed: false,
        ignores_sigint: false,
        threads: ptinfo.pti_threadnum as u64,
        page_faults: ptinfo.pti_faults as u32 as u64,
        resident_bytes: ptinfo.pti_resident_size,
    })
}

pub fn all() -> impl Iterator<Item = Process> {
    let mut pids = vec![0i32; MOST_PROCESSES];
    // SAFETY: the call writes at most the number of bytes that it is given.
    let count =
        unsafe { libc::proc_listallpids(pids.as_mut_ptr().cast(), size_of_val(&pids[..]) as i32) };
    pids.into_iter()
        .take(count.max(0) as usize)
        .filter_map(find)
}

fn look_up<T>(
    pid: i32,
    wanted: ProcessRefreshKind,
    read: impl FnOnce(&sysinfo::Process) -> T,
) -> Option<T> {
    let pid = Pid::from_u32(pid as u32);
    let mut system = System::new().ok()?;
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, wanted);
    system.process(pid).map(read)
}

pub fn arguments(pid: i32) -> Vec<String> {
    let wanted = ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always);
    let words = look_up(pid, wanted, |process| process.cmd().to_vec()).unwrap_or_default();
    let texts = words.iter().map(|word| word.to_string_lossy().into());
    texts.collect()
}

/// Its current folder.
pub fn folder(pid: i32) -> Option<PathBuf> {
    let wanted = ProcessRefreshKind::nothing().with_cwd(UpdateKind::Always);
    look_up(pid, wanted, |process| process.cwd().map(PathBuf::from))?
}

/// The variables that it was started with.
pub fn environment(pid: i32) -> Option<BTreeMap<String, String>> {
    let wanted = ProcessRefreshKind::nothing().with_environ(UpdateKind::Always);
    let mut variables = BTreeMap::new();
    for line in look_up(pid, wanted, |process| process.environ().to_vec())? {
        if let Some((name, value)) = line.to_string_lossy().split_once('=') {
            variables.insert(name.to_owned(), value.to_owned());
        }
    }
    Some(variables)
}

/// The system's libraries share one mapping, so this cannot be seen.
pub fn has_loaded(_pid: i32, _parts: &[&str]) -> Option<bool> {
    None
}

/// There are no namespaces.
pub fn with_inner_pid(_root: i32, _inner: i32) -> Option<i32> {
    None
}

pub fn innermost_pid(pid: i32) -> i32 {
    pid
}

/// The kernel does not tell a process's children apart by thread.
pub fn children_of_main_thread(_pid: i32) -> Option<Vec<i32>> {
    None
}

/// Shared pages count in full.
pub fn proportional_memory(pid: i32) -> u64 {
    find(pid).map_or(0, |process| process.resident_bytes)
}

/// Only a sandbox has such files.
pub fn mapped_from_memory(_pid: i32) -> u64 {
    0
}

pub fn machine_memory() -> u64 {
    let Ok(mut system) = System::new() else {
        return u64::MAX;
    };
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    system.total_memory()
}

/// There are no real-time signals, and nothing uses this one.
pub fn interrupt_signal() -> Signal {
    Signal::EMT
}

pub fn stack_signal() -> Signal {
    Signal::INFO
}

pub fn now() -> Moment {
    (
        UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64,
        0,
    )
}
