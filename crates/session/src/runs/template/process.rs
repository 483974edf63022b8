//! Starts a template's process, and talks with it for as long as it lives.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::OnceLock;
use std::time::Duration;

use futures_util::StreamExt;
use repld_sandbox::Guard;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::net::UnixStream;
use tokio::net::unix::OwnedWriteHalf;
use tokio::sync::mpsc;
use tokio::time::Instant;
use tokio_util::codec::{FramedRead, LinesCodec};

use super::orders::{Contents, Order, Outcome, Owner, Waiting};
use crate::python::source;
use crate::runs::{is_for_group, passing};
use crate::tree::Tree;
use crate::{Error, Exit, at};

/// A lesson has the text of the project's files.
const LONGEST_MESSAGE: usize = 256 << 20;
const UNCHECKED: &str =
    "it did not import a library that was preloaded, so its result may be wrong. Run it again";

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

pub(super) fn spawn(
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

pub(super) async fn serve(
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
