//! The pseudo-terminal.

use std::io;
use std::os::fd::OwnedFd;

use rustix::termios::{self, InputModes, LocalModes, OptionalActions, Winsize};
use tokio::net::unix::pipe::Receiver;

use super::Size;
use crate::socket::Writer;

pub struct Pty {
    master: Receiver,
    pub input: Writer,
    /// Keeping it open keeps the terminal's settings and unread output when the program closes its
    /// own.
    slave: OwnedFd,
    pub device: u64,
}

#[derive(Clone, Copy)]
pub struct Modes {
    /// The kernel gathers whole lines, as opposed to a line editor taking each key.
    pub canonical: bool,
    pub echo: bool,
}

impl Pty {
    pub fn open(size: Size) -> io::Result<Self> {
        let rustix_openpty::Pty {
            controller: master,
            user: slave,
        } = rustix_openpty::openpty(None, None)?;
        let mut settings = termios::tcgetattr(&slave)?;
        // A stray Ctrl-S would otherwise freeze all output.
        settings.input_modes = (settings.input_modes | InputModes::IUTF8) - InputModes::IXON;
        termios::tcsetattr(&slave, OptionalActions::Now, &settings)?;
        rustix::io::ioctl_fionbio(&master, true)?;
        let input = Writer::new(master.try_clone()?)?;
        let device = rustix::fs::fstat(&slave)?.st_rdev as _;
        let pty = Self {
            master: Receiver::from_owned_fd_unchecked(master)?,
            input,
            slave,
            device,
        };
        pty.resize(size);
        Ok(pty)
    }

    /// Descriptors 0 to 2 for the program.
    pub fn descriptors(&self) -> io::Result<Vec<OwnedFd>> {
        (0..3).map(|_| self.slave.try_clone()).collect()
    }

    pub fn resize(&self, size: Size) {
        let size = Winsize {
            ws_row: size.rows().get(),
            ws_col: size.columns().get(),
            ws_xpixel: 0,
            ws_ypixel: 0,
        };
        if let Err(error) = termios::tcsetwinsize(&self.master, size) {
            tracing::warn!(%error, "cannot resize a terminal");
        }
    }

    pub async fn readable(&self) {
        // This fails only when the runtime is shutting down.
        let _ = self.master.readable().await;
    }

    /// What has been written so far, up to the buffer's size.
    pub fn read<'a>(&self, buffer: &'a mut [u8]) -> &'a [u8] {
        let mut length = 0;
        while length < buffer.len()
            && let Some(more @ 1..) = self.read_once(&mut buffer[length..])
        {
            length += more;
        }
        &buffer[..length]
    }

    /// Reads even if tokio has not yet heard that there is something.
    fn read_once(&self, buffer: &mut [u8]) -> Option<usize> {
        let mut was_tried = false;
        // tokio must see the read that finds nothing. Told afterwards, it would also forget any
        // output that another thread has heard of in between.
        let length = self.master.try_io(|| {
            was_tried = true;
            match rustix::io::read(&self.master, &mut *buffer) {
                Ok(length @ 1..) => Ok(length),
                _ => Err(io::ErrorKind::WouldBlock.into()),
            }
        });
        if was_tried {
            length.ok()
        } else {
            rustix::io::read(&self.master, buffer).ok()
        }
    }

    pub fn has_unread_input(&self) -> bool {
        !self.input.is_flushed() || super::waiting::has_input(&self.slave)
    }

    pub fn modes(&self) -> Modes {
        let modes = termios::tcgetattr(&self.master)
            .map_or(LocalModes::empty(), |settings| settings.local_modes);
        Modes {
            canonical: modes.contains(LocalModes::ICANON),
            echo: modes.contains(LocalModes::ECHO),
        }
    }

    pub fn foreground_group(&self) -> Option<i32> {
        termios::tcgetpgrp(&self.master)
            .ok()
            .map(|group| group.as_raw_nonzero().get())
    }
}
