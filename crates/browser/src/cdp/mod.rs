//! The DevTools Protocol, and the Chrome that speaks it.

pub mod chrome;
mod link;
pub mod objects;

pub use link::{DEADLINE, Event, Link};
