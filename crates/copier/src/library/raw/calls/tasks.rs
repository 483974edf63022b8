//! Processes, threads and signals.

use core::ffi::CStr;
use core::sync::atomic::AtomicU32;

use super::{Call, TIMED_OUT, address, attempt, call, check, cpu, place, time};
use crate::library::failure::Failure;

const CLONE: Call = ("clone", [56, 220]);
const PRCTL: Call = ("prctl", [157, 167]);
const FUTEX_CALL: Call = ("futex", [202, 98]);
pub(in super::super) const FUTEX: usize = FUTEX_CALL.1[cpu::COLUMN];
const SIGCHLD: usize = 17;
const AS_SIBLING: usize = 0x8000;
const MASK_SIZE: usize = 8;

pub fn exit(status: usize) -> ! {
    loop {
        attempt(("exit", [231, 94]), [status]);
    }
}

/// As `fork`.
pub fn clone_child() -> Result<i32, Failure> {
    call(CLONE, [SIGCHLD]).map(|pid| pid as i32)
}

/// The same, but the new process is a child of this one's parent.
pub fn clone_sibling() -> Result<i32, Failure> {
    call(CLONE, [AS_SIBLING | SIGCHLD]).map(|pid| pid as i32)
}

/// Runs `work` in a sibling that borrows this process's memory, as after `vfork`. That must execute
/// a program or exit. Only a child of it may return from `work`, and there this returns 0.
pub fn clone_sibling_through(work: &dyn Fn()) -> Result<i32, Failure> {
    const BORROWING: usize = 0x100 | 0x4000;
    extern "C" fn run(work: usize) -> isize {
        // SAFETY: the caller's frame stays as it is, since the caller waits.
        unsafe { (*(work as *const &dyn Fn()))() };
        0
    }
    let flags = BORROWING | AS_SIBLING | SIGCHLD;
    // SAFETY: the sibling runs below our frame, and never returns into it.
    let pid = unsafe { cpu::clone_and_call(flags, 0, 0, run, address(&work)) };
    check("clone", pid).map(|pid| pid as i32)
}

/// Returns only if that fails.
pub fn execute(program: &CStr, arguments: [&CStr; 4]) {
    let mut list = [0; 5];
    list[..4].copy_from_slice(&arguments.map(address));
    let environment = [0usize];
    attempt(
        ("execve", [59, 221]),
        [address(program), address(&list), address(&environment)],
    );
}

pub fn start_session() {
    attempt(("setsid", [112, 157]), []);
}

pub fn thread_id() -> i32 {
    call(("gettid", [186, 178]), []).unwrap_or(0) as i32
}

/// Returns the earlier mask.
pub fn set_signal_mask(mask: u64) -> u64 {
    const SET: usize = 2;
    let mut earlier = 0;
    let given = [SET, address(&mask), place(&mut earlier), MASK_SIZE];
    attempt(("sigprocmask", [14, 135]), given);
    earlier
}

#[repr(C)]
pub(in super::super) struct SignalAction {
    handler: usize,
    flags: usize,
    restorer: usize,
    mask: u64,
}

impl SignalAction {
    pub const IGNORE: Self = Self {
        handler: 1,
        flags: 0,
        restorer: 0,
        mask: 0,
    };

    pub fn calling(handler: extern "C" fn(i32, usize, usize) -> !) -> Self {
        // With details, on the thread's signal stack, and repeating an interrupted call. x86-64
        // also insists on the flag for a restorer, which this handler never returns to.
        let flags = 0x4 | 0x0800_0000 | 0x1000_0000 | 0x0400_0000;
        Self {
            handler: handler as usize,
            flags,
            restorer: 0,
            mask: u64::MAX,
        }
    }
}

/// Returns the earlier action.
pub(in super::super) fn set_signal_action(
    signal: usize,
    action: &SignalAction,
) -> Result<SignalAction, Failure> {
    let mut earlier = SignalAction::IGNORE;
    let given = [signal, address(action), place(&mut earlier), MASK_SIZE];
    call(("sigaction", [13, 134]), given)?;
    Ok(earlier)
}

/// The thread may have ended.
pub(in super::super) fn signal_thread(id: i32, signal: usize) {
    let process = call(("getpid", [39, 172]), []).unwrap_or(0);
    attempt(("tgkill", [234, 131]), [process, id as usize, signal]);
}

/// Returns false if the time ran out.
pub(in super::super) fn wait_while(flag: &AtomicU32, value: u32, nanoseconds: Option<u64>) -> bool {
    const WAIT: usize = 128;
    let timeout = nanoseconds.map(time);
    let given = [
        address(flag),
        WAIT,
        value as usize,
        timeout.as_ref().map_or(0, address),
    ];
    !call(FUTEX_CALL, given).is_err_and(|failure| failure.is(TIMED_OUT))
}

/// The flag itself may have gone by now.
pub(in super::super) fn wake(flag: *const AtomicU32) {
    const WAKE: usize = 129;
    attempt(FUTEX_CALL, [flag as usize, WAKE, 1]);
}

pub(in super::super) fn register_rseq(area: usize, size: usize) {
    if size > 0 {
        attempt(("rseq", [334, 293]), [area, size, 0, cpu::RSEQ_SIGNATURE]);
    }
}

/// What the kernel keeps for a thread, beyond what returning from a signal restores.
#[derive(Default)]
pub(in super::super) struct ThreadSettings {
    name: [u8; 16],
    /// The kernel clears this word as the thread ends, which is what `pthread_join` waits for.
    exit_flag: usize,
    robust_locks: (usize, usize),
    cpus: [u64; 16],
}

impl ThreadSettings {
    pub fn of_this_thread() -> Self {
        const GET_NAME: usize = 16;
        const GET_TID_ADDRESS: usize = 40;
        let mut found = Self::default();
        attempt(PRCTL, [GET_NAME, place(&mut found.name)]);
        attempt(PRCTL, [GET_TID_ADDRESS, place(&mut found.exit_flag)]);
        let (head, size) = &mut found.robust_locks;
        attempt(
            ("get_robust_list", [274, 100]),
            [0, place(head), place(size)],
        );
        let size = size_of_val(&found.cpus);
        attempt(
            ("sched_getaffinity", [204, 123]),
            [0, size, place(&mut found.cpus)],
        );
        found
    }

    pub fn can_be_joined(&self) -> bool {
        self.exit_flag != 0
    }

    pub fn apply(&self) {
        const SET_NAME: usize = 15;
        attempt(PRCTL, [SET_NAME, address(&self.name)]);
        attempt(("set_tid_address", [218, 96]), [self.exit_flag]);
        attempt(("set_robust_list", [273, 99]), self.robust_locks.into());
        let size = size_of_val(&self.cpus);
        attempt(
            ("sched_setaffinity", [203, 122]),
            [0, size, address(&self.cpus)],
        );
    }
}
