//! What every front's process needs.

use std::io::{self, Write};

/// One thread serves each process: requests then start in the order read, and an idle process
/// stays small.
pub fn block_on<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let result = runtime.block_on(work);
    // A blocked read of stdin must not hold up the exit.
    runtime.shutdown_background();
    result
}

/// Writes a line to stderr. Unlike `eprintln!` it does not panic if that fails, when there is
/// nowhere left to say anything.
pub fn say(line: &str) {
    drop(io::stderr().write_all(format!("{line}\n").as_bytes()));
}
