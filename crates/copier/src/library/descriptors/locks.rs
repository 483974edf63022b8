//! Locks on files. A fork takes shared ones again, as one more reader. Any other lock refuses a
//! copy, since two processes cannot hold it, and a checkpoint could never let it go.

use crate::library::failure::Failure;
use crate::library::order::Purpose;
use crate::library::procfs;
use crate::library::raw::calls::{self, SharedLock};
use crate::library::raw::list::List;
use crate::library::text::{Text, number, words};

pub struct Locks(List<(i32, SharedLock)>);

impl Locks {
    pub fn new() -> Result<Self, Failure> {
        List::new("locks").map(Self)
    }

    pub fn note(&mut self, descriptor: i32, purpose: Purpose) -> Result<(), Failure> {
        procfs::for_each_fact(descriptor, "lock:", |line| {
            let lock = parse(line).filter(|_| purpose == Purpose::Fork);
            self.0
                .push((descriptor, lock.ok_or(Failure::Locked(descriptor))?))
        })
    }

    /// This comes last, as closing any descriptor of a file ends the process's locks on it.
    pub fn take_again(&self, report: &mut Text<'_>) -> Result<(), Failure> {
        for (descriptor, lock) in self.0.iter() {
            match calls::lock(*descriptor, *lock) {
                // The fork does not have that file open.
                Err(failure) if failure.is(calls::BAD_DESCRIPTOR) => {}
                Err(_) => return Err(Failure::Locked(*descriptor)),
                Ok(()) => report.add(format_args!("locked {descriptor}\n")),
            }
        }
        Ok(())
    }
}

/// Such as `1: POSIX ADVISORY READ 412 08:01:77 128 EOF`.
fn parse(line: &[u8]) -> Option<SharedLock> {
    let mut fields = words(line);
    let kind = fields.nth(1)?;
    if fields.nth(1)? != b"READ" {
        return None;
    }
    let start = number(fields.nth(2)?, 10)?;
    let length = number(fields.next()?, 10).map_or(0, |last| last + 1 - start);
    match kind {
        b"FLOCK" => Some(SharedLock::Whole),
        b"POSIX" | b"OFDLCK" => Some(SharedLock::Range {
            is_the_processes: kind == b"POSIX",
            start,
            length,
        }),
        _ => None,
    }
}
