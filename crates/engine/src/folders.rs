//! Where an engine keeps its files.

use std::collections::BTreeMap;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use repld_sandbox::{Policy, Sandbox};

#[derive(Clone)]
pub struct Folders {
    pub project: PathBuf,
    /// For full outputs and images.
    pub output: PathBuf,
    /// For the inbox, which outlives the engine.
    pub state: PathBuf,
    /// For what Python workers compile. They run what is there, so no sandbox may write it.
    pub bytecode: Option<PathBuf>,
    /// Where repld keeps such things for any project. Confined code sees none of them.
    pub private: Vec<PathBuf>,
    /// The one of those that depends on the user alone. Confined code gets its temp folder there.
    pub temp: PathBuf,
    /// For the names that a person has confined.
    pub confinements: Vec<PathBuf>,
    /// The same, shared by all projects, where a project is known by its folder and not its path.
    pub lasting_confinements: Vec<PathBuf>,
}

impl Folders {
    /// For a program that starts in `folder`.
    pub fn sandbox(
        &self,
        policy: Policy,
        environment: &BTreeMap<String, String>,
        folder: &Path,
    ) -> Sandbox {
        let clients_home = environment.get("HOME").map(PathBuf::from);
        let homes = [clients_home, std::env::home_dir()].into_iter().flatten();
        let mut private = self.private.clone();
        for name in ["XDG_RUNTIME_DIR", "XDG_STATE_HOME"] {
            let base = environment.get(name).map(Path::new);
            private.extend(
                base.filter(|it| it.is_absolute())
                    .map(|it| it.join("repld")),
            );
        }
        let is_in_project = folder.starts_with(&self.project);
        Sandbox {
            policy,
            project: if is_in_project { &self.project } else { folder }.into(),
            folder: folder.into(),
            environment: environment.clone(),
            homes: homes.filter_map(|home| home.canonicalize().ok()).collect(),
            temp: self.temp.clone(),
            private,
            protected: Vec::new(),
            waits_for_input: false,
            program: None,
        }
    }
}

/// Makes the file's folder, for the user alone. It may have been deleted since its last use.
pub fn make_folder_of(file: &Path) -> io::Result<()> {
    let folder = file.parent().ok_or(io::ErrorKind::InvalidInput)?;
    fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)
}

/// On an error no part of the file is left.
pub fn write_file(file: &Path, bytes: &[u8]) -> io::Result<()> {
    make_folder_of(file)?;
    fs::write(file, bytes).inspect_err(|_| remove_file(file))
}

/// A file that cannot be removed costs only space.
pub fn remove_file(file: &Path) {
    match fs::remove_file(file) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            tracing::warn!("cannot remove {}: {error}", file.display());
        }
        _ => {}
    }
}
