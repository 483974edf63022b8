//! JSON lines on the daemon's socket. The daemon sends a [`Greeting`], the client a `Hello`, and then messages flow.

use std::io;

use repld_engine::api::Request;
pub use repld_engine::api::ToClient;
pub use repld_session::socket::Writer;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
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
    /// Follows a reply that carries events.
    Confirm {
        id: u64,
        delivered: bool,
    },
    Withdraw {
        id: u64,
    },
}

pub struct Reader(Lines<BufReader<Receiver>>);

/// Refuses a peer that is another user.
pub fn split(stream: UnixStream) -> io::Result<(Reader, Writer)> {
    if stream.peer_cred()?.uid() != rustix::process::geteuid().as_raw() {
        return Err(io::Error::new(
            io::ErrorKind::PermissionDenied,
            "the other end of the socket is another user",
        ));
    }
    let (reader, writer) = repld_session::socket::split(stream.into_std()?)?;
    Ok((Reader(BufReader::new(reader).lines()), writer))
}

impl Reader {
    /// Cancel-safe.
    pub async fn next<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let line = self
            .0
            .next_line()
            .await?
            .ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok(serde_json::from_str(&line)?)
    }
}
