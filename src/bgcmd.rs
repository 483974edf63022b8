//! The stand-in for bgcmd. Each `$BGCMDDIR` is a project of its own, with one session.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use repld_engine::api::{
    Data, Detail, Exec, Front, Hello, Hint, Reply, Request, Start, Status, TaskState, Verdict,
    Wanted, parse_seconds,
};

use crate::daemon::{self, Connection};
use crate::places::Places;
use crate::runtime::{block_on, say};
use crate::settings::Settings;

const SESSION: &str = "bgcmd";
const USUAL_TIMEOUT: f64 = 60.0;

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub fn main(arguments: &[OsString]) -> Result<ExitCode> {
    let words: Vec<String> = arguments
        .iter()
        .map(|word| word.to_string_lossy().into())
        .collect();
    let folder = match variable("BGCMDDIR") {
        Some(folder) => PathBuf::from(folder),
        None => std::env::home_dir().context("set BGCMDDIR")?.join(".bgcmd"),
    };
    let timeout = match variable("BGCMDTIMEOUT") {
        Some(text) => parse_seconds(&text)
            .map_err(anyhow::Error::msg)
            .context("BGCMDTIMEOUT")?,
        None => USUAL_TIMEOUT,
    };
    let command = words.strip_prefix(&["START".to_owned()]);
    if command.is_some() {
        std::fs::create_dir_all(&folder)
            .with_context(|| format!("cannot make {}", folder.display()))?;
    }
    let places = Places::new(folder.canonicalize().unwrap_or(folder), None);
    // All who use one folder are one client, as they are to the original.
    let hello = Hello {
        detail: Detail::Transcript,
        conversation: None,
        name: None,
        python: None,
        init: None,
        ..Settings::from_environment().hello(&places, Front::Cli)?
    };
    let reply = block_on(async {
        match command {
            Some(command) => start(&places, &hello, command.into(), timeout).await,
            None => send(&places, &hello, words.join(" "), timeout).await,
        }
    })?;
    show(&reply, &places)
}

async fn start(
    places: &Places,
    hello: &Hello,
    command: Vec<String>,
    timeout: f64,
) -> Result<Reply> {
    if let Some(daemon) = daemon::find(&places.socket()?).await? {
        daemon.shut_down(hello).await?;
    }
    let (connection, _pushes) = daemon::reach(places).await?.introduce(hello)?;
    // On SIGTERM the daemon sends the program end-of-file, then ends it.
    let pid = status(&connection).await?.pid;
    std::fs::write(places.project.join("pid"), format!("{pid}\n"))?;
    let log = places.project.join("log");
    Places::hide_from_sandboxes(&log);
    let policy = Settings::from_environment().sandbox.policy(&hello.folder)?;
    let program = Wanted::Terminal {
        command,
        prompt: variable("BGCMDPROMPT"),
        transcript: Some(log),
        size: None,
    };
    let start = Start {
        name: SESSION.into(),
        restart: false,
        program: Some(program),
        // Each START is a new program, with the sandbox that its own variables ask for.
        unconfines: policy.is_none(),
        policy: policy.map(Box::new),
        until: None,
        timeout,
    };
    Ok(connection.ask(Request::Start(start)).await?)
}

async fn send(places: &Places, hello: &Hello, line: String, timeout: f64) -> Result<Reply> {
    if let Some(daemon) = daemon::find(&places.socket()?).await? {
        let (connection, _pushes) = daemon.introduce(hello)?;
        let reply = connection
            .ask(Exec::new(SESSION, line, timeout).into())
            .await?;
        if reply.verdict != Verdict::Refused || !status(&connection).await?.sessions.is_empty() {
            return Ok(reply);
        }
    }
    bail!(
        "nothing is running in {}. Start a program with `bgcmd START COMMAND`",
        places.project.display()
    )
}

async fn status(connection: &Connection) -> Result<Status> {
    match connection.ask(Request::Survey).await?.data {
        Some(Data::Status(status)) => Ok(status),
        _ => bail!("the daemon gave no status"),
    }
}

fn spell(hint: &Hint) -> String {
    match hint {
        Hint::Restart(_) => "`bgcmd START COMMAND`".into(),
        Hint::Exec(_) => "`bgcmd TEXT`".into(),
        other => other.as_command(),
    }
}

fn show(reply: &Reply, places: &Places) -> Result<ExitCode> {
    match io::stdout().write_all(reply.output.as_bytes()) {
        // Whoever reads us may stop, as `head` does.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {}
        result => result.context("cannot write the output")?,
    }
    match (reply.verdict, &reply.task) {
        (Verdict::Running, Some(task)) => {
            let binary = std::env::current_exe().unwrap_or_else(|_| "repld".into());
            let project = places.project.to_string_lossy();
            let repld = shell_words::join([&binary.to_string_lossy(), "--project", &project]);
            say(&format!("bgcmd: still {}.", task.state));
            say(&format!("Wait for it: {repld} wait {}", task.task_id));
            say(&format!("Interrupt it: {repld} cancel -s {SESSION}"));
            Ok(ExitCode::from(124))
        }
        // A command's own failure is in its output, and wrappers run under `set -e`.
        (_, Some(task))
            if matches!(
                task.state,
                TaskState::Done | TaskState::Failed | TaskState::Asking
            ) =>
        {
            Ok(ExitCode::SUCCESS)
        }
        (verdict, _) => {
            let notes = reply.notes.spell(spell);
            say(&format!(
                "bgcmd: {}",
                notes.first().map_or("", String::as_str)
            ));
            Ok(ExitCode::from(u8::from(verdict != Verdict::Ok)))
        }
    }
}
