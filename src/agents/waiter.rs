//! `repld hook --wait`: starts when an agent ends its turn, and stays until it should be woken.

use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use repld_clients::{Client, WAKE_EXIT_CODE};
use repld_engine::api::{Push, Request, Turn};
use repld_session::processes::{self, Process};
use tokio::sync::mpsc::Receiver;

use super::hook::Hook;
use crate::daemon::Connection;
use crate::host;

/// A client that exits ends its hooks, so this matters only if it is killed.
const LOOK_AT_CLIENT: Duration = Duration::from_secs(2);
const LOST: &str = "[repld] The daemon has ended, so your running tasks and all state are lost.";

/// A headless run ends with its turn, and `claude -p` would wait for us.
pub fn can_wake(client: Client) -> bool {
    let variable = |name| std::env::var(name).unwrap_or_default();
    match client {
        Client::Claude => {
            variable("CLAUDE_CODE_ENTRYPOINT") == "cli"
                && variable("CLAUDE_CODE_SESSION_ATTENDED") != "0"
        }
        Client::Codex => host::find(client).is_some_and(|codex| !host::is_codex_headless(&codex)),
        _ => false,
    }
}

pub async fn run(hook: &Hook) -> Result<ExitCode> {
    let Some(client) = host::find(hook.client).filter(|_| can_wake(hook.client)) else {
        return Ok(ExitCode::SUCCESS);
    };
    if hook.event.hook_event_name == "SessionStart" {
        // The briefing tells of what came earlier, which must not start a turn by itself.
        hook.tell(Turn::Busy { will_wait: true }).await?;
    }
    // No hook says that a subagent was killed.
    if hook
        .event
        .background_tasks
        .as_ref()
        .is_some_and(Vec::is_empty)
    {
        hook.tell(Turn::SubagentsEnded).await?;
    }
    let pointer = tokio::select! {
        pointer = first_news(hook) => pointer?,
        () = until_gone(&client) => None,
    };
    let Some(pointer) = pointer else {
        return Ok(ExitCode::SUCCESS);
    };
    if hook.client == Client::Codex {
        queue_for_codex(
            &client,
            &hook.event.session_id,
            &pointer,
            &hook.places.project,
        )?;
        return Ok(ExitCode::SUCCESS);
    }
    writeln!(io::stderr(), "{pointer}")?;
    Ok(WAKE_EXIT_CODE.into())
}

/// `None` once no daemon has a reason left to wake the agent.
async fn first_news(hook: &Hook) -> Result<Option<String>> {
    let connections = hook.connect().await?.into_iter();
    let mut waits: FuturesUnordered<_> = connections.map(|(it, pushes)| news(it, pushes)).collect();
    while let Some(news) = waits.next().await {
        if news.is_some() {
            return Ok(news);
        }
    }
    Ok(None)
}

async fn news(daemon: Connection, mut pushes: Receiver<Push>) -> Option<String> {
    let mut pending = daemon.call(Request::Turn(Turn::Idle), false);
    let mut has_work = false;
    loop {
        tokio::select! {
            biased;
            Some(push) = pushes.recv() => has_work |= matches!(push, Push::AwaitingWork),
            reply = pending.reply() => return match reply {
                Ok(reply) => Some(reply.output).filter(|pointer| !pointer.is_empty()),
                Err(_) => (has_work && !daemon.is_open()).then(|| LOST.into()),
            },
        }
    }
}

async fn until_gone(client: &Process) {
    while client.is_alive() {
        tokio::time::sleep(LOOK_AT_CLIENT).await;
    }
}

/// Through the very program that runs the conversation, which need not be on `PATH`.
fn queue_for_codex(codex: &Process, thread: &str, pointer: &str, project: &Path) -> Result<()> {
    let arguments = processes::arguments(codex.pid);
    let running = arguments.first().filter(|path| path.starts_with('/'));
    let program = running
        .map(Into::into)
        .or_else(|| repld_sandbox::find_own_program("codex", project))
        .context("cannot find `codex` outside the project")?;
    let done = Command::new(program)
        .args(["queue", "--thread", thread, "--message", pointer])
        .stdin(Stdio::null())
        .output()
        .context("cannot run `codex queue`")?;
    let complaint = String::from_utf8_lossy(&done.stderr);
    ensure!(done.status.success(), "`codex queue` failed: {complaint}");
    Ok(())
}
