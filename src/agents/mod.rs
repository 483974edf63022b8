//! What repld does for agent clients beyond MCP: it knows their conversations, and wakes them.

pub mod conversation;
pub mod hook;
pub mod host;
mod marks;
mod waiter;
