//! All of the copier's unsafe code: system calls, the two CPUs' registers, and parked threads.

pub mod calls;
#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
mod cpu;
pub mod list;
pub mod threads;
