//! The process that holds a project's engine, and the way to reach it.

mod claim;
mod connection;
mod error;
mod pulse;
mod reach;
mod record;
mod server;
mod serving;
mod start;
mod wire;

pub use connection::{Connection, loss_event};
pub use error::{ConnectionError, blame_sandbox};
pub use reach::{await_return, find, reach};
pub use record::Record;
pub use server::main;
pub use start::ARGUMENT;
