//! Shared memory and files that have no name. They are part of the process's state, so a clone gets
//! copies of them.

use super::failure::Failure;
use super::procfs;
use super::raw::calls::{self, Mapping, flags};
use super::raw::list::List;
use super::request::Request;
use super::text::{hash, number, words};

const MOST_BYTES: u64 = 2 << 30;

#[derive(Clone, Copy)]
struct Nameless {
    identity: u64,
    size: u64,
    /// Without one, its content is read through its mappings.
    descriptor: Option<i32>,
    copy: Option<i32>,
}

pub struct SharedMemory {
    files: List<Nameless>,
    mappings: List<(u64, Mapping)>,
}

/// The list of mappings and the list of descriptors can disagree on a file's device.
pub fn identity(inode: u64, path: &[u8]) -> u64 {
    hash(inode, path)
}

impl SharedMemory {
    pub fn new() -> Result<Self, Failure> {
        Ok(Self {
            files: List::new("files without a name")?,
            mappings: List::new("shared mappings")?,
        })
    }

    /// For one that can be written.
    pub fn add(
        &mut self,
        identity: u64,
        size: u64,
        descriptor: Option<i32>,
    ) -> Result<(), Failure> {
        let known = self.files.iter_mut().find(|file| file.identity == identity);
        match known {
            Some(file) if file.descriptor.is_none() => file.size = file.size.max(size),
            Some(_) => {}
            None => self.files.push(Nameless {
                identity,
                size,
                descriptor,
                copy: None,
            })?,
        }
        Ok(())
    }

    /// After the descriptors have been added.
    pub fn survey(&mut self, request: &Request<'_>) -> Result<(), Failure> {
        procfs::for_each_line(c"/proc/self/maps", |line| {
            let found = line.ends_with(b" (deleted)").then(|| parse(line));
            match found.flatten() {
                Some((inode, identity, mapping)) if !request.is_named(inode) => {
                    if mapping.protection & flags::PROTECT_WRITE != 0 {
                        self.add(identity, mapping.offset + mapping.length as u64, None)?;
                    }
                    self.mappings.push((identity, mapping))
                }
                _ => Ok(()),
            }
        })?;
        if self.files.iter().map(|file| file.size).sum::<u64>() > MOST_BYTES {
            return Err(Failure::TooMuchSharedMemory);
        }
        Ok(())
    }

    pub fn separate(&mut self) -> Result<(), Failure> {
        for file in self.files.iter_mut() {
            let copy = calls::memory_file(file.size)?;
            if let Some(descriptor) = file.descriptor {
                let old = calls::open(procfs::link_of(descriptor).as_c_str(), flags::READ_ONLY)?;
                while calls::send_file(old.number(), copy.number())? > 0 {}
            }
            let is_its = |(identity, _): &&(u64, Mapping)| *identity == file.identity;
            let mappings = self.mappings.iter().filter(is_its);
            for (_, mapping) in mappings.clone().filter(|_| file.descriptor.is_none()) {
                mapping.save_to(&copy)?;
            }
            for (_, mapping) in mappings {
                mapping.move_onto(&copy)?;
            }
            file.copy = Some(copy.keep());
        }
        Ok(())
    }

    pub fn copy_of(&self, identity: u64) -> Option<i32> {
        self.files
            .iter()
            .find(|file| file.identity == identity)?
            .copy
    }

    pub fn close_copies(&mut self) {
        let copies = self.files.iter_mut().filter_map(|file| file.copy.take());
        copies.for_each(calls::close);
    }
}

/// A line of `maps`, if it is of a shared mapping: its inode, its file's identity and its place.
fn parse(line: &[u8]) -> Option<(u64, u64, Mapping)> {
    let mut fields = words(line);
    let mut range = fields.next()?.split(|byte| *byte == b'-');
    let start = number(range.next()?, 16)? as usize;
    let end = number(range.next()?, 16)? as usize;
    let [read, write, execute, b's'] = *fields.next()? else {
        return None;
    };
    let offset = number(fields.next()?, 16)?;
    let inode = number(fields.nth(1)?, 10)?;
    let path = &line[line.iter().position(|byte| *byte == b'/')?..];
    let bit = |letter: u8, place: u32| usize::from(letter != b'-') << place;
    let mapping = Mapping {
        start,
        length: end - start,
        protection: bit(read, 0) | bit(write, 1) | bit(execute, 2),
        offset,
    };
    Some((inode, identity(inode, path), mapping))
}
