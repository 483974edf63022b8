//! What a confined program may do.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::paths::quoted;

/// All paths are absolute, with links resolved. What is not named here cannot be written, and can
/// be read unless it is a dot entry of the home.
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
    /// Variables that are passed on though they look like secrets.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub passed_variables: Vec<String>,
    /// The symbolic links by which the flags named their roots.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub links: Vec<PathBuf>,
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
    /// The same policy, for a project that has been moved.
    pub fn moved(mut self, from: &Path, to: &Path) -> Self {
        let lists = [
            &mut self.writable,
            &mut self.readable,
            &mut self.hidden,
            &mut self.links,
        ];
        for path in lists.into_iter().flatten().chain(&mut self.workspace) {
            if let Ok(rest) = path.strip_prefix(from) {
                *path = to.components().chain(rest.components()).collect();
            }
        }
        self
    }

    /// Roots are compared whole, since one inside another can lift a protection or add one.
    fn is_within(&self, outer: &Self) -> bool {
        let writes_no_more = (self.workspace.is_none() || self.workspace == outer.workspace)
            && is_subset(&self.writable, &outer.writable);
        let keeps_read_only = |path: &PathBuf| {
            let mut roots = self.workspace.iter().chain(&self.writable);
            self.readable.contains(path) || !roots.any(|root| path.starts_with(root))
        };
        let reads_no_more = is_subset(&self.readable, &outer.readable)
            && is_subset(&outer.hidden, &self.hidden)
            && is_subset(&self.passed_variables, &outer.passed_variables);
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
            for path in paths {
                write!(formatter, " --add-{flag}-root {}", quoted(path))?;
            }
        }
        for name in &self.passed_variables {
            write!(formatter, " --pass-env {name}")?;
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

impl Policy {
    /// The same for every way to spell its roots. It names a daemon's files, so it must not change
    /// from release to release.
    pub fn identity(&self) -> Vec<u8> {
        let plain = Self {
            links: Vec::new(),
            ..self.clone()
        };
        serde_json::to_vec(&plain).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_policy_is_as_confined_as_another_only_if_it_adds_no_right() {
        let read_only = Policy::default();
        let wider = [
            Policy {
                workspace: Some("/a".into()),
                ..Policy::default()
            },
            Policy {
                writable: vec!["/a".into()],
                ..Policy::default()
            },
            Policy {
                readable: vec!["/a".into()],
                ..Policy::default()
            },
            Policy {
                network: Network::Domains(vec!["a.test".into()]),
                ..Policy::default()
            },
            Policy {
                passed_variables: vec!["A".into()],
                ..Policy::default()
            },
        ];
        for (place, policy) in wider.iter().enumerate() {
            assert!(is_at_least_as_confined(Some(&read_only), Some(policy)));
            assert!(!is_at_least_as_confined(Some(policy), Some(&read_only)));
            assert!(is_at_least_as_confined(Some(policy), None));
            assert!(!is_at_least_as_confined(None, Some(policy)));
            for (other_place, other) in wider.iter().enumerate() {
                assert_eq!(policy.is_within(other), place == other_place);
            }
        }
    }

    #[test]
    fn the_identity_is_that_of_the_first_release() {
        let policy = Policy {
            links: vec!["/a".into()],
            ..Policy::default()
        };
        let released = concat!(
            r#"{"workspace":null,"writable":[],"readable":[],"hidden":[],"#,
            r#""network":"Off","is_from_codex":false}"#
        );
        assert_eq!(policy.identity(), released.as_bytes());
    }
}
