//! Hands descriptors to another process, over a unix socket.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};

/// Linux passes no more at once.
pub const MOST: usize = 253;
const SPACE: usize = rustix::cmsg_space!(ScmRights(MOST));

pub fn send(to: impl AsFd, descriptor: impl AsFd) -> io::Result<()> {
    send_all(to, &[descriptor.as_fd()])
}

/// They go with one byte, a space.
pub fn send_all(to: impl AsFd, descriptors: &[BorrowedFd<'_>]) -> io::Result<()> {
    send_with(to, b" ", descriptors)
}

pub fn send_with(to: impl AsFd, bytes: &[u8], descriptors: &[BorrowedFd<'_>]) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); SPACE];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if !control.push(SendAncillaryMessage::ScmRights(descriptors)) {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    rustix::net::sendmsg(to, &[IoSlice::new(bytes)], &mut control, SendFlags::empty())?;
    Ok(())
}

pub fn receive(from: impl AsFd) -> io::Result<OwnedFd> {
    let first = receive_all(from)?.into_iter().next();
    first.ok_or(io::ErrorKind::UnexpectedEof.into())
}

pub fn receive_all(from: impl AsFd) -> io::Result<Vec<OwnedFd>> {
    let mut space = [MaybeUninit::uninit(); SPACE];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let flags = cfg_select! {
        target_os = "linux" => { RecvFlags::CMSG_CLOEXEC }
        _ => { RecvFlags::empty() }
    };
    rustix::net::recvmsg(from, &mut [IoSliceMut::new(&mut [0])], &mut control, flags)?;
    let received = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(all) => Some(all.collect()),
        _ => None,
    });
    Ok(received.unwrap_or_default())
}
