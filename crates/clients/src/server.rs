//! Our entry among a client's servers: writing it, and reading it as the client would.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};

use crate::client::Format;
use crate::file::{self, Flaw};
use crate::{Client, Error, Registration, SERVER, json, toml};

pub(crate) fn merge(text: &str, wanted: &Registration) -> Result<String, Flaw> {
    let client = wanted.client;
    let Format::Json(dialect) = client.format() else {
        return toml::merge(text, wanted);
    };
    let command = wanted.command();
    let fields = match client {
        Client::Opencode => json!({"type": "local", "command": command}),
        Client::Gemini => json!({"command": command[0], "args": command[1..]}),
        _ => json!({"type": "stdio", "command": command[0], "args": command[1..]}),
    };
    json::edit(text, dialect, |top| {
        let servers = json::object(top, client.servers_key())?;
        let entry = json::object(&servers, SERVER)?;
        json::forbid(&entry, client.remote_keys(), remote_key_cause)?;
        json::set_all(&entry, &fields)
    })
}

pub(crate) fn remote_key_cause(key: &str) -> String {
    format!("`{key}` is for a remote server, and repld is a command; remove it from this entry")
}

/// Our entry, as a client's config has it.
#[derive(Debug, Default)]
pub struct Entry {
    pub command: Vec<String>,
    /// Variables that the entry sets.
    pub environment: BTreeMap<String, String>,
    /// Variables that Codex passes on, beyond its own few.
    pub forwarded: Vec<String>,
    /// The folder to start in, if the entry names one.
    pub folder: Option<String>,
    /// When the client gives up on a call, if the entry says.
    pub call_limit: Option<Duration>,
}

impl Entry {
    /// `None` if the project's config has no such entry. A file that the client would reject is an
    /// error.
    pub fn read(project: &Path, client: Client) -> Result<Option<Self>, Error> {
        let fields = read_fields(&project.join(client.config_file(project)), client)?;
        Ok(fields.map(|fields| Self::from_fields(&fields, client)))
    }

    /// With what the user's own config and the client's command line add, for a client that merges
    /// those. A file that cannot be read adds nothing: the client has its own say about it.
    pub fn in_effect(project: &Path, client: Client, client_arguments: &[String]) -> Self {
        let project_file = project.join(client.config_file(project));
        let mut fields = serde_json::Map::new();
        for file in client.user_config_file().into_iter().chain([project_file]) {
            if let Ok(Some(Value::Object(more))) = read_fields(&file, client) {
                fields.extend(more);
            }
        }
        if client == Client::Codex {
            // Each `-c KEY=VALUE` is a line of TOML.
            for argument in client_arguments {
                let line = argument.strip_prefix("--config=").unwrap_or(argument);
                if let Ok(Some(Value::Object(more))) = fields_in(line, client) {
                    fields.extend(more);
                }
            }
        }
        Self::from_fields(&fields.into(), client)
    }

    pub(crate) fn from_fields(fields: &Value, client: Client) -> Self {
        let seconds = match client {
            Client::Codex => fields["tool_timeout_sec"].as_f64(),
            Client::Opencode => None,
            _ => fields["timeout"].as_f64().map(|millis| millis / 1000.0),
        };
        let variables = fields.get("env").unwrap_or(&fields["environment"]);
        let mut environment = BTreeMap::new();
        for (name, value) in variables.as_object().into_iter().flatten() {
            environment.insert(name.clone(), value.as_str().unwrap_or_default().to_owned());
        }
        Self {
            command: [words(&fields["command"]), words(&fields["args"])].concat(),
            environment,
            forwarded: words(&fields["env_vars"]),
            folder: fields["cwd"].as_str().map(Into::into),
            call_limit: seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()),
        }
    }
}

fn read_fields(path: &Path, client: Client) -> Result<Option<Value>, Error> {
    file::read(path, client, |text| {
        // Whatever `register` would refuse, such as a repeated key, is broken.
        merge(text, &Registration::new(client))?;
        fields_in(text, client)
    })
}

pub(crate) fn fields_in(text: &str, client: Client) -> Result<Option<Value>, Flaw> {
    Ok(config_in(text, client)?[client.servers_key()]
        .get(SERVER)
        .cloned())
}

pub(crate) fn config_in(text: &str, client: Client) -> Result<Value, Flaw> {
    match client.format() {
        Format::Json(dialect) => Ok(json::parse(text, dialect)?
            .to_serde_value()
            .unwrap_or_default()),
        Format::Toml => toml::read(text),
    }
}

/// One string, or the strings of an array.
fn words(value: &Value) -> Vec<String> {
    let items = value.as_array().map(Vec::as_slice);
    let items = items.unwrap_or(std::slice::from_ref(value));
    let texts = items.iter().filter_map(Value::as_str);
    texts.map(Into::into).collect()
}
