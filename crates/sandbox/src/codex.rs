//! Reads the policy that Codex sends with each call.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use crate::{Error, Network, Policy};

/// The experimental capability that asks for the policy, and the `_meta` key that carries it.
pub const KEY: &str = "codex/sandbox-state-meta";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct State {
    sandbox_cwd: String,
    permission_profile: Option<Profile>,
    /// What older releases of Codex send instead.
    sandbox_policy: Option<Value>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
enum OlderPolicy {
    DangerFullAccess,
    ExternalSandbox,
    ReadOnly(OlderRights),
    WorkspaceWrite(OlderRights),
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OlderRights {
    writable_roots: Vec<String>,
    network_access: bool,
    #[serde(alias = "access")]
    read_only_access: Value,
}

impl From<OlderPolicy> for Profile {
    fn from(policy: OlderPolicy) -> Self {
        let (rights, workspace) = match policy {
            OlderPolicy::DangerFullAccess => return Self::Disabled,
            OlderPolicy::ExternalSandbox => return Self::External,
            OlderPolicy::ReadOnly(rights) => (rights, None),
            OlderPolicy::WorkspaceWrite(rights) => (rights, Some(".".to_owned())),
        };
        let entry = |path, access| Entry {
            path: Place::Path { path },
            access,
        };
        let mut entries = Vec::new();
        if rights.read_only_access["type"] != "restricted" {
            entries.push(entry("/".into(), Access::Read));
        }
        if let Some(workspace) = workspace {
            for root in std::iter::once(workspace).chain(rights.writable_roots) {
                entries.push(entry(root, Access::Write));
            }
        }
        let network = if rights.network_access {
            NetworkAccess::Enabled
        } else {
            NetworkAccess::Restricted
        };
        Self::Managed {
            file_system: FileSystem::Restricted { entries },
            network,
        }
    }
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Profile {
    Managed {
        file_system: FileSystem,
        network: NetworkAccess,
    },
    Disabled,
    /// Codex itself runs in another sandbox, which then holds us too.
    External,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum NetworkAccess {
    Restricted,
    Enabled,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum FileSystem {
    Restricted { entries: Vec<Entry> },
    Unrestricted,
}

#[derive(Deserialize)]
struct Entry {
    path: Place,
    access: Access,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Access {
    Read,
    Write,
    #[serde(alias = "none")]
    Deny,
}

/// Globs are left out: a mount cannot cover a file that does not exist yet.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Place {
    Path { path: String },
    Special { value: Special },
}

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Special {
    Root,
    Minimal,
    #[serde(alias = "current_working_directory")]
    ProjectRoots {
        subpath: Option<PathBuf>,
    },
    Tmpdir,
    SlashTmp,
    /// A name in its config that Codex does not know either, and ignores.
    Unknown,
}

fn path(text: &str) -> PathBuf {
    text.strip_prefix("file://").map_or(text.into(), |path| {
        percent_encoding::percent_decode_str(path)
            .decode_utf8_lossy()
            .into_owned()
            .into()
    })
}

/// `None` when Codex itself runs unconfined.
pub fn policy(state: Option<&Value>) -> Result<Option<Policy>, Error> {
    let state = State::deserialize(state.ok_or_else(|| refuse("this call did not carry it"))?)
        .map_err(|error| refuse(&error.to_string()))?;
    let profile = match (state.permission_profile, state.sandbox_policy) {
        (Some(profile), _) => profile,
        (None, Some(older)) => OlderPolicy::deserialize(older)
            .map_err(|error| refuse(&error.to_string()))?
            .into(),
        (None, None) => return Err(refuse("it has no permissionProfile or sandboxPolicy")),
    };
    let Profile::Managed {
        file_system,
        network,
    } = profile
    else {
        return Ok(None);
    };
    let folder = Some(path(&state.sandbox_cwd))
        .filter(|folder| folder.is_absolute())
        .and_then(|folder| folder.canonicalize().ok());
    let folder = folder.ok_or_else(|| refuse("its sandboxCwd is not a folder"))?;
    let network = if network == NetworkAccess::Enabled {
        Network::Open
    } else {
        Network::Off
    };
    let mut policy = Policy {
        network,
        is_from_codex: true,
        ..Policy::default()
    };
    let FileSystem::Restricted { entries } = file_system else {
        return Ok((policy.network != Network::Open).then(|| Policy {
            writable: vec!["/".into(), folder],
            ..policy
        }));
    };
    add_entries(&mut policy, entries, &folder)?;
    Ok(Some(policy))
}

fn refuse(reason: &str) -> Error {
    Error::Codex(reason.into())
}

fn add_entries(policy: &mut Policy, entries: Vec<Entry>, folder: &Path) -> Result<(), Error> {
    let mut reads_all = false;
    for Entry {
        path: place,
        access,
    } in entries
    {
        let place = match place {
            Place::Path { path: text } => folder.join(path(&text)),
            Place::Special {
                value: Special::Root,
            } => "/".into(),
            Place::Special {
                value: Special::ProjectRoots { subpath },
            } => folder.join(subpath.unwrap_or_default()),
            Place::Special {
                value: Special::SlashTmp,
            } if access == Access::Deny => "/tmp".into(),
            // The session has a temp folder of its own instead.
            Place::Special { .. } => continue,
        };
        let is_root = place.parent().is_none();
        reads_all |= is_root && access != Access::Deny;
        match (access, place.canonicalize()) {
            (Access::Deny, Err(_)) => {
                return Err(refuse(&format!(
                    "it denies {}, which does not exist yet",
                    place.display()
                )));
            }
            (Access::Deny, Ok(place)) => policy.hidden.push(place),
            (Access::Write, Ok(place)) if place == folder => policy.workspace = Some(place),
            (Access::Write, Ok(place)) => policy.writable.push(place),
            (Access::Read, Ok(place)) if !is_root => policy.readable.push(place),
            _ => {}
        }
    }
    if reads_all {
        Ok(())
    } else {
        Err(refuse("it allows reading only some paths"))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(key: &str, value: Value) -> Result<Option<Policy>, Error> {
        policy(Some(&json!({"sandboxCwd": "/usr", key: value})))
    }

    #[test]
    fn the_older_form_gives_the_same_policy() {
        let special =
            |value, access| json!({"path": {"type": "special", "value": value}, "access": access});
        let entries = json!([
            special(json!({"kind": "root"}), "read"),
            special(json!({"kind": "project_roots"}), "write"),
            special(json!({"kind": "unknown", "path": ":new"}), "write"),
            {"path": {"type": "path", "path": "/dev"}, "access": "write"},
        ]);
        let files = json!({"type": "restricted", "entries": entries});
        let newer = json!({"type": "managed", "file_system": files, "network": "restricted"});
        let older = json!({"type": "workspace-write", "writable_roots": ["/dev"]});
        let expected = read("permissionProfile", newer).unwrap().unwrap();
        assert_eq!(expected.workspace, Some("/usr".into()));
        assert_eq!(read("sandboxPolicy", older).unwrap(), Some(expected));

        let read_only = read("sandboxPolicy", json!({"type": "read-only"}));
        assert_eq!(read_only.unwrap().unwrap().workspace, None);
    }

    #[test]
    fn an_outer_sandbox_is_enough_and_what_cannot_be_enforced_is_refused() {
        let external = json!({"type": "external", "network": "restricted"});
        assert_eq!(read("permissionProfile", external).unwrap(), None);
        let external = json!({"type": "external-sandbox", "network_access": "restricted"});
        assert_eq!(read("sandboxPolicy", external).unwrap(), None);
        let few_reads = json!({"type": "read-only", "access": {"type": "restricted"}});
        assert!(read("sandboxPolicy", few_reads).is_err());
        assert!(read("other", json!({})).is_err());
    }
}
