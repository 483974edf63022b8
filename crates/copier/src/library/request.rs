//! What the worker tells the copier: a path and a NUL, then lines of a name and numbers.

use core::ffi::CStr;

use super::order::Order;
use super::text::{number, words};

pub const SIZE: usize = 1 << 16;

pub struct Request<'a> {
    keeper: &'a CStr,
    lines: &'a [u8],
}

impl<'a> Request<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        let keeper = CStr::from_bytes_until_nul(bytes).unwrap_or_default();
        let rest = CStr::from_bytes_until_nul(&bytes[keeper.count_bytes() + 1..]);
        let lines = rest.unwrap_or_default().to_bytes();
        Self { keeper, lines }
    }

    fn numbers(&self, name: &str) -> impl Iterator<Item = u64> {
        let mut lines = self.lines.split(|byte| *byte == b'\n');
        let line = lines.find(|line| words(line).next() == Some(name.as_bytes()));
        words(line.unwrap_or_default()).filter_map(|word| number(word, 10))
    }

    fn one(&self, name: &str) -> u64 {
        self.numbers(name).next().unwrap_or_default()
    }

    fn has(&self, name: &str, wanted: u64) -> bool {
        self.numbers(name).any(|each| each == wanted)
    }

    /// The path of repld's binary.
    pub fn keeper(&self) -> &CStr {
        self.keeper
    }

    pub fn order(&self) -> Order {
        Order::new(self.numbers("order").map(|each| each as i32))
    }

    /// A descriptor of the session's output.
    pub fn output(&self) -> i32 {
        self.one("output") as i32
    }

    /// Whether the session's checkpoints share this descriptor with it.
    pub fn is_kept(&self, descriptor: i32) -> bool {
        self.has("kept", descriptor as u64)
    }

    /// Whether the library that uses this file expects others to write it too.
    pub fn expects_changes(&self, descriptor: i32) -> bool {
        self.has("databases", descriptor as u64)
    }

    /// Whether what is appended to this file depends on what was before, as in compression.
    pub fn is_one_stream(&self, descriptor: i32) -> bool {
        self.has("streams", descriptor as u64)
    }

    /// Whether this file of shared memory has a name, though it was mapped under one that has gone.
    pub fn is_named(&self, inode: u64) -> bool {
        self.has("named", inode)
    }

    /// The main thread's `pthread_t`.
    pub fn main_handle(&self) -> usize {
        self.one("main") as usize
    }

    pub fn runs_python(&self, handle: usize) -> bool {
        self.has("pythons", handle as u64)
    }

    /// How many threads are the worker's own, which nothing waits for.
    pub fn own_threads(&self) -> usize {
        self.one("own") as usize
    }

    /// How far from a `pthread_t` the C library keeps the thread's id.
    pub fn id_offset(&self) -> usize {
        self.one("id_offset") as usize
    }

    /// Where the area for restartable sequences is, from the thread pointer, and its size.
    pub fn rseq(&self) -> (usize, usize) {
        (
            self.one("rseq_offset") as usize,
            self.one("rseq_size") as usize,
        )
    }
}
