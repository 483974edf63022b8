//! What repld does for agent clients beyond MCP: it knows their conversations, and wakes them.

pub mod conversation;
pub mod hook;
mod marks;
mod waiter;
