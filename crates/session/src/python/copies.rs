//! Orders copies of a worker, and keeps those that are paused.
//!
//! An order is the descriptors that the copy is to have. A live worker also gets the
//! [copier](repld_copier), whereas a checkpoint is already inside that.

use std::collections::HashMap;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::time::Instant;

use super::channels::Channels;
use super::handover::{Handover, Purpose};
use super::incoming::Incoming;
use super::output_pipe::OutputPipe;
use crate::family::{Family, Member};
use crate::processes::{self, Process};
use crate::{Error, Source, TaskId, descriptors};

/// A quick cell ends within the first of these. After that it is interrupted for a scratch copy.
const FIRST_NUDGE: Duration = Duration::from_millis(30);
const SLOWEST_NUDGE: Duration = Duration::from_millis(250);
const UPGRADED: &str = "repld's binary has been replaced since the daemon started, so it cannot \
    run in this sandbox. Save what you need, and run `repld stop`";

/// Our ends of a copy that has been ordered.
pub struct Seed {
    pub(super) output: OutputPipe,
    pub(super) channels: Channels,
    pub(super) incoming: Incoming,
    pub(super) lifeline: UnixStream,
    pub(super) member: Member,
    /// While this lives, the copy is still awaited.
    pub(super) wish: Arc<()>,
}

struct Checkpoint {
    /// Closing it ends the checkpoint.
    handover: Handover,
    /// Known once it has been made.
    process: Option<Process>,
}

pub struct Copies {
    family: Family,
    checkpoints: HashMap<TaskId, Checkpoint>,
    last_tag: u64,
    awaited_scratches: Vec<Weak<()>>,
    /// When the worker is next signalled for those, and the pause before that.
    next_nudge: (Instant, Duration),
}

pub fn are_supported() -> bool {
    !repld_copier::LIBRARY.is_empty()
}

impl Copies {
    pub(super) fn new(family: Family) -> Self {
        Self {
            family,
            checkpoints: HashMap::new(),
            last_tag: 0,
            awaited_scratches: Vec::new(),
            next_nudge: (Instant::now(), FIRST_NUDGE),
        }
    }

    pub fn order_checkpoint(&mut self, id: TaskId, worker: &Handover) -> io::Result<()> {
        // Those that were refused.
        self.checkpoints.retain(|_, made| made.process.is_some());
        let (handover, end) = Handover::open()?;
        worker.send(Purpose::Checkpoint, id.0, &[end, copier()?])?;
        let process = None;
        self.checkpoints
            .insert(id, Checkpoint { handover, process });
        Ok(())
    }

    pub fn note_checkpoint(&mut self, id: TaskId, pid: i32) {
        if let Some(ordered) = self.checkpoints.get_mut(&id) {
            ordered.process = processes::find(pid);
        }
    }

    /// Of the checkpoints that are alive.
    pub fn processes(&self) -> impl Iterator<Item = &Process> {
        let made = self.checkpoints.values();
        made.filter_map(|made| made.process.as_ref().filter(|process| process.is_alive()))
    }

    pub fn pids(&self) -> Vec<i32> {
        self.processes().map(|process| process.pid).collect()
    }

    pub fn forget(&mut self, id: TaskId) {
        self.checkpoints.remove(&id);
    }

    pub fn forget_all(&mut self) {
        self.checkpoints.clear();
    }

    pub fn order_rollback(&self, id: TaskId) -> Result<(Channels, Incoming), String> {
        let (channels, incoming, ends) = Channels::open().map_err(explain)?;
        self.send_to_checkpoint(id, Purpose::Rollback, &ends)?;
        Ok((channels, incoming))
    }

    fn send_to_checkpoint(
        &self,
        id: TaskId,
        purpose: Purpose,
        ends: &[OwnedFd],
    ) -> Result<(), String> {
        let checkpoint = self.checkpoints.get(&id);
        let sent = checkpoint.map(|made| made.handover.send(purpose, 0, ends));
        match sent {
            Some(Ok(())) => Ok(()),
            Some(Err(error)) if error.kind() != io::ErrorKind::BrokenPipe => Err(explain(error)),
            _ => Err("the checkpoint's process has been killed".into()),
        }
    }

    /// Returns the order's tag too, if a live `worker` must now be told of it.
    pub(super) fn order_offshoot(
        &mut self,
        source: Source,
        worker: &Handover,
        output: &OutputPipe,
    ) -> Result<(Seed, Option<u64>), String> {
        if !self.family.can_start_keeper() {
            return Err(UPGRADED.into());
        }
        descriptors::check_room().map_err(explain)?;
        let (seed, mut ends) = self.make_seed(output).map_err(explain)?;
        let purpose = match source {
            Source::Checkpoint(id) => {
                self.send_to_checkpoint(id, Purpose::Fork, &ends)?;
                return Ok((seed, None));
            }
            Source::Live => Purpose::Fork,
            Source::LiveForScratch => {
                self.awaited_scratches.push(Arc::downgrade(&seed.wish));
                self.next_nudge = (Instant::now() + FIRST_NUDGE, FIRST_NUDGE);
                Purpose::Scratch
            }
        };
        self.last_tag += 1;
        ends.push(copier().map_err(explain)?);
        worker
            .send(purpose, self.last_tag, &ends)
            .map_err(explain)?;
        Ok((seed, Some(self.last_tag)))
    }

    fn make_seed(&self, parents_output: &OutputPipe) -> io::Result<(Seed, Vec<OwnedFd>)> {
        let (channels, incoming, mut ends) = Channels::open()?;
        let (output, output_end) = parents_output.open_another()?;
        let (lifeline, keepers_end) = UnixStream::pair()?;
        ends.extend([output_end, keepers_end.into()]);
        let seed = Seed {
            output,
            channels,
            incoming,
            lifeline,
            member: self.family.join(),
            wish: Arc::default(),
        };
        Ok((seed, ends))
    }

    pub fn nudge_due(&self) -> Option<Instant> {
        (!self.awaited_scratches.is_empty()).then_some(self.next_nudge.0)
    }

    /// Returns whether the worker should be signalled now, as a scratch copy waits for it.
    pub fn take_nudge(&mut self, now: Instant) -> bool {
        if self.nudge_due().is_none_or(|due| due > now) {
            return false;
        }
        let pause = SLOWEST_NUDGE.min(self.next_nudge.1 * 2);
        self.next_nudge = (now + pause, pause);
        self.awaited_scratches
            .retain(|wish| wish.strong_count() > 0);
        !self.awaited_scratches.is_empty()
    }
}

fn explain(error: impl Into<Error>) -> String {
    error.into().explain()
}

/// A new file each time, so that no session can change another's.
#[cfg(target_os = "linux")]
fn copier() -> io::Result<OwnedFd> {
    use std::io::Write;

    let file = rustix::fs::memfd_create("repld-copier", rustix::fs::MemfdFlags::CLOEXEC)?;
    let mut file = std::fs::File::from(file);
    file.write_all(repld_copier::LIBRARY)?;
    Ok(file.into())
}

#[cfg(not(target_os = "linux"))]
fn copier() -> io::Result<OwnedFd> {
    Err(io::ErrorKind::Unsupported.into())
}
