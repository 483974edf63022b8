//! The file that mirrors the text. It is open only while in use, so a deleted file is noticed and
//! idle outputs hold no descriptor.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use crate::layout::Layout;
use crate::position::{Gap, Position};
use crate::reader::Reader;
use crate::text::Text;

/// Leaves room for the marker line.
const MIN_CAP: usize = 1024;
/// Rewriting a file larger than this takes milliseconds, so it is left to a [`Compaction`].
const LARGE_CAP: usize = 4 << 20;
/// How far such a file may pass its cap before it is rewritten in place after all.
const OVERSHOOT: usize = 1 << 20;

pub(crate) struct Spill {
    pub path: PathBuf,
    cap: usize,
    /// `None` while there is no file.
    pub layout: Option<Layout>,
    /// Why the file is missing or lacks text.
    loss: Option<String>,
}

impl Spill {
    pub fn new(path: PathBuf, cap: u64) -> Self {
        Self {
            path,
            cap: usize::try_from(cap).unwrap_or(usize::MAX).max(MIN_CAP),
            layout: None,
            loss: None,
        }
    }

    /// Saves what has changed.
    pub fn sync(&mut self, text: &mut Text) {
        if let Some(from) = text.unsaved.take()
            && let Err(error) = self.save(text, from)
        {
            self.lose(&error);
        }
    }

    /// Syncs, or makes the file again if it has gone, and takes a snapshot.
    pub fn reader(&mut self, text: &mut Text) -> Reader {
        if text.len() > 0 {
            text.unsaved.get_or_insert(text.len());
        }
        self.sync(text);
        Reader::new(text, self.open(), self.loss.clone())
    }

    /// Gives up on the file, which would mislead if it stayed behind half written.
    pub fn lose(&mut self, error: &io::Error) {
        self.loss = Some(error.to_string());
        self.remove();
    }

    pub fn remove(&mut self) {
        self.layout = None;
        // Usually it has gone already, and there is no other way to get rid of it.
        fs::remove_file(&self.path).ok();
    }

    fn open(&mut self) -> Option<(File, Layout)> {
        let layout = self.layout?;
        let opened = match File::options().read(true).write(true).open(&self.path) {
            Ok(file)
                if file
                    .metadata()
                    .is_ok_and(|metadata| metadata.len() == layout.len as u64) =>
            {
                Ok(file)
            }
            Ok(_) => Err(io::Error::other("another program changed the file")),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                Err(io::Error::other("the file was deleted"))
            }
            Err(error) => Err(error),
        };
        opened
            .map(|file| (file, layout))
            .inspect_err(|error| self.lose(error))
            .ok()
    }

    fn save(&mut self, text: &Text, from: usize) -> io::Result<()> {
        match self.open() {
            Some((file, layout))
                if layout.gap.is_none_or(|gap| from >= gap.to.offset)
                    && layout.file_offset(text.len()) <= self.largest_size() =>
            {
                let len = layout.file_offset(text.len());
                file.write_all_at(
                    text.slice(from..text.len()).as_bytes(),
                    layout.file_offset(from) as u64,
                )?;
                if len < layout.len {
                    file.set_len(len as u64)?;
                }
                self.layout = Some(Layout { len, ..layout });
                Ok(())
            }
            old => self.rewrite(&Reader::new(text, old, self.loss.clone())),
        }
    }

    fn largest_size(&self) -> usize {
        let overshoot = if self.cap > LARGE_CAP { OVERSHOOT } else { 0 };
        self.cap.saturating_add(overshoot)
    }

    /// Writes a new file, so that readers of the old one are undisturbed.
    fn rewrite(&mut self, source: &Reader) -> io::Result<()> {
        if self.layout.is_some() {
            self.remove();
        }
        self.layout = Some(write_file(source, self.cap, &self.path)?);
        if source.gap.is_none() {
            self.loss = None;
        }
        Ok(())
    }

    pub fn compaction(&mut self, text: &mut Text) -> Option<Compaction> {
        self.layout.filter(|layout| layout.len > self.cap)?;
        Some(Compaction {
            source: self.reader(text),
            cap: self.cap,
            draft: self.path.with_extension("new"),
        })
    }

    pub fn adopt(&mut self, compacted: &Compacted, text: &Text) {
        let Compaction { source, draft, .. } = &compacted.compaction;
        let Some(layout) = compacted.layout else {
            return;
        };
        if text.unsaved.is_some() || text.len() != source.end.offset {
            return;
        }
        // Renaming onto a file that exists makes ext4 write the new one out first.
        self.remove();
        match fs::rename(draft, &self.path) {
            Ok(()) => self.layout = Some(layout),
            Err(error) => self.lose(&error),
        }
    }
}

/// A smaller copy of a file that has passed its cap, yet to be written.
pub struct Compaction {
    source: Reader,
    cap: usize,
    draft: PathBuf,
}

/// It holds the old file open, so dropping it frees that file's space, which is slow too.
pub struct Compacted {
    compaction: Compaction,
    /// `None` if the copy failed. The rewrite in place then meets the same error, and reports it.
    layout: Option<Layout>,
}

impl Compaction {
    /// Blocks on the files.
    pub fn run(self) -> Compacted {
        Compacted {
            layout: write_file(&self.source, self.cap, &self.draft).ok(),
            compaction: self,
        }
    }
}

impl Drop for Compacted {
    fn drop(&mut self) {
        // A copy that was adopted is no longer there.
        fs::remove_file(&self.compaction.draft).ok();
    }
}

/// If text must go, well under the cap is kept, which makes rewrites rare.
fn write_file(source: &Reader, cap: usize, path: &Path) -> io::Result<Layout> {
    let end = source.end.offset;
    let mut file = create(path)?;
    let mut layout = Layout::default();
    let mut tail_start = 0;
    if source.gap.is_some() || end > cap {
        let gap = Gap {
            from: source.head_end(Position::default(), cap / 8)?,
            to: source.tail_start(cap / 4)?,
        };
        let newline = if gap.from.mid_line { "\n" } else { "" };
        let marker = format!("{newline}[… {}]\n", source.describe(gap));
        source.for_each_chunk(0..gap.from.offset, |chunk| file.write_all(chunk))?;
        file.write_all(marker.as_bytes())?;
        layout.gap = Some(gap);
        layout.marker_len = marker.len();
        tail_start = gap.to.offset;
    }
    source.for_each_chunk(tail_start..end, |chunk| file.write_all(chunk))?;
    layout.len = layout.file_offset(end);
    Ok(layout)
}

fn create(path: &Path) -> io::Result<File> {
    let open = || {
        File::options()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(0o600)
            .open(path)
    };
    match (open(), path.parent()) {
        (Err(error), Some(parent)) if error.kind() == ErrorKind::NotFound => {
            DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(parent)?;
            open()
        }
        (opened, _) => opened,
    }
}
