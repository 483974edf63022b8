//! A client's side: finds the daemon, or starts one.

use std::path::Path;
use std::time::Duration;

use repld_engine::api::{Hello, Push, Reply, Request};
use tokio::net::UnixStream;
use tokio::sync::mpsc;

use super::connection::Connection;
use super::error::ConnectionError;
use super::pulse::is_suspended;
use super::record::Record;
use super::wire::{self, Greeting, Reader, Writer};
use super::{claim, start};
use crate::host;
use crate::places::Places;

/// Covers a daemon that is ending its sessions before it makes way for a new one.
const TIME_TO_CONNECT: Duration = repld_session::LONGEST_STOP;
/// A daemon that has not greeted us by now may be suspended, which is then looked up.
const TIME_TO_GREET: Duration = Duration::from_millis(500);
const RETRY: Duration = Duration::from_millis(2);

/// A daemon that has greeted us, and has yet to hear who we are.
pub struct Greeted {
    pid: i32,
    reader: Reader,
    writer: Writer,
}

/// Starts the daemon if there is none.
pub async fn reach(places: &Places) -> Result<Greeted, ConnectionError> {
    let socket = places.socket()?;
    let attempts = async {
        loop {
            if let Some(greeted) = find(&socket).await? {
                return Ok(greeted);
            }
            if host::is_ended_with_its_command() {
                return Err(ConnectionError::Sandboxed);
            }
            let Some(claim) = claim::take(&socket)? else {
                tokio::time::sleep(RETRY).await;
                continue;
            };
            let log = start::daemon(places, claim)?;
            return find(&socket)
                .await?
                .ok_or_else(|| ConnectionError::NotStarted(log.news()));
        }
    };
    let result = tokio::time::timeout(TIME_TO_CONNECT, attempts).await;
    result.map_err(|_| ConnectionError::Silent(socket.clone()))?
}

/// The daemon at this socket, if one is running.
pub async fn find(socket: &Path) -> Result<Option<Greeted>, ConnectionError> {
    // Our own sandbox has another folder in that place, where a second daemon would start.
    if std::env::var_os("REPLD_SANDBOXED").is_some() {
        return Err(ConnectionError::Sandboxed);
    }
    let stream = match UnixStream::connect(socket).await {
        Ok(stream) => stream,
        Err(error) if is_forbidden(&error) => return Err(ConnectionError::Sandboxed),
        Err(_) => return Ok(None),
    };
    let (mut reader, writer) = wire::split(stream)?;
    let greeting = tokio::select! {
        greeting = reader.next() => greeting,
        error = explain_silence(socket) => return Err(error),
    };
    match greeting {
        Ok(Greeting { version, pid }) if version == wire::VERSION => Ok(Some(Greeted {
            pid,
            reader,
            writer,
        })),
        Ok(Greeting { version, pid }) => Err(ConnectionError::OtherVersion { version, pid }),
        // It was on its way out.
        Err(_) => Ok(None),
    }
}

/// A file's mode refuses with EACCES. EPERM comes from a sandbox's filter.
fn is_forbidden(error: &std::io::Error) -> bool {
    error.raw_os_error() == Some(libc::EPERM)
}

async fn explain_silence(socket: &Path) -> ConnectionError {
    tokio::time::sleep(TIME_TO_GREET).await;
    if let Some(daemon) = Record::read(socket).filter(|daemon| is_suspended(daemon.pid)) {
        return ConnectionError::Suspended(daemon.pid);
    }
    tokio::time::sleep(TIME_TO_CONNECT).await;
    ConnectionError::Silent(socket.into())
}

/// Waits until someone else has started the daemon again.
pub async fn await_return(places: &Places) -> Greeted {
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        if let Ok(socket) = places.socket()
            && let Ok(Some(greeted)) = find(&socket).await
        {
            return greeted;
        }
    }
}

impl Greeted {
    /// The pushes end when the daemon does.
    pub fn introduce(
        self,
        hello: &Hello,
    ) -> Result<(Connection, mpsc::Receiver<Push>), ConnectionError> {
        self.writer.send(hello)?;
        Ok(Connection::open(
            self.reader,
            self.writer,
            self.pid,
            hello.limits.clone(),
        ))
    }

    /// Returns once the daemon has gone, with what it said of that.
    pub async fn shut_down(self, hello: &Hello) -> Result<Reply, ConnectionError> {
        let (connection, mut pushes) = self.introduce(hello)?;
        let reply = match connection.ask(Request::Shutdown).await {
            // One that is already on its way out cannot reply.
            Err(ConnectionError::Lost) => Reply::text("Daemon stopped."),
            result => result?,
        };
        while pushes.recv().await.is_some() {}
        Ok(reply)
    }
}
