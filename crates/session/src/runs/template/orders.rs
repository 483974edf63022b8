//! What passes between a template's handles and the task that owns its process.

use std::collections::BTreeMap;
use std::os::fd::OwnedFd;

use repld_sandbox::Guard;
use rustix::process::Signal;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::Exit;
use crate::runs::OnStart;

pub enum Outcome {
    /// With a lesson, if a better template can be made.
    Ended(Exit, Option<Value>),
    /// The command has done nothing, and this template must serve no more.
    Outdated,
    /// The command has done nothing, and needs another template, which this lesson is for.
    Declined(Option<Value>),
    /// The template has gone, and never began the command.
    NotStarted,
}

/// What a template holds, once it is ready.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Contents {
    pub modules: usize,
    /// Each library that runs must import for themselves, and why.
    pub left_out: BTreeMap<String, String>,
}

/// What ties a template to those that keep it.
pub struct Owner {
    pub on_ready: Box<dyn Fn() + Send + Sync>,
    pub closing: CancellationToken,
}

pub(super) enum Order {
    Run {
        id: u64,
        message: Value,
        descriptors: Vec<OwnedFd>,
        waiting: Waiting,
    },
    Signal(u64, Signal),
    GetGuard(oneshot::Sender<Option<Guard>>),
}

/// A run that has been ordered, and has not ended.
pub(super) struct Waiting {
    pub has_started: bool,
    pub on_start: OnStart,
    pub outcome: oneshot::Sender<Outcome>,
}

impl Waiting {
    pub fn end(self, outcome: Outcome) {
        // Whoever ordered it may have gone.
        let _ = self.outcome.send(outcome);
    }
}
