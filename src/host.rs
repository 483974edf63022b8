//! The agent client's own process, which is somewhere above its bridge, hooks and shell commands.

use std::collections::BTreeMap;
use std::path::Path;

use repld_clients::{Client, QUIRKS};
use repld_session::processes::{self, Process};

/// Our parent, its parent, and so on.
pub fn ancestors() -> impl Iterator<Item = Process> {
    let parent = processes::find(std::os::unix::process::parent_id() as i32);
    std::iter::successors(parent, |process| processes::find(process.parent))
}

/// The nearest process above us that is this client.
pub fn find(client: Client) -> Option<Process> {
    ancestors().find(|process| is_client(process, client))
}

pub fn is_client(process: &Process, client: Client) -> bool {
    if client == Client::Claude
        && let Ok(pid) = std::env::var("CLAUDE_PID")
    {
        return pid == process.pid.to_string();
    }
    let arguments = processes::arguments(process.pid);
    let mut words = arguments.iter().filter(|word| !word.starts_with('-'));
    let mut program = words.next();
    if program.is_some_and(|program| is_named(program, "node")) {
        program = words.next();
    }
    program.is_some_and(|path| is_named(path, client.name()) || is_in_package(path, client))
}

fn is_named(path: &str, name: &str) -> bool {
    Path::new(path).file_stem().is_some_and(|stem| stem == name)
}

/// Some package managers start a client as `node …/gemini-cli/dist/index.js`.
fn is_in_package(path: &str, client: Client) -> bool {
    path.ends_with(".js") && path.contains(&format!("/{}-cli/", client.name()))
}

/// Interactive Codex runs its conversations in a server that outlives it, and serves every window.
pub fn is_codex_server(process: &Process) -> bool {
    let arguments = processes::arguments(process.pid);
    arguments.iter().any(|word| word == "app-server")
}

pub fn is_codex_headless(process: &Process) -> bool {
    let arguments = processes::arguments(process.pid);
    arguments
        .iter()
        .any(|word| ["exec", "e", "review"].contains(&word.as_str()))
}

/// The environment of the Codex window that was last opened in this folder, if we run under the
/// server. The server's own, and so ours, is that of whichever window happened to start it.
pub fn codex_window_environment() -> Option<BTreeMap<String, String>> {
    find(Client::Codex).filter(is_codex_server)?;
    let here = std::env::current_dir().ok()?;
    let windows = processes::all().filter(|process| {
        process.name == Client::Codex.name()
            && processes::folder(process.pid).as_ref() == Some(&here)
            && !is_codex_server(process)
    });
    let latest = windows.max_by_key(|process| process.started)?;
    processes::environment(latest.pid)
}

/// Whether an agent's client has put this command in a sandbox.
pub fn is_sandboxed_shell() -> bool {
    let marks = [
        "CODEX_SANDBOX",
        "CODEX_SANDBOX_NETWORK_DISABLED",
        "SANDBOX_RUNTIME",
        "REPLD_SANDBOXED",
    ];
    marks.iter().any(|name| std::env::var_os(name).is_some()) || is_ended_with_its_command()
}

/// Whether this is an agent's command in a process namespace of its own, where a daemon would be
/// killed as soon as the command ends.
pub fn is_ended_with_its_command() -> bool {
    let is_agent_s = QUIRKS
        .iter()
        .any(|quirks| std::env::var_os(quirks.shell_variable).is_some());
    if !is_agent_s {
        return false;
    }
    let is_sandbox = |word: &String| {
        let names = ["bwrap", "apply-seccomp", "codex-linux-sandbox"];
        names.iter().any(|name| is_named(word, name))
    };
    let is_any_client = |process: Process| {
        process.pid != 1 && QUIRKS.iter().any(|it| is_client(&process, it.client))
    };
    processes::arguments(1).first().is_some_and(is_sandbox) && !ancestors().any(is_any_client)
}
