//! `repld bridge`: MCP on stdio, translated to the daemon's requests.

mod bridge;
mod client;
mod connections;
mod elicitation;
mod flags;
mod gists;
mod lines;
mod link;
mod policy;
mod pushes;
mod resources;
mod server;
mod tasks;
mod tools;
mod transport;

pub use bridge::serve;
pub use flags::BridgeFlags;
pub use policy::policy_of_call;
pub use server::{VERSIONS, info, run};
pub use tools::image;
