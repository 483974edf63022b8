//! The names that a person has confined, which stay so until a person says otherwise.
//!
//! Each is a file that holds its policy. Clients differ in their variables, and any of them may
//! start the next daemon, so the files are kept in several folders. The first that has one decides.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use repld_sandbox::Policy;

use crate::error::Error;
use crate::folders::{Folders, write_file};

impl Folders {
    fn files_confining(&self, name: &str) -> impl Iterator<Item = PathBuf> {
        let folders = self.confinements.iter();
        folders.map(move |folder| folder.join(format!("{name}.json")))
    }

    /// The policy to which a person has confined that name. This reads the disk.
    pub fn confinement_of(&self, name: &str) -> Result<Option<Policy>, Error> {
        for file in self.files_confining(name) {
            let policy = fs::read(&file).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
            match policy {
                Ok(policy) => return Ok(Some(policy)),
                Err(error) if is_absence(&error, &file) => {}
                Err(error) => return Err(failure(name, file, error)),
            }
        }
        Ok(None)
    }

    /// With `None`, sets the name free.
    pub(crate) fn confine(&self, name: &str, policy: Option<&Policy>) -> Result<(), Error> {
        let mut unsaved = None;
        let mut is_saved = false;
        for file in self.files_confining(name) {
            match policy.map(|policy| save(&file, policy)) {
                Some(Ok(())) => {
                    is_saved = true;
                    continue;
                }
                Some(Err(error)) => unsaved = Some(failure(name, file.clone(), error)),
                None => {}
            }
            // What is there would say something else.
            match fs::remove_file(&file) {
                Err(error) if file.exists() => return Err(failure(name, file, error)),
                _ => {}
            }
        }
        unsaved.filter(|_| !is_saved).map_or(Ok(()), Err)
    }
}

/// A home that we cannot enter holds nothing of ours.
fn is_absence(error: &io::Error, file: &Path) -> bool {
    error.kind() == ErrorKind::NotFound || !file.exists()
}

fn save(file: &Path, policy: &Policy) -> io::Result<()> {
    let bytes = serde_json::to_vec(policy)?;
    if fs::read(file).is_ok_and(|saved| saved == bytes) {
        return Ok(());
    }
    let draft = file.with_extension("draft");
    write_file(&draft, &bytes)?;
    fs::rename(draft, file)
}

fn failure(name: &str, file: PathBuf, error: io::Error) -> Error {
    Error::Confinement {
        name: name.into(),
        file,
        error,
    }
}
