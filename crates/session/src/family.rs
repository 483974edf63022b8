//! A session, its forks and theirs. They share one sandbox, and so hang under the first one's
//! [keeper](crate::keeper), which stays until the last has gone.
//!
//! Each fork also has a keeper of its own, so that its processes can be told from the others'.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use repld_sandbox::{Cause, Guard, Temp};
use rustix::process::Signal;
use tokio::sync::watch;

use crate::aside;
use crate::launch::Confined;
use crate::processes::{self, Apart, Process};

#[derive(Clone)]
pub(crate) struct Family {
    /// The first session's keeper or, in a sandbox, the bubblewrap above it.
    root: i32,
    sandbox: Option<(Guard, Temp, Cause)>,
    forks: Arc<watch::Sender<()>>,
}

/// Keeps the family's first keeper alive.
pub(crate) struct Member {
    pub family: Family,
    _presence: watch::Receiver<()>,
}

/// A keeper that a copy of a worker has started above itself.
pub(crate) struct ForkKeeper {
    process: Process,
    program: Process,
    _apart: Apart,
    _member: Member,
}

impl Family {
    pub fn new(root: i32, confined: Option<&Confined>) -> Self {
        Self {
            root,
            sandbox: confined.map(|it| (it.guard.clone(), it.temp.clone(), it.cause.clone())),
            forks: Arc::new(watch::Sender::new(())),
        }
    }

    pub fn guard(&self) -> Option<Guard> {
        self.sandbox.as_ref().map(|(guard, ..)| guard.clone())
    }

    /// Its files count towards the limit of each of the family's sessions.
    pub fn temp(&self) -> Option<Temp> {
        self.sandbox.as_ref().map(|(_, temp, _)| temp.clone())
    }

    /// Why its sandbox had to end, if it had to.
    pub fn reason_for_end(&self) -> Option<String> {
        self.sandbox.as_ref()?.2.wardens_reason()
    }

    /// Our number for one of its processes. What confined code claims never leads outside it.
    pub fn find(&self, pid: i32) -> Option<i32> {
        if self.sandbox.is_none() {
            return Some(pid);
        }
        aside(|| processes::with_inner_pid(self.root, pid))
    }

    pub fn join(&self) -> Member {
        Member {
            family: self.clone(),
            _presence: self.forks.subscribe(),
        }
    }

    pub fn has_forks(&self) -> bool {
        !self.forks.is_closed()
    }

    pub async fn last_fork_gone(&self) {
        self.forks.closed().await;
    }

    /// In a sandbox a fork's keeper is run by its path, where an upgrade may have put another.
    pub fn can_start_keeper(&self) -> bool {
        keeper_path(self.sandbox.is_some()).is_ok_and(|path| path.exists())
    }
}

/// The path by which a session's program can run our binary.
pub(crate) fn keeper_path(is_confined: bool) -> io::Result<PathBuf> {
    if is_confined {
        return std::env::current_exe();
    }
    Ok(format!("/proc/{}/exe", std::process::id()).into())
}

impl ForkKeeper {
    /// `program` is the pid that the keeper has given for its child.
    pub fn above(program: i32, member: Member) -> Option<Self> {
        let program = processes::find(member.family.find(program)?)?;
        let process = processes::find(program.parent)?;
        // A program whose keeper has died is the child of another.
        if !processes::is_keeper_of_a_fork(process.pid) {
            return None;
        }
        Some(Self {
            _apart: Apart::set(process.pid)?,
            process,
            program,
            _member: member,
        })
    }

    pub fn pid(&self) -> i32 {
        self.process.pid
    }

    pub fn is_alive(&self) -> bool {
        self.process.is_alive()
    }

    /// For when all below it have gone, or it has itself. The forks of this fork then pass to the
    /// keeper above.
    pub fn end(&self) {
        let mut left = Vec::new();
        if self.program.is_alive() {
            left = aside(|| processes::descendants(self.program.pid));
        }
        for process in left.iter().chain([&self.program, &self.process]) {
            if process.is_alive() {
                processes::signal(process.pid, Signal::KILL);
            }
        }
    }
}
