//! The file that mirrors the text. It is open only while in use, so a deleted file is noticed and idle outputs hold no
//! descriptor.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use crate::position::{Gap, Position};
use crate::reader::Reader;
use crate::text::Text;

/// Leaves room for the marker line.
const MIN_CAP: usize = 1024;

/// How the file maps to the text: whole, or a head, a marker line and a tail.
#[derive(Clone, Copy, Default)]
pub(crate) struct Layout {
    pub gap: Option<Gap>,
    marker_len: usize,
    pub len: usize,
}

impl Layout {
    pub fn file_offset(&self, offset: usize) -> usize {
        match self.gap {
            Some(gap) if offset >= gap.to.offset => {
                gap.from.offset + self.marker_len + offset - gap.to.offset
            }
            _ => offset,
        }
    }
}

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
                    && layout.file_offset(text.len()) <= self.cap =>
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

    /// Writes a new file, so that readers of the old one are undisturbed. If text must go, well under the cap is kept,
    /// which makes rewrites rare.
    fn rewrite(&mut self, source: &Reader) -> io::Result<()> {
        let end = source.end.offset;
        let gap = if source.gap.is_some() || end > self.cap {
            Some(Gap {
                from: source.head_end(Position::default(), self.cap / 8)?,
                to: source.tail_start(self.cap / 4)?,
            })
        } else {
            None
        };
        if self.layout.is_some() {
            self.remove();
        }
        let mut file = create(&self.path)?;
        let mut layout = Layout {
            gap,
            ..Layout::default()
        };
        if let Some(gap) = gap {
            let marker = format!(
                "{}[… {}]\n",
                if gap.from.mid_line { "\n" } else { "" },
                source.describe(gap)
            );
            layout.marker_len = marker.len();
            source.for_each_chunk(0..gap.from.offset, |chunk| file.write_all(chunk))?;
            file.write_all(marker.as_bytes())?;
        }
        source.for_each_chunk(gap.map_or(0, |gap| gap.to.offset)..end, |chunk| {
            file.write_all(chunk)
        })?;
        if source.gap.is_none() {
            self.loss = None;
        }
        self.layout = Some(Layout {
            len: layout.file_offset(end),
            ..layout
        });
        Ok(())
    }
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
