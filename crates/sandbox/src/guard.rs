//! The daemon's side of a [warden](crate::warden).

use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::UnixStream;

use crate::{Sandbox, passing};

/// Tells a sandbox's warden when inputs begin and end. All sessions in the sandbox share one.
#[derive(Clone, Debug)]
pub struct Guard(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    talk: tokio::sync::Mutex<Talk>,
    inputs_running: Mutex<usize>,
    /// The warden's queue of changes to files. `None` only while this is dropped.
    changes: Option<OwnedFd>,
}

#[derive(Debug)]
struct Talk {
    lines: Lines<BufReader<UnixStream>>,
    answers_owed: usize,
}

/// An input that is running, until this is dropped.
pub struct Running(Guard);

impl Guard {
    /// Gives a warden that has just started its orders. This blocks.
    pub(crate) fn new(
        mut warden: std::os::unix::net::UnixStream,
        sandbox: &Sandbox,
    ) -> io::Result<Self> {
        let changes = system::open_queue()?;
        passing::send(&warden, &changes)?;
        let mut orders = serde_json::to_vec(sandbox)?;
        orders.push(b'\n');
        warden.write_all(&orders)?;
        warden.set_nonblocking(true)?;
        let talk = Talk {
            lines: BufReader::new(UnixStream::from_std(warden)?).lines(),
            answers_owed: 0,
        };
        Ok(Self(Arc::new(Shared {
            talk: talk.into(),
            inputs_running: Mutex::new(0),
            changes: Some(changes),
        })))
    }

    pub fn begin_input(&self) -> Running {
        *self.0.inputs_running.lock() += 1;
        Running(self.clone())
    }

    /// Resolves once every change that was made before now is accounted for. The error says why no
    /// input may run. Cancel-safe.
    pub async fn settle(&self) -> Result<(), String> {
        let mut talk = self.0.talk.lock().await;
        match talk.ask().await {
            Ok(reason) if reason.is_empty() => Ok(()),
            Ok(reason) => Err(serde_json::from_str(&reason).unwrap_or(reason)),
            // The sandbox ends with its warden, and that end gives the reason.
            Err(_) => std::future::pending().await,
        }
    }
}

impl Talk {
    /// The warden answers each byte with a line: an empty one, or a reason in JSON.
    async fn ask(&mut self) -> io::Result<String> {
        self.lines.get_mut().write_all(b"?").await?;
        self.answers_owed += 1;
        loop {
            let line = self.lines.next_line().await?;
            let line = line.ok_or(io::ErrorKind::UnexpectedEof)?;
            self.answers_owed -= 1;
            if self.answers_owed == 0 {
                return Ok(line);
            }
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let shared = &self.0.0;
        let mut running = shared.inputs_running.lock();
        *running -= 1;
        if let (0, Some(changes)) = (*running, &shared.changes)
            && let Err(error) = system::mark_idle(changes)
        {
            tracing::warn!(%error, "cannot tell a warden that its session is idle");
        }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        // The kernel takes tens of milliseconds to close such a queue.
        let changes = self.changes.take();
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn_blocking(move || drop(changes));
        }
    }
}

#[cfg(target_os = "linux")]
mod system {
    use std::io;
    use std::os::fd::OwnedFd;

    use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

    pub fn open_queue() -> io::Result<OwnedFd> {
        inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).map_err(|error| {
            io::Error::other(format!(
                "{error}. Stop a confined session, or raise fs.inotify.max_user_instances"
            ))
        })
    }

    /// The end of a watch that the warden does not know is the mark. As it goes through the queue,
    /// it divides the session's own changes from later ones exactly.
    pub fn mark_idle(queue: &OwnedFd) -> io::Result<()> {
        let watch = inotify::add_watch(queue, "/dev/null", WatchFlags::DELETE_SELF)?;
        Ok(inotify::remove_watch(queue, watch)?)
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::io;
    use std::os::fd::OwnedFd;

    pub fn open_queue() -> io::Result<OwnedFd> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn mark_idle(_queue: &OwnedFd) -> io::Result<()> {
        Ok(())
    }
}
