//! Why a client cannot get an answer from the daemon.

use std::io;
use std::path::PathBuf;

use super::wire::VERSION;

#[derive(Debug, thiserror::Error)]
pub enum ConnectionError {
    #[error(
        "this project's daemon (pid {pid}) is repld {version}, and this is {VERSION}. Use that \
         version, or run `repld stop`, which ends its sessions and loses their state"
    )]
    OtherVersion { version: String, pid: i32 },
    #[error("the daemon did not start: {0}")]
    NotStarted(String),
    #[error("the daemon at {0} does not answer. If it is suspended, continue it or kill it")]
    Silent(PathBuf),
    #[error(
        "the daemon (pid {0}) is suspended, so nothing was sent. `kill -CONT {0}` continues it, \
         with its sessions"
    )]
    Suspended(i32),
    #[error(
        "the daemon (pid {pid}) {}. `kill -CONT {pid}` continues a suspended one, with its \
         sessions. This call may then still be carried out; code's result would come as an event",
        if *is_suspended { "is suspended" } else { "has stopped answering" }
    )]
    Unanswered { pid: i32, is_suspended: bool },
    #[error(
        "the daemon has ended, and with it every session, variable and running task. The next \
         call starts afresh"
    )]
    Lost,
    #[error(
        "this shell is in a sandbox, from which the daemon cannot be reached or started. Use \
         repld's MCP tools, which `repld init` sets up, or a shell outside the sandbox"
    )]
    Sandboxed,
    #[error("cannot reach the daemon: {0}")]
    Io(#[from] io::Error),
    #[error(transparent)]
    Place(#[from] anyhow::Error),
}

/// In a sandbox, that is the cause of a file that cannot be written.
pub fn blame_sandbox(error: anyhow::Error) -> anyhow::Error {
    let mut causes = error
        .chain()
        .filter_map(|cause| cause.downcast_ref::<io::Error>());
    let is_read_only = causes.any(|cause| cause.kind() == io::ErrorKind::ReadOnlyFilesystem);
    if is_read_only && crate::host::is_sandboxed_shell() {
        return error.context(ConnectionError::Sandboxed);
    }
    error
}
