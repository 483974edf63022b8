//! The `repld` binary: the daemon, and the fronts that talk to it.

mod activity;
mod agents;
mod bgcmd;
mod cli;
mod console;
mod daemon;
mod dashboard;
mod host;
mod logging;
mod manual;
mod mcp;
mod mcp_repl;
mod operations;
mod places;
mod runtime;
mod settings;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use repld_session::keeper;

fn main() -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().collect();
    // Started through /proc/self/exe, we would be listed as "exe". The name is only for show.
    #[cfg(target_os = "linux")]
    rustix::thread::set_name(c"repld").ok();
    let result = match arguments.get(1).and_then(|first| first.to_str()) {
        Some(keeper::ARGUMENT) => return keeper::main(&arguments[2..]),
        #[cfg(target_os = "linux")]
        Some(repld_sandbox::WARDEN_ARGUMENT) => return repld_sandbox::warden::main(),
        Some(daemon::ARGUMENT) => daemon::main(&arguments[2..]),
        _ => run_front(arguments),
    };
    result.unwrap_or_else(|error| {
        runtime::say(&format!("repld: {:#}", daemon::blame_sandbox(error)));
        ExitCode::FAILURE
    })
}

/// A stand-in is chosen by the name that we were started under, or by the first argument.
fn run_front(arguments: Vec<OsString>) -> Result<ExitCode> {
    logging::to_stderr();
    let name = arguments
        .first()
        .and_then(|path| Path::new(path).file_name()?.to_str());
    match (name, arguments.get(1).and_then(|first| first.to_str())) {
        (Some("bgcmd"), _) => bgcmd::main(&arguments[1..]),
        (Some("mcp-repl"), _) => mcp_repl::main(&arguments[1..]),
        (_, Some("bgcmd")) => bgcmd::main(&arguments[2..]),
        (_, Some("mcp-repl")) => mcp_repl::main(&arguments[2..]),
        _ => cli::main(arguments),
    }
}
