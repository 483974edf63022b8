//! Pipes whose ends are both in this process.

use crate::library::failure::Failure;
use crate::library::raw::calls::{self, Fd};

/// A new pipe with the same unread bytes.
pub fn copy(read_end: i32) -> Result<[Fd; 2], Failure> {
    let [read, write] = calls::pipe()?;
    let size = calls::pipe_size(read_end)?;
    if size > calls::pipe_size(read.number())? {
        calls::set_pipe_size(read.number(), size)?;
    }
    match calls::copy_unread(read_end, write.number(), size) {
        Err(failure) if !failure.is(calls::WOULD_BLOCK) => Err(failure),
        _ => Ok([read, write]),
    }
}
