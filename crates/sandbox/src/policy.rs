//! What a confined program may do.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// All paths are absolute, with links resolved. Everything not named here can be read and not
/// written.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Policy {
    /// The project, if it may be written.
    pub workspace: Option<PathBuf>,
    pub writable: Vec<PathBuf>,
    /// Readable even if they hold credentials, and read-only even inside a writable root.
    pub readable: Vec<PathBuf>,
    pub hidden: Vec<PathBuf>,
    pub network: Network,
    pub is_from_codex: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Network {
    /// A private loopback only.
    #[default]
    Off,
    Open,
    Domains(Vec<String>),
}

/// Whether code under `inner` can do nothing that code under `outer` cannot. `None` is no sandbox.
pub fn is_at_least_as_confined(inner: Option<&Policy>, outer: Option<&Policy>) -> bool {
    match (inner, outer) {
        (_, None) => true,
        (None, Some(_)) => false,
        (Some(inner), Some(outer)) => inner.is_within(outer),
    }
}

impl Policy {
    /// Roots are compared whole, since one inside another can lift a protection or add one.
    fn is_within(&self, outer: &Self) -> bool {
        let writes_no_more = (self.workspace.is_none() || self.workspace == outer.workspace)
            && is_subset(&self.writable, &outer.writable);
        let keeps_read_only = |path: &PathBuf| {
            let mut roots = self.workspace.iter().chain(&self.writable);
            self.readable.contains(path) || !roots.any(|root| path.starts_with(root))
        };
        let reads_no_more =
            is_subset(&self.readable, &outer.readable) && is_subset(&outer.hidden, &self.hidden);
        let reaches_no_more = match (&self.network, &outer.network) {
            (Network::Off, _) | (_, Network::Open) => true,
            (Network::Domains(ours), Network::Domains(theirs)) => is_subset(ours, theirs),
            _ => false,
        };
        writes_no_more
            && outer.readable.iter().all(keeps_read_only)
            && reads_no_more
            && reaches_no_more
    }
}

fn is_subset<T: PartialEq>(some: &[T], all: &[T]) -> bool {
    some.iter().all(|item| all.contains(item))
}

/// The flags that give this policy.
impl fmt::Display for Policy {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_from_codex {
            return formatter.write_str("--sandbox inherit-codex");
        }
        write!(
            formatter,
            "--sandbox {}",
            if self.workspace.is_some() {
                "workspace-write"
            } else {
                "read-only"
            }
        )?;
        for (flag, paths) in [("writable", &self.writable), ("readable", &self.readable)] {
            paths
                .iter()
                .try_for_each(|path| write!(formatter, " --add-{flag}-root {}", path.display()))?;
        }
        match &self.network {
            Network::Off => Ok(()),
            Network::Open => formatter.write_str(" --network"),
            Network::Domains(patterns) => patterns
                .iter()
                .try_for_each(|pattern| write!(formatter, " --add-allowed-domain {pattern}")),
        }
    }
}

const FILE_DENIALS: &[&str] = &["Read-only file system", "readonly database"];
const NETWORK_DENIALS: &[&str] = &[
    "Network is unreachable",
    "ENETUNREACH",
    "Temporary failure in name resolution",
    "EAI_AGAIN",
    "Could not resolve host",
    "Couldn't resolve host",
    "Connection refused",
    "ECONNREFUSED",
    "Couldn't connect to server",
    "Could not connect to server",
    "403 Forbidden",
    "403: Forbidden",
    crate::proxy::REFUSAL,
];
const OTHER_DENIALS: &[&str] = &[
    "Permission denied",
    "Operation not permitted",
    "Device or resource busy",
    "unable to open database",
];

impl Policy {
    /// What to tell the agent when a program's output shows that it ran into this policy.
    pub fn explain_denial(&self, output: &str) -> Option<String> {
        let shows = |signs: &[&str]| signs.iter().any(|sign| output.contains(sign));
        let (what, flags) = if shows(FILE_DENIALS) {
            let (project, flags) = match self.workspace {
                Some(_) => (", and most of the project", "--add-writable-root PATH"),
                None => ("", "--sandbox workspace-write"),
            };
            (
                format!("the sandbox denied a write, most likely. $TMPDIR is writable{project}"),
                flags,
            )
        } else if self.network != Network::Open && shows(NETWORK_DENIALS) {
            (
                "the sandbox denied this, if it went to the network or to the host's loopback"
                    .into(),
                "--network or --add-allowed-domain NAME",
            )
        } else if shows(OTHER_DENIALS) {
            (
                "the sandbox denied this, if it touched credentials, a unix socket or a protected \
                 file"
                    .into(),
                "--add-readable-root PATH or --add-writable-root PATH, for a file",
            )
        } else {
            return None;
        };
        let means = if self.is_from_codex {
            "Codex's sandbox settings"
        } else {
            flags
        };
        Some(format!("{what}. Only a person can allow it, with {means}"))
    }

    /// The home and the root are too wide to be a workspace.
    pub(crate) fn writable_roots(&self, home: Option<&Path>) -> impl Iterator<Item = &PathBuf> {
        let workspace = self.workspace.iter().filter(move |folder| {
            folder.parent().is_some() && home.is_none_or(|home| !home.starts_with(folder))
        });
        workspace.chain(&self.writable)
    }
}
