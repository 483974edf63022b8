//! Interrupts the processes that a cancelled task started, and names those that live on.
//!
//! The worker knows which task started each of its children, and is asked. The rest of the family
//! follows from who is whose parent.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use rustix::process::Signal;
use serde::Deserialize;
use tokio::time::Instant;

use crate::processes::{self, Moment, Process};
use crate::{TaskId, aside};

/// The worker cannot answer while C code holds its interpreter lock.
const TIME_TO_ANSWER: Duration = Duration::from_millis(300);
const TIME_TO_EXIT: Duration = Duration::from_millis(500);

/// The worker's answer.
#[derive(Deserialize)]
pub struct Claim {
    task: TaskId,
    /// As the worker knows them. `None` where the system does not let it tell.
    pids: Option<HashSet<i32>>,
    /// Children that serve every task. Their own children count as the worker's.
    servers: HashSet<i32>,
    /// Nothing else runs in the worker.
    is_alone: bool,
}

#[derive(Default)]
pub struct Children {
    surveys: HashMap<TaskId, Survey>,
    interrupted: Vec<Interrupted>,
}

/// The session's processes at the moment of a cancel.
struct Survey {
    families: Vec<Family>,
    /// When to go by our own guess, unless that has been done.
    guess_at: Option<Instant>,
}

/// A process, then all below it.
struct Family {
    members: Vec<Process>,
    /// Began after the cancelled task did, which is still the latest cell.
    is_recent: bool,
    origin: Origin,
}

enum Origin {
    Worker {
        inner_pid: i32,
        by_main_thread: bool,
    },
    /// Its parent has ended, as a shell does after `server &`.
    Orphan,
}

struct Interrupted {
    task: TaskId,
    processes: Vec<Process>,
    treatment: Treatment,
    check_at: Instant,
}

enum Treatment {
    Signalled,
    /// They may be another task's.
    Spared,
}

impl Children {
    /// Notes the processes that could be the task's, and returns whether there are any.
    /// `front_since` is when the task began, if it is the latest cell.
    pub fn survey(
        &mut self,
        task: TaskId,
        worker: i32,
        copies: &[i32],
        front_since: Option<Moment>,
    ) -> bool {
        let families = aside(|| families(worker, copies, front_since));
        if families.is_empty() {
            return false;
        }
        let guess_at = Some(Instant::now() + TIME_TO_ANSWER);
        self.surveys.insert(task, Survey { families, guess_at });
        true
    }

    pub fn interrupt(&mut self, claim: &Claim) {
        let Some(survey) = self.surveys.remove(&claim.task) else {
            return;
        };
        let is_claimed = |family: &Family| match (&family.origin, &claim.pids) {
            (Origin::Worker { inner_pid, .. }, Some(pids)) => pids.contains(inner_pid),
            _ => family.is_likely_the_tasks(),
        };
        let mut families = Vec::new();
        for family in survey.families {
            match family.origin {
                Origin::Worker { inner_pid, .. } if claim.servers.contains(&inner_pid) => {
                    families.extend(aside(|| family.without_head()));
                }
                _ => families.push(family),
            }
        }
        let (mut own, mut others): (Vec<_>, Vec<_>) = families.into_iter().partition(is_claimed);
        // An orphan's origin is lost, so it is the task's only where no one else could have left
        // it.
        if claim.is_alone && others.iter().all(Family::is_recent_orphan) {
            own.append(&mut others);
        }
        self.signal(claim.task, own);
        let doubtful = others.into_iter().filter(Family::is_recent_orphan);
        self.watch(claim.task, members_of(doubtful), Treatment::Spared);
    }

    fn signal(&mut self, task: TaskId, families: Vec<Family>) {
        let mut processes = members_of(families);
        aside(|| processes.retain(Process::is_alive));
        for process in &processes {
            // A shell makes its background jobs ignore SIGINT.
            let signal = if process.ignores_sigint {
                Signal::TERM
            } else {
                Signal::INT
            };
            processes::signal(process.pid, signal);
        }
        self.watch(task, processes, Treatment::Signalled);
    }

    fn watch(&mut self, task: TaskId, processes: Vec<Process>, treatment: Treatment) {
        self.interrupted.push(Interrupted {
            task,
            processes,
            treatment,
            check_at: Instant::now() + TIME_TO_EXIT,
        });
    }

    pub fn due(&self) -> Option<Instant> {
        let guesses = self.surveys.values().filter_map(|survey| survey.guess_at);
        let checks = self.interrupted.iter().map(|each| each.check_at);
        guesses.chain(checks).min()
    }

    /// Returns each task whose processes outlived its interrupt, with a sentence that names them.
    pub fn follow_up(&mut self, now: Instant) -> Vec<(TaskId, String)> {
        let mut guesses = Vec::new();
        for (task, survey) in &mut self.surveys {
            if survey.guess_at.take_if(|time| *time <= now).is_some() {
                let likely = survey
                    .families
                    .extract_if(.., |family| family.is_likely_the_tasks());
                guesses.push((*task, likely.collect()));
            }
        }
        for (task, families) in guesses {
            self.signal(task, families);
        }
        let due = self.interrupted.extract_if(.., |each| each.check_at <= now);
        due.filter_map(Interrupted::survivors).collect()
    }
}

impl Family {
    /// Without the worker's word. The latest cell has had the main thread since it began.
    fn is_likely_the_tasks(&self) -> bool {
        match self.origin {
            Origin::Worker { by_main_thread, .. } => by_main_thread && self.is_recent,
            Origin::Orphan => false,
        }
    }

    /// A family for each child of this one's first process.
    fn without_head(self) -> Vec<Self> {
        group(self.members.into_iter().skip(1), |process| Self {
            is_recent: false,
            origin: Origin::Worker {
                inner_pid: processes::innermost_pid(process.pid),
                by_main_thread: false,
            },
            members: vec![process],
        })
    }

    fn is_recent_orphan(&self) -> bool {
        self.is_recent && matches!(self.origin, Origin::Orphan)
    }
}

fn members_of(families: impl IntoIterator<Item = Family>) -> Vec<Process> {
    let members = families.into_iter().flat_map(|family| family.members);
    members.collect()
}

impl Interrupted {
    fn survivors(mut self) -> Option<(TaskId, String)> {
        aside(|| self.processes.retain(Process::is_alive));
        if self.processes.is_empty() {
            return None;
        }
        let describe = |process: &Process| format!("{} (pid {})", process.name, process.pid);
        let names: Vec<_> = self.processes.iter().map(describe).collect();
        let task = self.task;
        let names = names.join(", ");
        let text = match self.treatment {
            Treatment::Signalled => {
                format!("Processes that {task} started outlived its interrupt: {names}")
            }
            Treatment::Spared => format!(
                "Processes that began while {task} ran were not interrupted, as their parents \
                 have gone and they may be another task's: {names}"
            ),
        };
        Some((task, text))
    }
}

/// Every process of the session but the worker and its copies.
fn families(worker: i32, copies: &[i32], front_since: Option<Moment>) -> Vec<Family> {
    let keeper = processes::keeper_of(worker).unwrap_or(worker);
    let of_main_thread = processes::children_of_main_thread(worker);
    let mut all = processes::descendants(keeper);
    all.retain(|each| each.pid != worker && !copies.contains(&each.pid) && !each.is_zombie);
    group(all, |process| {
        let pid = process.pid;
        let origin = if process.parent == worker {
            Origin::Worker {
                inner_pid: processes::innermost_pid(pid),
                by_main_thread: of_main_thread.as_ref().is_none_or(|all| all.contains(&pid)),
            }
        } else {
            Origin::Orphan
        };
        Family {
            is_recent: front_since.is_some_and(|moment| process.started_after(moment)),
            members: vec![process],
            origin,
        }
    })
}

/// Parents come before their children. A process whose parent is not there goes to `found`.
fn group(
    processes: impl IntoIterator<Item = Process>,
    found: impl Fn(Process) -> Family,
) -> Vec<Family> {
    let mut families: Vec<Family> = Vec::new();
    let mut family_of: HashMap<i32, usize> = HashMap::new();
    for process in processes {
        if let Some(&place) = family_of.get(&process.parent) {
            family_of.insert(process.pid, place);
            families[place].members.push(process);
        } else {
            family_of.insert(process.pid, families.len());
            families.push(found(process));
        }
    }
    families
}
