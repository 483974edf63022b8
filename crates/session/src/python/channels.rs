//! Our ends of a worker's descriptors 3 to 6.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use super::handover::Handover;
use super::incoming::Incoming;
use super::interrupts::Interrupts;
use crate::socket::{self, Writer};

pub struct Channels {
    pub control: Writer,
    pub cells: Writer,
    pub interrupts: Interrupts,
    pub handover: Handover,
}

impl Channels {
    /// Also returns what reads the control channel, and the worker's ends in order.
    pub fn open() -> io::Result<(Self, Incoming, Vec<OwnedFd>)> {
        let (control, control_end) = UnixStream::pair()?;
        let (cells_end, cells) = io::pipe()?;
        let (interrupts, interrupts_end) = UnixStream::pair()?;
        let (handover, handover_end) = Handover::open()?;
        interrupts.set_nonblocking(true)?;
        interrupts_end.set_nonblocking(true)?;
        let (incoming, control) = socket::split(control)?;
        let channels = Self {
            control,
            cells: Writer::new(cells.into())?,
            interrupts: Interrupts::new(interrupts),
            handover,
        };
        let ends = vec![
            control_end.into(),
            cells_end.into(),
            interrupts_end.into(),
            handover_end,
        ];
        Ok((channels, Incoming::new(incoming), ends))
    }
}
