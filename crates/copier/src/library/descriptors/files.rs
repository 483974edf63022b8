//! Open files. One that is open for writing is never used as if another process had not written it.

use super::Replacement;
use super::survey::Descriptor;
use crate::library::failure::Failure;
use crate::library::memory::{self, SharedMemory};
use crate::library::order::Purpose;
use crate::library::procfs;
use crate::library::raw::calls::{self, Fd, Status, flags};
use crate::library::request::Request;

/// The clock that stamps files ticks at least this often.
const LONGEST_TICK_MS: usize = 10;

#[derive(Clone, Copy)]
pub struct File {
    /// Its identity, if it has been deleted or never had a name.
    nameless: Option<u64>,
    /// Its time of change and its size, if its writer relies on being the only one.
    stamp: Option<(u64, u64)>,
}

impl File {
    pub fn survey(
        found: &Descriptor,
        status: &Status,
        path: &[u8],
        request: &Request<'_>,
        memory: &mut SharedMemory,
    ) -> Result<Self, Failure> {
        let writes = found.access() != flags::READ_ONLY;
        let nameless = (status.links == 0).then(|| memory::identity(status.file.1, path));
        if let Some(identity) = nameless.filter(|_| writes) {
            memory.add(identity, status.size, Some(found.number))?;
        }
        let is_only_writer = writes
            && nameless.is_none()
            && (found.flags & flags::APPEND == 0 || request.is_one_stream(found.number))
            && !request.expects_changes(found.number);
        Ok(Self {
            nameless,
            stamp: is_only_writer.then_some((status.changed, status.size)),
        })
    }

    /// Two writes within one tick of the clock leave the same stamp.
    pub fn wait_until_a_change_would_show(&self) {
        let Some((changed, _)) = self.stamp else {
            return;
        };
        for _ in (0..LONGEST_TICK_MS).take_while(|_| calls::time_of_files() <= changed) {
            calls::sleep(1_000_000);
        }
    }

    pub fn reopen(
        &self,
        old: &Descriptor,
        purpose: Purpose,
        memory: &SharedMemory,
    ) -> Result<Replacement, Failure> {
        let now = calls::status(old.number)?;
        let must_close = self.stamp.is_some_and(|stamp| match purpose {
            Purpose::Checkpoint => false,
            Purpose::Rollback => stamp != (now.changed, now.size),
            Purpose::Fork => true,
        });
        let copy = self.nameless.and_then(|identity| memory.copy_of(identity));
        let reopened = (!must_close).then(|| open_like(old, copy.unwrap_or(old.number)));
        match reopened {
            Some(Ok(new)) => Ok(Replacement::Like(new)),
            Some(Err(failure)) if failure.is(calls::TOO_MANY_FILES) => Err(failure),
            // Its number stays taken, and each use of it fails.
            Some(Err(_)) | None => Ok(Replacement::Lesser(
                calls::open(c"/dev/null", flags::PATH_ONLY)?,
                "closed",
            )),
        }
    }
}

fn open_like(old: &Descriptor, source: i32) -> Result<Fd, Failure> {
    let path = procfs::link_of(source);
    let new = calls::open(path.as_c_str(), old.flags & flags::OF_REOPENING)?;
    if let Ok(position @ 1..) = calls::position(old.number) {
        calls::seek(new.number(), position)?;
    }
    Ok(new)
}
