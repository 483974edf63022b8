//! The daemon's side of a [keeper](crate::keeper): hears of the program's end, or brings it about.

use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use repld_sandbox::Guard;
use rustix::process::Signal;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::UnixStream;
use tokio::process::Child;

use crate::launch::{Confined, Launch};
use crate::memory::MemoryWatch;
use crate::stopping::Stopping;
use crate::{Error, Exit, aside, at, orphans, processes};

/// A little longer than the keeper itself tries.
const TIME_TO_KILL: Duration = Duration::from_secs(3);
/// A keeper that has not killed its tree by now may have been suspended.
const TIME_TO_REACT: Duration = Duration::from_millis(100);

/// A program, and every process that it has started.
pub(crate) struct Tree {
    /// The keeper or, in a sandbox, the bubblewrap above it.
    root: Child,
    root_pid: i32,
    lifeline: Lines<BufReader<UnixStream>>,
    /// As the keeper knows it, which in a sandbox is not as we do.
    program: Option<i32>,
    confined: Option<Confined>,
    stopping: Option<Stopping>,
    has_lost_keeper: bool,
    pub memory: MemoryWatch,
}

impl Tree {
    /// The program gets `descriptors` in order, from 0 up.
    pub fn spawn(
        command: &[OsString],
        launch: &Launch,
        descriptors: Vec<OwnedFd>,
    ) -> Result<Self, Error> {
        let started = aside(|| launch.start(command, descriptors))?;
        let root_pid = started.child.id().unwrap_or_default() as i32;
        let temp = started.confined.as_ref().map(|it| it.temp.clone());
        Ok(Self {
            root: started.child,
            root_pid,
            lifeline: BufReader::new(started.lifeline).lines(),
            program: None,
            confined: started.confined,
            stopping: None,
            has_lost_keeper: false,
            memory: MemoryWatch::new(root_pid, launch.memory_limit, temp),
        })
    }

    pub fn guard(&self) -> Option<Guard> {
        Some(self.confined.as_ref()?.guard.clone())
    }

    /// The program's pid, once it has started.
    pub async fn program(&mut self) -> Option<i32> {
        if self.program.is_none() {
            self.program = self.lifeline.next_line().await.ok()??.parse().ok();
        }
        self.find(self.program?)
    }

    /// Our number for a process of this tree. What confined code claims never leads outside it.
    pub fn find(&self, pid: i32) -> Option<i32> {
        if self.confined.is_none() {
            return Some(pid);
        }
        let root = self.root.id()? as i32;
        aside(|| processes::with_inner_pid(root, pid))
    }

    /// `None` once it has gone, as its pid could then be another's.
    fn keeper(&self) -> Option<i32> {
        if self.confined.is_some() {
            self.find(1)
        } else {
            self.root.id().map(|pid| pid as i32)
        }
    }

    /// Says that the program has been asked to exit. [`Self::ending`] then gives it time by the
    /// rule in [`crate::stopping`], and `idle_time` if it does nothing.
    pub fn expect_exit(&mut self, idle_time: Duration) {
        self.stopping
            .get_or_insert_with(|| Stopping::new(idle_time));
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.is_some()
    }

    /// Says that this much output was read, so that printing does not pass for writing a file.
    pub fn note_shown(&mut self, bytes: usize) {
        if let Some(stopping) = &mut self.stopping {
            stopping.note_shown(bytes);
        }
    }

    /// Resolves when the program has ended, or must be ended. Cancel-safe.
    pub async fn ending(&mut self) -> Exit {
        loop {
            let next_look = self.stopping.as_ref().map(Stopping::next_look);
            let ended = tokio::select! {
                biased;
                line = self.lifeline.next_line() => match line {
                    Ok(Some(line)) => self.hear(&line),
                    _ => Some(self.keepers_end().await),
                },
                // Without this, a sandbox would outlive its bubblewrap, and go unwatched.
                true = is_killed(&mut self.root), if self.confined.is_some() => {
                    Some(self.keepers_end().await)
                }
                exit = self.memory.exceeded() => return exit,
                () = at(next_look.map(Into::into)) => self.look(),
            };
            if let Some(exit) = ended {
                return exit;
            }
        }
    }

    /// Takes in a line from the keeper: the program's pid, or a pid and its wait status.
    fn hear(&mut self, line: &str) -> Option<Exit> {
        let Some((pid, status)) = line.split_once(' ') else {
            self.program = line.parse().ok();
            return None;
        };
        if !self.is_following(pid.parse().ok()?) {
            return None;
        }
        let status = ExitStatus::from_raw(status.parse().ok()?);
        let Some(stopping) = &mut self.stopping else {
            return Some(Exit::Status(status));
        };
        stopping.note_program_ended(status.success());
        None
    }

    fn look(&mut self) -> Option<Exit> {
        let Some(keeper) = self.keeper() else {
            return Some(self.stopped());
        };
        // A suspended keeper would not tell us of the program's exit.
        processes::signal(keeper, Signal::CONT);
        let stopping = self.stopping.as_mut()?;
        aside(|| stopping.look(keeper)).then(|| self.stopped())
    }

    /// How a program that was asked to exit has ended.
    pub fn stopped(&self) -> Exit {
        let waited = self.stopping.as_ref().and_then(Stopping::cut_short);
        waited.map_or(Exit::Stopped, Exit::CutShort)
    }

    async fn keepers_end(&mut self) -> Exit {
        self.has_lost_keeper = true;
        if self.is_stopping() {
            return self.stopped();
        }
        let status = match self.root.wait().await {
            Ok(status) => status,
            Err(error) => return Exit::Failed(error.to_string()),
        };
        let has_started = self.program.is_some();
        let confined = self.confined.as_ref();
        let cause = confined.and_then(|it| aside(|| it.cause.explain(status, has_started)));
        cause.map_or(Exit::Status(status), Exit::Failed)
    }

    /// Without its keeper, no process of the tree may go on.
    pub fn has_lost_keeper(&self) -> bool {
        self.has_lost_keeper
    }

    /// From now on, the program is the process that the keeper knows by this number; 0 is none.
    pub fn follow(&mut self, program: i32) {
        self.program = Some(program);
        self.memory.start_over();
    }

    pub fn is_following(&self, pid: i32) -> bool {
        self.program == Some(pid)
    }

    pub fn kill_all_but(&self, spared: &[i32]) {
        let Some(keeper) = self.keeper() else { return };
        for process in aside(|| processes::descendants(keeper)) {
            if !spared.contains(&process.pid) {
                processes::signal(process.pid, Signal::KILL);
            }
        }
    }

    /// Returns when no process of the tree is left.
    pub async fn kill(mut self) {
        // This fails only if the keeper has gone, which is seen below.
        let _ = self.lifeline.get_mut().write_all(b"k").await;
        let mut status = self.wait_for_root(TIME_TO_REACT).await;
        if status.is_none() {
            for pid in self.keeper().into_iter().chain([self.root_pid]) {
                processes::signal(pid, Signal::CONT);
            }
            status = self.wait_for_root(TIME_TO_KILL).await;
        }
        if status.is_some_and(|status| status.success()) {
            return;
        }
        // The keeper was killed, or is stuck, so its work falls to us.
        self.kill_all_but(&[]);
        aside(|| orphans::end_those_of(self.root_pid));
        if status.is_none()
            && let Err(error) = self.root.start_kill()
        {
            tracing::warn!(%error, "cannot kill a keeper");
        }
    }

    async fn wait_for_root(&mut self, patience: Duration) -> Option<ExitStatus> {
        let waited = tokio::time::timeout(patience, self.root.wait()).await;
        waited.ok()?.ok()
    }
}

/// Resolves when `child` has ended.
async fn is_killed(child: &mut Child) -> bool {
    let status = child.wait().await;
    status.is_ok_and(|status| status.signal().is_some())
}
