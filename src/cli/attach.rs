//! `repld attach`: a person's terminal joins a session's.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use repld_engine::api::{Push, Reply, Request};
use rustix::termios::{self, OptionalActions, Termios};
use tokio::io::AsyncReadExt;
use tokio::signal::unix::{SignalKind, signal};

use super::shell::Shell;
use crate::runtime::say;

/// Ctrl-].
const DETACH: u8 = 0x1d;
/// Leaves the alternate screen, and undoes the modes that the program may have set.
const RESET: &str =
    "\x1b[?1049l\x1b[?2004l\x1b[?1l\x1b>\x1b[?25h\x1b[?1000l\x1b[?1002l\x1b[?1006l\x1b[0m";

struct RawMode(Termios);

impl RawMode {
    fn enter() -> io::Result<Self> {
        let usual = termios::tcgetattr(io::stdin())?;
        let mut raw = usual.clone();
        raw.make_raw();
        termios::tcsetattr(io::stdin(), OptionalActions::Now, &raw)?;
        show(b"\x1b[?1049h")?;
        Ok(Self(usual))
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        // These fail only if the terminal has gone, and then there is nothing to restore.
        show(RESET.as_bytes()).ok();
        termios::tcsetattr(io::stdin(), OptionalActions::Now, &self.0).ok();
    }
}

fn show(bytes: &[u8]) -> io::Result<()> {
    io::stdout()
        .write_all(bytes)
        .and_then(|()| io::stdout().flush())
}

fn size() -> io::Result<(u16, u16)> {
    Ok(termios::tcgetwinsize(io::stdin()).map(|size| (size.ws_row, size.ws_col))?)
}

impl Shell {
    pub async fn attach(self, name: String) -> Result<ExitCode> {
        ensure!(
            io::stdin().is_terminal(),
            "attach needs a terminal; without one, use `repld screen {name}`"
        );
        let (connection, mut pushes) = self.connect().await?;
        let send = |request| connection.call(request, false);
        let mut attached = send(Request::Attach {
            name: name.clone(),
            size: size()?,
        });
        say("[Ctrl-] detaches]");
        let mut resized = signal(SignalKind::window_change())?;
        let mut terminated = signal(SignalKind::terminate())?;
        let mut keyboard = tokio::io::stdin();
        let mut buffer = [0; 4096];
        let raw = RawMode::enter()?;
        let ending = loop {
            tokio::select! {
                biased;
                length = keyboard.read(&mut buffer) => {
                    let typed = &buffer[..length?];
                    let detach_at = typed.iter().position(|key| *key == DETACH);
                    let keys = typed[..detach_at.unwrap_or(typed.len())].to_vec();
                    send(Request::Keys { name: name.clone(), keys });
                    if detach_at.is_some() || typed.is_empty() {
                        break None;
                    }
                }
                Some(push) = pushes.recv() => if let Push::Terminal(bytes) = push {
                    show(&BASE64_STANDARD.decode(bytes)?)?;
                },
                reply = attached.reply() => break Some(reply?),
                _ = resized.recv() => {
                    send(Request::Resize { name: name.clone(), size: size()? });
                }
                _ = terminated.recv() => break None,
            }
        };
        drop(raw);
        connection.close().await;
        let detached = || Reply::text(format!("Detached; {name} goes on."));
        self.printer.reply(&ending.unwrap_or_else(detached))
    }
}
