//! One-off commands, each in a new process that is forked from a warm template where it can be.
//!
//! A command's first run is a fork of an empty template, which notes the libraries that it imports.
//! A template that has those is then made in the background, and serves once it is ready. No run
//! ever waits for one.

mod cold;
mod command;
mod driver;
mod inherited;
pub mod passing;
mod template;
mod templates;

use std::os::fd::{OwnedFd, RawFd};
use std::sync::Arc;
use std::time::Duration;

pub use command::{Resolved, split};
pub use driver::Run;
pub use inherited::Inherited;
use rustix::process::Signal;
pub use templates::{TemplateStatus, Templates};
use tokio::sync::mpsc;

use crate::Launch;

pub struct Job {
    pub command: Resolved,
    pub launch: Launch,
    /// Each with its number in the new process, the standard three first.
    pub descriptors: Vec<(RawFd, OwnedFd)>,
    /// Without it, the run has the daemon's.
    pub inherited: Option<Inherited>,
    /// How long its template stays with no run.
    pub idle_time: Duration,
    pub on_start: OnStart,
}

/// Is given the pid of a run's process.
pub type OnStart = Arc<dyn Fn(i32) + Send + Sync>;

/// The signals to pass on to a run. When the sender goes, the run is killed.
pub type Signals = mpsc::UnboundedReceiver<Signal>;

/// Those that a terminal or a supervisor would have sent to the command's children too.
fn is_for_group(signal: Signal) -> bool {
    ![Signal::USR1, Signal::USR2, Signal::ALARM].contains(&signal)
}
