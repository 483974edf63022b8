//! What the kernel says of a session's processes. Each system has a file of its own.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod system;

use std::collections::{BTreeSet, HashMap};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal};
pub use system::{
    all, arguments, environment, find, folder, machine_memory, own_binary, proportional_memory,
};
pub(crate) use system::{
    children_of_main_thread, has_loaded, innermost_pid, interrupt_signal, mapped_from_memory, now,
    stack_signal, with_inner_pid,
};

pub struct Process {
    pub pid: i32,
    pub parent: i32,
    pub name: String,
    /// In the system's own unit.
    pub started: u64,
    pub is_running: bool,
    pub is_zombie: bool,
    /// By a signal or a debugger.
    pub is_suspended: bool,
    /// SIGKILL is on its way.
    pub is_killed: bool,
    pub ignores_sigint: bool,
    pub threads: u64,
    pub page_faults: u64,
    pub resident_bytes: u64,
}

impl Process {
    /// Its pid alone could be another's by now.
    pub fn is_alive(&self) -> bool {
        find(self.pid).is_some_and(|now| now.started == self.started && !now.is_zombie)
    }

    pub(crate) fn started_after(&self, moment: Moment) -> bool {
        (self.started, self.pid) > moment
    }
}

/// The keepers of forks. What is below one is not counted as below its ancestors.
static APART: Mutex<BTreeSet<i32>> = Mutex::new(BTreeSet::new());

/// While this lives, a process and its descendants are a session of their own.
pub(crate) struct Apart(i32);

impl Apart {
    /// `None` if it is so already.
    pub fn set(pid: i32) -> Option<Self> {
        APART.lock().insert(pid).then(|| Self(pid))
    }
}

impl Drop for Apart {
    fn drop(&mut self) {
        APART.lock().remove(&self.0);
    }
}

/// Every process below `root`, parents before their children, but for the session's forks.
pub(crate) fn descendants(root: i32) -> Vec<Process> {
    take_descendants(&mut by_session_and_parent(), root)
}

#[cfg(target_os = "linux")]
pub(crate) fn descendants_and_forks(root: i32) -> Vec<Process> {
    take_descendants(&mut by_parent(all()), root)
}

fn by_session_and_parent() -> HashMap<i32, Vec<Process>> {
    let mut found: Vec<Process> = all().collect();
    let apart = APART.lock();
    found.retain(|process| !apart.contains(&process.pid));
    by_parent(found)
}

fn by_parent(processes: impl IntoIterator<Item = Process>) -> HashMap<i32, Vec<Process>> {
    let mut children: HashMap<i32, Vec<Process>> = HashMap::new();
    for process in processes {
        children.entry(process.parent).or_default().push(process);
    }
    children
}

fn take_descendants(children: &mut HashMap<i32, Vec<Process>>, root: i32) -> Vec<Process> {
    let mut found = children.remove(&root).unwrap_or_default();
    let mut next = 0;
    while let Some(parent) = found.get(next) {
        found.extend(children.remove(&parent.pid).unwrap_or_default());
        next += 1;
    }
    found
}

/// Finds the processes of sessions, from one look at every process.
pub struct Survey(HashMap<i32, Vec<Process>>);

impl Survey {
    pub fn take() -> Self {
        Self(by_session_and_parent())
    }

    /// All the processes of `program`'s session, but for its `checkpoints`.
    pub fn of_session(&mut self, program: i32, checkpoints: &[i32]) -> Vec<i32> {
        let root = keeper_of(program).unwrap_or(program);
        let below = take_descendants(&mut self.0, root).into_iter();
        let others = below
            .map(|process| process.pid)
            .filter(|pid| *pid != program && !checkpoints.contains(pid));
        others.chain([program]).collect()
    }
}

/// `None` if something stands between them, such as a script that started the program, or if the
/// keeper was killed.
pub(crate) fn keeper_of(program: i32) -> Option<i32> {
    let parent = find(program)?.parent;
    is_keeper(parent).then_some(parent)
}

pub(crate) fn signal(pid: i32, signal: Signal) {
    if let Some(pid) = Pid::from_raw(pid) {
        // It has gone already, or is another user's. Callers that care look for survivors.
        let _ = rustix::process::kill_process(pid, signal);
    }
}

/// A place in the order in which processes start: a start time, and a pid to break ties.
pub(crate) type Moment = (u64, i32);

pub(crate) const KEEPER_ARGUMENT: &str = "__keeper";

pub(crate) const ADOPT_ARGUMENT: &str = "--adopt";

pub(crate) fn is_keeper_of_a_fork(pid: i32) -> bool {
    let arguments = arguments(pid);
    let options = arguments.get(1..3);
    options.is_some_and(|options| options == [KEEPER_ARGUMENT, ADOPT_ARGUMENT])
}

pub fn is_keeper(pid: i32) -> bool {
    let arguments = arguments(pid);
    arguments.get(1).is_some_and(|word| word == KEEPER_ARGUMENT)
}

/// Whether a process runs under any session, of this project or another. If its ancestors cannot
/// be traced, the answer is yes.
pub fn is_under_a_session(mut pid: i32) -> bool {
    while pid > 0 {
        let Some(process) = find(pid) else {
            // With `hidepid`, the walk ends at the first ancestor that is another user's. No
            // keeper is another user's.
            return Pid::from_raw(pid).is_none_or(|pid| {
                rustix::process::test_kill_process(pid) != Err(rustix::io::Errno::PERM)
            });
        };
        if is_keeper(pid) {
            return true;
        }
        pid = process.parent;
    }
    false
}
