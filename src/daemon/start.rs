//! Starts a daemon that outlives its client.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;

use super::ConnectionError;
use super::claim::Claim;
use crate::places::Places;

/// Returns the path of the daemon's error log.
pub fn daemon(places: &Places, claim: Claim) -> Result<PathBuf, ConnectionError> {
    let folder = places.folders()?.state;
    std::fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&folder)?;
    let log = folder.join("daemon.log");
    // Whoever reads a pipe that we inherited would otherwise wait for the daemon to close it.
    close_fds::set_fds_cloexec(3, &[]);
    let mut daemon = std::process::Command::new(repld_session::processes::own_binary()?);
    // SAFETY: `detach` makes only system calls, which are safe between fork and exec.
    unsafe { daemon.pre_exec(detach) }
        .arg0("repld")
        .current_dir("/")
        .arg(super::ARGUMENT)
        .arg(&places.project)
        .arg(serde_json::json!(places.policy).to_string())
        .stdin(OwnedFd::from(claim.listener))
        .stdout(claim.lock)
        .stderr(File::create(&log)?)
        .status()?;
    Ok(log)
}

/// Goes on as an orphan in a session of its own, where nothing that ends the client's processes finds it.
fn detach() -> io::Result<()> {
    // SAFETY: the caller is a fresh fork with one thread, and neither side runs anything but system calls.
    match unsafe { libc::fork() } {
        0 => Ok(rustix::process::setsid().map(drop)?),
        -1 => Err(io::Error::last_os_error()),
        // SAFETY: as above.
        _ => unsafe { libc::_exit(0) },
    }
}
