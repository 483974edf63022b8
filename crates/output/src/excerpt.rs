//! Part of an output that may be long, to be read without holding the output.

use std::path::PathBuf;

use crate::position::Position;
use crate::{Error, Reader};

pub struct Excerpt(Source);

enum Source {
    Memory(String),
    File {
        reader: Box<Reader>,
        from: Position,
        budget: usize,
        path: PathBuf,
    },
}

impl Excerpt {
    pub(crate) fn in_file(reader: Reader, from: Position, budget: usize, path: PathBuf) -> Self {
        Self(Source::File {
            reader: Box::new(reader),
            from,
            budget,
            path,
        })
    }

    /// About how many bytes [`read`](Self::read) gives.
    pub fn size(&self) -> usize {
        match &self.0 {
            Source::Memory(text) => text.len(),
            Source::File {
                reader,
                from,
                budget,
                ..
            } => (reader.size() - from.offset).min(*budget),
        }
    }

    /// Blocks on the file. If that cannot be read, the text says so.
    pub fn read(self) -> String {
        match self.0 {
            Source::Memory(text) => text,
            Source::File {
                reader,
                from,
                budget,
                path,
            } => reader
                .preview(from, budget, Some(&path))
                .unwrap_or_else(|error| format!("[{}]\n", Error::from(error))),
        }
    }
}

impl From<String> for Excerpt {
    fn from(text: String) -> Self {
        Self(Source::Memory(text))
    }
}
