//! How each agent client departs from plain MCP. `conformance/agents` runs the real ones.

use std::time::Duration;

use crate::{Client, Entry};

pub struct Quirks {
    pub client: Client,
    /// The name that it gives in the handshake.
    pub mcp_name: &'static str,
    /// It sets this variable for the shell commands that its agent runs.
    pub shell_variable: &'static str,
    /// It gives up on a call after this long, unless its config says otherwise.
    pub call_limit: Option<Duration>,
    /// It adds this argument to every tool.
    pub own_argument: Option<&'static str>,
    /// Without `structuredContent`, it takes text that parses as JSON for that, and rejects `42`.
    pub needs_structured_content: bool,
    /// It hides a tool until the agent searches for it, unless the tool's `_meta` has this key.
    pub always_load_key: Option<&'static str>,
    /// Ends the instructions, where the agent must do something to be woken.
    pub waking_advice: &'static str,
}

pub const QUIRKS: [Quirks; 4] = [
    Quirks {
        client: Client::Claude,
        mcp_name: "claude-code",
        shell_variable: "CLAUDE_CODE_SESSION_ID",
        call_limit: Some(Duration::from_secs(120)),
        own_argument: None,
        needs_structured_content: false,
        always_load_key: Some("anthropic/alwaysLoad"),
        waking_advice: "",
    },
    Quirks {
        client: Client::Codex,
        mcp_name: "codex-mcp-client",
        shell_variable: "CODEX_THREAD_ID",
        call_limit: Some(Duration::from_secs(300)),
        own_argument: None,
        needs_structured_content: false,
        always_load_key: None,
        waking_advice: "",
    },
    Quirks {
        client: Client::Gemini,
        mcp_name: "gemini-cli-mcp-client",
        shell_variable: "GEMINI_CLI",
        call_limit: Some(Duration::from_secs(600)),
        own_argument: Some("wait_for_previous"),
        needs_structured_content: true,
        always_load_key: None,
        waking_advice: "\nTo be woken by an event, run `repld wake` as a background shell command.",
    },
    Quirks {
        client: Client::Opencode,
        mcp_name: "opencode",
        shell_variable: "OPENCODE_PID",
        // Each progress notification starts its timer again.
        call_limit: None,
        own_argument: None,
        needs_structured_content: false,
        always_load_key: None,
        waking_advice: "",
    },
];

impl Quirks {
    pub fn by_mcp_name(name: &str) -> Option<&'static Self> {
        QUIRKS.iter().find(|quirks| quirks.mcp_name == name)
    }

    /// When the client gives up on a call to the server of this entry.
    pub fn call_limit_with(&self, entry: &Entry) -> Option<Duration> {
        if self.client != Client::Claude {
            return entry.call_limit.or(self.call_limit);
        }
        // Its settings can only end a call sooner than it is moved to the background.
        let millis = std::env::var("MCP_TOOL_TIMEOUT").ok();
        let general = millis.and_then(|millis| millis.parse().ok());
        let set = entry.call_limit.or(general.map(Duration::from_millis));
        set.into_iter().chain(self.call_limit).min()
    }

    pub fn of(client: Client) -> Option<&'static Self> {
        QUIRKS.iter().find(|quirks| quirks.client == client)
    }
}
