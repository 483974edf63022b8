//! Confines a program to a [`Policy`].
//!
//! Three processes make a sandbox:
//!
//! - bubblewrap gives it processes, a network and a tree of mounts of its own.
//! - The [`warden`] stays outside. It arranges those mounts as the layout says, and keeps them so
//!   while files are saved and made. The daemon talks to it through a [`Guard`].
//! - The first process [`inside`] waits for the warden, gives up with Landlock and seccomp what
//!   mounts cannot take away, and only then runs the program.
//!
//! Allowed domains are reached through a [`proxy`] that runs outside. Whatever cannot be enforced
//! whole is an error here, never a weaker sandbox.

#![cfg_attr(not(target_os = "linux"), allow(dead_code, unused_imports, unused_mut))]

mod bubblewrap;
pub mod codex;
mod denial;
mod environment;
mod flags;
mod guard;
#[cfg(target_os = "linux")]
pub mod inside;
mod layout;
mod needs;
pub mod passing;
mod paths;
pub mod places;
mod policy;
pub mod proxy;
mod sandbox;
#[cfg(target_os = "linux")]
pub mod warden;

pub use bubblewrap::{Cause, Confinement, Temp, WARDEN_ARGUMENT};
pub use environment::{TOKEN_PREFIXES, holds_secret, looks_secret};
pub use flags::{Flags, Mode};
pub use guard::{Guard, Running};
pub use layout::names::PROJECT_MARKS;
pub use paths::find_own_program;
pub use policy::{Network, Policy, is_at_least_as_confined};
pub use sandbox::Sandbox;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Flags(&'static str),
    #[error("cannot add the root {0}: {1}")]
    Root(std::path::PathBuf, std::io::Error),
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
    #[error("the sandbox needs {needed} or later, and this is {found}. Upgrade it")]
    TooOld { needed: String, found: String },
    #[error(
        "Codex's sandbox policy cannot be followed, so nothing was run: {0}. Give --sandbox a mode \
         of its own"
    )]
    Codex(String),
    #[error("cannot set up the sandbox: {0}")]
    Setup(#[from] std::io::Error),
}
