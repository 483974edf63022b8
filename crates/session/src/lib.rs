//! Live programs behind one interface: [`Command`]s go in, [`Report`]s come out.
//!
//! A [`Session`] is a handle on one task that owns the program's process tree. Its [`Driver`] knows
//! the language and nothing of queues or clients: the caller sends the next [`Lane::Front`] input
//! only when the last has ended or suspended. So commands never wait behind work, and an interrupt
//! overtakes whatever is queued.

mod aside;
mod buffers;
mod commands;
mod descriptors;
mod facts;
mod family;
mod interface;
pub mod keeper;
mod launch;
mod memory;
pub mod orphans;
mod ports;
mod probe;
pub mod processes;
pub mod python;
pub mod runs;
pub mod socket;
mod stopping;
pub mod terminal;
mod tree;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

pub use aside::{aside, aside_if_large};
pub use commands::Commands;
pub use descriptors::{raise_descriptor_limit, restore_descriptor_limit};
pub use facts::{
    Cause, DIGEST_IN_PYTHON, DIGEST_IN_R, Disturber, Fact, FailedCall, FigureUse, Place, State,
    Stop, Value,
};
use futures_util::FutureExt;
pub use interface::*;
pub use launch::Launch;
pub use ports::Ports;
pub use probe::Answer;
pub use stopping::LONGEST_STOP;
use tokio::sync::mpsc;

/// Hears what a session does. Calls arrive in order, and reading from the program pauses during
/// each.
pub trait Observer: Send + Sync + 'static {
    fn report(&self, report: Report<'_>);
}

/// One kind of program.
pub trait Driver: Send + 'static {
    /// Runs the program until it and all its processes have gone, and says why they went.
    fn run(
        self,
        launch: Launch,
        commands: Commands,
        observer: &dyn Observer,
    ) -> impl Future<Output = Result<Exit, Error>> + Send;
}

/// Dropping the handle ends the program.
pub struct Session(mpsc::UnboundedSender<Command>);

impl Session {
    /// The observer's last report is always [`Report::Exited`].
    pub fn start(driver: impl Driver, launch: Launch, observer: Arc<dyn Observer>) -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        let (commands, observer) = Commands::new(receiver, observer);
        tokio::spawn(async move {
            // A fault in a driver must end its session, not leave everyone waiting for it.
            let exit = match AssertUnwindSafe(driver.run(launch, commands, &*observer))
                .catch_unwind()
                .await
            {
                Ok(exit) => exit.unwrap_or_else(|error| Exit::Failed(error.explain())),
                Err(_) => Exit::Failed("a bug in repld; the daemon's log has the details".into()),
            };
            observer.report(Report::Exited(exit));
        });
        Self(sender)
    }

    pub fn send(&self, command: Command) {
        // A command to a session that has ended is dropped; its `Exited` report accounts for it.
        let _ = self.0.send(command);
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot run `{program}`: no such program{advice}")]
    NotFound {
        program: String,
        advice: &'static str,
    },
    #[error("cannot start in {}: {error}", folder.display())]
    Start {
        folder: std::path::PathBuf,
        error: std::io::Error,
    },
    #[error(
        "the daemon is at its limit of {0} open files. Stop another session; or raise the hard \
         limit (`ulimit -Hn`) and run `repld stop`"
    )]
    OutOfDescriptors(u64),
    #[error("there is no command to run")]
    NoCommand,
    #[error(transparent)]
    Sandbox(#[from] repld_sandbox::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl Error {
    /// The system's own words for a lack of descriptors say neither whose nor what to do.
    fn explain(&self) -> String {
        match self {
            Self::Io(error) | Self::Start { error, .. }
                if error.raw_os_error() == Some(libc::EMFILE) =>
            {
                Self::OutOfDescriptors(descriptors::limit()).to_string()
            }
            Self::Start { folder, .. } if !folder.exists() => format!(
                "cannot start in {}, as that folder has gone. Make it again, or stop the session \
                 and start it in another",
                folder.display()
            ),
            _ => self.to_string(),
        }
    }
}

impl From<rustix::io::Errno> for Error {
    fn from(errno: rustix::io::Errno) -> Self {
        Self::Io(errno.into())
    }
}

/// Resolves at that time; without one, never.
pub async fn at(time: Option<tokio::time::Instant>) {
    match time {
        Some(time) => tokio::time::sleep_until(time).await,
        None => std::future::pending().await,
    }
}
