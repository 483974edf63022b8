//! Completions for shells. Their script runs `repld` at each Tab, so they know the live sessions.

use anyhow::{Context, Result};
use clap::{Arg, CommandFactory};
use clap_complete::env::Shells;
use clap_complete::{ArgValueCandidates, CompleteEnv, CompletionCandidate};
use repld_engine::api::{Data, Front, MAIN, R, Reply, Request};

use super::arguments::Arguments;
use crate::places::{self, Places};
use crate::runtime::block_on;
use crate::settings::Settings;
use crate::{daemon, manual};

/// The script sets it to the name of its shell.
const VARIABLE: &str = "REPLD_COMPLETE";
/// Their NAME is that of a session which exists.
const TAKE_A_SESSION: [&str; 5] = ["attach", "restart", "screen", "stop", "vars"];

pub fn script(shell: clap_complete::Shell) -> Result<Reply> {
    let shells = Shells::builtins();
    let completer = shells
        .completer(&shell.to_string())
        .context("there are no completions for that shell")?;
    let mut script = Vec::new();
    completer.write_registration(VARIABLE, "repld", "repld", "repld", &mut script)?;
    Ok(Reply::text(String::from_utf8(script)?))
}

/// If the script has started us, prints the candidates and exits.
pub fn answer_if_asked() {
    CompleteEnv::with_factory(grammar).var(VARIABLE).complete();
}

fn grammar() -> clap::Command {
    let mut grammar = Arguments::command();
    grammar.build();
    grammar.mut_subcommands(|command| {
        let name = command.get_name().to_owned();
        command.mut_args(|argument| with_candidates(&name, argument))
    })
}

fn with_candidates(command: &str, argument: Arg) -> Arg {
    match argument.get_id().as_str() {
        "topic" => argument.add(ArgValueCandidates::new(topics)),
        "session" | "from" => argument.add(ArgValueCandidates::new(sessions)),
        "name" if TAKE_A_SESSION.contains(&command) => {
            argument.add(ArgValueCandidates::new(sessions))
        }
        _ => argument,
    }
}

fn topics() -> Vec<CompletionCandidate> {
    let names = manual::PAGES.iter().map(|(topic, _)| topic);
    names.map(CompletionCandidate::new).collect()
}

fn sessions() -> Vec<CompletionCandidate> {
    // A Tab has no place for an error.
    let mut names = block_on(live_sessions()).unwrap_or_default();
    names.extend([MAIN, R].map(String::from));
    names.sort();
    names.dedup();
    names.into_iter().map(CompletionCandidate::new).collect()
}

/// Starts no daemon.
async fn live_sessions() -> Result<Vec<String>> {
    let settings = Settings::from_environment();
    let project = places::find_project(settings.project.as_deref())?;
    let places = Places::new(project.clone(), settings.sandbox.policy(&project)?);
    let daemon = daemon::find(&places.socket()?).await?;
    let hello = settings.hello(&places, Front::Cli)?;
    let (connection, _pushes) = daemon.context("no daemon")?.introduce(&hello)?;
    Ok(match connection.ask(Request::Status).await?.data {
        Some(Data::Status(status)) => status.sessions.into_iter().map(|it| it.name).collect(),
        _ => Vec::new(),
    })
}
