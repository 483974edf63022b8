//! `events.jsonl`, which gets each event whole, as it happens.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::entry::Entry;
use crate::folders::make_folder_of;

/// A log past this size becomes `events.old.jsonl`, replacing the last one.
pub(super) const MAX_LOG: u64 = 64 << 20;

/// Events are queued under the engine's lock, which keeps their order, and written outside it.
pub(super) struct Log {
    current: PathBuf,
    old: PathBuf,
    max_length: u64,
    backlog: Mutex<Backlog>,
}

#[derive(Default)]
struct Backlog {
    waiting: VecDeque<Entry>,
    /// The event that a thread is writing. That thread then writes those that wait.
    writing: Option<u64>,
    file: Option<File>,
    /// Of the current file, as of the last write.
    length: u64,
    /// The latest event that could not be written.
    last_lost: u64,
    /// Why the last write failed.
    trouble: Option<String>,
}

/// Where events can still be read.
pub(super) struct Whereabouts {
    /// The first event from which on none is missing.
    pub first: u64,
    pub files: Vec<PathBuf>,
}

impl Log {
    pub fn new(folder: &Path, max_length: u64) -> Self {
        Self {
            current: folder.join("events.jsonl"),
            old: folder.join("events.old.jsonl"),
            max_length,
            backlog: Mutex::default(),
        }
    }

    /// The events after `last_known`. `offset` is a [`Self::settled_length`] from that time.
    pub fn read_after(&self, last_known: u64, offset: u64) -> impl Iterator<Item = Entry> + use<> {
        let first = first_event_in(&self.current);
        let is_same_file = first.is_some_and(|first| first <= last_known);
        let follows_on = first.is_some_and(|first| first <= last_known + 1);
        let earlier = (!follows_on).then(|| entries_in(&self.old, 0));
        let later = entries_in(&self.current, if is_same_file { offset } else { 0 });
        let all = earlier.into_iter().flatten().chain(later);
        all.filter(move |entry| entry.event.event_id > last_known)
    }

    pub fn queue(&self, entry: Entry) {
        self.backlog.lock().waiting.push_back(entry);
    }

    /// Writes what is queued, unless another thread is at it.
    pub fn flush(&self) {
        let mut backlog = self.backlog.lock();
        while backlog.writing.is_none()
            && let Some(entry) = backlog.waiting.pop_front()
        {
            let id = entry.event.event_id;
            backlog.writing = Some(id);
            let file = backlog.file.take();
            drop(backlog);
            let written = self.append(file, entry);
            backlog = self.backlog.lock();
            backlog.writing = None;
            match written {
                Ok((file, length)) => {
                    backlog.file = Some(file);
                    backlog.length = length;
                    backlog.trouble = None;
                }
                Err(error) => {
                    backlog.last_lost = id;
                    backlog.trouble = Some(error.to_string());
                }
            }
        }
    }

    /// Returns the file, and its new length.
    fn append(&self, open: Option<File>, entry: Entry) -> io::Result<(File, u64)> {
        let mut line = serde_json::to_vec(&entry)?;
        line.push(b'\n');
        let is_on_disk = |file: &File| file.metadata().is_ok_and(|about| about.nlink() > 0);
        let mut file = match open.filter(is_on_disk) {
            Some(file) => file,
            None => self.open()?,
        };
        let mut length = file.metadata()?.len();
        if length > self.max_length {
            // Freeing the last old log takes a while.
            repld_session::aside(|| fs::rename(&self.current, &self.old))?;
            file = self.open()?;
            length = 0;
        }
        file.write_all(&line)?;
        Ok((file, length + line.len() as u64))
    }

    fn open(&self) -> io::Result<File> {
        make_folder_of(&self.current)?;
        let mut options = File::options();
        options.read(true).append(true).create(true).mode(0o600);
        let mut file = options.open(&self.current)?;
        // A crash or a full disk can leave half a line, which must not spoil the next.
        let mut last = *b"\n";
        file.read_at(&mut last, file.metadata()?.len().saturating_sub(1))?;
        if last != *b"\n" {
            file.write_all(b"\n")?;
        }
        Ok(file)
    }

    /// An offset in the current file before which there is no later event. 0 always is one.
    pub fn settled_length(&self) -> u64 {
        let backlog = self.backlog.lock();
        let is_settled = backlog.writing.is_none() && backlog.waiting.is_empty();
        if is_settled && backlog.trouble.is_none() {
            backlog.length
        } else {
            0
        }
    }

    pub fn trouble(&self) -> Option<String> {
        self.backlog.lock().trouble.clone()
    }

    /// Where the events from `wanted` to `last` are now. `None` if not even the last is kept.
    pub fn whereabouts(&self, wanted: u64, last: u64) -> Option<Whereabouts> {
        let backlog = self.backlog.lock();
        let first_unwritten = backlog
            .writing
            .or(backlog.waiting.front().map(|entry| entry.event.event_id));
        let wanted = wanted.max(backlog.last_lost + 1);
        let is_about_to_move = first_unwritten.is_some() && backlog.length > self.max_length;
        drop(backlog);

        let (in_old, in_current) = if is_about_to_move {
            (first_event_in(&self.current), first_unwritten)
        } else {
            (
                first_event_in(&self.old),
                first_event_in(&self.current).or(first_unwritten),
            )
        };
        let in_current = in_current?;
        let first = wanted.max(in_old.unwrap_or(in_current).min(in_current));
        let mut files = Vec::new();
        if first < in_current {
            files.push(self.old.clone());
        }
        if last >= in_current {
            files.push(self.current.clone());
        }
        (first <= last).then_some(Whereabouts { first, files })
    }
}

/// A line can be megabytes long, so only its start is read.
fn first_event_in(path: &Path) -> Option<u64> {
    let mut start = Vec::new();
    File::open(path)
        .ok()?
        .take(40)
        .read_to_end(&mut start)
        .ok()?;
    let rest = start.strip_prefix(br#"{"event_id":"#)?;
    let end = rest.iter().position(|byte| *byte == b',')?;
    str::from_utf8(&rest[..end]).ok()?.parse().ok()
}

/// A missing file has none, and a damaged line is passed over.
fn entries_in(path: &Path, offset: u64) -> impl Iterator<Item = Entry> + use<> {
    let file = File::open(path).and_then(|mut file| {
        file.seek(SeekFrom::Start(offset))?;
        Ok(file)
    });
    let lines = file
        .into_iter()
        .flat_map(|file| BufReader::new(file).split(b'\n'));
    lines
        .map_while(Result::ok)
        .filter_map(|line| serde_json::from_slice(&line).ok())
}
