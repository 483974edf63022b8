//! Pipes and sockets that cost as few wake-ups as can be, since those are most of a short call's
//! time.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rustix::fs::FileType;
use rustix::io::Errno;
use serde::Serialize;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::net::unix::pipe::Receiver;
use tokio::sync::Notify;

/// How often a write is tried again when the kernel will not tell us that there is room.
const RETRY: Duration = Duration::from_millis(1);

/// tokio's own socket also listens for room to write, and so is woken each time that the peer
/// reads.
pub fn split(stream: UnixStream) -> io::Result<(Receiver, Writer)> {
    let writer = Writer::new(stream.try_clone()?.into())?;
    Ok((Receiver::from_owned_fd_unchecked(stream.into())?, writer))
}

/// Makes a pipe or socket non-blocking, and says whether it was one.
pub fn unblock(stream: impl AsFd) -> io::Result<bool> {
    let is_pollable = matches!(
        FileType::from_raw_mode(rustix::fs::fstat(&stream)?.st_mode),
        FileType::Fifo | FileType::Socket
    );
    if is_pollable {
        rustix::io::ioctl_fionbio(&stream, true)?;
    }
    Ok(is_pollable)
}

/// Writes at once where it can, and otherwise in the background, so that a peer that is not reading
/// holds up no one. What is sent to a peer that has gone is dropped; the reading side learns of
/// that.
#[derive(Clone)]
pub struct Writer(Arc<Shared>);

struct Shared {
    descriptor: OwnedFd,
    /// `Some` while a background write is under way.
    backlog: Mutex<Option<Vec<u8>>>,
    drained: Notify,
}

impl Writer {
    /// Makes a pipe or socket non-blocking. A file or terminal is left as it is, since others may
    /// share it.
    pub fn new(descriptor: OwnedFd) -> io::Result<Self> {
        unblock(&descriptor)?;
        Ok(Self(Arc::new(Shared {
            descriptor,
            backlog: Mutex::new(None),
            drained: Notify::new(),
        })))
    }

    /// As one line of JSON.
    pub fn send(&self, message: &impl Serialize) -> io::Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        self.send_bytes(line);
        Ok(())
    }

    pub fn send_bytes(&self, mut bytes: Vec<u8>) {
        let mut backlog = self.0.backlog.lock();
        if let Some(backlog) = &mut *backlog {
            return backlog.append(&mut bytes);
        }
        // The background write meets the same error, and deals with it.
        let written = rustix::io::write(&self.0.descriptor, &bytes).unwrap_or(0);
        if written < bytes.len() {
            *backlog = Some(bytes.split_off(written));
            tokio::spawn(self.clone().drain());
        }
    }

    pub fn is_flushed(&self) -> bool {
        self.0.backlog.lock().is_none()
    }

    /// Bytes that wait behind the write that is under way.
    pub fn backlog(&self) -> usize {
        self.0.backlog.lock().as_ref().map_or(0, Vec::len)
    }

    /// Closes a socket for all who hold it.
    pub fn hang_up(&self) {
        // This fails only if the peer has closed it first.
        let _ = rustix::net::shutdown(&self.0.descriptor, rustix::net::Shutdown::Both);
    }

    /// Resolves once all that was sent has been written.
    pub async fn flushed(&self) {
        let drained = self.0.drained.notified();
        if !self.is_flushed() {
            drained.await;
        }
    }

    /// Needs no new descriptor, so it works when there are none left.
    async fn drain(self) {
        while let Some(bytes) = self.take_backlog() {
            match write_all(self.0.descriptor.as_fd(), &bytes).await {
                Ok(()) => {}
                Err(Errno::PIPE | Errno::CONNRESET | Errno::IO) => {
                    tracing::debug!(bytes = bytes.len(), "the peer went before it had read all");
                }
                Err(error) => {
                    tracing::error!(%error, bytes = bytes.len(), "cannot write to a peer");
                    // A stream with a gap in it would be misread. One that has ended is noticed.
                    self.hang_up();
                }
            }
        }
        self.0.drained.notify_waiters();
    }

    /// With nothing left to write, this ends the background write.
    fn take_backlog(&self) -> Option<Vec<u8>> {
        let mut backlog = self.0.backlog.lock();
        backlog.take_if(|bytes| bytes.is_empty());
        backlog.as_mut().map(std::mem::take)
    }
}

async fn write_all(descriptor: BorrowedFd<'_>, mut bytes: &[u8]) -> rustix::io::Result<()> {
    // SAFETY: the descriptor is borrowed, so it stays open for as long as it is watched.
    let watch = unsafe { AsyncFd::register_with_interest(descriptor, Interest::WRITABLE) }.ok();
    while !bytes.is_empty() {
        let readiness = match &watch {
            Some(watch) => watch.writable().await.ok(),
            None => None,
        };
        match (rustix::io::write(descriptor, bytes), readiness) {
            (Ok(written), _) => {
                bytes = &bytes[written..];
                // A peer that reads as fast as we write would keep other tasks waiting.
                if !bytes.is_empty() {
                    tokio::task::yield_now().await;
                }
            }
            (Err(Errno::AGAIN), Some(readiness)) if readiness.ready().is_write_closed() => {
                return Err(Errno::PIPE);
            }
            (Err(Errno::AGAIN), Some(mut readiness)) => readiness.clear_ready(),
            (Err(Errno::AGAIN | Errno::INTR | Errno::NOBUFS | Errno::NOMEM), _) => {
                tokio::time::sleep(RETRY).await;
            }
            (Err(error), _) => return Err(error),
        }
    }
    Ok(())
}
