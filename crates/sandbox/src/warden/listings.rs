//! What matters in each folder of a project, remembered from one start to the next.
//!
//! No name can be added to a folder without changing its `ctime`, which no user can set. So a
//! folder with the same `ctime` is not read again, and a start costs by folders, not by files.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rustix::fs::{AtFlags, FileType, Mode, OFlags, RawDir, StatxFlags};
use serde::{Deserialize, Serialize};

use crate::layout::names::{self, is_among};

/// Reading fewer names than this is as quick as remembering them.
const WORTH_SAVING: usize = 2000;
/// A folder that changed so lately could change again within one tick of its clock.
const FINE_TICK: Duration = Duration::from_millis(20);
const COARSE_TICK: Duration = Duration::from_secs(2);

#[derive(Default, Serialize, Deserialize)]
pub struct Listing {
    /// Those to search.
    pub folders: Vec<OsString>,
    pub protected: Vec<OsString>,
    pub is_environment: bool,
}

/// A folder's device, inode and `ctime`.
type Stamp = (u64, u64, i64, u32);

#[derive(Default)]
pub struct Listings {
    file: Option<PathBuf>,
    earlier: HashMap<Stamp, Listing>,
    current: Vec<(Stamp, Listing)>,
    /// One that is too new to be remembered.
    passing: Listing,
    names_read: usize,
    /// Siblings come in a row, and a short path is quicker to follow.
    parent: Option<(PathBuf, OwnedFd)>,
}

impl Listings {
    pub fn load(private_temp: &Path, project: &Path) -> Self {
        // Listings that were made with other rules are of no use.
        let mut hasher = DefaultHasher::new();
        (project, env!("CARGO_PKG_VERSION"), names::PROTECTED).hash(&mut hasher);
        let file = private_temp.join(format!("listings/{:016x}", hasher.finish()));
        let saved = std::fs::read(&file).unwrap_or_default();
        Self {
            earlier: postcard::from_bytes(&saved).unwrap_or_default(),
            file: Some(file),
            ..Self::default()
        }
    }

    pub fn of(&mut self, folder: &Path) -> io::Result<&Listing> {
        let stamp = self.stamp_of(folder)?;
        let has_settled = has_settled(stamp);
        let listing = match self.earlier.remove(&stamp) {
            Some(listing) => listing,
            None => self.read(folder)?,
        };
        if !has_settled {
            self.passing = listing;
            return Ok(&self.passing);
        }
        Ok(&self.current.push_mut((stamp, listing)).1)
    }

    fn stamp_of(&mut self, folder: &Path) -> io::Result<Stamp> {
        let parent = folder.parent().unwrap_or(folder);
        let held = match self.parent.take() {
            Some(held) if held.0.as_os_str() == parent => held,
            _ => {
                let flags = OFlags::PATH | OFlags::DIRECTORY;
                (
                    parent.into(),
                    rustix::fs::open(parent, flags, Mode::empty())?,
                )
            }
        };
        // Through its own entry, which fails if the folder cannot be entered.
        let name = Path::new(folder.file_name().unwrap_or_default()).join(".");
        let (_, descriptor) = self.parent.insert(held);
        let about = rustix::fs::statx(descriptor, name, AtFlags::empty(), StatxFlags::BASIC_STATS)?;
        let device = rustix::fs::makedev(about.stx_dev_major, about.stx_dev_minor);
        let changed = about.stx_ctime;
        Ok((device, about.stx_ino, changed.tv_sec, changed.tv_nsec))
    }

    fn read(&mut self, folder: &Path) -> io::Result<Listing> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW;
        let mut buffer = [MaybeUninit::uninit(); 32 << 10];
        let mut entries = RawDir::new(rustix::fs::open(folder, flags, Mode::empty())?, &mut buffer);
        let mut listing = Listing::default();
        let mut is_project = false;
        while let Some(entry) = entries.next() {
            let entry = entry?;
            let bytes = entry.file_name().to_bytes();
            let name = OsStr::from_bytes(bytes);
            self.names_read += 1;
            is_project |= is_among(bytes, &names::PROJECT_MARKS);
            listing.is_environment |= is_among(bytes, &names::ENVIRONMENT_MARKS);
            let is_folder = || match entry.file_type() {
                FileType::Unknown => is_real_folder(&folder.join(name)),
                kind => kind == FileType::Directory,
            };
            if names::is_protected(bytes) {
                listing.protected.push(name.into());
            } else if is_folder() && !is_among(bytes, &[".", ".."]) {
                listing.folders.push(name.into());
            }
        }
        let is_searched = |name: &OsString| !is_among(name.as_bytes(), &names::UNSEARCHED);
        listing.folders.retain(is_searched);
        if is_project && folder.join(names::GISTS).symlink_metadata().is_ok() {
            listing.protected.push(names::GISTS.into());
        }
        Ok(listing)
    }

    pub fn save(self) -> io::Result<()> {
        let Some(file) = self.file.filter(|_| self.names_read >= WORTH_SAVING) else {
            return Ok(());
        };
        let bytes = postcard::to_vec(&self.current).map_err(io::Error::other)?;
        let draft = file.with_extension(std::process::id().to_string());
        std::fs::create_dir_all(file.parent().unwrap_or(&file))?;
        std::fs::write(&draft, bytes)
            .and_then(|()| std::fs::rename(&draft, file))
            .or_else(|_| std::fs::remove_file(draft))
    }
}

pub fn is_real_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|about| about.is_dir())
}

fn has_settled((.., seconds, nanoseconds): Stamp) -> bool {
    let tick = if nanoseconds == 0 {
        COARSE_TICK
    } else {
        FINE_TICK
    };
    let changed = UNIX_EPOCH + Duration::new(seconds.max(0) as u64, nanoseconds);
    changed + tick < SystemTime::now()
}
