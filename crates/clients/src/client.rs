//! The clients, and where each keeps its configuration.

use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::json::Dialect;

pub(crate) const CLAUDE_LOCAL_SETTINGS: &str = ".claude/settings.local.json";

/// An MCP client whose project config we can write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Client {
    Claude,
    Codex,
    Cursor,
    Vscode,
    Gemini,
    Opencode,
}

pub(crate) enum Format {
    Json(Dialect),
    Toml,
}

impl Client {
    /// As typed after `--client`. It is also the name of the client's program.
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Cursor => "cursor",
            Self::Vscode => "vscode",
            Self::Gemini => "gemini",
            Self::Opencode => "opencode",
        }
    }

    /// The file that lists the project's servers, from the project's folder.
    pub fn config_file(self, project: &Path) -> &'static str {
        match self {
            Self::Claude => ".mcp.json",
            Self::Codex => ".codex/config.toml",
            Self::Cursor => ".cursor/mcp.json",
            Self::Vscode => ".vscode/mcp.json",
            Self::Gemini => ".gemini/settings.json",
            Self::Opencode if project.join("opencode.jsonc").exists() => "opencode.jsonc",
            Self::Opencode => "opencode.json",
        }
    }

    /// The user's own file, for a client that keeps it in the same form as the project's.
    pub(crate) fn user_config_file(self) -> Option<PathBuf> {
        let home = std::env::home_dir()?;
        match (self, std::env::var_os("CODEX_HOME")) {
            (Self::Codex, Some(folder)) => Some(Path::new(&folder).join("config.toml")),
            (Self::Codex | Self::Gemini, _) => Some(home.join(self.config_file(&home))),
            _ => None,
        }
    }

    pub(crate) fn format(self) -> Format {
        match self {
            Self::Codex => Format::Toml,
            _ => Format::Json(self.dialect()),
        }
    }

    /// What the client's parser forgives in its JSON files.
    pub(crate) fn dialect(self) -> Dialect {
        match self {
            Self::Claude | Self::Codex => Dialect::Strict,
            Self::Gemini => Dialect::Comments,
            Self::Cursor | Self::Vscode | Self::Opencode => Dialect::CommentsAndTrailingCommas,
        }
    }

    /// Whether the client reads this file of its own if it begins with a byte order mark.
    pub(crate) fn takes_bom(self, file: &Path) -> bool {
        let is_json = file.extension().is_some_and(|ending| ending == "json");
        !(is_json && matches!(self, Self::Codex | Self::Gemini))
    }

    /// The key under which servers are listed.
    pub(crate) fn servers_key(self) -> &'static str {
        match self {
            Self::Claude | Self::Cursor | Self::Gemini => "mcpServers",
            Self::Codex => "mcp_servers",
            Self::Vscode => "servers",
            Self::Opencode => "mcp",
        }
    }

    /// The keys of a remote server's entry. Beside a command they win, or spoil the whole file.
    pub(crate) fn remote_keys(self) -> &'static [&'static str] {
        match self {
            Self::Codex => &[
                "url",
                "auth",
                "bearer_token",
                "bearer_token_env_var",
                "env_http_headers",
                "http_headers",
                "http_headers_helper",
                "oauth",
                "oauth_resource",
            ],
            Self::Gemini => &["url", "httpUrl"],
            Self::Cursor => &["url"],
            // The entry's `type` decides.
            Self::Claude | Self::Vscode | Self::Opencode => &[],
        }
    }

    /// Claude Code reads its hooks file only in the folder where it starts. This other one it reads
    /// from the top of the repository, and it runs a hook that is in both once.
    pub(crate) fn hooks_file_for_subfolders(self, project: &Path) -> Option<&'static str> {
        (self == Self::Claude && project.join(".git").is_dir()).then_some(CLAUDE_LOCAL_SETTINGS)
    }

    pub fn hooks_file(self) -> Option<&'static str> {
        match self {
            Self::Claude => Some(".claude/settings.json"),
            Self::Codex => Some(".codex/hooks.json"),
            Self::Gemini => Some(".gemini/settings.json"),
            Self::Cursor | Self::Vscode | Self::Opencode => None,
        }
    }

    pub(crate) fn skill_file(self) -> &'static str {
        match self {
            Self::Claude => ".claude/skills/repld/SKILL.md",
            _ => ".agents/skills/repld/SKILL.md",
        }
    }

    pub(crate) fn next_step(self, has_hooks: bool) -> &'static str {
        match self {
            Self::Claude => "start `claude` in this project and approve the server.",
            Self::Codex if has_hooks => {
                "start `codex` in this project, and trust the folder and then its hooks, or Codex \
                 skips them."
            }
            Self::Codex => {
                "start `codex` in this project and trust the folder, or Codex skips this file."
            }
            Self::Cursor => "open this project in Cursor and enable repld in its MCP settings.",
            Self::Vscode => {
                "open this project in VS Code and start repld from the command \"MCP: List \
                 Servers\"."
            }
            Self::Gemini => {
                "start `gemini` in this project and trust the folder, or the server stays \
                 disconnected. `repld help clients` has the settings that let repld wake it."
            }
            Self::Opencode => "start `opencode` in this project.",
        }
    }
}
