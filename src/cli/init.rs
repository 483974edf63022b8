//! `repld init`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use clap::parser::ValueSource;
use clap::{ArgMatches, CommandFactory};
use repld_clients::{Client, Registration};
use repld_engine::api::{Data, Front, Reply};
use repld_session::Launch;

use super::arguments::Arguments;
use super::print::Printer;
use crate::places::Places;
use crate::settings::{self, Settings};

#[derive(clap::Args)]
pub struct Choices {
    #[arg(long, value_enum, default_value = "claude")]
    client: Client,
    /// Start it with `uv run`, for a project that has repld as a dependency
    #[arg(long)]
    local: bool,
    /// Write no hooks, skill or approval
    #[arg(long)]
    server_only: bool,
}

pub fn run(
    places: &Places,
    settings: &Settings,
    choices: Choices,
    matches: &ArgMatches,
    printer: Printer,
) -> Result<ExitCode> {
    let bridge_args = matches
        .subcommand_matches("init")
        .map(|given| bridge_flags(given, &places.project))
        .unwrap_or_default();
    let outcome = repld_clients::register(
        &places.project,
        &Registration {
            client: choices.client,
            local: choices.local,
            server_only: choices.server_only,
            bridge_args,
        },
    )?;
    let mut reply = Reply::text(outcome.to_string());
    let launcher = if choices.local { "uv" } else { "repld" };
    let started = settings
        .hello(places, Front::Cli)
        .and_then(|hello| find_launcher(launcher, &settings::launch(places, &hello)));
    if let Err(error) = started {
        reply
            .notes
            .say(format!("no call will work until this is mended: {error}"));
    }
    for clause in repld_clients::switched_off(&places.project, choices.client, !choices.server_only)
    {
        reply.notes.say(clause);
    }
    printer.reply(&reply.with_data(Data::Json(serde_json::to_value(&outcome)?)))
}

/// The program that a client's config starts.
pub fn find_launcher(program: &str, launch: &Launch) -> Result<PathBuf> {
    let advice = match program {
        "repld" => "Add its folder, or use `repld init --local`",
        "uv" => "Install uv, or run `repld init` without --local",
        _ => "Add its folder, or run `repld init`",
    };
    let found = launch.find(Path::new(program), "");
    found.map_err(|_| anyhow!("{program} is not on PATH, so a client cannot start it. {advice}"))
}

/// A client starts the bridge in the project's root, and we may have been run below it.
fn from_project(path: &Path, project: &Path) -> Option<PathBuf> {
    let here = std::env::current_dir().ok().filter(|_| path.exists())?;
    Some(here.strip_prefix(project).unwrap_or(&here).join(path))
}

/// The flags of `bridge` that were typed, in the order typed.
fn bridge_flags(given: &ArgMatches, project: &Path) -> Vec<String> {
    let mut grammar = Arguments::command();
    grammar.build();
    let mut flags = Vec::new();
    for flag in grammar
        .find_subcommand("bridge")
        .into_iter()
        .flat_map(|bridge| bridge.get_arguments())
    {
        let id = flag.get_id().as_str();
        // The config file lies in the project, so it need not name it.
        if ["help", "json", "preview", "project"].contains(&id)
            || given.value_source(id) != Some(ValueSource::CommandLine)
        {
            continue;
        }
        for value in given.get_raw(id).into_iter().flatten() {
            let mut words = vec![format!("--{}", flag.get_long().unwrap_or(id))];
            let moved =
                from_project(value.as_ref(), project).filter(|_| ["init", "python"].contains(&id));
            let value = moved.as_ref().map_or(value, |path| path.as_os_str());
            words.extend(
                flag.get_action()
                    .takes_values()
                    .then(|| value.to_string_lossy().into_owned()),
            );
            flags.push((given.index_of(id), words));
        }
    }
    flags.sort_by_key(|(place, _)| *place);
    flags.into_iter().flat_map(|(_, words)| words).collect()
}
