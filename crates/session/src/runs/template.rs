//! One template: a handle, and the task that owns its process. `worker/repld/runs` is the other end.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::StreamExt;
use repld_sandbox::{Guard, Running};
use rustix::process::Signal;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::net::UnixStream;
use tokio::net::unix::OwnedWriteHalf;
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;
use tokio_util::codec::{FramedRead, LinesCodec};
use tokio_util::sync::CancellationToken;

use super::{Job, is_for_group, passing};
use crate::python::source;
use crate::tree::Tree;
use crate::{Error, Exit, at};

/// A shell changes these from one command to the next, so a run brings its own.
pub const PASSING_VARIABLES: [&str; 4] = ["_", "OLDPWD", "PWD", "SHLVL"];
/// A lesson has the text of the project's files.
const LONGEST_MESSAGE: usize = 256 << 20;
/// A template imports no more once it has this part of the memory that its runs may take.
const MEMORY_SHARE: u64 = 4;
const UNCHECKED: &str =
    "it did not import a library that was preloaded, so its result may be wrong. Run it again";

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

/// The process ends when every handle has gone, and every run has ended.
#[derive(Clone)]
pub struct Template {
    orders: mpsc::UnboundedSender<Order>,
    contents: Arc<OnceLock<Contents>>,
}

enum Order {
    Run {
        id: u64,
        message: Value,
        descriptors: Vec<OwnedFd>,
        waiting: Waiting,
    },
    Signal(u64, Signal),
    GetGuard(oneshot::Sender<Option<Guard>>),
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Message {
    Ready(Contents),
    Failed {
        reason: String,
    },
    /// Before the fork, and again with the pid.
    Started {
        id: u64,
        pid: Option<i32>,
    },
    Outdated {
        id: u64,
    },
    Declined {
        id: u64,
        lesson: Option<Value>,
    },
    Ended {
        id: u64,
        /// There is none if the result cannot be trusted.
        status: Option<i32>,
        lesson: Option<Value>,
    },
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

fn spawn(
    words: &[OsString],
    launch: &crate::Launch,
    settings: &Value,
) -> Result<(Tree, UnixStream), Error> {
    let (control, control_end) = std::os::unix::net::UnixStream::pair()?;
    let (source_end, source) = io::pipe()?;
    let nothing = || File::options().read(true).write(true).open("/dev/null");
    // At the numbers that a session's worker has them.
    let descriptors: Vec<OwnedFd> = vec![
        nothing()?.into(),
        nothing()?.into(),
        nothing()?.into(),
        control_end.into(),
        nothing()?.into(),
        nothing()?.into(),
        nothing()?.into(),
        source_end.into(),
    ];
    let tree = Tree::spawn(words, launch, descriptors)?;
    source::send(source, "repld.runs.template", settings, None)?;
    control.set_nonblocking(true)?;
    Ok((tree, UnixStream::from_std(control)?))
}

/// A run that has been ordered, and has not ended.
struct Waiting {
    has_started: bool,
    on_start: super::OnStart,
    outcome: oneshot::Sender<Outcome>,
}

async fn serve(
    mut tree: Tree,
    control: UnixStream,
    mut orders: mpsc::UnboundedReceiver<Order>,
    contents: &OnceLock<Contents>,
    idle_time: Duration,
    owner: Owner,
) -> Tree {
    let (incoming, mut outgoing) = control.into_split();
    let mut lines = FramedRead::new(incoming, LinesCodec::new_with_max_length(LONGEST_MESSAGE));
    let mut runs: HashMap<u64, Waiting> = HashMap::new();
    let mut has_handles = true;
    let mut loss = Exit::Failed("its template ended while it ran".into());
    while has_handles || !runs.is_empty() {
        let is_building = contents.get().is_none();
        tree.memory.set_busy(is_building || !runs.is_empty());
        let idle_until = runs.is_empty().then(|| Instant::now() + idle_time);
        tokio::select! {
            order = orders.recv(), if has_handles => match order {
                Some(order) => if obey(order, &mut runs, tree.guard(), &mut outgoing).await.is_err() {
                    break;
                },
                None => has_handles = false,
            },
            line = lines.next() => match line {
                Some(Ok(line)) => if let Some(ready) = hear(&line, &mut runs, &tree) {
                    contents.get_or_init(|| ready);
                    (owner.on_ready)();
                },
                _ => break,
            },
            // The first process ends while the template lives, as a fork of it takes over.
            exit = tree.ending(), if !tree.has_lost_keeper() => {
                if matches!(exit, Exit::OutOfMemory { .. }) {
                    loss = exit;
                    break;
                }
            }
            () = at(idle_until) => break,
            () = owner.closing.cancelled() => {
                loss = Exit::Stopped;
                break;
            }
        }
    }
    if !runs.is_empty() || contents.get().is_none() {
        tree.kill_all_but(&[]);
    }
    let loss = tree.family().reason_for_end().map_or(loss, Exit::Failed);
    for run in runs.into_values().filter(|run| run.has_started) {
        run.end(Outcome::Ended(loss.clone(), None));
    }
    tree
}

async fn obey(
    order: Order,
    runs: &mut HashMap<u64, Waiting>,
    guard: Option<Guard>,
    control: &mut OwnedWriteHalf,
) -> io::Result<()> {
    let message = match order {
        Order::Run {
            id,
            message,
            descriptors,
            waiting,
        } => {
            runs.insert(id, waiting);
            let descriptors: Vec<_> = descriptors.iter().map(AsFd::as_fd).collect();
            passing::send(control.as_ref(), &descriptors).await?;
            message
        }
        Order::GetGuard(asker) => {
            // Whoever asked may have gone.
            let _ = asker.send(guard);
            return Ok(());
        }
        Order::Signal(id, _) if !runs.contains_key(&id) => return Ok(()),
        Order::Signal(id, signal) => {
            let to_group = is_for_group(signal);
            json!({"signal": {"id": id, "signal": signal.as_raw(), "to_group": to_group}})
        }
    };
    control.write_all(format!("{message}\n").as_bytes()).await
}

/// Returns what the template holds, if the line says that it is ready.
fn hear(line: &str, runs: &mut HashMap<u64, Waiting>, tree: &Tree) -> Option<Contents> {
    // Each message starts with an empty line.
    let (id, outcome) = match serde_json::from_str(line).ok()? {
        Message::Ready(contents) => return Some(contents),
        Message::Failed { reason } => {
            tracing::warn!(reason, "a template failed");
            return None;
        }
        Message::Started { id, pid } => {
            if let Some(run) = runs.get_mut(&id) {
                run.has_started = true;
                if let Some(pid) = pid.and_then(|pid| tree.find(pid)) {
                    (run.on_start)(pid);
                }
            }
            return None;
        }
        Message::Outdated { id } => (id, Outcome::Outdated),
        Message::Declined { id, lesson } => (id, Outcome::Declined(lesson)),
        Message::Ended { id, status, lesson } => {
            let exit = match status {
                Some(status) => Exit::Status(ExitStatus::from_raw(status)),
                None => Exit::Failed(UNCHECKED.into()),
            };
            (id, Outcome::Ended(exit, lesson))
        }
    };
    if let Some(run) = runs.remove(&id) {
        run.end(outcome);
    }
    None
}

impl Waiting {
    fn end(self, outcome: Outcome) {
        // Whoever ordered it may have gone.
        let _ = self.outcome.send(outcome);
    }
}
