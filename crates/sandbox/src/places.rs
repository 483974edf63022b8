//! A list of the places where repld keeps files for this user, so that every sandbox hides them.
//!
//! Variables choose those places, and differ from client to client. The list is a folder of links,
//! in the one place that depends on the user alone.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use crate::paths;

pub(crate) fn folder(private_temp: &Path) -> PathBuf {
    private_temp.join("places")
}

pub fn record(private_temp: &Path, place: &Path) -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    place.hash(&mut hasher);
    let list = folder(private_temp);
    std::fs::create_dir_all(&list)?;
    match symlink(place, list.join(format!("{:016x}", hasher.finish()))) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        result => result,
    }
}

/// Those whose parent folder has gone are taken off the list.
pub(crate) fn recorded(private_temp: &Path) -> Vec<PathBuf> {
    let mut places = Vec::new();
    for link in paths::links_in(&folder(private_temp)) {
        match link.read_link() {
            Ok(place) if place.parent().is_some_and(Path::exists) => places.push(place),
            // If it stays, it is only looked at again.
            _ => drop(std::fs::remove_file(link)),
        }
    }
    places
}
