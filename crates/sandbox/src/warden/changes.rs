//! Hears of names that come and go in folders.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::inotify::{self, ReadFlags, WatchFlags};
use rustix::io::Errno;

/// Watches are shared with the user's editors, so only this many go to folders that as yet hold
/// nothing protected.
const MAX_SPARE_WATCHES: usize = 1000;

pub enum Change {
    Made {
        path: PathBuf,
        is_folder: bool,
    },
    MovedIn {
        path: PathBuf,
        is_folder: bool,
    },
    Gone(PathBuf),
    Written(PathBuf),
    /// No input of the session was running from here on.
    Idle,
    /// Changes came faster than they were read.
    Overflow,
}

pub struct Changes {
    queue: OwnedFd,
    folders: HashMap<i32, PathBuf>,
}

impl Changes {
    pub fn new(queue: OwnedFd) -> Self {
        Self {
            queue,
            folders: HashMap::new(),
        }
    }

    pub fn queue(&self) -> BorrowedFd<'_> {
        self.queue.as_fd()
    }

    /// For a folder on which a protection depends.
    pub fn watch(&mut self, folder: &Path, hears_writes: bool) -> io::Result<()> {
        let mut more = WatchFlags::empty();
        more.set(WatchFlags::CLOSE_WRITE, hears_writes);
        match self.add(folder, more) {
            Err(Errno::NOSPC | Errno::NOMEM) => Err(io::Error::other(format!(
                "its sandbox could not watch {}. Raise fs.inotify.max_user_watches",
                folder.display()
            ))),
            // One that is missing is seen from its parent. One that we cannot read is not ours.
            _ => Ok(()),
        }
    }

    /// For a folder in which something to protect may yet be made.
    pub fn watch_if_spare(&mut self, folder: &Path) {
        if self.folders.len() < MAX_SPARE_WATCHES {
            // Nothing that is protected depends on it.
            let _ = self.add(folder, WatchFlags::empty());
        }
    }

    fn add(&mut self, folder: &Path, more: WatchFlags) -> Result<(), Errno> {
        let events = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
        let rules = WatchFlags::ONLYDIR | WatchFlags::DONT_FOLLOW | WatchFlags::MASK_ADD;
        let watch = inotify::add_watch(&self.queue, folder, events | rules | more)?;
        self.folders.insert(watch, folder.into());
        Ok(())
    }

    /// All that has happened up to now, in order.
    pub fn take(&mut self) -> io::Result<Vec<Change>> {
        // A program that makes files without pause must not keep us here.
        let mut buffer = match rustix::io::ioctl_fionread(&self.queue)? {
            0 => return Ok(Vec::new()),
            waiting => vec![MaybeUninit::uninit(); waiting as usize + size_of::<u64>()],
        };
        let mut reader = inotify::Reader::new(&self.queue, &mut buffer);
        let mut changes = Vec::new();
        loop {
            changes.extend(interpret(&reader.next()?, &mut self.folders));
            if reader.is_buffer_empty() {
                return Ok(changes);
            }
        }
    }
}

fn interpret(event: &inotify::Event, folders: &mut HashMap<i32, PathBuf>) -> Option<Change> {
    let kind = event.events();
    if kind.contains(ReadFlags::QUEUE_OVERFLOW) {
        return Some(Change::Overflow);
    }
    if kind.contains(ReadFlags::IGNORED) {
        return folders
            .remove(&event.wd())
            .is_none()
            .then_some(Change::Idle);
    }
    let name = OsStr::from_bytes(event.file_name()?.to_bytes());
    let path = folders.get(&event.wd())?.join(name);
    let is_folder = kind.contains(ReadFlags::ISDIR);
    Some(if kind.contains(ReadFlags::CREATE) {
        Change::Made { path, is_folder }
    } else if kind.contains(ReadFlags::MOVED_TO) {
        Change::MovedIn { path, is_folder }
    } else if kind.contains(ReadFlags::CLOSE_WRITE) {
        Change::Written(path)
    } else {
        Change::Gone(path)
    })
}
