//! Puts the engine's state into words. Nothing here changes it.

pub mod cell;
mod client;
pub mod events;
pub mod gate;
pub mod overview;
pub mod prompt;
pub mod session;
pub mod status;
pub mod task;
pub mod until;
pub mod variables;
pub mod waking;
