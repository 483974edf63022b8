//! The flags and variables that every front shares, and what a client makes of them.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Parser;
use clap::builder::FalseyValueParser;
use repld_engine::api::{Detail, Front, Hello, Limits, MAIN};
use repld_sandbox::{Policy, Sandbox};
use repld_session::{Answer, Launch, python};

use crate::agents::conversation;
use crate::places::Places;

/// A Python session reads it from its own environment.
const NO_RELOAD: &str = "REPLD_NO_RELOAD";

#[derive(Parser)]
pub struct Settings {
    /// The project's folder [default: the nearest with .mcp.json, pyproject.toml or .git]
    #[arg(long, env = "REPLD_PROJECT", value_name = "DIR", global = true)]
    pub project: Option<PathBuf>,
    /// The interpreter [default: the active environment's, else .venv's, else python3]
    #[arg(long, env = "REPLD_PYTHON", value_name = "PATH", global = true)]
    pub python: Option<PathBuf>,
    /// A file to run in main, now and at each restart
    #[arg(long, env = "REPLD_INIT", value_name = "FILE", global = true)]
    pub init: Option<PathBuf>,
    /// Leave edited modules as they were imported, in the sessions that this client starts
    #[arg(long, env = NO_RELOAD, global = true, value_parser = FalseyValueParser::new())]
    pub no_reload: bool,
    #[command(flatten)]
    pub limits: Limits,
    #[command(flatten)]
    pub sandbox: repld_sandbox::Flags,
    #[command(flatten)]
    pub chrome: repld_browser::Flags,
}

impl Settings {
    /// For a stand-in, whose own flags are another program's.
    pub fn from_environment() -> Self {
        clap::Parser::parse_from(["repld"])
    }

    pub fn hello(&self, places: &Places, front: Front) -> Result<Hello> {
        let folder = std::env::current_dir().context("cannot find the current folder")?;
        // A client's config names files from the project's root, and may start us anywhere.
        let locate = |path: &Path| {
            [folder.join(path), places.project.join(path)]
                .into_iter()
                .find(|path| path.is_file())
        };
        let init = self.init.as_deref().map(|file| {
            locate(file)
                .and_then(|file| file.canonicalize().ok())
                .with_context(|| format!("--init {}: no such file", file.display()))
        });
        let python = self
            .python
            .as_deref()
            .map(|python| find_python(python, locate));
        let environment = std::env::vars_os().map(|(name, value)| -> (String, String) {
            (
                name.to_string_lossy().into(),
                value.to_string_lossy().into(),
            )
        });
        let environment = environment
            .filter(|(name, _)| name != NO_RELOAD)
            .chain(self.no_reload.then(|| (NO_RELOAD.into(), "1".into())));
        let (conversation, name) = (front == Front::Cli)
            .then(conversation::of_shell)
            .flatten()
            .unzip();
        Ok(Hello {
            front,
            conversation,
            name,
            environment: environment.collect(),
            python: python.transpose()?,
            init: init.transpose()?,
            limits: self.limits.clone(),
            chrome: self.chrome.clone(),
            detail: Detail::Preview,
            folder,
        })
    }
}

/// For looking up programs as a session of the project would.
pub fn launch(places: &Places, hello: &Hello) -> Launch {
    Launch {
        folder: places.project.clone(),
        environment: hello.environment.clone(),
        memory_limit: 0,
        sandbox: None,
    }
}

/// For project code that a command runs: that of its flags, else main's if a person has confined
/// that name.
pub fn policy(places: &Places) -> Result<Option<Policy>> {
    match &places.policy {
        Some(policy) => Ok(Some(policy.clone())),
        None => Ok(places.folders()?.confinement_of(MAIN)?),
    }
}

/// Runs a program that the project may have supplied. Without `chosen` it has the usual [`policy`].
pub async fn probe(
    places: &Places,
    hello: &Hello,
    chosen: Option<Policy>,
    command: &[OsString],
) -> Result<Answer> {
    let folders = places.folders()?;
    let policy = match chosen {
        Some(policy) => Some(policy),
        None => policy(places)?,
    };
    let confine = |policy| Sandbox {
        program: command.first().map(Into::into),
        ..folders.sandbox(policy, &hello.environment, &places.project)
    };
    let launch = Launch {
        sandbox: policy.map(confine),
        memory_limit: u64::MAX,
        ..launch(places, hello)
    };
    Ok(launch.probe(command).await?)
}

/// The interpreter that main would start with.
pub fn interpreter(places: &Places, hello: &Hello) -> Result<PathBuf> {
    let named = hello
        .python
        .clone()
        .or_else(|| python::project_interpreter(&places.project, &hello.environment));
    Ok(python::find(&launch(places, hello), named)?)
}

/// Takes a path, a virtualenv's folder, or a name on `PATH`.
fn find_python(python: &Path, locate: impl Fn(&Path) -> Option<PathBuf>) -> Result<PathBuf> {
    let found = locate(python)
        .or_else(|| locate(&python.join("bin/python")))
        .or_else(|| which::which(python).ok());
    Ok(std::path::absolute(found.with_context(|| {
        format!("--python {}: no such program", python.display())
    })?)?)
}
