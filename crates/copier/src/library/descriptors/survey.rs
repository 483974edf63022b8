//! Finds out what each descriptor is.

use super::files::File;
use super::sockets::{self, Unconnected};
use crate::library::failure::Failure;
use crate::library::memory::SharedMemory;
use crate::library::order::{CHANNELS, Order};
use crate::library::procfs;
use crate::library::raw::calls::{self, Fd, FileType, Status, flags};
use crate::library::raw::list::List;
use crate::library::request::Request;

#[derive(Clone, Copy)]
pub struct Descriptor {
    pub number: i32,
    pub flags: usize,
    pub closes_on_exec: bool,
    pub kind: Kind,
    file: (u64, u64),
}

#[derive(Clone, Copy)]
pub enum Kind {
    /// It has no state that matters, as `/dev/null` has none.
    Shared,
    /// A duplicate of that descriptor.
    Twin(i32),
    Output,
    Channel,
    File(File),
    /// The read end of a pipe within this process, with the other's place in the list.
    Pipe {
        write_end: usize,
    },
    SocketPair {
        other_end: usize,
    },
    /// The second of one of those two.
    OtherEnd,
    /// These four lead to another process.
    PipeEnd,
    UnixConnection {
        name: Option<u64>,
        peer: Option<u64>,
    },
    TcpConnection,
    Terminal,
    Unconnected(Unconnected),
    UnixListener,
    /// eventfd, timerfd, epoll and inotify.
    Counter,
    Timer,
    Poll,
    Watches,
}

impl Descriptor {
    pub fn access(&self) -> usize {
        self.flags & flags::ACCESS
    }

    pub fn replace_by(&self, new: &Fd) -> Result<(), Failure> {
        if self.flags & flags::NON_BLOCKING != 0 && !matches!(self.kind, Kind::File(_)) {
            calls::set_flags(new.number(), flags::NON_BLOCKING)?;
        }
        calls::put_at(new.number(), self.number, self.closes_on_exec)
    }

    /// A flag that is changed through a descriptor shows through its duplicates alone.
    fn is_duplicate_of(&self, other: &Self, kind: FileType) -> bool {
        if self.file != other.file || self.flags != other.flags {
            return false;
        }
        if matches!(kind, FileType::Pipe | FileType::Socket) {
            return true;
        }
        let changed = self.flags ^ flags::NON_BLOCKING;
        let shows = calls::set_flags(self.number, changed).is_ok()
            && calls::flags(other.number).is_ok_and(|flags| flags == changed);
        calls::set_flags(self.number, self.flags).is_ok() && shows
    }
}

pub fn take(
    request: &Request<'_>,
    order: &Order,
    memory: &mut SharedMemory,
) -> Result<List<Descriptor>, Failure> {
    let mut all: List<Descriptor> = List::new("open files")?;
    let output = calls::status(request.output())?.file;
    procfs::for_each_descriptor(|number| {
        if order.all().contains(&number) {
            return Ok(());
        }
        let status = calls::status(number)?;
        let mut found = Descriptor {
            number,
            flags: calls::flags(number)?,
            closes_on_exec: calls::closes_on_exec(number)?,
            kind: Kind::Shared,
            file: status.file,
        };
        let is_twin = |first: &&Descriptor| {
            !matches!(first.kind, Kind::Shared) && found.is_duplicate_of(first, status.kind)
        };
        found.kind = if CHANNELS.contains(&number) {
            Kind::Channel
        } else if status.file == output {
            Kind::Output
        } else if let Some(first) = all.iter().find(is_twin) {
            Kind::Twin(first.number)
        } else {
            classify(&found, &status, request, memory)?
        };
        all.push(found)
    })?;
    for place in 0..all.len() {
        find_other_end(&mut all, place);
    }
    Ok(all)
}

fn classify(
    found: &Descriptor,
    status: &Status,
    request: &Request<'_>,
    memory: &mut SharedMemory,
) -> Result<Kind, Failure> {
    if found.flags & flags::PATH_ONLY != 0 {
        return Ok(Kind::Shared);
    }
    let mut buffer = [0; 4096];
    let target = calls::read_link(procfs::link_of(found.number).as_c_str(), &mut buffer)?;
    Ok(match (target, status.kind) {
        (b"anon_inode:[eventfd]", _) => Kind::Counter,
        (b"anon_inode:[timerfd]", _) => Kind::Timer,
        (b"anon_inode:[eventpoll]", _) => Kind::Poll,
        (b"anon_inode:inotify", _) => Kind::Watches,
        (b"/dev/ptmx" | b"/dev/pts/ptmx", _) => Kind::Terminal,
        ([b'/', ..], FileType::Regular | FileType::Folder) => {
            Kind::File(File::survey(found, status, target, request, memory)?)
        }
        (_, FileType::Pipe) => Kind::PipeEnd,
        (_, FileType::Socket) => sockets::classify(found.number)?,
        _ => Kind::Shared,
    })
}

fn find_other_end(all: &mut [Descriptor], place: usize) {
    let one = all[place];
    let (other, kind) = match one.kind {
        Kind::PipeEnd if one.access() == flags::READ_ONLY => {
            let is_other = |other: &Descriptor| {
                matches!(other.kind, Kind::PipeEnd)
                    && other.file == one.file
                    && other.access() != flags::READ_ONLY
            };
            let Some(write_end) = all.iter().position(is_other) else {
                return;
            };
            (write_end, Kind::Pipe { write_end })
        }
        Kind::UnixConnection { name, .. } if name.is_some() => {
            let is_other = |other: &Descriptor| match other.kind {
                Kind::UnixConnection { peer, .. } => peer == name,
                _ => false,
            };
            let Some(other_end) = all.iter().position(is_other) else {
                return;
            };
            (other_end, Kind::SocketPair { other_end })
        }
        _ => return,
    };
    all[place].kind = kind;
    all[other].kind = Kind::OtherEnd;
}
