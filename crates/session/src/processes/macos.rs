//! Processes, from libproc. It describes only the user's own, and none that has ended.

pub use std::env::current_exe as own_binary;
use std::mem::MaybeUninit;
use std::time::UNIX_EPOCH;

use rustix::process::Signal;
use sysinfo::{MemoryRefreshKind, Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use super::{Moment, Process};

/// The kernel gives out no pid above 99,999.
const MOST_PROCESSES: usize = 100_000;

/// sysinfo has start times only to the second, which does not tell one cell's children from the last one's.
pub fn find(pid: i32) -> Option<Process> {
    let (mut info, size) = (
        MaybeUninit::<libc::proc_taskallinfo>::zeroed(),
        size_of::<libc::proc_taskallinfo>() as i32,
    );
    // SAFETY: the call writes at most `size` bytes, and any bytes are valid for this struct of numbers.
    let (written, libc::proc_taskallinfo { pbsd, ptinfo }) = unsafe {
        (
            libc::proc_pidinfo(
                pid,
                libc::PROC_PIDTASKALLINFO,
                0,
                info.as_mut_ptr().cast(),
                size,
            ),
            info.assume_init(),
        )
    };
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

pub fn arguments(pid: i32) -> Vec<String> {
    let (Ok(mut system), pid) = (System::new(), Pid::from_u32(pid as u32)) else {
        return Vec::new();
    };
    let wanted = ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, wanted);
    system
        .process(pid)
        .iter()
        .flat_map(|process| process.cmd())
        .map(|word| word.to_string_lossy().into())
        .collect()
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

pub fn now() -> Moment {
    (
        UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64,
        0,
    )
}
