//! repld's own log. `REPLD_LOG` says how much goes in it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::prelude::*;

/// A log past this size becomes `daemon.old.log`, replacing the last one.
const MAX_BYTES: u64 = 4 << 20;
/// Of one record, so that no single one can pass that bound by much.
const MAX_RECORD: usize = 16 << 10;

/// For a client. Its stderr is the user's, so it logs only when asked to.
pub fn to_stderr() {
    if std::env::var_os("REPLD_LOG").is_some() {
        install(io::stderr);
    }
}

/// For the daemon, whose stderr is [`open`]'s file. Panics are logged too.
pub fn to_file(path: PathBuf) {
    install(Mutex::new(BoundedLog(path)));
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
}

/// Opens the daemon's log. What earlier daemons wrote stays, as it may say why one died.
pub fn open(path: &Path) -> io::Result<File> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)?;
    if path.metadata().is_ok_and(|log| log.len() > MAX_BYTES) {
        fs::rename(path, path.with_extension("old.log"))?;
    }
    File::options()
        .append(true)
        .create(true)
        .mode(0o600)
        .open(path)
}

fn install(writer: impl for<'a> MakeWriter<'a> + Send + Sync + 'static) {
    let asked = std::env::var("REPLD_LOG")
        .ok()
        .filter(|text| !text.is_empty());
    let parsed = asked.map(|text| text.parse::<Targets>()).transpose();
    let usual = Targets::new().with_default(Level::WARN);
    let filter = parsed.as_ref().ok().cloned().flatten().unwrap_or(usual);
    // A log that cannot be written has nowhere to say so, and saying it would panic.
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(writer)
        .log_internal_errors(false);
    tracing_subscriber::registry()
        .with(filter)
        .with(lines)
        .init();
    if let Err(error) = parsed {
        tracing::warn!("REPLD_LOG is a level such as debug, or TARGET=LEVEL,…: {error}");
    }
}

/// Writes to stderr, and moves that to a new file when it is full or has been deleted.
struct BoundedLog(PathBuf);

impl Write for BoundedLog {
    fn write(&mut self, record: &[u8]) -> io::Result<usize> {
        let file = rustix::fs::fstat(io::stderr())?;
        if file.st_size as u64 > MAX_BYTES || file.st_nlink == 0 {
            rustix::stdio::dup2_stderr(open(&self.0)?)?;
        }
        match record.split_at_checked(MAX_RECORD) {
            Some((start, _)) => io::stderr().write_all(&[start, "…\n".as_bytes()].concat())?,
            None => io::stderr().write_all(record)?,
        }
        Ok(record.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
