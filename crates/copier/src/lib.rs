//! A small shared library that copies the process which loads it, with all its threads.
//!
//! Its source is `library/`. That is no part of the binary's own code: the build script compiles it
//! apart, and the Python worker loads the result.

#[cfg(all(clippy, target_os = "linux"))]
mod library;

/// Empty on a system that it does not support.
pub static LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/copier.so"));
