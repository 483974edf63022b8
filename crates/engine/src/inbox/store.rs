//! The inbox on disk: `events.jsonl` gets each event as it happens, and `inbox.json` is a recent snapshot of the rest.
//!
//! After a crash, events that the snapshot lacks are read back from the log. So a crash can repeat an event, but
//! cannot lose one.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Entry, Saved};
use crate::Error;
use crate::state::private_folder;

const FORMAT: u32 = 1;
/// A log past this size becomes `events.old.jsonl`, replacing the last one.
const MAX_LOG: u64 = 64 << 20;

#[derive(Serialize, Deserialize)]
struct Snapshot<T> {
    format: u32,
    log_length: u64,
    #[serde(flatten)]
    saved: T,
}

pub struct Store {
    folder: PathBuf,
    log_path: PathBuf,
    log: Option<File>,
    last_snapshot: Vec<u8>,
}

impl Store {
    /// Also returns the snapshot, and the events that came after it.
    pub(super) fn open(
        folder: &Path,
    ) -> Result<(Self, Saved, impl Iterator<Item = Entry> + use<>), Error> {
        let path = folder.join("inbox.json");
        let text = match fs::read(&path) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                return Err(Error::Inbox(path, error.to_string()));
            }
            text => text.unwrap_or_default(),
        };
        if serde_json::from_slice::<Snapshot<()>>(&text)
            .is_ok_and(|snapshot| snapshot.format > FORMAT)
        {
            return Err(Error::Inbox(
                path,
                "a newer repld wrote it; upgrade this one".into(),
            ));
        }
        // A snapshot that a power cut left damaged costs only repeats.
        let (offset, saved) = serde_json::from_slice::<Snapshot<Saved>>(&text).map_or_else(
            |_| (0, Saved::default()),
            |snapshot| (snapshot.log_length, snapshot.saved),
        );
        let log_path = folder.join("events.jsonl");
        let log = File::open(&log_path)
            .and_then(|mut log| log.seek(SeekFrom::Start(offset)).map(|_| log));
        let last_saved = saved.last_event;
        let unsaved = (log
            .into_iter()
            .flat_map(|log| BufReader::new(log).split(b'\n').map_while(Result::ok)))
        .filter_map(|line| serde_json::from_slice::<Entry>(&line).ok())
        .filter(move |entry| entry.event.event_id > last_saved);
        Ok((
            Self {
                folder: folder.into(),
                log_path,
                log: None,
                last_snapshot: text,
            },
            saved,
            unsaved,
        ))
    }

    pub fn log_path(&self) -> &Path {
        &self.log_path
    }

    pub(super) fn append(&mut self, entry: &Entry) {
        if let Err(error) = self.try_append(entry) {
            self.log = None;
            eprintln!("cannot write {}: {error}", self.log_path.display());
        }
    }

    fn try_append(&mut self, entry: &Entry) -> io::Result<()> {
        let mut line = serde_json::to_vec(entry)?;
        line.push(b'\n');
        let log = match &mut self.log {
            Some(log) => log,
            closed => {
                private_folder(&self.folder)?;
                let mut log = File::options()
                    .append(true)
                    .create(true)
                    .mode(0o600)
                    .open(&self.log_path)?;
                if !ends_with_newline(&self.log_path)? {
                    log.write_all(b"\n")?;
                }
                closed.insert(log)
            }
        };
        log.write_all(&line)
    }

    pub(super) fn save(&mut self, saved: &Saved) {
        if let Err(error) = self.try_save(saved) {
            eprintln!(
                "cannot save the inbox in {}: {error}",
                self.folder.display()
            );
        }
    }

    fn try_save(&mut self, saved: &Saved) -> io::Result<()> {
        let length = self.log_path.metadata().map_or(0, |log| log.len());
        let is_full = length > MAX_LOG;
        let text = serde_json::to_vec(&Snapshot {
            format: FORMAT,
            log_length: if is_full { 0 } else { length },
            saved,
        })?;
        if text != self.last_snapshot {
            private_folder(&self.folder)?;
            let draft = self.folder.join("inbox.json.new");
            fs::write(&draft, &text)?;
            fs::rename(draft, self.folder.join("inbox.json"))?;
            self.last_snapshot = text;
        }
        if is_full {
            fs::rename(&self.log_path, self.folder.join("events.old.jsonl"))?;
        }
        if is_full || length == 0 {
            self.log = None;
        }
        Ok(())
    }
}

/// A crash or a full disk can leave half a line, which must not spoil the next.
fn ends_with_newline(path: &Path) -> io::Result<bool> {
    use std::os::unix::fs::FileExt;
    let (file, mut last) = (File::open(path)?, [b'\n']);
    file.read_at(&mut last, file.metadata()?.len().saturating_sub(1))?;
    Ok(last == [b'\n'])
}
