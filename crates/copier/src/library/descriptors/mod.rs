//! Gives a clone descriptors of its own, in the state of those that it shares with the original.

mod events;
mod files;
mod locks;
mod pipes;
mod sockets;
mod survey;

use locks::Locks;
use survey::{Descriptor, Kind};

use super::failure::Failure;
use super::memory::SharedMemory;
use super::order::{Order, Purpose};
use super::raw::calls::{self, Fd};
use super::raw::list::List;
use super::request::Request;
use super::text::Text;

pub struct Descriptors {
    all: List<Descriptor>,
    locks: Locks,
}

/// What takes a descriptor's place.
enum Replacement {
    None,
    Like(Fd),
    /// It cannot do what the old one did. The worker is told so, under this word.
    Lesser(Fd, &'static str),
}

impl Descriptors {
    pub fn survey(
        request: &Request<'_>,
        order: &Order,
        memory: &mut SharedMemory,
    ) -> Result<Self, Failure> {
        let all = survey::take(request, order, memory)?;
        let mut locks = Locks::new()?;
        for descriptor in all.iter() {
            if let Kind::File(file) = descriptor.kind {
                locks.note(descriptor.number, order.purpose())?;
                if order.purpose() == Purpose::Checkpoint {
                    file.wait_until_a_change_would_show();
                }
            }
        }
        Ok(Self { all, locks })
    }

    pub fn separate(
        &self,
        request: &Request<'_>,
        order: &Order,
        memory: &SharedMemory,
        report: &mut Text<'_>,
    ) -> Result<(), Failure> {
        let is_kept = |number| request.is_kept(number) && order.purpose() != Purpose::Fork;
        for old in self.all.iter().filter(|old| !is_kept(old.number)) {
            match self.replacement(old, order, memory)? {
                Replacement::None => {}
                Replacement::Like(new) => old.replace_by(&new)?,
                Replacement::Lesser(new, loss) => {
                    old.replace_by(&new)?;
                    report.add(format_args!("{loss} {}\n", old.number));
                }
            }
        }
        // Last come those that refer to other descriptors.
        let twins = || {
            self.all.iter().try_for_each(|old| match old.kind {
                Kind::Twin(first) => calls::put_at(first, old.number, old.closes_on_exec),
                _ => Ok(()),
            })
        };
        twins()?;
        events::renew_polls(&self.all, twins)?;
        self.locks.take_again(report)
    }

    fn replacement(
        &self,
        old: &Descriptor,
        order: &Order,
        memory: &SharedMemory,
    ) -> Result<Replacement, Failure> {
        let purpose = order.purpose();
        let ordered = |new: Option<i32>| new.map(calls::duplicate).transpose();
        Ok(match old.kind {
            Kind::Shared | Kind::Twin(_) | Kind::OtherEnd | Kind::Poll => Replacement::None,
            Kind::Output => ordered(order.output())?.map_or(Replacement::None, Replacement::Like),
            Kind::Channel => match ordered(order.channel(old.number))? {
                Some(new) => Replacement::Like(new),
                None => Replacement::Like(sockets::dead_end()?),
            },
            Kind::File(file) => file.reopen(old, purpose, memory)?,
            Kind::Pipe { write_end } => {
                let [read, write] = pipes::copy(old.number)?;
                self.all[write_end].replace_by(&write)?;
                Replacement::Like(read)
            }
            Kind::SocketPair { other_end } => {
                let other = &self.all[other_end];
                let [new, others] = sockets::copy_pair([old.number, other.number])?;
                other.replace_by(&others)?;
                Replacement::Like(new)
            }
            // A checkpoint never looks at it.
            Kind::TcpConnection if purpose != Purpose::Checkpoint => {
                Replacement::Lesser(sockets::dead_end_of_tcp()?, "cut")
            }
            Kind::PipeEnd | Kind::UnixConnection { .. } | Kind::TcpConnection | Kind::Terminal => {
                Replacement::Lesser(sockets::dead_end()?, "cut")
            }
            Kind::Unconnected(socket) => socket.copy(old.number, purpose)?,
            Kind::UnixListener if purpose == Purpose::Fork => sockets::deaf()?,
            Kind::Watches if purpose == Purpose::Fork => {
                Replacement::Lesser(calls::file_watches()?, "cut")
            }
            Kind::UnixListener | Kind::Watches => Replacement::None,
            Kind::Counter => Replacement::Like(events::copy_counter(old.number)?),
            Kind::Timer => Replacement::Like(events::copy_timer(old.number)?),
        })
    }
}
