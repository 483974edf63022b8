//! What a daemon writes in its lock file, so that it can be found when it cannot be asked.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::claim;
use crate::places::Places;

#[derive(Serialize, Deserialize)]
pub struct Record {
    pub pid: i32,
    pub project: PathBuf,
    folder: Option<FolderIdentity>,
}

/// Stays the same when a folder is moved within its file system. The time tells it from a later
/// folder that is given the same inode.
#[derive(PartialEq, Serialize, Deserialize)]
struct FolderIdentity {
    device: u64,
    inode: u64,
    created: Option<SystemTime>,
}

impl FolderIdentity {
    fn of(folder: &Path) -> Option<Self> {
        let about = folder.metadata().ok()?;
        Some(Self {
            device: about.dev(),
            inode: about.ino(),
            created: about.created().ok(),
        })
    }
}

impl Record {
    pub fn of_this_daemon(project: &Path) -> Self {
        Self {
            pid: std::process::id() as i32,
            project: project.into(),
            folder: FolderIdentity::of(project),
        }
    }

    pub fn write(&self, mut lock: &File) -> io::Result<()> {
        lock.set_len(0)?;
        lock.write_all(&serde_json::to_vec(self)?)
    }

    /// Of the daemon that listens there, or last did.
    pub fn read(socket: &Path) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(socket.with_extension("lock")).ok()?).ok()
    }

    /// Of the daemons that run for a folder which is no longer there. What a killed one has left is
    /// removed, or each start would look at more.
    pub fn of_orphaned_daemons() -> anyhow::Result<Vec<Self>> {
        let mut records = Vec::new();
        for socket in Places::all_sockets()? {
            let Some(record) = Self::read(&socket).filter(|it| !it.project.exists()) else {
                continue;
            };
            if UnixStream::connect(&socket).is_ok() {
                records.push(record);
            } else if let Ok(Some(_claim)) = claim::take(&socket) {
                claim::give_up(&socket);
            }
        }
        Ok(records)
    }

    /// Whether the daemon's project is this folder, perhaps under its earlier name.
    pub fn is_for(&self, folder: &Path) -> bool {
        self.folder.is_some() && self.folder == FolderIdentity::of(folder)
    }
}
