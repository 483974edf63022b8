//! The settings by which a client leaves our server or hooks unused, though both are registered.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::client::CLAUDE_LOCAL_SETTINGS;
use crate::{Client, SERVER, file, server};

#[derive(Clone, Copy)]
enum Test {
    Is(bool),
    IsSet,
    IsOtherThan(&'static str),
    Lists(&'static str),
    ListsOnlyOthersThan(&'static str),
}
use Test::{Is, IsOtherThan, IsSet, Lists, ListsOnlyOthersThan};

/// A JSON pointer into a file of settings, and the value there that turns us off.
type Switch = (&'static str, Test);

fn switches_of_server(client: Client) -> &'static [Switch] {
    match client {
        Client::Claude => &[
            ("/mcpServers/repld/type", IsOtherThan("stdio")),
            ("/disabledMcpjsonServers", Lists(SERVER)),
            ("/disabledMcpServers", Lists(SERVER)),
            ("/permissions/deny", Lists("mcp__repld")),
            ("/permissions/deny", Lists("mcp__repld__*")),
            ("/permissions/deny", Lists("mcp__repld__exec")),
        ],
        Client::Codex => &[
            ("/mcp_servers/repld/enabled", Is(false)),
            ("/mcp_servers/repld/url", IsSet),
            ("/mcp_servers/repld/disabled_tools", Lists("exec")),
            (
                "/mcp_servers/repld/enabled_tools",
                ListsOnlyOthersThan("exec"),
            ),
        ],
        Client::Gemini => &[
            ("/repld/enabled", Is(false)),
            ("/mcp/excluded", Lists(SERVER)),
            ("/mcp/allowed", ListsOnlyOthersThan(SERVER)),
            ("/mcpServers/repld/excludeTools", Lists("exec")),
            (
                "/mcpServers/repld/includeTools",
                ListsOnlyOthersThan("exec"),
            ),
        ],
        Client::Opencode => &[
            ("/mcp/repld/type", IsOtherThan("local")),
            ("/mcp/repld/enabled", Is(false)),
        ],
        Client::Cursor => &[("/mcpServers/repld/disabled", Is(true))],
        Client::Vscode => &[("/servers/repld/type", IsOtherThan("stdio"))],
    }
}

fn switches_of_hooks(client: Client) -> &'static [Switch] {
    match client {
        Client::Claude => &[
            ("/disableAllHooks", Is(true)),
            ("/allowManagedHooksOnly", Is(true)),
        ],
        Client::Codex => &[("/features/hooks", Is(false))],
        Client::Gemini => &[("/hooksConfig/enabled", Is(false))],
        Client::Cursor | Client::Vscode | Client::Opencode => &[],
    }
}

impl Test {
    fn holds_for(self, value: &Value) -> bool {
        let items = value.as_array().map_or(&[][..], Vec::as_slice);
        match self {
            Is(truth) => *value == truth,
            IsSet => true,
            IsOtherThan(text) => value != text,
            Lists(name) => items.iter().any(|item| item == name),
            ListsOnlyOthersThan(name) => !items.is_empty() && items.iter().all(|it| it != name),
        }
    }
}

/// The settings in one file.
struct Layer {
    path: PathBuf,
    settings: Value,
}

impl Layer {
    /// A file that cannot be read sets nothing.
    fn read(path: PathBuf, client: Client) -> Self {
        let settings = file::read(&path, client, |text| server::config_in(text, client));
        Self {
            path,
            settings: settings.unwrap_or_default(),
        }
    }
}

/// Later ones override earlier ones.
fn layers(project: &Path, client: Client) -> Vec<Layer> {
    let read = |path| Layer::read(path, client);
    let home = std::env::home_dir().unwrap_or_default();
    let mut layers: Vec<_> = client.user_config_file().into_iter().map(read).collect();
    layers.push(read(project.join(client.config_file(project))));
    if client == Client::Gemini {
        layers.push(read(home.join(".gemini/mcp-server-enablement.json")));
    }
    if client == Client::Claude {
        let chosen = std::env::var_os("CLAUDE_CONFIG_DIR").map(PathBuf::from);
        // What was switched off in its menus is kept for each project.
        let mut state = read(chosen.as_ref().unwrap_or(&home).join(".claude.json"));
        state.settings = state.settings["projects"][&*project.to_string_lossy()].clone();
        layers.insert(0, state);
        let own_folder = chosen.unwrap_or_else(|| home.join(".claude"));
        layers.push(read(own_folder.join("settings.json")));
        layers.extend(client.hooks_file().map(|name| read(project.join(name))));
        layers.push(read(project.join(CLAUDE_LOCAL_SETTINGS)));
        layers.push(read(CLAUDE_MANAGED_SETTINGS.into()));
    }
    layers
}

const CLAUDE_MANAGED_SETTINGS: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode/managed-settings.json"
} else {
    "/etc/claude-code/managed-settings.json"
};

/// A clause for each setting that turns off the server, or the hooks if those are wanted.
pub fn switched_off(project: &Path, client: Client, with_hooks: bool) -> Vec<String> {
    let layers = layers(project, client);
    let of_server = switches_of_server(client)
        .iter()
        .map(|it| (it, "the server"));
    let of_hooks = switches_of_hooks(client).iter().map(|it| (it, "the hooks"));
    let mut clauses = Vec::new();
    for ((pointer, test), what) in of_server.chain(of_hooks.filter(|_| with_hooks)) {
        for layer in layers.iter().rev() {
            let Some(value) = layer.settings.pointer(pointer) else {
                continue;
            };
            if test.holds_for(value) {
                let key = pointer[1..].replace('/', ".");
                let file = layer.path.strip_prefix(project).unwrap_or(&layer.path);
                clauses.push(format!("`{key}` in {} turns {what} off", file.display()));
            }
            // Only Codex replaces a list. The others join those of all their files.
            if !value.is_array() || client == Client::Codex {
                break;
            }
        }
    }
    clauses
}
