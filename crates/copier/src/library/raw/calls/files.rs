//! Files, pipes and descriptors as such.

use core::ffi::CStr;

use super::{Call, Fd, address, attempt, call, nanoseconds, place};
use crate::library::failure::Failure;

const FCNTL: Call = ("fcntl", [72, 25]);
const LSEEK: Call = ("lseek", [8, 62]);
const WRITE: Call = ("write", [1, 64]);
const CURRENT_FOLDER: usize = -100isize as usize;
const CLOSE_ON_EXEC: usize = 0o2000000;

pub mod flags {
    pub const ACCESS: usize = 3;
    pub const READ_ONLY: usize = 0;
    pub const APPEND: usize = 0o2000;
    pub const NON_BLOCKING: usize = 0o4000;
    pub const PATH_ONLY: usize = 0o10000000;
    const SYNC: usize = 0o4010000;
    pub const OF_REOPENING: usize = ACCESS | APPEND | NON_BLOCKING | SYNC;
    pub const PROTECT_WRITE: usize = 2;
}

#[derive(Clone, Copy)]
pub enum FileType {
    Regular,
    Folder,
    Pipe,
    Socket,
    Other,
}

pub struct Status {
    pub kind: FileType,
    /// Device and inode.
    pub file: (u64, u64),
    pub links: u32,
    pub size: u64,
    /// In nanoseconds.
    pub changed: u64,
}

#[derive(Clone, Copy)]
pub enum SharedLock {
    Whole,
    /// A length of 0 reaches to the end.
    Range {
        is_the_processes: bool,
        start: u64,
        length: u64,
    },
}

pub fn open(path: &CStr, flags: usize) -> Result<Fd, Failure> {
    let given = [CURRENT_FOLDER, address(path), flags | CLOSE_ON_EXEC];
    Fd::made_by(("open", [257, 56]), given)
}

pub fn close(descriptor: i32) {
    attempt(("close", [3, 57]), [descriptor as usize]);
}

pub fn read(descriptor: i32, buffer: &mut [u8]) -> Result<usize, Failure> {
    let given = [descriptor as usize, place(buffer), buffer.len()];
    call(("read", [0, 63]), given)
}

pub fn read_folder(descriptor: i32, buffer: &mut [u8]) -> Result<usize, Failure> {
    let given = [descriptor as usize, place(buffer), buffer.len()];
    call(("getdents", [217, 61]), given)
}

pub fn read_link<'a>(path: &CStr, buffer: &'a mut [u8]) -> Result<&'a [u8], Failure> {
    let given = [CURRENT_FOLDER, address(path), place(buffer), buffer.len()];
    let length = call(("readlink", [267, 78]), given)?;
    Ok(&buffer[..length])
}

pub fn write(descriptor: i32, bytes: &[u8]) -> Result<usize, Failure> {
    call(WRITE, [descriptor as usize, address(bytes), bytes.len()])
}

/// A few words for a reader that may have gone.
pub fn tell(descriptor: i32, bytes: &[u8]) {
    attempt(WRITE, [descriptor as usize, address(bytes), bytes.len()]);
}

pub fn send_file(from: i32, to: i32) -> Result<usize, Failure> {
    let given = [to as usize, from as usize, 0, 1 << 30];
    call(("sendfile", [40, 71]), given)
}

pub fn position(descriptor: i32) -> Result<usize, Failure> {
    const FROM_HERE: usize = 1;
    call(LSEEK, [descriptor as usize, 0, FROM_HERE])
}

pub fn seek(descriptor: i32, position: usize) -> Result<(), Failure> {
    call(LSEEK, [descriptor as usize, position, 0]).map(drop)
}

pub fn status(descriptor: i32) -> Result<Status, Failure> {
    #[repr(C)]
    #[derive(Default)]
    struct Statx {
        _head: [u32; 4],
        links: u32,
        _owner: [u32; 2],
        mode: u16,
        inode: u64,
        size: u64,
        _between: [u64; 6],
        changed: [u64; 2],
        _modified_and_special: [u64; 3],
        device: u64,
        _rest: [u64; 14],
    }
    const OF_DESCRIPTOR: usize = 0x1000;
    const BASICS: usize = 0x7ff;
    let mut found = Statx::default();
    let given = [
        descriptor as usize,
        address(c""),
        OF_DESCRIPTOR,
        BASICS,
        place(&mut found),
    ];
    call(("statx", [332, 291]), given)?;
    Ok(Status {
        kind: match found.mode >> 12 {
            0o01 => FileType::Pipe,
            0o04 => FileType::Folder,
            0o10 => FileType::Regular,
            0o14 => FileType::Socket,
            _ => FileType::Other,
        },
        file: (found.device, found.inode),
        links: found.links,
        size: found.size,
        changed: nanoseconds(found.changed),
    })
}

fn control(descriptor: i32, command: usize, argument: usize) -> Result<usize, Failure> {
    call(FCNTL, [descriptor as usize, command, argument])
}

pub fn closes_on_exec(descriptor: i32) -> Result<bool, Failure> {
    const F_GETFD: usize = 1;
    control(descriptor, F_GETFD, 0).map(|flag| flag != 0)
}

pub fn flags(descriptor: i32) -> Result<usize, Failure> {
    const F_GETFL: usize = 3;
    control(descriptor, F_GETFL, 0)
}

pub fn set_flags(descriptor: i32, flags: usize) -> Result<(), Failure> {
    const F_SETFL: usize = 4;
    control(descriptor, F_SETFL, flags).map(drop)
}

pub fn duplicate(descriptor: i32) -> Result<Fd, Failure> {
    const F_DUPFD_CLOEXEC: usize = 1030;
    Fd::made_by(FCNTL, [descriptor as usize, F_DUPFD_CLOEXEC, 0])
}

pub fn put_at(descriptor: i32, number: i32, closes_on_exec: bool) -> Result<(), Failure> {
    const F_SETFD: usize = 2;
    if descriptor == number {
        return control(number, F_SETFD, closes_on_exec.into()).map(drop);
    }
    let flags = if closes_on_exec { CLOSE_ON_EXEC } else { 0 };
    call(
        ("dup", [292, 24]),
        [descriptor as usize, number as usize, flags],
    )
    .map(drop)
}

pub fn lock(descriptor: i32, lock: SharedLock) -> Result<(), Failure> {
    const SHARED_AT_ONCE: usize = 1 | 4;
    const F_SETLK: usize = 6;
    const F_OFD_SETLK: usize = 37;
    match lock {
        SharedLock::Whole => call(("flock", [73, 32]), [descriptor as usize, SHARED_AT_ONCE]),
        SharedLock::Range {
            is_the_processes,
            start,
            length,
        } => {
            let command = if is_the_processes {
                F_SETLK
            } else {
                F_OFD_SETLK
            };
            // The zeros mean a read lock, from the start of the file.
            control(descriptor, command, address(&[0, start, length, 0]))
        }
    }
    .map(drop)
}

/// The read end comes first.
pub fn pipe() -> Result<[Fd; 2], Failure> {
    let mut ends = [0i32; 2];
    call(("pipe", [293, 59]), [place(&mut ends), CLOSE_ON_EXEC])?;
    Ok(ends.map(Fd))
}

pub fn pipe_size(pipe: i32) -> Result<usize, Failure> {
    const F_GETPIPE_SZ: usize = 1032;
    control(pipe, F_GETPIPE_SZ, 0)
}

pub fn set_pipe_size(pipe: i32, size: usize) -> Result<(), Failure> {
    const F_SETPIPE_SZ: usize = 1031;
    control(pipe, F_SETPIPE_SZ, size).map(drop)
}

/// From one pipe to another, and without taking it from the first.
pub fn copy_unread(from: i32, to: i32, most: usize) -> Result<usize, Failure> {
    const AT_ONCE: usize = 2;
    call(
        ("tee", [276, 77]),
        [from as usize, to as usize, most, AT_ONCE],
    )
}
