//! The daemon's side of a [keeper](crate::keeper): hears of the program's end, or brings it about.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use repld_sandbox::Guard;
use rustix::process::Signal;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::UnixStream;
use tokio::process::Child;

use crate::family::{Family, ForkKeeper, Member};
use crate::launch::{Confined, Launch};
use crate::memory::MemoryWatch;
use crate::stopping::Stopping;
use crate::{Error, Exit, aside, at, keeper, orphans, processes};

/// A little longer than the keeper itself tries.
const TIME_TO_KILL: Duration = Duration::from_secs(3);
/// A keeper that has not killed its tree by now may have been suspended.
const TIME_TO_REACT: Duration = Duration::from_millis(100);

/// In place of the program's pid, while a rollback is making the next.
const VACANT: i32 = 0;
const UNCLAIMED_EXITS: usize = 256;

enum Root {
    /// The keeper or, in a sandbox, the bubblewrap above it.
    Started(Child),
    Fork(ForkKeeper),
}

/// A program, and every process that it has started.
pub(crate) struct Tree {
    root: Root,
    root_pid: i32,
    family: Family,
    lifeline: Lines<BufReader<UnixStream>>,
    /// As the keeper knows it, which in a sandbox is not as we do.
    program: Option<i32>,
    /// The next program may end before we have heard which it is.
    unclaimed_exits: VecDeque<(i32, ExitStatus)>,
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
        let family = Family::new(root_pid, started.confined.as_ref());
        let temp = family.temp();
        Ok(Self {
            root: Root::Started(started.child),
            root_pid,
            family,
            lifeline: BufReader::new(started.lifeline).lines(),
            program: None,
            unclaimed_exits: VecDeque::new(),
            confined: started.confined,
            stopping: None,
            has_lost_keeper: false,
            memory: MemoryWatch::new(root_pid, launch.memory_limit, temp),
        })
    }

    /// For a fork, whose keeper is at the other end of `lifeline`. `None` if either has gone.
    pub async fn adopt(
        program: i32,
        lifeline: std::os::unix::net::UnixStream,
        member: Member,
        memory_limit: u64,
    ) -> io::Result<Option<Self>> {
        lifeline.set_nonblocking(true)?;
        let mut lifeline = BufReader::new(UnixStream::from_std(lifeline)?).lines();
        // The keeper of a first try, which failed, may have spoken before this one.
        let has_spoken = async {
            while lifeline.next_line().await.ok()??.parse() != Ok(program) {}
            Some(())
        };
        let Ok(Some(())) = tokio::time::timeout(TIME_TO_KILL, has_spoken).await else {
            return Ok(None);
        };
        let family = member.family.clone();
        let keeper = ForkKeeper::above(program, member);
        Ok(keeper.map(|keeper| Self {
            root_pid: keeper.pid(),
            memory: MemoryWatch::new(keeper.pid(), memory_limit, family.temp()),
            root: Root::Fork(keeper),
            family,
            lifeline,
            program: Some(program),
            unclaimed_exits: VecDeque::new(),
            confined: None,
            stopping: None,
            has_lost_keeper: false,
        }))
    }

    pub fn guard(&self) -> Option<Guard> {
        self.family.guard()
    }

    pub fn family(&self) -> &Family {
        &self.family
    }

    /// The program's pid, once it has started.
    pub async fn program(&mut self) -> Option<i32> {
        if self.program.is_none() {
            self.program = self.lifeline.next_line().await.ok()??.parse().ok();
        }
        self.find(self.program?)
    }

    /// Our number for a process of this tree.
    pub fn find(&self, pid: i32) -> Option<i32> {
        match &self.root {
            Root::Started(child) if self.confined.is_some() && child.id().is_none() => None,
            _ => self.family.find(pid),
        }
    }

    /// `None` once it has gone, as its pid could then be another's.
    fn keeper(&self) -> Option<i32> {
        match &self.root {
            Root::Started(_) if self.confined.is_some() => self.find(1),
            Root::Started(child) => child.id().map(|pid| pid as i32),
            Root::Fork(keeper) => keeper.is_alive().then(|| keeper.pid()),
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
            self.program = self.program.or(line.parse().ok());
            return None;
        };
        let pid = pid.parse().ok()?;
        let status = ExitStatus::from_raw(status.parse().ok()?);
        if self.program == Some(VACANT) {
            self.unclaimed_exits.push_front((pid, status));
            self.unclaimed_exits.truncate(UNCLAIMED_EXITS);
        }
        if self.program != Some(pid) {
            return None;
        }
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
        self.stopping.as_ref().map_or(Exit::Stopped, Stopping::exit)
    }

    async fn keepers_end(&mut self) -> Exit {
        self.has_lost_keeper = true;
        if self.is_stopping() {
            return self.stopped();
        }
        let Root::Started(child) = &mut self.root else {
            let reason = self.family.reason_for_end();
            return Exit::Failed(reason.unwrap_or_else(|| "its keeper has gone".into()));
        };
        let status = match child.wait().await {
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

    /// The program has gone, or is about to, and another may take its place.
    pub fn follow_none(&mut self) {
        self.program = Some(VACANT);
        self.unclaimed_exits.clear();
        self.memory.start_over();
    }

    /// After that, the program is the process that the keeper knows by this number. Returns its
    /// end, if that has come already.
    pub fn follow_if_vacant(&mut self, program: i32) -> Option<Exit> {
        self.program.take_if(|pid| *pid == VACANT)?;
        self.program = Some(program);
        self.memory.start_over();
        let ended = self.unclaimed_exits.iter().find(|(pid, _)| *pid == program);
        ended.map(|(_, status)| Exit::Status(*status))
    }

    /// Returns whether there was any to kill.
    pub fn kill_all_but(&self, spared: &[i32]) -> bool {
        let Some(keeper) = self.keeper() else {
            return false;
        };
        let mut doomed = aside(|| processes::descendants(keeper));
        doomed.retain(|process| !process.is_zombie && !spared.contains(&process.pid));
        for process in &doomed {
            processes::signal(process.pid, Signal::KILL);
        }
        !doomed.is_empty()
    }

    /// Returns when no process of the tree is left. Its forks go on.
    pub async fn kill(self) {
        if let Root::Fork(keeper) = &self.root {
            self.kill_without_keeper().await;
            keeper.end();
        } else if self.family.has_forks() && !self.has_lost_keeper {
            self.kill_without_keeper().await;
            tokio::spawn(self.stay_for_forks());
        } else {
            self.kill_through_keeper().await;
        }
    }

    /// The keeper would kill the forks too.
    async fn kill_without_keeper(&self) {
        let started = Instant::now();
        while self.kill_all_but(&[]) && started.elapsed() < TIME_TO_KILL {
            tokio::time::sleep(keeper::KILL_PAUSE).await;
        }
    }

    /// What a fork leaves behind comes to this keeper, and is still held to the memory limit.
    async fn stay_for_forks(mut self) {
        self.stopping = None;
        let family = self.family.clone();
        while !self.has_lost_keeper {
            self.follow_none();
            tokio::select! {
                () = family.last_fork_gone() => break,
                _ = self.ending() => self.kill_without_keeper().await,
            }
        }
        self.kill_through_keeper().await;
    }

    async fn kill_through_keeper(mut self) {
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
        if let (None, Root::Started(child)) = (status, &mut self.root)
            && let Err(error) = child.start_kill()
        {
            tracing::warn!(%error, "cannot kill a keeper");
        }
    }

    async fn wait_for_root(&mut self, patience: Duration) -> Option<ExitStatus> {
        let Root::Started(child) = &mut self.root else {
            return None;
        };
        let waited = tokio::time::timeout(patience, child.wait()).await;
        waited.ok()?.ok()
    }
}

/// Resolves when a root that we started has ended.
async fn is_killed(root: &mut Root) -> bool {
    let Root::Started(child) = root else {
        return false;
    };
    let status = child.wait().await;
    status.is_ok_and(|status| status.signal().is_some())
}
