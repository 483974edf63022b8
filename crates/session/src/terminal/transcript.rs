//! A file with all that the terminal has shown, as plain text.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use crate::aside;

/// A line is written once it is complete, as it may yet be redrawn; or once it is this long.
const MAX_LINE: usize = 32 << 10;

pub struct Transcript {
    path: PathBuf,
    file: File,
    unwritten: Vec<u8>,
    is_failing: bool,
}

impl Transcript {
    pub fn create(path: PathBuf) -> io::Result<Self> {
        let mut options = File::options();
        options.write(true).create(true).truncate(true).mode(0o600);
        let file = aside(|| options.open(&path)).map_err(|error| {
            let text = format!("cannot write the transcript {}: {error}", path.display());
            io::Error::new(error.kind(), text)
        })?;
        Ok(Self {
            path,
            file,
            unwritten: Vec::new(),
            is_failing: false,
        })
    }

    /// Lines that end while `is_muted` are left out. Returns what to tell the user, if anything.
    pub fn add(&mut self, bytes: &[u8], is_muted: bool) -> Option<String> {
        self.unwritten.extend_from_slice(bytes);
        let complete = match memchr::memrchr(b'\n', &self.unwritten) {
            Some(end) => end + 1,
            None if self.unwritten.len() > MAX_LINE => self.unwritten.len(),
            None => 0,
        };
        self.write(complete, is_muted)
    }

    /// As [`Self::add`], for the last line.
    pub fn finish(&mut self, is_muted: bool) -> Option<String> {
        self.write(self.unwritten.len(), is_muted)
    }

    /// A full disk must not stop the session. It is told of once, until a write works again.
    fn write(&mut self, length: usize, is_muted: bool) -> Option<String> {
        let lines = self.unwritten.drain(..length);
        if is_muted || length == 0 {
            return None;
        }
        let written = aside(|| {
            let text = repld_output::clean(lines.as_slice());
            self.file.write_all(text.as_bytes())
        });
        let was_failing = std::mem::replace(&mut self.is_failing, written.is_err());
        let error = written.err().filter(|_| !was_failing)?;
        let path = self.path.display();
        tracing::warn!(%error, %path, "cannot write a transcript");
        Some(format!(
            "the transcript {path} lacks output from here on, until it can be written: {error}"
        ))
    }
}
