//! A policy, and all else that decides what one program sees.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::Policy;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sandbox {
    pub policy: Policy,
    /// It can be read, wherever it is.
    pub project: PathBuf,
    /// Where the program starts.
    pub folder: PathBuf,
    /// The client's, with its secrets.
    pub environment: BTreeMap<String, String>,
    /// The first is the program's. All are closed.
    pub homes: Vec<PathBuf>,
    /// repld's own, which the program cannot see. It has its temp folder in that place.
    pub temp: PathBuf,
    /// More of repld's own folders.
    pub private: Vec<PathBuf>,
    /// Files that repld runs, such as init files. They can be read and not written.
    pub protected: Vec<PathBuf>,
    /// The program writes nothing before its first input, so it may start while a large project
    /// is still being searched for what to protect.
    pub waits_for_input: bool,
    /// What it needs in order to run can be read.
    pub program: Option<PathBuf>,
}

impl Sandbox {
    pub(crate) fn home(&self) -> Option<&Path> {
        self.homes.first().map(PathBuf::as_path)
    }

    /// The variable's value, if that is an absolute path.
    pub(crate) fn path_in(&self, variable: &str) -> Option<PathBuf> {
        let path = PathBuf::from(self.environment.get(variable)?);
        path.is_absolute().then_some(path)
    }

    pub(crate) fn config_folder(&self) -> Option<PathBuf> {
        let usual = || Some(self.home()?.join(".config"));
        self.path_in("XDG_CONFIG_HOME").or_else(usual)
    }

    pub(crate) fn cache_folder(&self) -> Option<PathBuf> {
        let usual = || Some(self.home()?.join(".cache"));
        self.path_in("XDG_CACHE_HOME").or_else(usual)
    }

    pub(crate) fn data_folder(&self) -> Option<PathBuf> {
        let usual = || Some(self.home()?.join(".local/share"));
        self.path_in("XDG_DATA_HOME").or_else(usual)
    }

    /// The home and the root are too wide to be one.
    pub(crate) fn workspace(&self) -> Option<&Path> {
        let is_too_wide = |folder: &Path| {
            folder.parent().is_none() || self.homes.iter().any(|home| home == folder)
        };
        let workspace = self.policy.workspace.as_deref();
        workspace.filter(|folder| !is_too_wide(folder))
    }

    /// The sandbox has devices and processes of its own, which no root replaces.
    pub(crate) fn writable_roots(&self) -> impl Iterator<Item = &Path> {
        let added = self.policy.writable.iter().map(PathBuf::as_path);
        let roots = self.workspace().into_iter().chain(added);
        roots.filter(|root| *root != Path::new("/dev") && !root.starts_with("/proc"))
    }

    /// Folders that confined code may have written, in this session or an earlier one.
    pub(crate) fn untrusted_folders(&self) -> Vec<&Path> {
        let holds_no_home = |folder: &&Path| self.homes.iter().all(|home| home != folder);
        let folders = self.writable_roots().chain([self.project.as_path()]);
        folders
            .filter(|folder| folder.parent().is_some())
            .filter(holds_no_home)
            .collect()
    }
}
