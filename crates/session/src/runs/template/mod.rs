//! The handle of one template. `worker/repld/runs` is the other end.

mod orders;
mod process;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

pub use orders::{Contents, Outcome, Owner};
use orders::{Order, Waiting};
use process::{serve, spawn};
use repld_sandbox::Running;
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use super::Job;
use crate::python::source;
use crate::tree::Tree;
use crate::{Error, Exit};

/// A shell changes these from one command to the next, so a run brings its own.
pub const PASSING_VARIABLES: [&str; 4] = ["_", "OLDPWD", "PWD", "SHLVL"];
/// A template imports no more once it has this part of the memory that its runs may take.
const MEMORY_SHARE: u64 = 4;

/// The process ends when every handle has gone, and every run has ended.
#[derive(Clone)]
pub struct Template {
    orders: mpsc::UnboundedSender<Order>,
    contents: Arc<OnceLock<Contents>>,
}

impl Template {
    /// For the command of `job`, which must be one that a template can run. The future serves it,
    /// and gives its tree, in which runs may have left processes.
    pub fn new(
        job: &Job,
        lesson: Option<&Value>,
        preloads: bool,
        owner: Owner,
    ) -> (Self, impl Future<Output = Option<Tree>> + use<>) {
        let (interpreter, _) = job.command.halves().unwrap_or_default();
        let mut words: Vec<OsString> = interpreter.iter().map(Into::into).collect();
        words.extend(["-c".into(), source::LOADER.into()]);
        let settings = json!({
            "lesson": lesson,
            "preloads": preloads,
            "memory_limit": job.launch.memory_limit / MEMORY_SHARE,
        });
        let (orders, received) = mpsc::unbounded_channel();
        let contents = Arc::new(OnceLock::new());
        let (launch, idle_time, to_fill) = (job.launch.clone(), job.idle_time, contents.clone());
        let serving = async move {
            let (tree, control) = spawn(&words, &launch, &settings)
                .inspect_err(|error| tracing::info!(%error, "a template did not start"))
                .ok()?;
            Some(serve(tree, control, received, &to_fill, idle_time, owner).await)
        };
        (Self { orders, contents }, serving)
    }

    pub fn is_alive(&self) -> bool {
        !self.orders.is_closed()
    }

    pub fn is_ready(&self) -> bool {
        self.contents().is_some()
    }

    pub fn contents(&self) -> Option<&Contents> {
        self.contents.get()
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.orders.same_channel(&other.orders)
    }

    /// Dropping the future kills the run.
    pub async fn run(&self, job: &Job, signals: &mut super::Signals) -> Result<Outcome, Error> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let _running = match self.pass_guard().await {
            Ok(running) => running,
            Err(refusal) => return Ok(refusal),
        };
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        let (places, descriptors): (Vec<i32>, Vec<_>) = job
            .descriptors
            .iter()
            .map(|(place, descriptor)| (*place, descriptor.try_clone()))
            .unzip();
        let variables = PASSING_VARIABLES.map(|name| (name, job.launch.environment.get(name)));
        let message = json!({"run": {
            "id": id,
            "arguments": job.command.arguments(),
            "descriptors": places,
            "variables": BTreeMap::from(variables),
            "inherited": job.inherited,
        }});
        let (outcome, mut ended) = oneshot::channel();
        self.send(Order::Run {
            id,
            message,
            descriptors: descriptors.into_iter().collect::<io::Result<_>>()?,
            waiting: Waiting {
                has_started: false,
                on_start: job.on_start.clone(),
                outcome,
            },
        });
        let _killer = KillOnDrop(self, id);
        loop {
            tokio::select! {
                outcome = &mut ended => return Ok(outcome.unwrap_or(Outcome::NotStarted)),
                signal = signals.recv() => match signal {
                    Some(signal) => self.send(Order::Signal(id, signal)),
                    None => return Ok(Outcome::Ended(Exit::Stopped, None)),
                },
            }
        }
    }

    /// In a sandbox, a run waits as any input does, until all that must be protected is.
    async fn pass_guard(&self) -> Result<Option<Running>, Outcome> {
        let (sender, answer) = oneshot::channel();
        self.send(Order::GetGuard(sender));
        let Some(guard) = answer.await.map_err(|_| Outcome::NotStarted)? else {
            return Ok(None);
        };
        let running = guard.begin_input();
        tokio::select! {
            verdict = guard.settle() => match verdict {
                Ok(()) => Ok(Some(running)),
                // A run has no state to lose, so it gets a new sandbox, as a cold one would.
                Err(_) => Err(Outcome::Outdated),
            },
            () = self.orders.closed() => Err(Outcome::NotStarted),
        }
    }

    fn send(&self, order: Order) {
        // If the template has gone, the run learns so from the order being dropped.
        let _ = self.orders.send(order);
    }
}

struct KillOnDrop<'a>(&'a Template, u64);

impl Drop for KillOnDrop<'_> {
    fn drop(&mut self) {
        self.0.send(Order::Signal(self.1, Signal::KILL));
    }
}
