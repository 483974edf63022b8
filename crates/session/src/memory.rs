//! Notices when a session's processes together pass their memory limit.

use std::time::Duration;

use repld_sandbox::Temp;
use tokio::task::JoinHandle;
use tokio::time::Instant;

use crate::Exit;
use crate::aside::aside_if;
use crate::processes::{self, Process};

/// At a few GB a second, this keeps the overshoot to a few hundred MB.
const ACTIVE: Duration = Duration::from_millis(100);
/// The slowest pace, for a session in which nothing has run since the last look.
const DORMANT: Duration = Duration::from_secs(20);
/// Looking at this many takes well under a millisecond.
const FEW_PROCESSES: usize = 8;

pub(crate) struct MemoryWatch {
    root: i32,
    limit: u64,
    /// A sandbox keeps its temporary files in memory.
    temp: Option<Temp>,
    busy: bool,
    /// One quiet process with no thread of the user's does nothing until it is given input.
    is_passive: bool,
    pause: Duration,
    next_look: Instant,
    last: Sample,
    sampling: Option<JoinHandle<Sample>>,
}

#[derive(Default)]
struct Sample {
    pids: Vec<i32>,
    activity: u64,
    in_files: u64,
    used: u64,
    cost: Duration,
}

impl MemoryWatch {
    pub fn new(root: i32, limit: u64, temp: Option<Temp>) -> Self {
        let next_look = Instant::now() + ACTIVE;
        Self {
            root,
            limit,
            temp,
            busy: false,
            is_passive: false,
            pause: ACTIVE,
            next_look,
            last: Sample::default(),
            sampling: None,
        }
    }

    pub fn set_busy(&mut self, busy: bool) {
        self.busy = busy;
        if busy {
            // A look that is long overdue would delay the very call that ends the rest.
            let soon = Instant::now() + ACTIVE;
            self.next_look = if std::mem::take(&mut self.is_passive) {
                soon
            } else {
                self.next_look.min(soon)
            };
        }
    }

    /// What was seen of a program that has been replaced says nothing of the next.
    pub fn start_over(&mut self) {
        *self = Self::new(self.root, self.limit, self.temp.take());
    }

    /// Cancel-safe.
    pub async fn exceeded(&mut self) -> Exit {
        loop {
            if let Some(sampling) = &mut self.sampling {
                self.last = sampling.await.unwrap_or_default();
                self.sampling = None;
                if self.last.used > self.limit {
                    return Exit::OutOfMemory {
                        used: self.last.used,
                        limit: self.limit,
                    };
                }
                // On a machine with thousands of processes, look less often rather than take over a
                // core.
                self.pause = ACTIVE.max(self.last.cost * 30);
                self.next_look = Instant::now() + self.pause;
            }
            if self.is_passive && !self.busy {
                std::future::pending::<()>().await;
            }
            tokio::time::sleep_until(self.next_look).await;
            // No process appears or grows unless a known one runs, which is far cheaper to see.
            let pids = &self.last.pids;
            let known: Vec<Process> = aside_if(pids.len() > FEW_PROCESSES, || {
                pids.iter().copied().filter_map(processes::find).collect()
            });
            let in_files = self.temp.as_ref().map_or(0, Temp::bytes_used);
            let has_changed = activity(&known) != self.last.activity;
            if known.is_empty() || has_changed || in_files != self.last.in_files {
                let root = self.root;
                let limit = self.limit;
                let sampling = move || sample(root, limit, in_files);
                self.sampling = Some(tokio::task::spawn_blocking(sampling));
            } else {
                self.is_passive = matches!(&known[..], [only] if only.threads <= 2);
                self.pause = if self.busy {
                    ACTIVE
                } else {
                    DORMANT.min(self.pause * 3)
                };
                self.next_look = Instant::now() + self.pause;
            }
        }
    }
}

fn activity(processes: &[Process]) -> u64 {
    processes.iter().map(|process| process.page_faults).sum()
}

fn sample(root: i32, limit: u64, in_files: u64) -> Sample {
    let started = std::time::Instant::now();
    let mut tree = processes::descendants(root);
    // The memory of a process that has been killed is about to be free.
    tree.retain(|process| !process.is_killed);
    let cost = started.elapsed();
    let resident: u64 = tree.iter().map(|process| process.resident_bytes).sum();
    let mut used = resident + in_files;
    if used > limit {
        // Forks share pages, which that sum counts once for each. The exact figure is slow to get.
        let total = |of: fn(i32) -> u64| tree.iter().map(|process| of(process.pid)).sum::<u64>();
        used = total(processes::proportional_memory);
        if in_files > 0 {
            // A file that is mapped has been counted already.
            used += in_files.saturating_sub(total(processes::mapped_from_memory));
        }
    }
    Sample {
        pids: tree.iter().map(|process| process.pid).collect(),
        activity: activity(&tree),
        in_files,
        used,
        cost,
    }
}
