//! Starts a configured server as its client would, and asks for its tools.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{ChildStdin, ChildStdout, Command};

/// As long as Claude Code and opencode give a server to start.
const PATIENCE: Duration = Duration::from_secs(30);
const TIME_TO_EXIT: Duration = Duration::from_secs(2);

pub struct Server<'a> {
    pub program: &'a Path,
    pub arguments: &'a [String],
    pub folder: &'a Path,
    pub environment: &'a BTreeMap<String, String>,
}

pub async fn list_tools(server: Server<'_>, client_name: &str) -> Result<Vec<Value>> {
    let mut child = Command::new(server.program)
        .args(server.arguments)
        .current_dir(server.folder)
        .env_clear()
        .envs(server.environment)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .with_context(|| format!("cannot start {}", server.program.display()))?;
    let (Some(input), Some(output), Some(errors)) =
        (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        bail!("the server has no pipes");
    };
    let first_complaint = tokio::spawn(async {
        let mut lines = BufReader::new(errors).lines();
        let mut first = None;
        while let Ok(Some(line)) = lines.next_line().await {
            first.get_or_insert(line);
        }
        first
    });
    let talk = Talk {
        input,
        output: BufReader::new(output).lines(),
    };
    let tools = tokio::time::timeout(PATIENCE, talk.list_tools(client_name)).await;
    let tools = tools.unwrap_or_else(|_| Err(anyhow!("it gave no answer in {PATIENCE:?}")));
    // Its input has closed, at which a server exits.
    match (
        tools,
        tokio::time::timeout(TIME_TO_EXIT, first_complaint).await,
    ) {
        (Err(error), Ok(Ok(Some(complaint)))) => bail!("{error}; it said: {complaint}"),
        (tools, _) => tools,
    }
}

struct Talk {
    input: ChildStdin,
    output: Lines<BufReader<ChildStdout>>,
}

impl Talk {
    /// `notifications/initialized` is left out, as it would start a daemon and run the init file.
    async fn list_tools(mut self, client_name: &str) -> Result<Vec<Value>> {
        let hello = json!({
            "protocolVersion": "2025-11-25",
            "capabilities": {},
            "clientInfo": {"name": client_name, "version": "doctor"},
        });
        self.ask("initialize", hello).await?;
        let listed = self.ask("tools/list", json!({})).await?;
        serde_json::from_value(listed["tools"].clone()).context("it lists no tools")
    }

    async fn ask(&mut self, method: &str, params: Value) -> Result<Value> {
        const EXITED: &str = "it exits before the handshake is over";
        let request = json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params});
        let line = format!("{request}\n");
        self.input
            .write_all(line.as_bytes())
            .await
            .context(EXITED)?;
        loop {
            let line = self.output.next_line().await?.context(EXITED)?;
            let Ok(Value::Object(mut message)) = serde_json::from_str(&line) else {
                bail!("it prints {line:?} to stdout, which is for MCP alone");
            };
            if let Some(error) = message.get("error") {
                bail!("it refuses {method}: {}", error["message"]);
            }
            if let Some(result) = message.remove("result") {
                return Ok(result);
            }
        }
    }
}
