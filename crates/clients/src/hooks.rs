//! The hooks through which a client tells repld what its agent is doing, and lets it be woken.

use std::path::Path;
use std::sync::LazyLock;

use jsonc_parser::cst::{CstArray, CstObject};
use regex::Regex;
use serde_json::{Value, json};

use crate::client::CLAUDE_LOCAL_SETTINGS;
use crate::file::{self, Flaw};
use crate::{Client, Error, json};

/// `repld hook claude --wait` exits with this to have the agent woken.
///
/// Claude Code itself wants 2, but so exits an older repld, or `uv`, on an error, and that would
/// wake the agent without end. So the hook's command turns this code into 2, and all others into 0.
pub const WAKE_EXIT_CODE: u8 = 3;

/// About as long as a JavaScript timer can run: 23 days.
const WAITER_SECONDS: u32 = 2_000_000;

/// A command that does nothing but run our hook. Any other is the user's, even if it runs ours too.
static OUR_COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    let launcher = r#"(uv run (--no-sync )?(--project "\$CLAUDE_PROJECT_DIR" )?)?"#;
    let ending = r"( \|\| true|; test \$\? != \d \|\| exit 2)?";
    let pattern = format!(r"^{launcher}repld hook \w+( --[\w-]+)*{ending}$");
    Regex::new(&pattern).expect("the pattern is valid")
});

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
    fn handler(&self, client: Client, local: bool) -> Value {
        let launcher = match client {
            _ if !local => "",
            // Its hooks run wherever its shell has gone to.
            Client::Claude => "uv run --no-sync --project \"$CLAUDE_PROJECT_DIR\" ",
            _ => "uv run --no-sync ",
        };
        let command = format!("{launcher}repld hook {}", client.name());
        // A hook that fails can block the agent's work, and a colleague may not have repld.
        match client {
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
        }
    }

    /// What goes in the event's list.
    fn group(&self, handler: &Value) -> Value {
        match self.matcher {
            Some(matcher) => json!({"matcher": matcher, "hooks": [handler]}),
            None => json!({"hooks": [handler]}),
        }
    }

    /// Whether a handler with this command, under this matcher, is meant to be this hook.
    fn is_meant_by(&self, matcher: Option<&str>, command: &str) -> bool {
        let matcher = matcher.filter(|matcher| !["", "*"].contains(matcher));
        matcher == self.matcher && command.contains(" --wait") == self.waits
    }

    /// Whether this handler does its job, in whatever way it starts repld.
    fn is_served_by(&self, matcher: Option<&str>, handler: &Value, client: Client) -> bool {
        let command = handler["command"].as_str().unwrap_or_default();
        let wanted = self.handler(client, false);
        let stays = ["async", "asyncRewake"]
            .iter()
            .all(|key| wanted[key].is_null() || handler[key] == true)
            && handler["timeout"].as_f64() >= wanted["timeout"].as_f64();
        let can_wake = client != Client::Claude || command.contains("exit 2");
        command.contains(&format!("repld hook {}", client.name()))
            && self.is_meant_by(matcher, command)
            && (!self.waits || (stays && can_wake))
    }
}

/// Adds our hooks after the user's own. Those that are there already are put right in place.
pub(crate) fn merge(text: &str, client: Client, local: bool) -> Result<String, Flaw> {
    json::edit(text, client.dialect(), |top| {
        let events = json::object(top, "hooks")?;
        for same_event in hooks_of(client).chunk_by(|a, b| a.event == b.event) {
            let groups = json::array(&events, same_event[0].event)?;
            let wanted = same_event.iter().map(|it| (it, it.handler(client, local)));
            set_our_handlers(&groups, wanted.collect())?;
        }
        Ok(())
    })
}

fn set_our_handlers(groups: &CstArray, mut missing: Vec<(&Hook, Value)>) -> Result<(), Flaw> {
    for group in groups.elements().iter().filter_map(|it| it.as_object()) {
        let Some(handlers) = group.array_value("hooks") else {
            continue;
        };
        let matcher = text_of(&group, "matcher");
        let had_any = !handlers.elements().is_empty();
        for handler in handlers.elements().iter().filter_map(|it| it.as_object()) {
            let Some(command) = text_of(&handler, "command").filter(|it| OUR_COMMAND.is_match(it))
            else {
                continue;
            };
            let is_meant = |(hook, _): &(&Hook, _)| hook.is_meant_by(matcher.as_deref(), &command);
            match missing.iter().position(is_meant) {
                Some(place) => json::set_all(&handler, &missing.remove(place).1)?,
                None => handler.remove(),
            }
        }
        if had_any && handlers.elements().is_empty() {
            group.remove();
        }
    }
    for (hook, handler) in &missing {
        groups.append(json::input(&hook.group(handler)));
    }
    Ok(())
}

fn text_of(object: &CstObject, key: &str) -> Option<String> {
    Some(object.get(key)?.to_serde_value()?.as_str()?.to_owned())
}

/// How far the project's files give a client our hooks.
#[derive(Debug, PartialEq, Eq)]
pub enum Hooks {
    /// Also for a client that has no hooks.
    Whole,
    Absent,
    /// The events whose hook is missing, or cannot do its job.
    Flawed(Vec<&'static str>),
}

impl Hooks {
    /// For a client that is started in `folder`, which is the project or is inside it. A file that
    /// the client would reject is an error.
    pub fn read(project: &Path, folder: &Path, client: Client) -> Result<Self, Error> {
        let mut files = Vec::new();
        if client == Client::Claude {
            files.extend(client.hooks_file().map(|name| folder.join(name)));
            files.push(folder.join(CLAUDE_LOCAL_SETTINGS));
            let for_subfolders = client.hooks_file_for_subfolders(project);
            files.extend(for_subfolders.map(|name| project.join(name)));
        } else {
            files.extend(client.hooks_file().map(|name| project.join(name)));
        }
        let mut each = Vec::new();
        for path in files {
            let config = file::read(&path, client, |text| {
                Ok(json::parse(text, client.dialect())?.to_serde_value())
            })?;
            each.push(Self::of_config(&config.unwrap_or_default(), client));
        }
        // A flawed copy is no safer beside a whole one, as the client may run either.
        each.sort_by_key(|hooks| match hooks {
            Self::Absent => 0,
            Self::Whole => 1,
            Self::Flawed(_) => 2,
        });
        Ok(each.pop().unwrap_or(Self::Whole))
    }

    fn of_config(config: &Value, client: Client) -> Self {
        if !config["hooks"].to_string().contains("repld hook ") {
            return Self::Absent;
        }
        let is_served = |hook: &&Hook| {
            let mut groups = config["hooks"][hook.event].as_array().into_iter().flatten();
            groups.any(|group| {
                let mut handlers = group["hooks"].as_array().into_iter().flatten();
                handlers.any(|it| hook.is_served_by(group["matcher"].as_str(), it, client))
            })
        };
        let unserved = hooks_of(client).iter().filter(|hook| !is_served(hook));
        let mut events: Vec<_> = unserved.map(|hook| hook.event).collect();
        events.dedup();
        if events.is_empty() {
            Self::Whole
        } else {
            Self::Flawed(events)
        }
    }
}
