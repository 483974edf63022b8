//! The names that a person has confined, which stay so until a person says otherwise.
//!
//! Each is a file that holds its policy. Clients differ in their variables, and any of them may
//! start the next daemon, so the files are kept in several folders. The first that has one decides.
//! They are filed by the project's folder, which may be moved, and by its path, at which it may be
//! made anew.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use repld_sandbox::Policy;
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::folders::{Folders, write_file};

#[derive(Serialize, Deserialize)]
struct Record {
    #[serde(flatten)]
    policy: Policy,
    /// Where the project was then.
    project: Option<PathBuf>,
}

impl Record {
    fn policy_at(self, project: &Path) -> Policy {
        match self.project {
            Some(earlier) => self.policy.moved(&earlier, project),
            None => self.policy,
        }
    }
}

/// What a rename leaves the same. Inodes are used again, and a reboot may renumber devices.
fn identity_of(folder: &Path) -> Option<String> {
    let about = folder.metadata().ok()?;
    let birth = about.created().ok();
    let birth = birth.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    let origin = birth.map_or(about.dev().into(), |time| time.as_nanos());
    Some(format!("{}-{origin}", about.ino()))
}

impl Folders {
    fn files_confining(&self, name: &str) -> impl Iterator<Item = PathBuf> {
        let identity = identity_of(&self.project);
        let bases = self.lasting_confinements.iter();
        let by_folder = bases.filter_map(move |base| Some(base.join(identity.as_ref()?)));
        let folders = by_folder.chain(self.confinements.iter().cloned());
        folders.map(move |folder| folder.join(format!("{name}.json")))
    }

    /// The policy to which a person has confined that name. This reads the disk.
    pub fn confinement_of(&self, name: &str) -> Result<Option<Policy>, Error> {
        for file in self.files_confining(name) {
            let record: io::Result<Record> =
                fs::read(&file).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
            match record {
                Ok(record) => return Ok(Some(record.policy_at(&self.project))),
                Err(error) if is_absence(&error, &file) => {}
                Err(error) => return Err(failure(name, file, error)),
            }
        }
        Ok(None)
    }

    /// With `None`, sets the name free.
    pub(crate) fn confine(&self, name: &str, policy: Option<&Policy>) -> Result<(), Error> {
        let record = policy.map(|policy| Record {
            policy: policy.clone(),
            project: Some(self.project.clone()),
        });
        let mut unsaved = None;
        let mut is_saved = false;
        for file in self.files_confining(name) {
            match record.as_ref().map(|record| save(&file, record)) {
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

fn save(file: &Path, record: &Record) -> io::Result<()> {
    let bytes = serde_json::to_vec(record)?;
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
