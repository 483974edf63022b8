//! The hooks through which a client tells repld what its agent is doing, and lets it be woken.

use std::path::Path;

use jsonc_parser::cst::{CstArray, CstNode};
use serde_json::{Value, json};

use crate::file::{self, Flaw};
use crate::{Client, Error, json};

/// `repld hook claude --wait` exits with this to have the agent woken.
///
/// Claude Code itself wants 2, but so exits an older repld, or `uv`, on an error, and that would
/// wake the agent without end. So the hook's command turns this code into 2, and all others into 0.
pub const WAKE_EXIT_CODE: u8 = 3;

/// About as long as a JavaScript timer can run: 23 days.
const WAITER_SECONDS: u32 = 2_000_000;

struct Hook {
    event: &'static str,
    matcher: Option<&'static str>,
    /// It stays, in the background, until there is a reason to wake the agent.
    waits: bool,
}

const fn quick(event: &'static str, matcher: Option<&'static str>) -> Hook {
    Hook {
        event,
        matcher,
        waits: false,
    }
}

const fn waiter(event: &'static str, matcher: Option<&'static str>) -> Hook {
    Hook {
        event,
        matcher,
        waits: true,
    }
}

const CLAUDE: &[Hook] = &[
    quick("SessionStart", Some("resume|clear|compact")),
    waiter("SessionStart", Some("resume|clear")),
    quick("UserPromptSubmit", None),
    quick("PreToolUse", Some("^Bash$|^mcp__(plugin_repld_)?repld__")),
    quick("PostToolUse", None),
    waiter("Stop", None),
    quick("SubagentStop", None),
    quick("SessionEnd", None),
];

const CODEX: &[Hook] = &[
    quick("SessionStart", Some("resume|clear|compact")),
    quick("UserPromptSubmit", None),
    quick("PostToolUse", None),
    waiter("Stop", None),
    quick("SubagentStop", None),
    quick("SessionEnd", None),
];

const GEMINI: &[Hook] = &[quick("SessionStart", None)];

fn hooks_of(client: Client) -> &'static [Hook] {
    match client {
        Client::Claude => CLAUDE,
        Client::Codex => CODEX,
        Client::Gemini => GEMINI,
        Client::Cursor | Client::Vscode | Client::Opencode => &[],
    }
}

impl Hook {
    /// What goes in the event's list.
    fn group(&self, client: Client, local: bool) -> Value {
        let launcher = match client {
            _ if !local => "",
            // Its hooks run wherever its shell has gone to.
            Client::Claude => "uv run --no-sync --project \"$CLAUDE_PROJECT_DIR\" ",
            _ => "uv run --no-sync ",
        };
        let command = format!("{launcher}repld hook {}", client.name());
        // A hook that fails can block the agent's work, and a colleague may not have repld.
        let handler = match client {
            _ if !self.waits => json!({"type": "command", "command": format!("{command} || true")}),
            Client::Claude => json!({
                "type": "command",
                "command": format!("{command} --wait; test $? != {WAKE_EXIT_CODE} || exit 2"),
                "asyncRewake": true,
                "rewakeSummary": "repld has news",
                "rewakeMessage": "From a hook:",
                "timeout": WAITER_SECONDS,
            }),
            _ => json!({
                "type": "command",
                "command": format!("{command} --wait || true"),
                "async": true,
                "timeout": WAITER_SECONDS,
            }),
        };
        match self.matcher {
            Some(matcher) => json!({"matcher": matcher, "hooks": [handler]}),
            None => json!({"hooks": [handler]}),
        }
    }
}

/// Adds our hooks after the user's own, in place of any others that run `repld hook`.
pub(crate) fn merge(text: &str, client: Client, local: bool) -> Result<String, Flaw> {
    let hooks = hooks_of(client);
    json::edit(text, client.dialect(), |top| {
        let events = json::object(top, "hooks")?;
        for same_event in hooks.chunk_by(|a, b| a.event == b.event) {
            let wanted = same_event.iter().map(|hook| hook.group(client, local));
            let groups = json::array(&events, same_event[0].event)?;
            set_our_groups(&groups, wanted.collect(), client);
        }
        Ok(())
    })
}

fn set_our_groups(groups: &CstArray, mut missing: Vec<Value>, client: Client) {
    for group in groups.elements() {
        let value = group.to_serde_value().unwrap_or_default();
        match missing.iter().position(|wanted| *wanted == value) {
            Some(place) => drop(missing.remove(place)),
            None => remove_our_handlers(group, client),
        }
    }
    for group in &missing {
        groups.append(json::input(group));
    }
}

fn remove_our_handlers(group: CstNode, client: Client) {
    let Some(handlers) = group.as_object().and_then(|it| it.array_value("hooks")) else {
        return;
    };
    let mut ours = handlers.elements();
    ours.retain(|handler| is_ours(&handler.to_serde_value().unwrap_or_default(), client));
    if !ours.is_empty() && ours.len() == handlers.elements().len() {
        return group.remove();
    }
    for handler in ours {
        handler.remove();
    }
}

fn is_ours(handler: &Value, client: Client) -> bool {
    let command = handler["command"].as_str().unwrap_or_default();
    command.contains(&format!("repld hook {}", client.name()))
}

/// The events at which the project's hooks should run `repld hook`, and do not. A file that the
/// client would reject is an error.
pub fn missing_hooks(project: &Path, client: Client) -> Result<Vec<&'static str>, Error> {
    let Some(name) = client.hooks_file() else {
        return Ok(Vec::new());
    };
    let config = file::read(&project.join(name), client, |text| {
        Ok(json::parse(text, client.dialect())?.to_serde_value())
    })?;
    let config = config.unwrap_or_default();
    let is_present = |event: &str| {
        let groups = config["hooks"][event].as_array().into_iter().flatten();
        let mut handlers = groups.filter_map(|it| it["hooks"].as_array()).flatten();
        handlers.any(|handler| is_ours(handler, client))
    };
    let mut events: Vec<_> = hooks_of(client).iter().map(|hook| hook.event).collect();
    events.dedup();
    events.retain(|event| !is_present(event));
    Ok(events)
}
