//! Ends the processes of `multiprocessing` and joblib at a rollback. They can be reached only
//! through pipes of the worker that is going, and most would wait on those for ever.

use std::collections::HashSet;

use rustix::process::Signal;

use crate::processes::{self, Process};

/// In the command lines of those that are not forks of the worker.
const MARKS: [&str; 4] = [
    "multiprocessing.spawn import",
    "multiprocessing.forkserver import",
    "multiprocessing.resource_tracker import",
    "loky.backend.",
];

/// A tracker of shared memory and semaphores goes on serving the checkpoints that know it.
pub fn end_those_of<'a>(worker: i32, checkpoints: impl Iterator<Item = &'a Process>) {
    let latest = checkpoints.map(|made| (made.started, made.pid)).max();
    let workers_arguments = processes::arguments(worker);
    let mut ended = HashSet::from([worker]);
    for process in processes::descendants(worker) {
        if !ended.contains(&process.parent) {
            continue;
        }
        let arguments = processes::arguments(process.pid);
        let mentions = |mark: &str| arguments.iter().any(|word| word.contains(mark));
        let is_known = latest.is_some_and(|latest| !process.started_after(latest));
        let is_of_a_pool = arguments == workers_arguments || MARKS.into_iter().any(mentions);
        if is_of_a_pool && !(is_known && mentions(".resource_tracker ")) {
            processes::signal(process.pid, Signal::KILL);
            ended.insert(process.pid);
        }
    }
}
