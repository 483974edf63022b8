//! Names the conversation that a bridge, a hook or a shell command acts for.
//!
//! All three must come to the same name, from what each client tells each of them:
//!
//! | Client | Bridge | Hook | Shell |
//! |---|---|---|---|
//! | Claude Code | a [mark](super::marks), else its variable | stdin | a mark, else its variable |
//! | Codex | each call's `_meta` | stdin | its variables |
//! | Gemini CLI, opencode | the client's process | the same | the same |

use repld_clients::{Client, QUIRKS, Quirks};
use repld_engine::api::SUBAGENT_SEPARATOR;
use repld_session::processes;
use serde_json::{Map, Value};

use super::marks;
use crate::host;

/// Overrides what the client says.
const CHOSEN_NAME: &str = "REPLD_CLIENT";

fn chosen() -> Option<String> {
    variable(CHOSEN_NAME)
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// From the client's own ids.
pub fn name(client: Client, session: &str, subagent: Option<&str>) -> String {
    let top = chosen().unwrap_or_else(|| format!("{}-{session}", client.name()));
    match subagent.filter(|subagent| *subagent != session) {
        Some(subagent) => format!("{top}{SUBAGENT_SEPARATOR}{subagent}"),
        None => top,
    }
}

/// For a client that tells its bridge no id. A pid alone could come round again.
pub fn of_process(client: Client) -> Option<String> {
    let process = host::find(client)?;
    let id = format!("{}-{}", process.pid, process.started);
    Some(name(client, &id, None))
}

/// Whom the bridge serves until a call says otherwise.
pub fn of_bridge(client: Option<Client>) -> Option<String> {
    let known = match client {
        Some(Client::Claude) => of_claude_variable(),
        Some(client @ (Client::Gemini | Client::Opencode)) => of_process(client),
        // Any variables here are those of an agent that started this client.
        _ => None,
    };
    known.or_else(chosen)
}

pub fn of_call(client: Client, meta: &Map<String, Value>) -> Option<String> {
    let field = |key| meta.get(key)?.as_str();
    match client {
        Client::Claude => marks::take_for_call(field("claudecode/toolUseId")?),
        Client::Codex => {
            let thread = field("threadId")?;
            let session = field("sessionId").unwrap_or(thread);
            Some(name(client, session, Some(thread)))
        }
        _ => None,
    }
}

/// The agent whose shell command this is.
fn agent_of_shell() -> Option<&'static Quirks> {
    let mut candidates: Vec<&Quirks> = QUIRKS.iter().collect();
    candidates.retain(|quirks| variable(quirks.shell_variable).is_some());
    let first = *candidates.first()?;
    for process in host::ancestors() {
        // A session inherits the variables of whoever started it, but its code is not that agent.
        if processes::is_keeper(process.pid) {
            return None;
        }
        // Where one agent has started another, both have set theirs.
        let mut candidates = candidates.iter().copied();
        if let Some(nearest) = candidates.find(|it| host::is_client(&process, it.client)) {
            return Some(nearest);
        }
    }
    Some(first)
}

/// Also gives what to call the command. With neither, all such commands are one client.
pub fn of_shell() -> Option<(String, String)> {
    let agent = agent_of_shell();
    let known = agent.and_then(|quirks| match quirks.client {
        Client::Claude => {
            let session = variable(quirks.shell_variable)?;
            let subagent = marks::subagent_of_command(&session);
            Some(name(Client::Claude, &session, subagent.as_deref()))
        }
        Client::Codex => {
            let thread = variable(quirks.shell_variable)?;
            let session = variable("CODEX_SESSION_ID").unwrap_or_else(|| thread.clone());
            Some(name(Client::Codex, &session, Some(&thread)))
        }
        client => of_process(client),
    });
    let title = chosen().or_else(|| Some(format!("{}'s shell", agent?.client.name())));
    known.or_else(chosen).zip(title)
}

fn of_claude_variable() -> Option<String> {
    let session = variable(Quirks::of(Client::Claude)?.shell_variable)?;
    Some(name(Client::Claude, &session, None))
}
