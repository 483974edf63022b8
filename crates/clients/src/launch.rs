//! What a client makes of our entry when it starts the server.

use std::collections::BTreeMap;
use std::path::Path;

use regex::{Captures, Regex};

use crate::{Client, Entry};

type Environment = BTreeMap<String, String>;

/// All that Codex passes on unasked.
const CODEX_VARIABLES: &str = "HOME LOGNAME PATH SHELL USER LANG LC_ALL TERM TMPDIR TZ";

impl Entry {
    /// With the variables in its texts filled in. The error is one that only the client could fill.
    pub fn expanded(
        mut self,
        client: Client,
        project: &Path,
        environment: &Environment,
    ) -> Result<Self, String> {
        let pattern = match client {
            Client::Codex => return Ok(self),
            Client::Opencode => r"\{((?:env|file):[^}]*)\}",
            Client::Gemini => r"\$\{([^}]*)\}|\$(\w+)",
            Client::Claude | Client::Cursor | Client::Vscode => r"\$\{([^}]*)\}",
        };
        let pattern = Regex::new(pattern).expect("the patterns are valid");
        let mut unknown = None;
        let mut fill = |found: &Captures<'_>| {
            let inside = found.get(1).or(found.get(2)).map_or("", |it| it.as_str());
            value_of(inside, project, environment).unwrap_or_else(|| {
                unknown = Some(found[0].to_owned());
                String::new()
            })
        };
        let texts = self.command.iter_mut().chain(self.environment.values_mut());
        for text in texts.chain(&mut self.folder) {
            *text = pattern.replace_all(text, &mut fill).into_owned();
        }
        unknown.map_or(Ok(self), Err)
    }

    /// The server's environment, when the client's is `inherited`.
    pub fn server_environment(&self, client: Client, inherited: &Environment) -> Environment {
        let mut environment = inherited.clone();
        if client == Client::Codex {
            let is_usual = |name: &str| CODEX_VARIABLES.split(' ').any(|usual| usual == name);
            environment.retain(|name, _| is_usual(name) || self.forwarded.contains(name));
        }
        environment.extend(self.environment.clone());
        environment
    }
}

fn value_of(variable: &str, project: &Path, environment: &Environment) -> Option<String> {
    if variable == "workspaceFolder" {
        return Some(project.display().to_string());
    }
    let variable = variable.trim_start_matches("env:");
    let (name, fallback) = match variable.split_once(":-") {
        Some((name, fallback)) => (name, Some(fallback.to_owned())),
        None => (variable, None),
    };
    environment.get(name).cloned().or(fallback)
}
