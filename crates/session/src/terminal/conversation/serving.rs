//! Tells a server from a program that wants input. Some servers take keys, as Vite does.

use super::Conversation;
use crate::processes::Survey;
use crate::terminal::echo::Echo;
use crate::terminal::readiness::Ready;
use crate::{Ports, aside};

/// What the program has shown itself to be.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Nature {
    Unknown,
    Server,
    /// It has shown a prompt, or has certainly wanted input.
    Interactive,
}

impl Conversation<'_> {
    /// A server that is quiet and shows no prompt is not waiting for us.
    pub(super) fn unless_serving(&mut self, ready: Ready) -> Option<Ready> {
        if !ready.is_guess || !ready.prompt.text.trim().is_empty() {
            self.nature = Nature::Interactive;
        } else if self.reader.is_none() && self.is_server() {
            self.nature = Nature::Server;
            return None;
        }
        Some(ready)
    }

    /// A server shuts down in good order at Ctrl-C. Returns whether this is one.
    pub fn interrupt_server(&mut self) -> bool {
        let is_server = self.is_server();
        if is_server && !self.pty.interrupt() {
            self.send("\x03".into(), Echo::none());
        }
        is_server
    }

    fn is_server(&self) -> bool {
        let listens = |program| !Ports::of(&Survey::take().of_session(program, &[])).is_empty();
        match self.nature {
            Nature::Unknown => aside(|| self.pty.foreground_group().is_some_and(listens)),
            Nature::Server => true,
            Nature::Interactive => false,
        }
    }
}
