//! Reads the policy that Codex sends with each call.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;

use crate::{Error, Network, Policy};

/// The experimental capability that asks for the policy, and the `_meta` key that carries it.
pub const KEY: &str = "codex/sandbox-state-meta";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct State {
    sandbox_cwd: String,
    permission_profile: Profile,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Profile {
    Managed {
        file_system: FileSystem,
        network: NetworkAccess,
    },
    Disabled,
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
    let refuse = |reason: &str| Error::Codex(reason.into());
    let state = State::deserialize(state.ok_or_else(|| refuse("this call did not carry it"))?)
        .map_err(|error| refuse(&error.to_string()))?;
    let Profile::Managed {
        file_system,
        network,
    } = state.permission_profile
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
        Ok(Some(policy))
    } else {
        Err(refuse("it allows reading only some paths"))
    }
}
