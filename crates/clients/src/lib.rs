//! Registers repld in a project's config file for one MCP client: the logic of `repld init`.
//!
//! The files belong to the user. Only our own keys are set, everything else keeps its bytes, and a file that we do
//! not understand is refused before anything is written.

mod client;
mod file;
mod gitignore;
mod json;
mod toml;

use std::path::{Path, PathBuf};
use std::{fmt, io};

use serde::Serialize;

pub use client::Client;
use client::Format;
pub use file::Change;
use file::Edit;

/// The name of our entry among the client's servers.
const SERVER: &str = "repld";

/// What to register.
#[derive(Clone, Debug)]
pub struct Registration {
    pub client: Client,
    /// Start the project's own copy through `uv run`, not the one on `PATH`.
    pub local: bool,
    /// Flags that follow `bridge`.
    pub bridge_args: Vec<String>,
}

impl Registration {
    fn command(&self) -> (&'static str, Vec<&str>) {
        let (program, mut args) = if self.local {
            ("uv", vec!["run", "repld"])
        } else {
            ("repld", vec![])
        };
        args.push("bridge");
        args.extend(self.bridge_args.iter().map(String::as_str));
        (program, args)
    }
}

/// What [`register`] did. Its `Display` form ends with the user's next step.
#[derive(Debug, Serialize)]
pub struct Outcome {
    pub client: Client,
    /// The client's config file.
    pub path: PathBuf,
    pub config: Change,
    pub gitignore: Change,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = self.path.display();
        match self.config {
            Change::Created => writeln!(f, "Created {path} with the repld server.")?,
            Change::Updated => writeln!(f, "Set the repld server in {path}.")?,
            Change::Unchanged => writeln!(f, "{path} already has the repld server.")?,
        }
        if self.gitignore != Change::Unchanged {
            writeln!(f, "Added {} to .gitignore.", gitignore::PATTERN)?;
        }
        write!(f, "Next: {}", self.client.next_step())
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}:{line}: {cause}. Nothing was changed; fix the file and try again.", path.display())]
    Broken {
        path: PathBuf,
        line: usize,
        cause: String,
    },
    #[error("cannot update {}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
}

/// Makes the client start repld in `project`, and git ignore `__pycache__/`. A second call changes nothing.
pub fn register(project: &Path, registration: &Registration) -> Result<Outcome, Error> {
    let client = registration.client;
    let (path, config) = plan(project, registration)?;
    let gitignore = gitignore::plan(project)?;
    Ok(Outcome {
        client,
        path,
        config: config.apply()?,
        gitignore: gitignore.apply()?,
    })
}

/// The command line of our entry in the client's config, if it has one. A broken file is an error.
pub fn registered_command(project: &Path, client: Client) -> Result<Option<Vec<String>>, Error> {
    // Whatever `register` would refuse, such as a repeated key, is broken.
    let (path, _) = plan(
        project,
        &Registration {
            client,
            local: false,
            bridge_args: Vec::new(),
        },
    )?;
    let mut command = None;
    Edit::plan(&path, |text| {
        command = match client.format() {
            Format::Json { servers, .. } => json::command(text, servers),
            Format::Toml => toml::command(text),
        }?;
        Ok(None)
    })?;
    Ok(command)
}

fn plan(project: &Path, registration: &Registration) -> Result<(PathBuf, Edit), Error> {
    let path = project.join(registration.client.config_file());
    let config = Edit::plan(&path, |text| match registration.client.format() {
        Format::Json { servers, typed } => json::merge(text, servers, typed, registration),
        Format::Toml => toml::merge(text, registration),
    })?;
    Ok((path, config))
}
