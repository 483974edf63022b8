//! Edits a text file in two steps, so that every file can be checked before the first is written.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use serde::Serialize;

use crate::{Client, Error};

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
        let breaks = text.iter().take(offset).filter(|&&byte| byte == b'\n');
        Self {
            line: 1 + breaks.count(),
            cause: cause.into(),
        }
    }

    fn within(self, path: &Path) -> Error {
        Error::Broken {
            path: path.to_owned(),
            line: self.line,
            cause: self.cause,
        }
    }
}

/// `parse` gets the text without its BOM, or an empty one if there is no file.
pub(crate) fn read<T>(
    path: &Path,
    client: Client,
    parse: impl FnOnce(&str) -> Result<T, Flaw>,
) -> Result<T, Error> {
    let draft = Draft::open(path, client).map_err(Error::while_reading)?;
    let parsed = if draft.bom == Bom::ToRemove {
        let cause = "the client rejects its byte order mark, which `repld init` removes";
        Err(Flaw::at(b"", 0, cause))
    } else {
        parse(&draft.text)
    };
    parsed.map_err(|flaw| flaw.within(path).while_reading())
}

#[derive(PartialEq)]
enum Bom {
    Absent,
    Kept,
    ToRemove,
}

/// A file's next text.
pub(crate) struct Draft {
    path: PathBuf,
    /// Without its BOM. `None` if there is no file.
    old: Option<String>,
    bom: Bom,
    text: String,
}

impl Draft {
    pub fn open(path: &Path, client: Client) -> Result<Self, Error> {
        let bytes = match fs::read(path) {
            Ok(bytes) => Some(bytes),
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(cause) => return Err(Error::io(path, cause)),
        };
        let content = bytes.as_deref().unwrap_or_default();
        let whole = str::from_utf8(content)
            .map_err(|error| Flaw::at(content, error.valid_up_to(), "not UTF-8").within(path))?;
        let text = whole.strip_prefix(BOM).unwrap_or(whole);
        Ok(Self {
            path: path.to_owned(),
            old: bytes.is_some().then(|| text.to_owned()),
            bom: match whole.starts_with(BOM) {
                false => Bom::Absent,
                true if client.takes_bom(path) => Bom::Kept,
                true => Bom::ToRemove,
            },
            text: text.to_owned(),
        })
    }

    /// Keeps the file's line ends.
    pub fn revise(
        &mut self,
        revise: impl FnOnce(&str) -> Result<String, Flaw>,
    ) -> Result<Change, Error> {
        let mut new = revise(&self.text).map_err(|flaw| flaw.within(&self.path))?;
        let breaks = self.text.matches('\n').count();
        if breaks > 0 && self.text.matches("\r\n").count() == breaks {
            new = new.replace("\r\n", "\n").replace('\n', "\r\n");
        }
        let change = match self.old {
            _ if new == self.text && self.bom != Bom::ToRemove => Change::Unchanged,
            Some(_) => Change::Updated,
            None => Change::Created,
        };
        self.text = new;
        Ok(change)
    }

    fn is_changed(&self) -> bool {
        self.bom == Bom::ToRemove || self.text != self.old.as_deref().unwrap_or_default()
    }

    /// Refuses a change that links would take out of `folder`.
    pub fn keep_inside(&self, folder: &Path) -> Result<(), Error> {
        let target = resolve(&self.path);
        if self.is_changed() && !target.starts_with(resolve(folder)) {
            let path = self.path.clone();
            return Err(Error::Outside { path, target });
        }
        Ok(())
    }

    pub fn save(&self) -> Result<(), Error> {
        if !self.is_changed() {
            return Ok(());
        }
        let bom = if self.bom == Bom::Kept { BOM } else { "" };
        replace(&resolve(&self.path), &format!("{bom}{}", self.text))
            .map_err(|cause| Error::io(&self.path, cause))
    }
}

/// Follows every link. `canonicalize` would fail on what is yet to be made. A cycle has already
/// failed the read.
fn resolve(path: &Path) -> PathBuf {
    let mut real = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            real.pop();
            continue;
        }
        real.push(part);
        if let Ok(target) = fs::read_link(&real) {
            real.pop();
            real = resolve(&real.join(target));
        }
    }
    real
}

/// Writes by rename, so that a client which watches the file never reads half of it.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    // The umask narrows this mode, as for any new file.
    let mut file = tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder)?;
    if let Ok(old) = fs::metadata(path) {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}
