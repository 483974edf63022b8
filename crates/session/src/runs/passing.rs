//! Passes descriptors over a socket, without blocking.

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};

pub use repld_sandbox::passing::MOST;
use repld_sandbox::passing::{receive_all, send_all};
use tokio::io::Interest;
use tokio::net::UnixStream;

pub async fn send(socket: &UnixStream, descriptors: &[BorrowedFd<'_>]) -> io::Result<()> {
    let attempt = || send_all(socket, descriptors);
    socket.async_io(Interest::WRITABLE, attempt).await
}

pub async fn receive(socket: &UnixStream) -> io::Result<Vec<OwnedFd>> {
    let attempt = || receive_all(socket);
    socket.async_io(Interest::READABLE, attempt).await
}
