//! Edits a text file in two steps, so that every file can be checked before the first is written.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::Error;

const BOM: &str = "\u{feff}";

/// What happened to a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    Created,
    Updated,
    Unchanged,
}

/// Why a text cannot be edited.
pub(crate) struct Flaw {
    pub line: usize,
    pub cause: String,
}

impl Flaw {
    /// A flaw at byte `offset` of `text`.
    pub fn at(text: &[u8], offset: usize, cause: impl Into<String>) -> Self {
        Self {
            line: 1 + text
                .iter()
                .take(offset)
                .filter(|&&byte| byte == b'\n')
                .count(),
            cause: cause.into(),
        }
    }
}

pub(crate) enum Edit {
    Keep,
    Write {
        path: PathBuf,
        text: String,
        change: Change,
    },
}

impl Edit {
    /// `revise` gets the text without its BOM (empty if there is no file), and returns `None` to keep it.
    pub fn plan(
        path: &Path,
        revise: impl FnOnce(&str) -> Result<Option<String>, Flaw>,
    ) -> Result<Self, Error> {
        let path = path.to_owned();
        let (bytes, change) = match fs::read(&path) {
            Ok(bytes) => (bytes, Change::Updated),
            Err(error) if error.kind() == io::ErrorKind::NotFound => (Vec::new(), Change::Created),
            Err(cause) => return Err(Error::Io { path, cause }),
        };
        let broken = |Flaw { line, cause }| Error::Broken {
            path: path.clone(),
            line,
            cause,
        };
        let old = str::from_utf8(&bytes)
            .map_err(|e| broken(Flaw::at(&bytes, e.valid_up_to(), "not UTF-8 text")))?;
        let (bom, old) = old.strip_prefix(BOM).map_or(("", old), |rest| (BOM, rest));
        let Some(mut new) = revise(old).map_err(broken)? else {
            return Ok(Self::Keep);
        };
        if old.contains("\r\n") && old.matches("\r\n").count() == old.matches('\n').count() {
            new = new.replace("\r\n", "\n").replace('\n', "\r\n");
        }
        Ok(Self::Write {
            path,
            text: format!("{bom}{new}"),
            change,
        })
    }

    pub fn apply(self) -> Result<Change, Error> {
        match self {
            Self::Keep => Ok(Change::Unchanged),
            Self::Write { path, text, change } => replace(&path, &text)
                .map(|()| change)
                .map_err(|cause| Error::Io { path, cause }),
        }
    }
}

/// Writes by rename, so that a client which watches the file never reads half of it.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let mut path = path.to_owned();
    // `canonicalize` would fail on a link whose target is yet to be made. A cycle has already failed the read.
    while let Ok(target) = fs::read_link(&path) {
        path.pop();
        path.push(target);
    }
    let folder = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    // The umask narrows this mode, as for any new file.
    let mut file = tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder)?;
    if let Ok(old) = fs::metadata(&path) {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(&path)?;
    Ok(())
}
