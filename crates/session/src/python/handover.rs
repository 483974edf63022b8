//! The socket on which a worker or a checkpoint is handed descriptors.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use repld_sandbox::passing;
use tokio::io::AsyncReadExt;
use tokio::net::UnixStream;

const LONGEST_REFUSAL: usize = 4096;

/// What the descriptors are for. `core/handover.py` has the same numbers.
#[derive(Clone, Copy)]
pub enum Purpose {
    Checkpoint = 1,
    Rollback,
    Fork,
    Scratch,
    /// The ends of the pipe through which one session's value goes to another.
    Giving,
    Pulling,
}

pub struct Handover(UnixStream);

impl Handover {
    /// Also returns the worker's end.
    pub fn open() -> io::Result<(Self, OwnedFd)> {
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        Ok((Self(UnixStream::from_std(ours)?), theirs.into()))
    }

    /// The worker finds them again by `purpose` and `tag`.
    pub fn send(&self, purpose: Purpose, tag: u64, descriptors: &[impl AsFd]) -> io::Result<()> {
        let descriptors: Vec<BorrowedFd<'_>> = descriptors.iter().map(AsFd::as_fd).collect();
        let label = [(purpose as u64).to_le_bytes(), tag.to_le_bytes()].concat();
        passing::send_with(&self.0, &label, &descriptors)
    }

    /// On a new copy's socket, the copy says its pid, or its source says why there is none.
    /// Cancel-safe.
    pub async fn verdict(&mut self) -> Result<i32, String> {
        let mut said = Vec::with_capacity(LONGEST_REFUSAL);
        let Ok(1..) = self.0.read_buf(&mut said).await else {
            return Err("a process ended before the copy was made".into());
        };
        let said = repld_output::clean(&said);
        said.parse().map_err(|_| said)
    }
}
