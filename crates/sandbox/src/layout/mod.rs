//! Which paths a confined program can read and write.

mod home;
pub mod names;
mod plan;
mod tree;

pub use home::dot_folders;
pub use plan::{Plan, plan, protect};
pub use tree::{Access, Entry, Layout};
