//! The pseudo-terminal.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::time::Duration;

use rustix::termios::{
    self, InputModes, LocalModes, OptionalActions, OutputModes, QueueSelector, SpecialCodeIndex,
    Winsize,
};
use tokio::net::unix::pipe::Receiver;
use tokio::time::Instant;

use super::Size;
use crate::socket::Writer;

const NAP: Duration = Duration::from_millis(1);

enum Watch {
    Readiness(Receiver),
    NapUntil(Instant),
}

impl Watch {
    fn of(master: &OwnedFd) -> io::Result<Self> {
        Receiver::from_owned_fd_unchecked(master.try_clone()?).map(Self::Readiness)
    }
}

pub struct Pty {
    master: OwnedFd,
    watch: Watch,
    /// The kernel puts no carriage return before a newline.
    pub has_bare_newlines: bool,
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
    /// All bytes pass untouched, as to another terminal behind ssh or `docker exec`.
    pub is_relayed: bool,
}

impl Pty {
    /// Bare newlines halve the kernel's work for a program that writes each line on its own.
    pub fn open(size: Size, has_bare_newlines: bool) -> io::Result<Self> {
        let rustix_openpty::Pty {
            controller: master,
            user: slave,
        } = rustix_openpty::openpty(None, None)?;
        let mut settings = termios::tcgetattr(&slave)?;
        // A stray Ctrl-S would otherwise freeze all output.
        settings.input_modes = (settings.input_modes | InputModes::IUTF8) - InputModes::IXON;
        settings
            .output_modes
            .set(OutputModes::OPOST, !has_bare_newlines);
        termios::tcsetattr(&slave, OptionalActions::Now, &settings)?;
        rustix::io::ioctl_fionbio(&master, true)?;
        let input = Writer::new(master.try_clone()?)?;
        let device = rustix::fs::fstat(&slave)?.st_rdev as _;
        let pty = Self {
            watch: Watch::of(&master)?,
            master,
            has_bare_newlines,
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
        match &self.watch {
            // This fails only when the runtime is shutting down.
            Watch::Readiness(watch) => drop(watch.readable().await),
            Watch::NapUntil(time) => tokio::time::sleep_until(*time).await,
        }
    }

    /// Waking us costs a writer more than a small write does, so a stream of those is read at
    /// intervals.
    pub fn nap(&mut self) {
        self.watch = Watch::NapUntil(Instant::now() + NAP);
    }

    pub fn is_napping(&self) -> bool {
        matches!(self.watch, Watch::NapUntil(_))
    }

    pub fn end_nap(&mut self) {
        if self.is_napping() {
            match Watch::of(&self.master) {
                Ok(watch) => self.watch = watch,
                Err(_) => self.nap(),
            }
        }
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
        let Watch::Readiness(watch) = &self.watch else {
            return rustix::io::read(&self.master, buffer).ok();
        };
        let mut was_tried = false;
        // tokio must see the read that finds nothing. Told afterwards, it would also forget any
        // output that another thread has heard of in between.
        let length = watch.try_io(|| {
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
        let (modes, output) = termios::tcgetattr(&self.master)
            .map_or((LocalModes::empty(), OutputModes::OPOST), |settings| {
                (settings.local_modes, settings.output_modes)
            });
        Modes {
            canonical: modes.contains(LocalModes::ICANON),
            echo: modes.contains(LocalModes::ECHO),
            is_relayed: !modes.contains(LocalModes::ISIG) && !output.contains(OutputModes::OPOST),
        }
    }

    /// Does what the interrupt key does, which some programs move from Ctrl-C. It leaves no `^C`
    /// for a prompt to run into, and drops no output. Returns whether that was possible: a program
    /// may want the key itself.
    pub fn interrupt(&self) -> bool {
        let makes_signal = termios::tcgetattr(&self.master).is_ok_and(|settings| {
            settings.local_modes.contains(LocalModes::ISIG)
                && settings.special_codes[SpecialCodeIndex::VINTR] != libc::_POSIX_VDISABLE
        });
        let master = self.master.as_raw_fd();
        makes_signal
            && self.input.is_flushed()
            && termios::tcflush(&self.slave, QueueSelector::IFlush).is_ok()
            // SAFETY: the descriptor is open, and this request takes the signal by value.
            && unsafe { libc::ioctl(master, libc::TIOCSIG as _, libc::SIGINT) } == 0
    }

    pub fn foreground_group(&self) -> Option<i32> {
        termios::tcgetpgrp(&self.master)
            .ok()
            .map(|group| group.as_raw_nonzero().get())
    }
}
