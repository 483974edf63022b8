//! Mappings.

use super::{BAD_ADDRESS, Call, Fd, address, attempt, call};
use crate::library::failure::Failure;

const MMAP: Call = ("mmap", [9, 222]);

/// A shared mapping of this process, as the kernel lists it.
#[derive(Clone, Copy)]
pub struct Mapping {
    pub start: usize,
    pub length: usize,
    pub protection: usize,
    pub offset: u64,
}

impl Mapping {
    /// What cannot be read, such as the part past its file's end, is left out.
    pub fn save_to(&self, file: &Fd) -> Result<(), Failure> {
        let mut done = 0;
        while done < self.length {
            let offset = self.offset as usize + done;
            let given = [
                file.0 as usize,
                self.start + done,
                self.length - done,
                offset,
            ];
            match call(("pwrite", [18, 68]), given) {
                Ok(count) => done += count,
                Err(failure) if failure.is(BAD_ADDRESS) => break,
                Err(failure) => return Err(failure),
            }
        }
        Ok(())
    }

    /// The file must have the same content.
    pub fn move_onto(&self, file: &Fd) -> Result<(), Failure> {
        const SHARED_AND_FIXED: usize = 0x1 | 0x10;
        let Self {
            start,
            length,
            protection,
            offset,
        } = *self;
        let file = file.0 as usize;
        call(
            MMAP,
            [
                start,
                length,
                protection,
                SHARED_AND_FIXED,
                file,
                offset as usize,
            ],
        )
        .map(drop)
    }
}

pub fn memory_file(size: u64) -> Result<Fd, Failure> {
    const CLOSE_ON_EXEC: usize = 1;
    let file = Fd::made_by(
        ("memfd_create", [319, 279]),
        [address(c"copy"), CLOSE_ON_EXEC],
    )?;
    call(("ftruncate", [77, 46]), [file.0 as usize, size as usize])?;
    Ok(file)
}

pub(in super::super) fn allocate(bytes: usize) -> Result<usize, Failure> {
    const READ_AND_WRITE: usize = 3;
    const PRIVATE_AND_ANONYMOUS: usize = 0x2 | 0x20;
    call(
        MMAP,
        [
            0,
            bytes,
            READ_AND_WRITE,
            PRIVATE_AND_ANONYMOUS,
            usize::MAX,
            0,
        ],
    )
}

pub(in super::super) fn free(start: usize, bytes: usize) {
    attempt(("munmap", [11, 215]), [start, bytes]);
}
