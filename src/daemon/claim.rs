//! The right to be a project's daemon: a file lock, and the socket that only its holder may
//! replace.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::time::Duration;

/// Lets an `rm -r` finish.
const SETTLE: Duration = Duration::from_millis(20);

pub struct Claim {
    pub lock: File,
    pub listener: UnixListener,
}

/// `None` while another process has the claim.
pub fn take(socket: &Path) -> io::Result<Option<Claim>> {
    let lock = File::options()
        .append(true)
        .create(true)
        .open(socket.with_extension("lock"))?;
    match lock.try_lock() {
        Err(TryLockError::WouldBlock) => return Ok(None),
        result => result?,
    }
    // A daemon that was leaving may have unlinked the file after we opened it.
    if lock.metadata()?.nlink() == 0 {
        return Ok(None);
    }
    // If a dead daemon's socket cannot be removed, binding says so.
    fs::remove_file(socket).ok();
    let listener = UnixListener::bind(socket)?;
    fs::set_permissions(socket, fs::Permissions::from_mode(0o600))?;
    Ok(Some(Claim { lock, listener }))
}

pub fn give_up(socket: &Path) {
    // What is left behind does no harm: the next daemon takes it over.
    fs::remove_file(socket).ok();
    fs::remove_file(socket.with_extension("lock")).ok();
}

/// Resolves once the socket's file has gone, as when /tmp is cleaned. Never, if that cannot be
/// watched.
pub async fn deleted(socket: &Path) {
    match until_gone(socket).await {
        Ok(()) => tokio::time::sleep(SETTLE).await,
        Err(_) => std::future::pending().await,
    }
}

#[cfg(target_os = "linux")]
async fn until_gone(socket: &Path) -> io::Result<()> {
    use rustix::fs::inotify;
    use tokio::io::AsyncReadExt;

    let watcher = inotify::init(inotify::CreateFlags::CLOEXEC | inotify::CreateFlags::NONBLOCK)?;
    let added = inotify::add_watch(&watcher, socket, inotify::WatchFlags::ATTRIB);
    let mut changes = tokio::net::unix::pipe::Receiver::from_owned_fd_unchecked(watcher)?;
    while socket.exists() {
        added?;
        // What the change was does not matter.
        let _length = changes.read(&mut [0; 1024]).await?;
    }
    Ok(())
}

#[cfg(not(target_os = "linux"))]
async fn until_gone(socket: &Path) -> io::Result<()> {
    while socket.exists() {
        tokio::time::sleep(Duration::from_secs(5)).await;
    }
    Ok(())
}
