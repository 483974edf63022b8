//! Who is connecting, and the settings that it brings.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::hints::{Hint, Spelling};
use super::limits::Limits;

/// A subagent's conversation is its parent's, then this, then its own id.
pub const SUBAGENT_SEPARATOR: &str = "/subagent/";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hello {
    pub front: Front,
    /// Connections that give the same value are one client. Without it, all shell commands are
    /// one client, and any other connection is a client of its own.
    pub conversation: Option<String>,
    /// What other clients are told that it is called, if not by the name of its front.
    pub name: Option<String>,
    pub folder: PathBuf,
    pub environment: BTreeMap<String, String>,
    pub python: Option<PathBuf>,
    pub init: Option<PathBuf>,
    pub limits: Limits,
    pub chrome: repld_browser::Flags,
    pub detail: Detail,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Front {
    Mcp {
        client: String,
    },
    /// Speaks for a conversation of the MCP client of that name. It has a place in the inbox only
    /// where that client or conversation has been before.
    Hook {
        client: String,
    },
    Cli,
    Console,
    Dashboard,
    /// The only client of an engine in its own process.
    Private,
}

/// How much of a program's output a client's replies carry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Detail {
    /// Its head and tail, in 4 KB.
    Preview,
    /// All of the task's own output.
    Whole,
    /// All that the session printed since the last reply, whichever task it belongs to.
    Transcript,
}

impl Hello {
    pub fn name(&self) -> &str {
        match (&self.name, &self.front) {
            (Some(name), _)
            | (None, Front::Mcp { client: name } | Front::Hook { client: name }) => name,
            (None, Front::Cli | Front::Private) => "shell",
            (None, Front::Console) => "console",
            (None, Front::Dashboard) => "dashboard",
        }
    }
}

impl Front {
    /// A person looks on. They have no place in the inbox, and take no output from anyone.
    pub fn is_person(&self) -> bool {
        matches!(self, Self::Console | Self::Dashboard)
    }

    pub fn is_hook(&self) -> bool {
        matches!(self, Self::Hook { .. })
    }

    pub fn is_mcp(&self) -> bool {
        matches!(self, Self::Mcp { .. })
    }

    pub fn spelling(&self) -> Spelling {
        if self.is_mcp() {
            Hint::as_tool_call
        } else {
            Hint::as_command
        }
    }
}
