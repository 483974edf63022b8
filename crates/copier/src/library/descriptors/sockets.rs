//! Sockets. A pair within this process is copied, a port goes to a rollback but not to a fork, and
//! a connection is cut.

use super::Replacement;
use super::survey::Kind;
use crate::library::failure::Failure;
use crate::library::order::Purpose;
use crate::library::raw::calls::{self, Address, Directions, Fd, socket};

/// The worker that held a port may still be giving back its memory.
const TIME_TO_FREE_PORT_NS: u64 = 3_000_000_000;
/// More than a pair takes in one message, unless it was given a larger buffer.
const LARGEST_MESSAGE: usize = 1 << 18;
const COPIED_OPTIONS: [socket::Setting; 6] = [
    socket::REUSE_ADDRESS,
    socket::REUSE_PORT,
    socket::BROADCAST,
    socket::KEEP_ALIVE,
    socket::ONLY_IPV6,
    socket::NO_DELAY,
];

#[derive(Clone, Copy)]
pub struct Unconnected {
    address: Address,
    listens: bool,
}

pub fn classify(number: i32) -> Result<Kind, Failure> {
    let listens = calls::option(number, socket::LISTENS)? != 0;
    let is_stream = calls::option(number, socket::TYPE)? == socket::STREAM;
    let family = calls::option(number, socket::FAMILY)?;
    Ok(match (family, calls::peer_address(number).ok()) {
        (socket::UNIX, Some(peer)) => {
            // The ends of a pair can be matched only once one of them has a name.
            if peer.is_unnamed() && calls::own_address(number)?.is_unnamed() {
                calls::bind(number, &Address::any_unix_name())?;
            }
            Kind::UnixConnection {
                name: calls::own_address(number)?.automatic_name(),
                peer: peer.automatic_name(),
            }
        }
        (socket::UNIX, None) if listens => Kind::UnixListener,
        (socket::IPV4 | socket::IPV6, Some(_)) if is_stream => Kind::TcpConnection,
        (socket::IPV4 | socket::IPV6, None) => Kind::Unconnected(Unconnected {
            address: calls::own_address(number)?,
            listens,
        }),
        _ => Kind::Shared,
    })
}

impl Unconnected {
    pub fn copy(&self, old: i32, purpose: Purpose) -> Result<Replacement, Failure> {
        if purpose == Purpose::Fork && self.listens {
            return deaf();
        }
        let [family, kind, protocol] = [socket::FAMILY, socket::TYPE, socket::PROTOCOL];
        let of_old = |option| calls::option(old, option);
        let new = calls::socket(of_old(family)?, of_old(kind)?, of_old(protocol)?)?;
        for option in COPIED_OPTIONS {
            // Each kind of socket has only some of them.
            if let Ok(value) = of_old(option) {
                calls::set_option(new.number(), option, value)?;
            }
        }
        if purpose == Purpose::Rollback && self.address.has_port() && self.bind(&new).is_err() {
            return deaf();
        }
        Ok(Replacement::Like(new))
    }

    fn bind(&self, new: &Fd) -> Result<(), Failure> {
        if self.listens {
            calls::set_option(new.number(), socket::REUSE_ADDRESS, 1)?;
        }
        let deadline = calls::now() + TIME_TO_FREE_PORT_NS;
        while let Err(failure) = calls::bind(new.number(), &self.address) {
            if !failure.is(calls::ADDRESS_IN_USE) || calls::now() > deadline {
                return Err(failure);
            }
            calls::sleep(1_000_000);
        }
        if self.listens {
            calls::listen(new.number())?;
        }
        Ok(())
    }
}

/// In place of a listener: a socket on which nothing ever arrives.
pub fn deaf() -> Result<Replacement, Failure> {
    let new = calls::socket(socket::IPV4, socket::DATAGRAMS, 0)?;
    Ok(Replacement::Lesser(new, "deaf"))
}

/// In place of a connection: a socket whose peer has gone.
pub fn dead_end() -> Result<Fd, Failure> {
    calls::socket_pair(socket::STREAM).map(|[one, _]| one)
}

/// The same, for code that expects addresses. It is connected to itself, and stays so, because it
/// drops every packet, and so never hears its own goodbye.
pub fn dead_end_of_tcp() -> Result<Fd, Failure> {
    let new = calls::socket(socket::IPV4, socket::STREAM, 0)?;
    calls::bind(new.number(), &Address::loopback())?;
    calls::connect(new.number(), &calls::own_address(new.number())?)?;
    calls::set_option(new.number(), socket::LEAST_HOPS_LEFT, u8::MAX.into())?;
    calls::shut_down(new.number(), Directions::Both)?;
    Ok(new)
}

/// A new pair with the same unread messages.
pub fn copy_pair(old: [i32; 2]) -> Result<[Fd; 2], Failure> {
    let new = calls::socket_pair(calls::option(old[0], socket::TYPE)?)?;
    for (reader, writer) in old.into_iter().zip(new.iter().rev()) {
        // Many small messages take more room than their bytes do.
        calls::set_option(writer.number(), socket::SEND_BUFFER, i32::MAX / 2)?;
        // With an offset, each look goes on from the last, and takes nothing away.
        calls::set_option(reader, socket::PEEK_OFFSET, 0)?;
        let copied = copy_unread(reader, writer);
        calls::set_option(reader, socket::PEEK_OFFSET, -1)?;
        copied?;
    }
    Ok(new)
}

fn copy_unread(reader: i32, writer: &Fd) -> Result<(), Failure> {
    let mut buffer = [0; LARGEST_MESSAGE];
    loop {
        match calls::peek(reader, &mut buffer) {
            Ok(0) => return calls::shut_down(writer.number(), Directions::Writing),
            Ok(length) => calls::send_now(writer.number(), &buffer[..length])?,
            Err(failure) if failure.is(calls::WOULD_BLOCK) => return Ok(()),
            Err(failure) => return Err(failure),
        }
    }
}
