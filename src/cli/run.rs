//! `repld run`: stands in for a command that the daemon forks from a template, or becomes it.

use std::io;
use std::os::fd::{BorrowedFd, RawFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Command, ExitCode, ExitStatus};

use anyhow::{Context, Result};
use futures_util::StreamExt;
use futures_util::stream::{poll_fn, select_all};
use repld_engine::api::{Data, Hint, Reply, Request, RunInPlace, Verdict};
use repld_session::Launch;
use repld_session::runs::{Inherited, Resolved, passing};
use rustix::io::FdFlags;
use rustix::process::{Resource, Rlimit, Signal};
use tokio::io::AsyncWriteExt;
use tokio::net::UnixListener;
use tokio::signal::unix::{SignalKind, signal};

use super::shell::Shell;
use crate::operations::RunCommand;
use crate::places::Places;
use crate::runtime::{block_on, say};
use crate::settings;

/// As a shell gives them.
const NOT_FOUND: u8 = 127;
const NOT_EXECUTABLE: u8 = 126;
const PASSED_ON: [Signal; 10] = [
    Signal::INT,
    Signal::TERM,
    Signal::HUP,
    Signal::QUIT,
    Signal::USR1,
    Signal::USR2,
    Signal::ALARM,
    Signal::WINCH,
    Signal::TSTP,
    Signal::CONT,
];

enum Attempt {
    Ended(ExitStatus),
    /// For this reason, if it was not the daemon's choice.
    NotRun(Option<anyhow::Error>),
}

impl Shell {
    pub fn run_command(self, given: RunCommand) -> Result<ExitCode> {
        let descriptors = open_descriptors();
        let inherited = Inherited::from_this_process();
        let mut launch = Launch {
            folder: self.hello.folder.clone(),
            ..settings::launch(&self.places, &self.hello)
        };
        let interpreter = settings::interpreter(&self.places, &self.hello)?;
        let command = match Resolved::find(&given.command, &interpreter, &mut launch) {
            Ok(command) => command,
            Err(error) => {
                say(&format!("repld: {error}"));
                return Ok(ExitCode::from(NOT_FOUND));
            }
        };
        let policy = settings::policy(&self.places)?;
        let is_confined = policy.is_some();
        let can_be_warm =
            !given.cold && command.can_be_warm() && descriptors.len() <= passing::MOST;
        if is_confined || (can_be_warm && has_only_text()) {
            let request = RunInPlace {
                command: given.command,
                is_cold: given.cold,
                socket: PathBuf::new(),
                // Another descriptor could lead out of the sandbox.
                descriptors: if is_confined {
                    vec![0, 1, 2]
                } else {
                    descriptors.clone()
                },
                inherited,
            };
            match block_on(self.stand_in(request))? {
                Attempt::Ended(status) => {
                    // Its output does not pass through us, so we cannot tell what was denied.
                    let unasked = policy.filter(|_| self.places.policy.is_none());
                    if let Some(policy) = unasked.filter(|_| !status.success()) {
                        say(&format!(
                            "repld: this ran in main's sandbox ({policy}). If that denied it \
                             something, the same code in `repld exec` names the flag to allow it"
                        ));
                    }
                    return Ok(end_as(status));
                }
                Attempt::NotRun(Some(error)) if is_confined => return Err(error),
                Attempt::NotRun(_) => anyhow::ensure!(!is_confined, "the daemon did not run it"),
            }
        }
        let error = self.become_command(&command, &launch, &descriptors);
        say(&format!(
            "repld: cannot run {}: {error}",
            command.words()[0]
        ));
        Ok(ExitCode::from(NOT_EXECUTABLE))
    }

    /// An error is a failure after the command may have begun.
    async fn stand_in(&self, mut request: RunInPlace) -> Result<Attempt> {
        let prepared = async { anyhow::Ok((self.connect().await?, Meeting::open()?)) };
        let ((connection, _pushes), meeting) = match prepared.await {
            Ok(prepared) => prepared,
            Err(error) => return Ok(Attempt::NotRun(Some(error))),
        };
        let mut signals = Vec::new();
        for passed in PASSED_ON {
            if !request.inherited.ignores(passed.as_raw()) {
                let mut heard = signal(SignalKind::from_raw(passed.as_raw()))?;
                signals.push(poll_fn(move |waker| heard.poll_recv(waker)).map(move |()| passed));
            }
        }
        let mut signals = select_all(signals);
        request.socket = meeting.path.clone();
        let descriptors: Vec<_> = request.descriptors.iter().map(borrow).collect();
        let mut pending = connection.call(Request::RunInPlace(Box::new(request)), false);
        let mut socket = tokio::select! {
            accepted = meeting.listener.accept() => accepted?.0,
            reply = pending.reply() => {
                let failure = reply.map_err(Into::into).and_then(|reply| outcome(&reply));
                return Ok(Attempt::NotRun(failure.err()));
            }
        };
        drop(meeting);
        passing::send(&socket, &descriptors).await?;
        loop {
            tokio::select! {
                reply = pending.reply() => {
                    return outcome(&reply.context("the command was ended with the daemon")?);
                }
                Some(signal) = signals.next() => {
                    // If the daemon has closed it, its reply is on the way.
                    socket.write_u8(signal.as_raw() as u8).await.ok();
                    if signal == Signal::TSTP {
                        rustix::process::kill_process(rustix::process::getpid(), Signal::STOP)?;
                    }
                }
            }
        }
    }

    /// Returns only if that fails.
    fn become_command(&self, command: &Resolved, launch: &Launch, open: &[RawFd]) -> io::Error {
        // Starting a daemon marks them to be closed.
        for descriptor in open {
            if let Err(error) = rustix::io::fcntl_setfd(borrow(descriptor), FdFlags::empty()) {
                return error.into();
            }
        }
        let was_set =
            |(name, value): &(&String, &String)| self.hello.environment.get(*name) != Some(value);
        Command::new(&command.words()[0])
            .args(&command.words()[1..])
            .envs(launch.environment.iter().filter(was_set))
            .exec()
    }
}

fn outcome(reply: &Reply) -> Result<Attempt> {
    match reply.data {
        Some(Data::Ran(status)) => Ok(Attempt::Ended(ExitStatus::from_raw(status))),
        _ if reply.verdict == Verdict::Ok => Ok(Attempt::NotRun(None)),
        _ => anyhow::bail!(reply.notes.spell(Hint::as_command).join(" ")),
    }
}

/// The socket at which the daemon collects our descriptors.
struct Meeting {
    path: PathBuf,
    listener: UnixListener,
}

impl Meeting {
    fn open() -> Result<Self> {
        let folder = Places::scratch_folder("runs")?;
        std::fs::create_dir_all(&folder)?;
        let path = folder.join(std::process::id().to_string());
        // There is one only if a process with our number was killed.
        std::fs::remove_file(&path).ok();
        let listener = UnixListener::bind(&path)?;
        Ok(Self { path, listener })
    }
}

impl Drop for Meeting {
    fn drop(&mut self) {
        // The next process with our number removes what is left.
        std::fs::remove_file(&self.path).ok();
    }
}

/// Those that a command started by our caller would have had.
fn open_descriptors() -> Vec<RawFd> {
    let is_inherited = |descriptor: &RawFd| {
        rustix::io::fcntl_getfd(borrow(descriptor)).is_ok_and(|flags| flags.is_empty())
    };
    close_fds::iter_open_fds(0).filter(is_inherited).collect()
}

fn borrow(descriptor: &RawFd) -> BorrowedFd<'static> {
    // SAFETY: we were started with it, and nothing in this process closes it.
    unsafe { BorrowedFd::borrow_raw(*descriptor) }
}

/// The daemon is told of variables as text, which would change any other bytes.
fn has_only_text() -> bool {
    std::env::vars_os().all(|(name, value)| name.to_str().and(value.to_str()).is_some())
}

/// Ends by the same signal, if one ended the command, so that a shell can tell.
fn end_as(status: ExitStatus) -> ExitCode {
    let Some(signal) = status.signal() else {
        return ExitCode::from(status.code().unwrap_or(1) as u8);
    };
    let none = Rlimit {
        current: Some(0),
        maximum: Some(0),
    };
    // At worst there is a core file of ours beside the command's.
    rustix::process::setrlimit(Resource::Core, none).ok();
    // SAFETY: the default action runs none of our code.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
    ExitCode::from(128 + signal as u8)
}
