//! Sockets.

use super::{Call, Fd, INTERRUPTED, address, call, place};
use crate::library::failure::Failure;

const AT_ONCE: usize = 0x40;

pub mod socket {
    pub const UNIX: i32 = 1;
    pub const IPV4: i32 = 2;
    pub const IPV6: i32 = 10;
    pub const STREAM: i32 = 1;
    pub const DATAGRAMS: i32 = 2;

    /// An option's level and number.
    pub type Setting = (usize, usize);
    pub const REUSE_ADDRESS: Setting = (1, 2);
    pub const TYPE: Setting = (1, 3);
    pub const BROADCAST: Setting = (1, 6);
    pub const SEND_BUFFER: Setting = (1, 7);
    pub const KEEP_ALIVE: Setting = (1, 9);
    pub const REUSE_PORT: Setting = (1, 15);
    pub const LISTENS: Setting = (1, 30);
    pub const PROTOCOL: Setting = (1, 38);
    pub const FAMILY: Setting = (1, 39);
    pub const PEEK_OFFSET: Setting = (1, 42);
    pub const LEAST_HOPS_LEFT: Setting = (0, 21);
    pub const NO_DELAY: Setting = (6, 1);
    pub const ONLY_IPV6: Setting = (41, 26);
}

/// Room for an IPv6 address. A longer one is cut, but keeps its length.
#[derive(Clone, Copy, Default)]
pub struct Address {
    bytes: [u8; 28],
    length: u32,
}

impl Address {
    const FAMILY_ALONE: u32 = 2;

    /// Binding to it has the kernel choose a name.
    pub fn any_unix_name() -> Self {
        let mut bytes = [0; 28];
        bytes[0] = socket::UNIX as u8;
        let length = Self::FAMILY_ALONE;
        Self { bytes, length }
    }

    /// With a port of the kernel's choice.
    pub fn loopback() -> Self {
        let mut bytes = [0; 28];
        bytes[..8].copy_from_slice(&[socket::IPV4 as u8, 0, 0, 0, 127, 0, 0, 1]);
        Self { bytes, length: 16 }
    }

    pub fn is_unnamed(&self) -> bool {
        self.length == Self::FAMILY_ALONE
    }

    /// A name that the kernel chose is a NUL and five digits.
    pub fn automatic_name(&self) -> Option<u64> {
        let name = self.bytes.first_chunk().copied().map(u64::from_ne_bytes);
        name.filter(|_| self.length == 8 && self.bytes[2] == 0)
    }

    pub fn has_port(&self) -> bool {
        self.bytes[2..4] != [0, 0]
    }

    fn give_to(&self, which: Call, socket: i32) -> Result<(), Failure> {
        let length = self.bytes.len().min(self.length as usize);
        call(which, [socket as usize, address(&self.bytes), length]).map(drop)
    }

    fn from(which: Call, socket: i32) -> Result<Self, Failure> {
        let mut found = Self::default();
        found.length = found.bytes.len() as u32;
        call(
            which,
            [
                socket as usize,
                place(&mut found.bytes),
                place(&mut found.length),
            ],
        )?;
        Ok(found)
    }
}

pub fn own_address(socket: i32) -> Result<Address, Failure> {
    Address::from(("getsockname", [51, 204]), socket)
}

pub fn peer_address(socket: i32) -> Result<Address, Failure> {
    Address::from(("getpeername", [52, 205]), socket)
}

pub fn socket(family: i32, kind: i32, protocol: i32) -> Result<Fd, Failure> {
    let given = [family, kind, protocol].map(|each| each as usize);
    Fd::made_by(("socket", [41, 198]), given)
}

pub fn socket_pair(kind: i32) -> Result<[Fd; 2], Failure> {
    let mut ends = [0i32; 2];
    let given = [socket::UNIX as usize, kind as usize, 0, place(&mut ends)];
    call(("socketpair", [53, 199]), given)?;
    Ok(ends.map(Fd))
}

pub fn option(socket: i32, (level, number): socket::Setting) -> Result<i32, Failure> {
    let (mut value, mut length) = (0i32, 4u32);
    let given = [
        socket as usize,
        level,
        number,
        place(&mut value),
        place(&mut length),
    ];
    call(("getsockopt", [55, 209]), given)?;
    Ok(value)
}

pub fn set_option(
    socket: i32,
    (level, number): socket::Setting,
    value: i32,
) -> Result<(), Failure> {
    let given = [socket as usize, level, number, address(&value), 4];
    call(("setsockopt", [54, 208]), given).map(drop)
}

pub fn bind(socket: i32, to: &Address) -> Result<(), Failure> {
    to.give_to(("bind", [49, 200]), socket)
}

pub fn connect(socket: i32, to: &Address) -> Result<(), Failure> {
    to.give_to(("connect", [42, 203]), socket)
}

/// With the longest queue that the system allows.
pub fn listen(socket: i32) -> Result<(), Failure> {
    call(("listen", [50, 201]), [socket as usize, i32::MAX as usize]).map(drop)
}

pub fn peek(socket: i32, buffer: &mut [u8]) -> Result<usize, Failure> {
    const PEEK: usize = 2;
    let given = [socket as usize, place(buffer), buffer.len(), PEEK | AT_ONCE];
    call(("recv", [45, 207]), given)
}

pub fn send_now(socket: i32, bytes: &[u8]) -> Result<(), Failure> {
    let given = [socket as usize, address(bytes), bytes.len(), AT_ONCE];
    match call(("send", [44, 206]), given)? {
        count if count == bytes.len() => Ok(()),
        _ => Err(Failure::TooMany("unread bytes in a socket")),
    }
}

pub enum Directions {
    Writing = 1,
    Both = 2,
}

pub fn shut_down(socket: i32, directions: Directions) -> Result<(), Failure> {
    call(
        ("shutdown", [48, 210]),
        [socket as usize, directions as usize],
    )
    .map(drop)
}

/// Waits for a message, and returns how many descriptors came with it. `None` at the socket's end.
pub fn receive_descriptors<const N: usize>(socket: i32, found: &mut [i32; N]) -> Option<usize> {
    #[repr(C)]
    struct Rights<const N: usize> {
        length: usize,
        _kind: [i32; 2],
        descriptors: [i32; N],
    }
    const HEADER: usize = 16;
    let mut bytes = [0u8; 16];
    let mut pieces = [place(&mut bytes), bytes.len()];
    let mut rights = Rights {
        length: HEADER,
        _kind: [0; 2],
        descriptors: *found,
    };
    let room = size_of_val(&rights);
    let mut message = [0, 0, place(&mut pieces), 1, place(&mut rights), room, 0];
    loop {
        match call(
            ("recvmsg", [47, 212]),
            [socket as usize, place(&mut message), 0],
        ) {
            Err(failure) if failure.is(INTERRUPTED) => {}
            Ok(0) | Err(_) => return None,
            Ok(_) => break,
        }
    }
    *found = rights.descriptors;
    Some((rights.length - HEADER) / size_of::<i32>())
}
