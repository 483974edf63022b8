//! `repld doctor`: checks what repld relies on, and names the fix for what is amiss.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::{Parser, ValueEnum};
use repld_clients::Client;
use repld_engine::api::{Data, Front, Hello, Reply, Verdict};
use repld_sandbox::Policy;
use repld_session::{Launch, terminal};
use serde_json::json;

use super::arguments::Arguments;
use crate::places::Places;
use crate::settings;

/// repld-tool runs this one by itself.
const OLD_INIT_FILE: &str = "repld_init.py";

pub fn run(places: &Places, hello: &Hello) -> Reply {
    let launch = settings::launch(places, hello);
    // Each with whether repld is of no use without it.
    let checks = [
        (
            "project",
            true,
            places
                .socket()
                .map(|_| places.project.display().to_string()),
        ),
        ("python", true, check_python(places, hello)),
        (
            "R",
            false,
            terminal::r::find(&launch, None)
                .map_err(Into::into)
                .and_then(|r| {
                    Ok(format!(
                        "{} ({})",
                        first_line(&r, "--version")?,
                        r.display()
                    ))
                }),
        ),
        ("sandbox", false, check_sandbox(places, &launch)),
        ("browser", false, check_browser(hello)),
        ("clients", false, check_clients(places, &launch)),
        ("shell", false, check_shell()),
    ];
    let (mut text, mut data) = (String::new(), Vec::new());
    for (name, _, result) in &checks {
        let detail = result
            .as_ref()
            .map_or_else(|error| format!("{error:#}"), Clone::clone);
        text += &format!(
            "{:<5}{name}: {detail}\n",
            if result.is_ok() { "ok" } else { "fix" }
        );
        data.push(json!({"check": name, "ok": result.is_ok(), "detail": detail}));
    }
    let is_broken = checks
        .iter()
        .any(|(_, is_vital, result)| *is_vital && result.is_err());
    Reply {
        data: Some(Data::Json(json!({"checks": data}))),
        verdict: if is_broken {
            Verdict::Failed
        } else {
            Verdict::Ok
        },
        ..Reply::text(text)
    }
}

fn first_line(program: &Path, flag: &str) -> Result<String> {
    let output = Command::new(program).arg(flag).output()?;
    let text = String::from_utf8_lossy(if output.stdout.is_empty() {
        &output.stderr
    } else {
        &output.stdout
    });
    ensure!(
        output.status.success(),
        "{} does not run: {}",
        program.display(),
        text.trim()
    );
    Ok(text.lines().next().unwrap_or_default().into())
}

fn check_python(places: &Places, hello: &Hello) -> Result<String> {
    let path = settings::interpreter(places, hello)?;
    let version = first_line(&path, "--version")?;
    let minor = version
        .strip_prefix("Python 3.")
        .and_then(|rest| rest.split('.').next()?.parse::<u32>().ok());
    ensure!(
        minor >= Some(9),
        "{} is {version}. Name Python 3.9 or newer with --python",
        path.display()
    );
    Ok(format!("{version} ({})", path.display()))
}

fn check_sandbox(places: &Places, launch: &Launch) -> Result<String> {
    let policy = places.policy.clone().unwrap_or(Policy {
        workspace: Some(places.project.clone()),
        ..Policy::default()
    });
    let confinement = places
        .folders()?
        .sandbox(policy, &launch.environment)
        .confine(&mut launch.environment.clone(), 0)?;
    let output = Command::new(&confinement.command[0])
        .args(&confinement.command[1..])
        .arg("true")
        .stdin(confinement.filter)
        .output()?;
    ensure!(
        output.status.success(),
        "{}; {}",
        String::from_utf8_lossy(&output.stderr).trim(),
        repld_sandbox::NAMESPACE_FIX
    );
    first_line(Path::new(&confinement.command[0]), "--version")
}

fn check_browser(hello: &Hello) -> Result<String> {
    let settings = repld_browser::Settings {
        flags: hello.chrome.clone(),
        environment: hello.environment.clone(),
        profile: Default::default(),
    };
    let program = settings.program().ok_or_else(|| {
        anyhow!(
            "there is no Chrome to launch. Install Chrome or Chromium, or name one with --chrome"
        )
    })?;
    Ok(program.display().to_string())
}

fn check_clients(places: &Places, launch: &Launch) -> Result<String> {
    let (mut registered, mut flaws) = (Vec::new(), Vec::new());
    for client in Client::value_variants() {
        let checked = match repld_clients::registered_command(&places.project, *client) {
            Ok(None) => continue,
            Ok(Some(command)) => {
                check_command(&command, places, launch).context(client.config_file())
            }
            Err(error) => Err(error.into()),
        };
        flaws.extend(checked.err().map(|error| format!("{error:#}")));
        registered.push(client.config_file());
    }
    ensure!(flaws.is_empty(), "{}", flaws.join("\n     "));
    ensure!(
        !registered.is_empty(),
        "no client's config in this project has a server named repld. Run `repld init`"
    );
    Ok(registered.join(", "))
}

fn check_command(command: &[String], places: &Places, launch: &Launch) -> Result<()> {
    let program = command
        .first()
        .context("it has no command. Run `repld init`")?;
    launch.find(Path::new(program), "").map_err(|_| {
        anyhow!("{program} is not on PATH, so a client cannot start it. Add its folder, or use `repld init --local`")
    })?;
    // What a wrapper of the user's passes on, or a client makes of a variable, cannot be known.
    let bridge = command
        .iter()
        .position(|word| word == "bridge")
        .unwrap_or(command.len());
    let start = command[..bridge]
        .iter()
        .rposition(|word| Path::new(word).ends_with("repld"));
    let Some(ours) = start
        .map(|start| &command[start..])
        .filter(|words| !words.concat().contains('$'))
    else {
        return Ok(());
    };
    let Arguments {
        settings, command, ..
    } = Arguments::try_parse_from(ours).map_err(|error| {
        let text = error.to_string();
        anyhow!(
            "{}. `repld init` writes it anew",
            text.lines()
                .next()
                .unwrap_or_default()
                .trim_start_matches("error: ")
        )
    })?;
    ensure!(
        matches!(command, Some(super::arguments::Command::Bridge(_))),
        "its args lack `bridge`. `repld init` writes it anew"
    );
    ensure!(
        settings.init.is_some() || !places.project.join(OLD_INIT_FILE).exists(),
        "{OLD_INIT_FILE} is not run, as no file runs unasked. Use `repld init --init {OLD_INIT_FILE}`"
    );
    settings.hello(places, Front::Cli).map(drop)
}

fn check_shell() -> Result<String> {
    let is_marked = [
        "CODEX_SANDBOX",
        "CODEX_SANDBOX_NETWORK_DISABLED",
        "SANDBOX_RUNTIME",
        "REPLD_SANDBOXED",
    ]
    .iter()
    .any(|name| std::env::var_os(name).is_some());
    if is_marked || std::fs::read_to_string("/proc/1/comm").is_ok_and(|name| name.trim() == "bwrap")
    {
        bail!(
            "this shell is in an agent's sandbox, so a daemon started here may die with the command. Start it outside with `repld --no-display`, or use MCP"
        );
    }
    Ok("a daemon started here outlives the command".into())
}
