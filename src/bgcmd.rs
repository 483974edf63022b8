//! The stand-in for bgcmd. Each `$BGCMDDIR` is a project of its own, with one session.

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use repld_engine::api::{Exec, Front, Hello, Reply, Request, Start, TaskState, Verdict, Wanted};

use crate::daemon::Connection;
use crate::places::Places;
use crate::settings::Settings;

const SESSION: &str = "bgcmd";

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub fn main(arguments: &[OsString]) -> Result<ExitCode> {
    let words: Vec<String> = arguments
        .iter()
        .map(|word| word.to_string_lossy().into())
        .collect();
    let folder = variable("BGCMDDIR")
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".bgcmd")))
        .context("set BGCMDDIR")?;
    let timeout = variable("BGCMDTIMEOUT")
        .map_or(Ok(60.0), |text| crate::settings::seconds(&text))
        .context("BGCMDTIMEOUT")?;
    let command = words
        .split_first()
        .filter(|(first, _)| *first == "START")
        .map(|(_, command)| command.to_vec());
    if command.is_some() {
        std::fs::create_dir_all(&folder)
            .with_context(|| format!("cannot make {}", folder.display()))?;
    }
    let places = Places::new(folder.canonicalize().unwrap_or(folder), None);
    let hello = Hello {
        whole_output: true,
        python: None,
        init: None,
        ..Settings::from_environment().hello(&places, Front::Cli)?
    };
    crate::block_on(async {
        let reply = match command {
            Some(command) => start(&places, &hello, command, timeout).await?,
            None => {
                let nothing = || {
                    format!(
                        "nothing is running in {}. Start a program with `bgcmd START COMMAND`",
                        places.project.display()
                    )
                };
                let (connection, _pushes) = Connection::find(&places)
                    .await?
                    .with_context(nothing)?
                    .introduce(&hello)
                    .await?;
                let line = Exec {
                    code: words.join(" "),
                    timeout,
                    session: SESSION.into(),
                    parallel: false,
                };
                let reply = connection.ask(Request::Exec(line)).await?;
                if reply.verdict == Verdict::Refused {
                    connection
                        .ask(Request::Status)
                        .await?
                        .data
                        .unwrap_or_default()["sessions"]
                        .get(0)
                        .with_context(nothing)?;
                }
                reply
            }
        };
        Ok(show(&reply, &places))
    })
}

async fn start(
    places: &Places,
    hello: &Hello,
    command: Vec<String>,
    timeout: f64,
) -> Result<Reply> {
    if let Some(daemon) = Connection::find(places).await? {
        daemon.shut_down(hello).await?;
    }
    let (connection, _pushes) = Connection::reach(places).await?.introduce(hello).await?;
    // On SIGTERM the daemon sends the program end-of-file, then ends it.
    let status = connection
        .ask(Request::Status)
        .await?
        .data
        .unwrap_or_default();
    std::fs::write(places.project.join("pid"), format!("{}\n", status["pid"]))?;
    let policy = Settings::from_environment()
        .sandbox
        .policy(&hello.folder)?
        .map(Box::new);
    let program = Wanted::Terminal {
        command,
        prompt: variable("BGCMDPROMPT"),
        transcript: Some(places.project.join("log")),
    };
    Ok(connection
        .ask(Request::Start(Start {
            name: SESSION.into(),
            program: Some(program),
            policy,
            timeout,
            ..Start::default()
        }))
        .await?)
}

fn show(reply: &Reply, places: &Places) -> ExitCode {
    let _ = std::io::stdout().write_all(reply.output.as_bytes());
    let state = reply.task.as_ref().map(|task| task.state);
    match (reply.verdict, &reply.task) {
        (Verdict::Running, Some(task)) => {
            let repld = std::env::current_exe().unwrap_or_else(|_| "repld".into());
            let repld = shell_words::join([
                &repld.to_string_lossy(),
                "--project",
                &places.project.to_string_lossy(),
            ]);
            eprintln!(
                "bgcmd: still {}.\nWait for it: {repld} wait {}\nInterrupt it: {repld} cancel -s {SESSION}",
                task.state, task.task_id
            );
            ExitCode::from(124)
        }
        // A command's own failure is in its output, and wrappers run under `set -e`.
        _ if matches!(
            state,
            Some(TaskState::Done | TaskState::Failed | TaskState::Asking)
        ) =>
        {
            ExitCode::SUCCESS
        }
        (verdict, _) => {
            let note = reply.notes.texts().first().copied().unwrap_or_default();
            eprintln!(
                "bgcmd: {}",
                note.replace(
                    &format!("`repld restart {SESSION}`"),
                    "`bgcmd START COMMAND`"
                )
            );
            ExitCode::from(u8::from(verdict != Verdict::Ok))
        }
    }
}
