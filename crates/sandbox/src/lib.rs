//! Confines a program to a [`Policy`].
//!
//! bubblewrap gives it its own processes, mounts and network. A seccomp filter closes what mounts
//! cannot: sockets of the host. Allowed domains are reached through a [`proxy`] that runs outside.
//! Whatever cannot be enforced whole is an error here, never a weaker sandbox.

pub mod codex;
mod command;
mod flags;
mod mounts;
mod policy;
pub mod proxy;
#[cfg(target_os = "linux")]
mod seccomp;

use std::path::PathBuf;

pub use command::{Confinement, Sandbox, can_make_namespaces};
pub use flags::{Flags, Mode};
pub use policy::{Network, Policy, is_at_least_as_confined};

/// What to do when bubblewrap is there but cannot make its namespaces.
pub const NAMESPACE_FIX: &str = "the sandbox needs user namespaces. On Ubuntu 24.04 and later, \
    load the AppArmor profile bwrap-userns-restrict from the package apparmor-profiles; in Docker, \
    run with --security-opt seccomp=unconfined --security-opt systempaths=unconfined";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Flags(&'static str),
    #[error("cannot add the root {0}: {1}")]
    Root(PathBuf, std::io::Error),
    #[error("{0:?} is not a domain pattern. Write example.org, *.example.org or **.example.org")]
    Pattern(String),
    #[error(
        "the sandbox needs Linux, so nothing was run. To run unconfined, use --sandbox \
         danger-full-access"
    )]
    NotLinux,
    #[error(
        "the sandbox needs bubblewrap, and nothing runs without it. Install it, as with `apt \
         install bubblewrap`"
    )]
    NoBubblewrap,
    #[error(
        "the sandbox cannot keep {0} from being replaced, because it is a symbolic link. Put the \
         real thing there, use --sandbox read-only, or allow it with --add-writable-root {0}"
    )]
    Link(PathBuf),
    #[error(
        "Codex's sandbox policy cannot be followed, so nothing was run: {0}. Give --sandbox a mode \
         of its own"
    )]
    Codex(String),
    #[error("cannot set up the sandbox: {0}")]
    Setup(String),
}
