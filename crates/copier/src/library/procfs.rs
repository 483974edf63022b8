//! Reads `/proc/self`.

use core::ffi::CStr;

use super::failure::Failure;
use super::raw::calls::{self, Fd, flags};
use super::text::{Name, number, words};

/// More than a line with the longest path.
const BUFFER: usize = 8192;
/// Where a directory entry has its length, and where its name.
const ENTRY_LENGTH: usize = 16;
const ENTRY_NAME: usize = 19;

pub fn for_each_line(
    path: &CStr,
    mut take: impl FnMut(&[u8]) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let file = calls::open(path, flags::READ_ONLY)?;
    let mut buffer = [0; BUFFER];
    let mut filled = 0;
    loop {
        let count = calls::read(file.number(), &mut buffer[filled..])?;
        if count == 0 {
            return Ok(());
        }
        filled += count;
        let mut start = 0;
        while let Some(length) = buffer[start..filled].iter().position(|byte| *byte == b'\n') {
            take(&buffer[start..start + length])?;
            start += length + 1;
        }
        buffer.copy_within(start..filled, 0);
        filled -= start;
    }
}

/// The entries that are numbers.
pub fn for_each_entry(
    folder: &Fd,
    mut take: impl FnMut(i32) -> Result<(), Failure>,
) -> Result<(), Failure> {
    calls::seek(folder.number(), 0)?;
    let mut buffer = [0; BUFFER];
    loop {
        let count = calls::read_folder(folder.number(), &mut buffer)?;
        let mut entries = &buffer[..count];
        if entries.is_empty() {
            return Ok(());
        }
        while !entries.is_empty() {
            let name = CStr::from_bytes_until_nul(&entries[ENTRY_NAME..]).unwrap_or_default();
            if let Some(found) = number(name.to_bytes(), 10) {
                take(found as i32)?;
            }
            let length = u16::from_ne_bytes([entries[ENTRY_LENGTH], entries[ENTRY_LENGTH + 1]]);
            entries = &entries[length.into()..];
        }
    }
}

pub fn for_each_descriptor(
    mut take: impl FnMut(i32) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let folder = calls::open(c"/proc/self/fd", flags::READ_ONLY)?;
    for_each_entry(&folder, |found| {
        if found == folder.number() {
            return Ok(());
        }
        take(found)
    })
}

pub fn link_of(descriptor: i32) -> Name {
    Name::new(format_args!("/proc/self/fd/{descriptor}"))
}

/// Hands over the rest of each line of a descriptor's `fdinfo` that starts with `name`.
pub fn for_each_fact(
    descriptor: i32,
    name: &str,
    mut take: impl FnMut(&[u8]) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let path = Name::new(format_args!("/proc/self/fdinfo/{descriptor}"));
    for_each_line(path.as_c_str(), |line| {
        line.strip_prefix(name.as_bytes()).map_or(Ok(()), &mut take)
    })
}

/// 0 if the kernel does not give it.
pub fn fact(descriptor: i32, name: &str, radix: u32) -> Result<u64, Failure> {
    let mut value = 0;
    for_each_fact(descriptor, name, |rest| {
        value = first_number(rest, radix);
        Ok(())
    })?;
    Ok(value)
}

/// In KiB, and without the main stack, which grows as it is used.
pub fn mapped_memory() -> Result<u64, Failure> {
    let (mut all, mut stack) = (0, 0);
    for_each_line(c"/proc/self/status", |line| {
        if let Some(rest) = line.strip_prefix(b"VmSize:") {
            all = first_number(rest, 10);
        } else if let Some(rest) = line.strip_prefix(b"VmStk:") {
            stack = first_number(rest, 10);
        }
        Ok(())
    })?;
    Ok(all.saturating_sub(stack))
}

fn first_number(line: &[u8], radix: u32) -> u64 {
    let word = words(line).next();
    word.and_then(|word| number(word, radix)).unwrap_or(0)
}
