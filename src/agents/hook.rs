//! `repld hook`: a client runs it at points in its agent's turn, with the event on stdin.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::future::join_all;
use repld_clients::{Client, Quirks};
use repld_engine::api::{Data, Detail, Front, Hello, POINTER_END, Push, Reply, Request, Turn};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::mpsc::Receiver;

use super::{conversation, marks, waiter};
use crate::daemon::{self, Connection};
use crate::places::{self, Places};

/// A daemon that is stuck must not hold up the agent.
const PATIENCE: Duration = Duration::from_secs(2);
const NOTHING_LIVE: &str = "[repld] No session is live, so no earlier variable or task is.";

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(value_enum)]
    client: Client,
    /// Stay until the agent should be woken, and wake it
    #[arg(long)]
    wait: bool,
}

/// The fields that all clients' events share, and those of the events that we use.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Event {
    pub hook_event_name: String,
    pub session_id: String,
    /// Claude Code's subagents and commands that go on after the turn.
    pub background_tasks: Option<Vec<Value>>,
    agent_id: Option<String>,
    source: String,
    prompt: String,
    tool_name: String,
    tool_use_id: String,
    tool_input: Value,
}

pub(super) struct Hook {
    pub client: Client,
    pub event: Event,
    pub places: Places,
    hello: Hello,
}

pub async fn run(arguments: Arguments, places: Places) -> Result<ExitCode> {
    let Arguments { client, wait } = arguments;
    let event = serde_json::from_reader(io::stdin().lock())
        .context("a hook needs its client's event, as JSON, on stdin")?;
    let hook = Hook::new(client, event, places)?;
    if wait {
        return waiter::run(&hook).await;
    }
    let answer = tokio::time::timeout(PATIENCE, hook.answer()).await;
    if let Some(answer) = answer.context("the daemon does not answer")?? {
        writeln!(io::stdout(), "{answer}")?;
    }
    Ok(ExitCode::SUCCESS)
}

impl Hook {
    fn new(client: Client, event: Event, mut places: Places) -> Result<Self> {
        let quirks = Quirks::of(client).context("this client has no hooks")?;
        ensure!(!event.session_id.is_empty(), "the event has no session_id");
        // Its hooks run wherever its shell has gone to, but its bridge stays where it started.
        if client == Client::Claude
            && std::env::var_os("REPLD_PROJECT").is_none()
            && let Some(folder) = std::env::var_os("CLAUDE_PROJECT_DIR")
        {
            places = Places::new(
                places::project_around(&std::fs::canonicalize(folder)?),
                None,
            );
        }
        let conversation = match client {
            Client::Gemini => conversation::of_process(client).context("not run by Gemini")?,
            _ => conversation::name(client, &event.session_id, event.agent_id.as_deref()),
        };
        let hello = Hello {
            front: Front::Hook {
                client: quirks.mcp_name.into(),
            },
            conversation: Some(conversation),
            name: None,
            folder: places.project.clone(),
            environment: Default::default(),
            python: None,
            init: None,
            limits: Default::default(),
            chrome: Default::default(),
            detail: Detail::Preview,
        };
        Ok(Self {
            client,
            event,
            places,
            hello,
        })
    }

    /// What to print for the client.
    async fn answer(&self) -> Result<Option<Value>> {
        let event = &self.event;
        let context = match event.hook_event_name.as_str() {
            "PreToolUse" => return self.leave_mark().map(|()| None),
            "SessionStart" if event.source == "startup" => return Ok(None),
            "SessionStart" => match output_of(&self.tell(Turn::Forgot).await?) {
                nothing if nothing.is_empty() && event.source == "resume" => NOTHING_LIVE.into(),
                briefing => briefing,
            },
            "UserPromptSubmit" | "PostToolUse" => {
                let will_wait = event.agent_id.is_none() && waiter::can_wake(self.client);
                let replies = self.tell(Turn::Busy { will_wait }).await?;
                if self.is_stale_waking(&replies) {
                    let reason = "repld's news has been read since.";
                    return Ok(Some(json!({"decision": "block", "reason": reason})));
                }
                output_of(&replies)
            }
            "SessionEnd" | "SubagentStop" => {
                self.end().await?;
                return Ok(None);
            }
            _ => return Ok(None),
        };
        let output = json!({"hookEventName": event.hook_event_name, "additionalContext": context});
        Ok((!context.is_empty()).then(|| json!({"hookSpecificOutput": output})))
    }

    fn leave_mark(&self) -> Result<()> {
        let event = &self.event;
        if event.tool_name != "Bash" {
            let conversation = self.hello.conversation.as_deref().unwrap_or_default();
            return marks::leave_for_call(&event.tool_use_id, conversation);
        }
        let command = event.tool_input["command"].as_str().unwrap_or_default();
        marks::leave_for_command(&event.session_id, command, event.agent_id.as_deref())
    }

    /// Codex keeps a queued message until its conversation is next open, which can be days.
    ///
    /// Only a daemon can say that the news has been read. One that has stopped keeps it on disk.
    fn is_stale_waking(&self, replies: &[Reply]) -> bool {
        let prompt = self.event.prompt.trim();
        let unread = replies.iter().filter_map(|reply| match reply.data {
            Some(Data::Unread(count)) => Some(count),
            _ => None,
        });
        prompt.starts_with("[repld] ") && prompt.ends_with(POINTER_END) && unread.max() == Some(0)
    }

    async fn end(&self) -> Result<()> {
        let is_whole = self.event.hook_event_name == "SessionEnd";
        if is_whole || self.event.agent_id.is_some() {
            self.tell(Turn::Ended).await?;
        }
        if is_whole && self.client == Client::Claude {
            marks::sweep(&self.event.session_id)?;
        }
        Ok(())
    }

    /// To each of the project's daemons that is running. A hook never starts one.
    pub async fn connect(&self) -> Result<Vec<(Connection, Receiver<Push>)>> {
        let mut sockets = Places::all_sockets()?;
        sockets.retain(|socket| self.places.has_socket(socket));
        let attempts = sockets.iter().map(|socket| async {
            let greeted = daemon::find(socket).await;
            // The agent's own calls report a daemon that is stuck, or of another version.
            greeted.ok()??.introduce(&self.hello).ok()
        });
        Ok(join_all(attempts).await.into_iter().flatten().collect())
    }

    pub async fn tell(&self, turn: Turn) -> Result<Vec<Reply>> {
        let mut replies = Vec::new();
        for (connection, _) in self.connect().await? {
            replies.push(connection.ask(Request::Turn(turn)).await?);
        }
        Ok(replies)
    }
}

fn output_of(replies: &[Reply]) -> String {
    let outputs: Vec<&str> = replies.iter().map(|reply| reply.output.as_str()).collect();
    outputs.join("\n").trim().into()
}
