//! What repld knows of each agent client: its quirks, and how to register with it in a project.
//!
//! The config files belong to the user. Only our own keys are set, everything else keeps its bytes,
//! and a file that we do not understand is refused before anything is written.

mod client;
mod file;
mod gitignore;
mod hooks;
mod json;
mod launch;
mod quirks;
mod register;
mod server;
mod skill;
mod switches;
mod toml;

use std::io;
use std::path::{Path, PathBuf};

pub use client::Client;
pub use file::Change;
pub use hooks::{Hooks, WAKE_EXIT_CODE};
pub use quirks::{QUIRKS, Quirks};
pub use register::{Outcome, Part, Registration, Written, register};
pub use server::Entry;
pub use switches::switched_off;

/// The name of our entry among a client's servers.
const SERVER: &str = "repld";
pub use toml::FORWARDED;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}:{line}: {cause}. Nothing was changed; fix the file and try again.", path.display())]
    Broken {
        path: PathBuf,
        line: usize,
        cause: String,
    },
    /// As `Broken` or `Io`, where the file was only to be read.
    #[error("{0}")]
    Unreadable(String),
    #[error(
        "{} leads out of the project, to {}. Nothing was changed; replace the link, or use \
         --server-only.",
        path.display(),
        target.display()
    )]
    Outside { path: PathBuf, target: PathBuf },
    #[error("cannot update {}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
}

impl Error {
    fn io(path: &Path, cause: io::Error) -> Self {
        let path = path.to_owned();
        Self::Io { path, cause }
    }

    fn while_reading(self) -> Self {
        Self::Unreadable(match self {
            Self::Broken { path, line, cause } => format!("{}:{line}: {cause}", path.display()),
            Self::Io { path, cause } => format!("cannot read {}: {cause}", path.display()),
            other => return other,
        })
    }
}
