//! `inbox.json`, a recent picture of the inbox.
//!
//! After a crash, events that it lacks are read back from the log. So a crash can repeat an event,
//! but cannot lose one.

use std::path::{Path, PathBuf};
use std::{fs, io};

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::folders::write_file;

const FORMAT: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Snapshot<T> {
    format: u32,
    /// Where in the log the events that it lacks begin, at the earliest.
    pub log_length: u64,
    /// No task has this id, or a later one.
    pub next_task: u64,
    #[serde(flatten)]
    pub sessions: SessionRecord,
    #[serde(flatten)]
    pub contents: T,
}

/// What a later engine must know of this one's sessions, by their names.
#[derive(Default, Serialize, Deserialize)]
pub struct SessionRecord {
    pub live_sessions: Vec<String>,
    /// A client has been asked for a password there.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub awaiting_secrets: Vec<String>,
}

#[derive(Deserialize)]
struct Version {
    format: u32,
}

impl<T> Snapshot<T> {
    pub fn new(log_length: u64, next_task: u64, sessions: SessionRecord, contents: T) -> Self {
        Self {
            format: FORMAT,
            log_length,
            next_task,
            sessions,
            contents,
        }
    }
}

/// A snapshot is queued under the engine's lock, and written outside it.
pub(super) struct SnapshotFile {
    path: PathBuf,
    queued: Mutex<Option<Vec<u8>>>,
    /// Locked during a write.
    written: Mutex<Vec<u8>>,
    /// Why the last write failed.
    trouble: Mutex<Option<String>>,
}

impl SnapshotFile {
    pub fn open<T: Default + DeserializeOwned>(
        folder: &Path,
    ) -> Result<(Self, Snapshot<T>), Error> {
        let path = folder.join("inbox.json");
        let text = match fs::read(&path) {
            Ok(text) => text,
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            Err(error) => return Err(Error::Inbox(path, error.to_string())),
        };
        if serde_json::from_slice(&text).is_ok_and(|Version { format }| format > FORMAT) {
            return Err(Error::Inbox(
                path,
                "a newer repld wrote it; upgrade this one".into(),
            ));
        }
        // One that a power cut left damaged costs only repeats.
        let snapshot = serde_json::from_slice(&text).unwrap_or_default();
        let file = Self {
            path,
            queued: Mutex::default(),
            written: Mutex::new(text),
            trouble: Mutex::default(),
        };
        Ok((file, snapshot))
    }

    /// It replaces any that has not been written yet.
    pub fn queue(&self, snapshot: &Snapshot<impl Serialize>) {
        match serde_json::to_vec(snapshot) {
            Ok(text) => *self.queued.lock() = Some(text),
            Err(error) => *self.trouble.lock() = Some(error.to_string()),
        }
    }

    pub fn flush(&self) {
        let mut written = self.written.lock();
        let Some(text) = self.queued.lock().take() else {
            return;
        };
        if text == *written && self.path.exists() {
            return;
        }
        let draft = self.path.with_extension("json.new");
        let result = write_file(&draft, &text).and_then(|()| fs::rename(&draft, &self.path));
        if result.is_ok() {
            *written = text;
        }
        *self.trouble.lock() = result.err().map(|error| error.to_string());
    }

    pub fn trouble(&self) -> Option<String> {
        self.trouble.lock().clone()
    }
}
