//! Reads the worker's descriptors 1 and 2.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::fd::OwnedFd;
use std::time::Duration;

use rustix::io::Errno;
use tokio::net::unix::pipe::Receiver;
use tokio::time::Instant;

use super::frames::{Frames, MAGIC_LENGTH};
use crate::buffers::Buffers;
use crate::{Observer, Report, TaskId};

const CAPACITY: usize = 256 << 10;
/// Waking us costs the writer more than its write does, so under a stream of small writes we look
/// at intervals.
const NAP: Duration = Duration::from_millis(1);
const SMALL_READ: usize = 16 << 10;
const SMALL_READS_BEFORE_NAP: u32 = 4;

static BUFFERS: Buffers = Buffers::new(CAPACITY);

pub struct OutputPipe {
    watch: Watch,
    pipe: OwnedFd,
    frames: Frames,
    small_reads: u32,
}

enum Watch {
    Readiness(Receiver),
    NapUntil(Instant),
    Closed,
}

impl OutputPipe {
    /// Also returns the end to write to.
    pub fn open() -> io::Result<(Self, OwnedFd)> {
        // 0xff occurs in no text; the rest is random so that no binary output imitates a frame.
        let mut magic = [0xff; MAGIC_LENGTH];
        magic[1..]
            .copy_from_slice(&RandomState::new().hash_one(0).to_le_bytes()[..MAGIC_LENGTH - 1]);
        Self::open_with(magic)
    }

    /// For a copy of this one's worker, which writes the same frames.
    pub fn open_another(&self) -> io::Result<(Self, OwnedFd)> {
        Self::open_with(self.magic().try_into().map_err(io::Error::other)?)
    }

    fn open_with(magic: [u8; MAGIC_LENGTH]) -> io::Result<(Self, OwnedFd)> {
        let (reader, writer) = io::pipe()?;
        rustix::io::ioctl_fionbio(&reader, true)?;
        // Only a matter of speed, and refused once a user has many large pipes.
        #[cfg(target_os = "linux")]
        let _ = rustix::pipe::fcntl_setpipe_size(&reader, CAPACITY);
        let pipe = OwnedFd::from(reader);
        Ok((
            Self {
                watch: Self::watch(&pipe),
                pipe,
                frames: Frames::new(magic),
                small_reads: 0,
            },
            writer.into(),
        ))
    }

    /// With no descriptor to spare, we look at intervals instead.
    fn watch(pipe: &OwnedFd) -> Watch {
        pipe.try_clone()
            .and_then(Receiver::from_owned_fd_unchecked)
            .map_or_else(|_| Watch::NapUntil(Instant::now() + NAP), Watch::Readiness)
    }

    pub fn magic(&self) -> &[u8] {
        self.frames.magic()
    }

    pub fn front(&self) -> TaskId {
        self.frames.front
    }

    pub fn bring_to_front(&mut self, task: TaskId, observer: &dyn Observer) {
        self.drain(observer);
        self.frames.front = task;
    }

    /// Reports all that has been written so far. One read does it, as the buffer is as large as the
    /// pipe.
    pub fn drain(&mut self, observer: &dyn Observer) {
        self.small_reads = 0;
        // The pipe is empty, or has an error that `pump` will meet too.
        let _ = read(&self.pipe, &mut self.frames, observer);
    }

    /// Waits for output, and reports some. Returns how many bytes. Cancel-safe.
    pub async fn pump(&mut self, observer: &dyn Observer) -> usize {
        let length = match &self.watch {
            Watch::Closed => std::future::pending().await,
            Watch::NapUntil(time) => {
                tokio::time::sleep_until(*time).await;
                read(&self.pipe, &mut self.frames, observer)
            }
            Watch::Readiness(watch) => {
                // This fails only as the runtime shuts down.
                let _ = watch.readable().await;
                let mut length = Err(Errno::AGAIN);
                // Readiness is taken before the read, so what is written while the observer works
                // still wakes us. The error is how tokio learns that the pipe was emptied.
                let _ = watch.try_io(|| {
                    length = read(&self.pipe, &mut self.frames, observer);
                    match length {
                        Ok(CAPACITY) => Ok(()),
                        _ => Err(io::ErrorKind::WouldBlock.into()),
                    }
                });
                length
            }
        };
        let napping = matches!(self.watch, Watch::NapUntil(_));
        match length {
            Ok(0) => self.watch = Watch::Closed,
            Err(error) if ![Errno::AGAIN, Errno::INTR].contains(&error) => {
                let loss = format!("[output cannot be read, and is lost from here on: {error}]\n");
                observer.report(Report::Output {
                    task: self.front(),
                    bytes: loss.as_bytes(),
                });
                self.watch = Watch::Closed;
            }
            Ok(length) if length < SMALL_READ || (napping && length < CAPACITY * 3 / 4) => {
                self.small_reads = self.small_reads.saturating_add(1);
                if self.small_reads >= SMALL_READS_BEFORE_NAP {
                    self.watch = Watch::NapUntil(Instant::now() + NAP / 2);
                }
            }
            _ if napping => {
                self.small_reads = 0;
                self.watch = Self::watch(&self.pipe);
            }
            _ => {}
        }
        // A flood is always ready, and would keep other sessions and clients waiting.
        if length.is_ok_and(|length| length >= SMALL_READ) {
            tokio::task::yield_now().await;
        }
        length.unwrap_or(0)
    }
}

fn read(pipe: &OwnedFd, frames: &mut Frames, observer: &dyn Observer) -> rustix::io::Result<usize> {
    BUFFERS.lend(|buffer| {
        let length = rustix::io::read(pipe, &mut *buffer);
        let bytes = &buffer[..length.unwrap_or(0)];
        // Frames are written whole, so a read that empties the pipe cuts none.
        frames.feed(bytes, bytes.len() < CAPACITY, |report| {
            observer.report(report)
        });
        length
    })
}
