//! The rules that span components. Each runs under the lock, from start to end, and never waits.

pub mod checkpoints;
pub mod forks;
pub mod gates;
pub mod heritage;
pub mod lifecycle;
pub mod news;
pub mod output;
pub mod prompts;
pub mod scheduling;
pub mod storage;
