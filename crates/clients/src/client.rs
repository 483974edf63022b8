//! What differs from one client to the next.

use serde::Serialize;

/// An MCP client whose project config we can write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Client {
    Claude,
    Codex,
    Cursor,
    Vscode,
    Gemini,
}

pub(crate) enum Format {
    /// Servers are listed under the key `servers`; a `typed` entry names its transport.
    Json {
        servers: &'static str,
        typed: bool,
    },
    Toml,
}

impl Client {
    pub fn config_file(self) -> &'static str {
        match self {
            Self::Claude => ".mcp.json",
            Self::Codex => ".codex/config.toml",
            Self::Cursor => ".cursor/mcp.json",
            Self::Vscode => ".vscode/mcp.json",
            Self::Gemini => ".gemini/settings.json",
        }
    }

    pub(crate) fn format(self) -> Format {
        match self {
            Self::Claude | Self::Cursor => Format::Json {
                servers: "mcpServers",
                typed: true,
            },
            Self::Vscode => Format::Json {
                servers: "servers",
                typed: true,
            },
            Self::Gemini => Format::Json {
                servers: "mcpServers",
                typed: false,
            },
            Self::Codex => Format::Toml,
        }
    }

    pub(crate) fn next_step(self) -> &'static str {
        match self {
            Self::Claude => {
                "start `claude` in this project and approve the server. To have events pushed to it, start it with \
                 `--dangerously-load-development-channels server:repld`."
            }
            Self::Codex => {
                "start `codex` in this project and trust the folder, or Codex skips this file."
            }
            Self::Cursor => "open this project in Cursor and enable repld in its MCP settings.",
            Self::Vscode => {
                "open this project in VS Code and start repld from the command \"MCP: List Servers\"."
            }
            Self::Gemini => {
                "start `gemini` in this project and trust the folder, or the server stays disconnected."
            }
        }
    }
}
