//! Reads the worker's messages, one to a line.

use futures_util::FutureExt;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::unix::pipe::Receiver;

use super::message::Message;

/// Room for a large image or event, and a bound on what a worker can make the daemon hold.
const MAX_MESSAGE: usize = 64 << 20;

pub enum Heard {
    Message(Message),
    /// With the reason.
    Lost(String),
}

pub struct Incoming {
    /// `None` once the channel has closed.
    reader: Option<BufReader<Receiver>>,
    line: Vec<u8>,
    is_too_long: bool,
}

impl Incoming {
    pub fn new(channel: Receiver) -> Self {
        Self {
            reader: Some(BufReader::new(channel)),
            line: Vec::new(),
            is_too_long: false,
        }
    }

    /// Never resolves once the channel has closed. Cancel-safe.
    pub async fn next(&mut self) -> Heard {
        while let Some(reader) = &mut self.reader {
            let bytes = match reader.fill_buf().await {
                Ok([]) => break,
                Ok(bytes) => bytes,
                // The worker died with orders unread, and its end is reported.
                Err(error) if error.kind() == std::io::ErrorKind::ConnectionReset => break,
                Err(error) => {
                    self.reader = None;
                    return Heard::Lost(format!("it and all later ones cannot be read ({error})"));
                }
            };
            let end = memchr::memchr(b'\n', bytes);
            let part = &bytes[..end.unwrap_or(bytes.len())];
            self.is_too_long |= self.line.len() + part.len() > MAX_MESSAGE;
            if !self.is_too_long {
                self.line.extend_from_slice(part);
            }
            let used = part.len() + usize::from(end.is_some());
            reader.consume(used);
            if end.is_some()
                && let Some(heard) = self.take_line()
            {
                return heard;
            }
        }
        self.reader = None;
        std::future::pending().await
    }

    pub fn next_if_waiting(&mut self) -> Option<Heard> {
        tokio::task::unconstrained(self.next()).now_or_never()
    }

    fn take_line(&mut self) -> Option<Heard> {
        let line = std::mem::take(&mut self.line);
        if std::mem::take(&mut self.is_too_long) {
            return Some(Heard::Lost("it passed 64 MiB".into()));
        }
        Message::parse(&line).map(Heard::Message)
    }
}
