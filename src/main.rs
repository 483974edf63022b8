//! The `repld` binary: the daemon, and the fronts that talk to it.

mod bgcmd;
mod cli;
mod console;
mod daemon;
mod manual;
mod mcp;
mod mcp_repl;
mod places;
mod settings;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use repld_session::keeper;

fn main() -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().collect();
    // Started through /proc/self/exe, we would be listed as "exe".
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::set_name(c"repld");
    let name = arguments
        .first()
        .and_then(|path| Path::new(path).file_name()?.to_str());
    let result = match (name, arguments.get(1).and_then(|first| first.to_str())) {
        (_, Some(keeper::ARGUMENT)) => return keeper::main(&arguments[2..]),
        (Some("bgcmd"), _) => bgcmd::main(&arguments[1..]),
        (_, Some("bgcmd")) => bgcmd::main(&arguments[2..]),
        (Some("mcp-repl"), _) => mcp_repl::main(&arguments[1..]),
        (_, Some("mcp-repl")) => mcp_repl::main(&arguments[2..]),
        (_, Some(daemon::ARGUMENT)) => daemon::main(&arguments[2..]),
        _ => cli::main(arguments),
    };
    result.unwrap_or_else(|error| {
        eprintln!("repld: {error:#}");
        ExitCode::FAILURE
    })
}

/// One thread serves each process: requests then start in the order read, and an idle process stays small.
fn block_on<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let result = runtime.block_on(work);
    // A blocked read of stdin must not hold up the exit.
    runtime.shutdown_background();
    result
}
