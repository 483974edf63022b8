//! The one table of what a client can ask. MCP offers each row as a tool, and the command line as
//! one or more commands.

mod browser;
mod commands;
mod schema;

pub use browser::PREFIX as BROWSER_PREFIX;
use clap::{ArgMatches, Args};
use commands::{
    Checkpoint, Fork, Restart, Rollback, StartSession, Status, Stop, Vars, WaitOrFollow,
};
pub use commands::{Intent, RunCommand};
use repld_engine::api::{Cancel, Exec, GetTask, Request, Run, Screen, SessionRequest, Wait};
use rmcp::model::JsonObject;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Reads,
    Changes,
}
use Effect::{Changes, Reads};

pub const OPERATIONS: &[Operation] = &[
    tool::<Exec>(
        "exec",
        Changes,
        "Run code in a persistent session. Returns its output, or a task id if it is still \
         running at the timeout. Inputs run in order. If your code is waiting for input, `code` \
         is the answer.",
        &[command::<Exec>("exec", "Run code in a session")],
    ),
    tool::<Run>(
        "run",
        Changes,
        "Run pytest, script.py or -m module in a new process, faster than a shell.",
        &[command::<RunCommand>(
            "run",
            "Run a Python command, such as pytest, with its libraries preloaded",
        )],
    ),
    tool::<GetTask>(
        "get_task",
        Reads,
        "A task's state and output preview, or part of its full output.",
        &[command::<GetTask>("task", "Show a task's state and output")],
    ),
    tool::<Cancel>(
        "cancel",
        Changes,
        "Interrupt a task and report whether it stopped. Variables are kept.",
        &[command::<Cancel>(
            "cancel",
            "Interrupt a task, and check that it stopped",
        )],
    ),
    tool::<Wait>(
        "wait",
        Reads,
        "Block until a task, or what a session runs, ends; with neither, until an unseen event.",
        &[command::<WaitOrFollow>(
            "wait",
            "Wait for a task's end, a line of output, or any event",
        )],
    ),
    tool::<SessionRequest>(
        "session",
        Changes,
        "List sessions and tasks, start, stop or restart one (its state is lost), or show its \
         variables. checkpoint keeps a Python session's whole state; rollback \
         returns to it, even after a crash. fork makes `name` a live copy of `from`.",
        &[
            command::<Status>("status", "Show the daemon, its sessions and their tasks"),
            command::<StartSession>(
                "start",
                "Start a named session: Python, or the terminal program after `--`",
            ),
            command::<Restart>("restart", "Start a session afresh"),
            command::<Stop>(
                "stop",
                "End a session; with no name, all of them and the daemon",
            ),
            command::<Vars>("vars", "List a session's variables"),
            command::<Checkpoint>("checkpoint", "Keep a Python session's whole state"),
            command::<Rollback>("rollback", "Return to a checkpoint; by default the latest"),
            command::<Fork>("fork", "Start a session as a copy of another"),
        ],
    ),
    tool::<Screen>(
        "screen",
        Changes,
        "Send keys to a terminal session and return its screen. For programs such as \
         vim or top.",
        &[command::<Screen>(
            "screen",
            "Send keys to a terminal session, and show its screen",
        )],
    ),
    browser_tool(
        "browser_attach",
        Changes,
        "Capture the traffic and console of tabs whose URL matches a glob, now and later.",
    ),
    browser_tool(
        "browser_detach",
        Changes,
        "Stop capturing matching tabs, or all.",
    ),
    browser_tool(
        "browser_clear",
        Changes,
        "Forget what was captured, of one tab or all.",
    ),
    browser_tool(
        "browser_tabs",
        Reads,
        "List attached tabs. A target is an id from here, or a URL glob.",
    ),
    browser_tool("browser_pages", Reads, "List all of Chrome's targets."),
    browser_tool(
        "browser_open",
        Changes,
        "Open a tab, launching Chrome if need be.",
    ),
    browser_tool("browser_navigate", Changes, "Load a URL in a tab."),
    browser_tool("browser_js", Changes, "Evaluate JavaScript; await works."),
    browser_tool(
        "browser_network",
        Reads,
        "List captured requests, newest first.",
    ),
    browser_tool(
        "browser_request",
        Reads,
        "A request's headers and post data. `reveal` unmasks credentials.",
    ),
    browser_tool(
        "browser_body",
        Reads,
        "A response's body, or a WebSocket's frames.",
    ),
    browser_tool(
        "browser_fetch",
        Changes,
        "Make a request with the page's cookies. A non-string body goes as JSON.",
    ),
    browser_tool(
        "browser_click",
        Changes,
        "Click, and report what changed. Selectors: ref= from browser_tree, CSS, text=Save, \
         role=button[name=Save], label=, CSS:has-text('x'), at=X,Y, A >> B, A >> nth=0.",
    ),
    browser_tool(
        "browser_type",
        Changes,
        "Set a field, select, slider, date or code editor.",
    ),
    browser_tool(
        "browser_key",
        Changes,
        "Press a key, such as Enter, ArrowDown or Control+a.",
    ),
    browser_tool(
        "browser_tree",
        Reads,
        "The page's text, and its controls with refs.",
    ),
    browser_tool("browser_screenshot", Reads, "A picture of the tab."),
    browser_tool(
        "browser_console",
        Reads,
        "Console messages and errors, newest first.",
    ),
    browser_tool(
        "browser_dialog",
        Changes,
        "Answer the open alert, confirm or prompt.",
    ),
    browser_tool("browser_cdp", Changes, "Send a DevTools Protocol command."),
];

pub struct Operation {
    pub name: &'static str,
    pub effect: Effect,
    pub description: &'static str,
    /// Each of these two is given the operation's name.
    schema: fn(&str) -> JsonObject,
    parse: fn(&str, &Value) -> serde_json::Result<Request>,
    /// A browser tool has none here: `repld browser` makes one from its schema.
    pub commands: &'static [Command],
}

pub struct Command {
    pub name: &'static str,
    pub about: &'static str,
    pub add_arguments: fn(clap::Command) -> clap::Command,
    pub parse: fn(&ArgMatches) -> Result<Intent, clap::Error>,
}

const fn tool<T: JsonSchema + DeserializeOwned + Into<Request>>(
    name: &'static str,
    effect: Effect,
    description: &'static str,
    commands: &'static [Command],
) -> Operation {
    Operation {
        name,
        effect,
        description,
        schema: |_| schema::of::<T>(),
        parse: |_, arguments| T::deserialize(arguments).map(Into::into),
        commands,
    }
}

const fn browser_tool(name: &'static str, effect: Effect, description: &'static str) -> Operation {
    Operation {
        name,
        effect,
        description,
        schema: browser::schema,
        parse: browser::parse,
        commands: &[],
    }
}

const fn command<T: Args + Into<Intent>>(name: &'static str, about: &'static str) -> Command {
    Command {
        name,
        about,
        add_arguments: T::augment_args,
        parse: |given| T::from_arg_matches(given).map(Into::into),
    }
}

pub fn find(name: &str) -> Option<&'static Operation> {
    OPERATIONS.iter().find(|operation| operation.name == name)
}

pub fn has(name: &str) -> bool {
    find(name).is_some()
}

pub fn commands() -> impl Iterator<Item = &'static Command> {
    OPERATIONS.iter().flat_map(|operation| operation.commands)
}

impl Operation {
    pub fn needs_browser(&self) -> bool {
        self.name.starts_with(BROWSER_PREFIX)
    }

    pub fn schema(&self) -> JsonObject {
        (self.schema)(self.name)
    }

    /// An error says what is wrong with the arguments.
    pub fn request(&self, mut arguments: JsonObject) -> Result<Request, String> {
        // Some models send null for each argument that they mean to leave out.
        arguments.retain(|_, value| !value.is_null());
        let arguments = Value::from(arguments);
        (self.parse)(self.name, &arguments).map_err(|error| {
            let arguments = arguments.as_object().cloned().unwrap_or_default();
            // The schema's complaint names the argument, which the parser's does not.
            let complaint = repld_gists::checked(arguments, &self.schema()).err();
            complaint.unwrap_or_else(|| error.to_string())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_row_has_a_schema_and_a_way_in_from_the_shell() {
        for operation in OPERATIONS {
            assert_eq!(operation.schema()["type"], "object", "{}", operation.name);
            assert_eq!(
                operation.commands.is_empty(),
                operation.needs_browser(),
                "{}",
                operation.name
            );
        }
    }
}
