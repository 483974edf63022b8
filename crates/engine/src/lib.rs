//! Named sessions, their tasks, and the events that come of them, behind one request API.
//!
//! A front makes a [`Client`] with [`Engine::connect`], and passes it [`api::Request`]s.
//! `docs/architecture.md` follows one call through. Each module uses only those above it here:
//!
//! | Module | Job |
//! |---|---|
//! | [`api`] | requests, replies and hints, as plain data |
//! | `clients`, `tasks`, `sessions`, `inbox`, `invitations`, `lookouts`, `services`, `typed`, `chronicle` | state |
//! | `components` | the components that share one lock |
//! | `render` | puts them into words, and changes nothing |
//! | `flow` | the rules that span components, such as when a task starts and who hears of its end |
//! | `shared` | the lock, and waiting for a change |
//! | `requests` | one handler for each request of a client, and each report of a session |
//! | `engine` | opens, connects and closes |

pub mod api;
mod chores;
mod chronicle;
mod clients;
mod components;
mod confinements;
mod engine;
mod error;
mod flow;
mod folders;
mod inbox;
mod invitations;
mod lookouts;
#[cfg(test)]
mod model;
mod render;
mod requests;
mod services;
mod sessions;
mod shared;
mod tasks;
mod typed;
mod words;

pub use engine::{Client, Engine};
pub use error::Error;
pub use folders::Folders;
pub use services::{Watch, random_token};
