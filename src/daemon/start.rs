//! Starts a daemon that outlives its client.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Stdio;

use super::claim::Claim;
use super::error::ConnectionError;
use crate::places::Places;

/// The first argument that makes the binary a daemon. The project's folder follows, and then the
/// policy as JSON.
pub const ARGUMENT: &str = "__daemon";

/// A daemon's log, and how long it was before that daemon started.
pub struct Log {
    path: PathBuf,
    start: usize,
}

impl Log {
    /// What the daemon has written.
    pub fn news(&self) -> String {
        match std::fs::read(&self.path) {
            Ok(all) => String::from_utf8_lossy(all.get(self.start..).unwrap_or(&all)).into(),
            Err(error) => format!("its log, {}, cannot be read: {error}", self.path.display()),
        }
    }
}

pub fn daemon(places: &Places, claim: Claim) -> Result<Log, ConnectionError> {
    let path = places.log()?;
    // Sessions do not need the log, and the daemon tells its clients of a disk that fails it.
    let stderr = crate::logging::open(&path).map_or_else(|_| Stdio::null(), Stdio::from);
    let start = path.metadata().map_or(0, |log| log.len() as usize);
    // Whoever reads a pipe that we inherited would otherwise wait for the daemon to close it.
    close_fds::set_fds_cloexec(3, &[]);
    let mut daemon = std::process::Command::new(repld_session::processes::own_binary()?);
    // SAFETY: `detach` makes only system calls, which are safe between fork and exec.
    unsafe { daemon.pre_exec(detach) }
        .arg0("repld")
        .current_dir("/")
        .arg(ARGUMENT)
        .arg(&places.project)
        .arg(serde_json::json!(places.policy).to_string())
        .stdin(OwnedFd::from(claim.listener))
        .stdout(claim.lock)
        .stderr(stderr)
        .status()?;
    Ok(Log { path, start })
}

/// Goes on as an orphan in a session of its own, where nothing that ends the client's processes
/// finds it.
fn detach() -> io::Result<()> {
    // SAFETY: the caller is a fresh fork with one thread, and neither side runs anything but system
    // calls.
    match unsafe { libc::fork() } {
        0 => Ok(rustix::process::setsid().map(drop)?),
        -1 => Err(io::Error::last_os_error()),
        // SAFETY: as above.
        _ => unsafe { libc::_exit(0) },
    }
}
