//! Checks each client's config, and the server that it starts, as that client would.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::{Parser, ValueEnum};
use repld_clients::{Client, Entry, FORWARDED, Hooks, Quirks};
use repld_engine::api::Front;
use repld_session::Launch;
use serde_json::Value;

use super::handshake::{self, Server};
use crate::cli::arguments::{Arguments, Command};
use crate::cli::init::find_launcher;
use crate::places::Places;
use crate::runtime::block_on;

/// repld-tool runs this one by itself.
const OLD_INIT_FILE: &str = "repld_init.py";

/// Whether any client's config has our server, or may have but cannot be read.
pub fn is_any_set_up(project: &Path) -> bool {
    let mut clients = Client::value_variants().iter();
    clients.any(|client| !matches!(Entry::read(project, *client), Ok(None)))
}

pub fn check(places: &Places, launch: &Launch) -> Result<String> {
    let mut findings = Vec::new();
    let mut is_flawed = false;
    for client in Client::value_variants() {
        let finding = match Entry::read(&places.project, *client) {
            Ok(None) => continue,
            Ok(Some(entry)) => {
                let file = client.config_file(&places.project);
                let finding = check_entry(*client, entry, places, launch).context(file);
                finding.map(|finding| format!("{file}: {finding}"))
            }
            Err(error) => Err(error.into()),
        };
        is_flawed |= finding.is_err();
        findings.push(finding.unwrap_or_else(|error| format!("{error:#}")));
    }
    ensure!(
        !findings.is_empty(),
        "no client's config in this project has a server named repld. Run `repld init`"
    );
    let report = findings.join("\n     ");
    ensure!(!is_flawed, "{report}");
    Ok(report)
}

fn check_entry(client: Client, entry: Entry, places: &Places, launch: &Launch) -> Result<String> {
    let has_hooks = check_hooks(client, &places.project)?;
    let switches = repld_clients::switched_off(&places.project, client, has_hooks);
    ensure!(switches.is_empty(), "{}", switches.join("; "));
    let inherited = &launch.environment;
    let entry = match entry.expanded(client, &places.project, inherited) {
        Ok(entry) => entry,
        Err(variable) => return Ok(format!("not tried, as only the client can know {variable}")),
    };
    let launch = Launch {
        folder: places.project.join(entry.folder.as_deref().unwrap_or(".")),
        environment: entry.server_environment(client, inherited),
        ..launch.clone()
    };
    let (program, arguments) = entry
        .command
        .split_first()
        .context("it has no command. Run `repld init`")?;
    let program = find_launcher(program, &launch)?;
    check_flags(&entry.command, places)?;
    if places.policy.is_some() {
        return Ok("not started, as its command would run outside the sandbox".into());
    }
    let server = Server {
        program: &program,
        arguments,
        folder: &launch.folder,
        environment: &launch.environment,
    };
    let name = Quirks::of(client).map_or(client.name(), |quirks| quirks.mcp_name);
    let tools = block_on(handshake::list_tools(server, name))?;
    check_tools(&tools)?;
    let mut gaps: Vec<String> = Vec::new();
    if !has_hooks {
        gaps.push("no hooks".into());
    }
    let is_withheld =
        |name: &&str| inherited.contains_key(*name) && !launch.environment.contains_key(*name);
    let withheld: Vec<&str> = FORWARDED.into_iter().filter(is_withheld).collect();
    if !withheld.is_empty() {
        gaps.push(format!("no {} in env_vars", withheld.join(", ")));
    }
    let mut finding = format!("{} tools", tools.len());
    if !gaps.is_empty() {
        finding += &format!(
            "; {} (see `repld init --client {}`)",
            gaps.join("; "),
            client.name()
        );
    }
    Ok(finding)
}

/// Returns whether there are any. To have none is a choice, as with `--server-only`.
fn check_hooks(client: Client, project: &Path) -> Result<bool> {
    let init = format!("`repld init --client {}`", client.name());
    match Hooks::read(project, project, client)? {
        Hooks::Absent => return Ok(false),
        Hooks::Flawed(events) => bail!(
            "its {} hook is missing or cannot work. Run {init}",
            events.join(", ")
        ),
        Hooks::Whole => {}
    }
    let here = std::env::current_dir()?;
    ensure!(
        !here.starts_with(project) || Hooks::read(project, &here, client)? == Hooks::Whole,
        "started in this subfolder, it has no hooks and is never woken. Start it in {}, or run \
         {init} if that is the top of a git repository",
        project.display()
    );
    Ok(true)
}

/// The bridge would take a missing file, and fail at each call.
fn check_flags(command: &[String], places: &Places) -> Result<()> {
    let launcher = command.iter().take_while(|word| *word != "bridge");
    let start = launcher
        .enumerate()
        .filter(|(_, word)| Path::new(word).ends_with("repld"))
        .last();
    // What a wrapper of the user's passes on cannot be known.
    let Some((start, _)) = start else {
        return Ok(());
    };
    let arguments = Arguments::try_parse_from(&command[start..]).map_err(|error| {
        let text = error.to_string();
        let first_line = text.lines().next().unwrap_or_default();
        let cause = first_line.trim_start_matches("error: ");
        anyhow!("{cause}. `repld init` writes it anew")
    })?;
    ensure!(
        matches!(arguments.command, Some(Command::Bridge(_))),
        "its args lack `bridge`. `repld init` writes it anew"
    );
    ensure!(
        arguments.settings.init.is_some() || !places.project.join(OLD_INIT_FILE).exists(),
        "{OLD_INIT_FILE} is not run, as no file runs unasked. Use \
         `repld init --init {OLD_INIT_FILE}`"
    );
    arguments.settings.hello(places, Front::Cli).map(drop)
}

fn check_tools(tools: &[Value]) -> Result<()> {
    ensure!(
        tools.iter().any(|tool| tool["name"] == "exec"),
        "its server has no exec tool, so it is not repld's bridge"
    );
    for tool in tools {
        let schema = tool["inputSchema"].as_object().cloned().unwrap_or_default();
        ensure!(
            repld_gists::portable("", &schema).schema == schema,
            "clients may reject all tools over the schema of {}. Upgrade the repld that it runs",
            tool["name"]
        );
    }
    Ok(())
}
