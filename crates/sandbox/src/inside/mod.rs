//! What the first process in a sandbox does before any confined code runs.

mod landlock;
mod seccomp;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

pub(crate) use landlock::describe as describe_landlock;
use serde::{Deserialize, Serialize};

use crate::bubblewrap::WARDEN_GONE;
use crate::passing;

/// What the warden says once the mounts are in place.
#[derive(Serialize, Deserialize)]
pub(crate) struct Clearance {
    pub environment: BTreeMap<String, String>,
    pub folder: PathBuf,
    pub writable: Vec<PathBuf>,
}

/// Waits for the warden, and confines this process. From then on it exits when the warden does,
/// which ends the sandbox.
///
/// # Safety
///
/// The process must have no other thread, as its variables are replaced.
pub unsafe fn enter(mut door: UnixStream) -> io::Result<()> {
    rustix::io::fcntl_setfd(&door, rustix::io::FdFlags::CLOEXEC)?;
    let mut line = String::new();
    let heard = passing::send(&door, File::open("/proc/self/ns/mnt")?)
        .and_then(|()| BufReader::new(&door).read_line(&mut line));
    if !heard.is_ok_and(|length| length > 0) {
        std::process::exit(WARDEN_GONE);
    }
    let clearance: Clearance = serde_json::from_str(&line)?;
    for (name, value) in &clearance.environment {
        if !name.is_empty() && !name.contains('=') {
            // SAFETY: the caller has promised that no other thread reads them.
            unsafe { std::env::set_var(name, value) };
        }
    }
    std::env::set_current_dir(&clearance.folder)?;
    let confines_sockets = landlock::restrict(&clearance.writable).map_err(io::Error::other)?;
    seccomp::restrict(confines_sockets).map_err(io::Error::other)?;
    std::thread::Builder::new().spawn(move || {
        // The warden says no more, so this returns only when it has gone.
        drop(door.read_exact(&mut [0]));
        std::process::exit(WARDEN_GONE)
    })?;
    Ok(())
}
