//! The small process between the daemon and a session's program.
//!
//! As a subreaper it inherits every orphan, so nothing escapes by `setsid` or a double fork. On its
//! lifeline it writes the program's pid, then `PID WAIT_STATUS` for each process that it reaps. A
//! byte on the lifeline ends the whole tree at once; so does the lifeline closing, as when the
//! daemon is killed, once the program has had [time to exit](crate::stopping).
//!
//! The keeper of a [fork](crate::family) starts no program. It is told of its child.
//!
//! macOS has no subreaper. There, orphans are found by their session id, and one that has also
//! called `setsid` escapes.

use std::ffi::OsString;
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::{FromRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};
use std::thread;
use std::time::{Duration, Instant};

use rustix::io::{Errno, FdFlags};
use rustix::process::{Signal, WaitOptions};

use crate::processes;
use crate::stopping::Stopping;

/// The first argument that makes the binary a keeper; the program and its arguments follow.
pub const ARGUMENT: &str = processes::KEEPER_ARGUMENT;
/// Lower descriptors belong to the program.
pub(crate) const LIFELINE: RawFd = 9;
/// Before the program, this argument asks for the proxy's listener to be sent on the descriptor
/// below.
pub(crate) const WITH_PROXY: &str = "--proxy";
pub(crate) const PROXY: RawFd = 10;
/// Before that, this one says that the keeper is the first process of a sandbox. It has a socket to
/// the warden at one descriptor below, and was run from the other.
pub(crate) const CONFINED: &str = "--confined";
pub(crate) const DOOR: RawFd = 11;
pub(crate) const BINARY: RawFd = 12;
/// Time for a program that has lost its input, and does nothing, to exit.
const IDLE_TIME: Duration = Duration::from_millis(300);
/// Between rounds of killing, which go on while processes fork.
pub(crate) const KILL_PAUSE: Duration = Duration::from_millis(2);
/// A process that we may not signal, or that is stuck in the kernel, is given up on.
const KILL_FOR: Duration = Duration::from_secs(2);

pub fn main(command: &[OsString]) -> ExitCode {
    match keep(command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let program = command.iter().find(|word| !is_option(word));
            let program = program.cloned().unwrap_or_default();
            // With no one to read this, the exit status still tells.
            let _ = writeln!(io::stderr(), "cannot start {}: {error}", program.display());
            ExitCode::from(127)
        }
    }
}

fn is_option(word: &OsString) -> bool {
    word == CONFINED || word == WITH_PROXY
}

/// Acts on the keeper's own arguments, and returns the program's.
fn take_options(mut command: &[OsString]) -> io::Result<&[OsString]> {
    #[cfg(target_os = "linux")]
    if command.first().is_some_and(|word| word == CONFINED) {
        // SAFETY: the daemon put its binary at this descriptor, and nothing else here owns it.
        drop(unsafe { std::os::fd::OwnedFd::from_raw_fd(BINARY) });
        // SAFETY: the same holds for this socket, and we have started no thread.
        unsafe { repld_sandbox::inside::enter(UnixStream::from_raw_fd(DOOR)) }?;
        command = &command[1..];
    }
    if command.first().is_some_and(|word| word == WITH_PROXY) {
        // SAFETY: the daemon put a socket at this descriptor, and nothing else here owns it.
        repld_sandbox::proxy::hand_over_listener(unsafe { UnixStream::from_raw_fd(PROXY) })?;
        command = &command[1..];
    }
    Ok(command)
}

fn keep(command: &[OsString]) -> io::Result<()> {
    let command = take_options(command)?;
    let (program, arguments) = command.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    // SAFETY: the daemon put the lifeline at this descriptor, and nothing else here owns it.
    let mut lifeline = unsafe { UnixStream::from_raw_fd(LIFELINE) };
    rustix::io::fcntl_setfd(&lifeline, FdFlags::CLOEXEC)?;
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    // Outliving a `pkill repld` is what lets us clean up after it.
    set_disposition([libc::SIGTERM, libc::SIGHUP, libc::SIGINT], libc::SIG_IGN);
    // Confined code could otherwise trace us, and speak on the lifeline.
    #[cfg(target_os = "linux")]
    if std::process::id() == 1 {
        rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable)?;
    }

    let pid = match arguments {
        [pid] if program == processes::ADOPT_ARGUMENT => {
            pid.to_string_lossy().parse().map_err(io::Error::other)?
        }
        _ => start(program, arguments)?,
    };
    writeln!(lifeline, "{pid}")?;

    let watched = lifeline.try_clone()?;
    thread::Builder::new().spawn(move || end_tree_when_told(watched, pid))?;
    loop {
        match rustix::process::wait(WaitOptions::empty()) {
            Ok(Some((pid, status))) => {
                let line = format!("{} {}\n", pid.as_raw_nonzero(), status.as_raw());
                // If the daemon has gone, the other thread learns of it.
                let _ = lifeline.write_all(line.as_bytes());
            }
            Ok(None) | Err(Errno::INTR) => {}
            Err(_) => break,
        }
    }
    #[cfg(not(target_os = "linux"))]
    for process in processes::all() {
        let session = rustix::process::getsid(rustix::process::Pid::from_raw(process.pid));
        if session.is_ok_and(|session| session.as_raw_nonzero().get() == pid) {
            processes::signal(process.pid, Signal::KILL);
        }
    }
    Ok(())
}

fn start(program: &OsString, arguments: &[OsString]) -> io::Result<i32> {
    let on_terminal = io::stdin().is_terminal();
    let mut child = Command::new(program);
    // SAFETY: `prepare_child` makes only system calls, which are safe between fork and exec.
    unsafe {
        child
            .args(arguments)
            .pre_exec(move || prepare_child(on_terminal))
    };
    Ok(child.spawn()?.id() as i32)
}

fn prepare_child(on_terminal: bool) -> io::Result<()> {
    // Under `nohup` or `&` some signals start out ignored, and the program would inherit that.
    set_disposition(1..32, libc::SIG_DFL);
    rustix::process::setsid()?;
    if on_terminal {
        rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?;
    }
    #[cfg(target_os = "linux")]
    rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
    Ok(())
}

fn set_disposition(signals: impl IntoIterator<Item = i32>, disposition: libc::sighandler_t) {
    for signal in signals {
        // SAFETY: the default and ignoring dispositions run none of our code.
        unsafe { libc::signal(signal, disposition) };
    }
}

fn end_tree_when_told(mut lifeline: UnixStream, program: i32) {
    if lifeline.read_exact(&mut [0]).is_err() {
        give_time_to_exit(program);
    }
    // The main thread exits once there is nothing left to reap.
    let started = Instant::now();
    while started.elapsed() < KILL_FOR {
        for process in processes::descendants(std::process::id() as i32) {
            processes::signal(process.pid, Signal::KILL);
        }
        thread::sleep(KILL_PAUSE);
    }
    std::process::exit(1);
}

fn give_time_to_exit(program: i32) {
    let mut stopping = Stopping::new(IDLE_TIME);
    loop {
        thread::sleep(
            stopping
                .next_look()
                .saturating_duration_since(Instant::now()),
        );
        if processes::find(program).is_none() {
            stopping.note_program_ended(true);
        }
        if stopping.look(std::process::id() as i32) {
            return;
        }
    }
}
