//! `repld attach`: a person's terminal joins a session's.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use base64::Engine;
use repld_engine::api::{Push, Request, Verdict};
use rustix::termios::{self, OptionalActions, Termios};
use tokio::io::AsyncReadExt;
use tokio::signal::unix::{SignalKind, signal};

use super::shell::Shell;
use crate::daemon::Connection;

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
        let _ = show(RESET.as_bytes());
        let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, &self.0);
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
        let (connection, mut pushes) = Connection::reach(&self.places)
            .await?
            .introduce(&self.hello)
            .await?;
        let mut attached = connection.call(
            Request::Attach {
                name: name.clone(),
                size: size()?,
            },
            false,
        );
        eprintln!("[Ctrl-] detaches]");
        let (mut resized, mut terminated) = (
            signal(SignalKind::window_change())?,
            signal(SignalKind::terminate())?,
        );
        let (mut keyboard, mut keys, raw) = (tokio::io::stdin(), [0; 4096], RawMode::enter()?);
        let ending = loop {
            tokio::select! {
                biased;
                length = keyboard.read(&mut keys) => {
                    let typed = keys[..length?].split(|key| *key == DETACH).collect::<Vec<_>>();
                    connection.call(Request::Keys { name: name.clone(), keys: typed[0].into() }, false);
                    if typed.len() > 1 || typed[0].is_empty() {
                        break None;
                    }
                }
                Some(push) = pushes.recv() => if let Push::Terminal(bytes) = push {
                    show(&base64::engine::general_purpose::STANDARD.decode(bytes)?)?;
                },
                reply = attached.reply() => break Some(reply?),
                _ = resized.recv() => drop(connection.call(Request::Resize { name: name.clone(), size: size()? }, false)),
                _ = terminated.recv() => break None,
            }
        };
        drop(raw);
        connection.close().await;
        let detached = || repld_engine::api::Reply {
            verdict: Verdict::Ok,
            output: format!("Detached; {name} goes on."),
            ..Default::default()
        };
        self.printer.reply(&ending.unwrap_or_else(detached))
    }
}
