//! JSON lines on the daemon's socket. The daemon sends a [`Greeting`], the client a `Hello`, and
//! then messages flow.

use std::io;

use repld_engine::api::Request;
pub use repld_engine::api::ToClient;
use repld_session::aside_if_large;
pub use repld_session::socket::Writer;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::UnixStream;
use tokio::net::unix::pipe::Receiver;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Every version must be able to read this.
#[derive(Serialize, Deserialize)]
pub struct Greeting {
    pub version: String,
    pub pid: i32,
}

#[derive(Serialize, Deserialize)]
pub enum ToDaemon {
    Call {
        id: u64,
        progress: bool,
        request: Request,
    },
    /// Answered as a call is, with the page's address.
    OpenDashboard {
        id: u64,
    },
    /// Follows a reply that needs confirming.
    Confirm {
        id: u64,
        delivered: bool,
    },
    /// The user gave up on the call, so code that it started is interrupted.
    Withdraw {
        id: u64,
    },
    /// No one will read the reply, but the call's code goes on.
    Abandon {
        id: u64,
    },
    Ping,
}

pub struct Reader {
    input: BufReader<Receiver>,
    line: Vec<u8>,
}

/// Refuses a peer that is another user.
pub fn split(stream: UnixStream) -> io::Result<(Reader, Writer)> {
    if stream.peer_cred()?.uid() != rustix::process::geteuid().as_raw() {
        let reason = "the other end of the socket is another user";
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, reason));
    }
    let (input, writer) = repld_session::socket::split(stream.into_std()?)?;
    Ok((
        Reader {
            input: BufReader::new(input),
            line: Vec::new(),
        },
        writer,
    ))
}

impl Reader {
    /// Cancel-safe: a part-read line stays in `self.line`.
    pub async fn next<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        self.input.read_until(b'\n', &mut self.line).await?;
        if !self.line.ends_with(b"\n") {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let line = std::mem::take(&mut self.line);
        Ok(aside_if_large(line.len(), move || {
            serde_json::from_slice(&line)
        })?)
    }
}

/// For a message with no path in it, which is the one thing that JSON may fail to hold.
pub fn tell(writer: &Writer, message: &impl Serialize) {
    if let Err(error) = writer.send(message) {
        tracing::error!("cannot encode a message: {error}");
    }
}
