//! Where a project and its daemon's files are.

use std::hash::Hasher;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use repld_engine::Folders;
use repld_sandbox::places::record;
use repld_sandbox::{PROJECT_MARKS, Policy};
use repld_session::processes;

/// `chosen`, else the nearest folder upward that is marked as a project, else the current folder.
pub fn find_project(chosen: Option<&Path>) -> Result<PathBuf> {
    if let Some(folder) = chosen {
        ensure!(
            folder.is_dir(),
            "--project {} is not a folder",
            folder.display()
        );
        return Ok(folder.canonicalize()?);
    }
    let here = std::env::current_dir().context("cannot find the current folder")?;
    Ok(project_around(&here))
}

/// The nearest folder upward from a real path that is marked as a project, else that path.
pub fn project_around(here: &Path) -> PathBuf {
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
    let mut upward = here
        .ancestors()
        .take_while(|folder| Some(*folder) != home.as_deref());
    upward
        .find(|folder| PROJECT_MARKS.iter().any(|mark| folder.join(mark).exists()))
        .unwrap_or(here)
        .into()
}

#[derive(Clone)]
pub struct Places {
    pub project: PathBuf,
    /// A project has a daemon for each policy.
    pub policy: Option<Policy>,
    /// Names the daemon's files. It must stay the same from release to release, or the inbox is
    /// left behind.
    key: String,
}

pub fn hash(bytes: &[u8]) -> u64 {
    let mut hasher = fnv::FnvHasher::default();
    hasher.write(bytes);
    hasher.finish()
}

fn project_key(project: &Path) -> String {
    format!("{:016x}", hash(project.as_os_str().as_encoded_bytes()))
}

impl Places {
    pub fn new(project: PathBuf, policy: Option<Policy>) -> Self {
        let mut key = project_key(&project);
        if let Some(policy) = &policy {
            key += &format!("-{:016x}", hash(&policy.identity()));
        }
        Self {
            key,
            project,
            policy,
        }
    }

    /// Of this user's daemons, for any project.
    pub fn all_sockets() -> Result<Vec<PathBuf>> {
        let files = Self::private_temp()?
            .read_dir()?
            .flatten()
            .map(|file| file.path());
        Ok(files
            .filter(|path| path.extension().is_some_and(|end| end == "sock"))
            .collect())
    }

    /// Whether that is the socket of this project's daemon under any policy.
    pub fn has_socket(&self, socket: &Path) -> bool {
        let name = socket.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with(&project_key(&self.project))
    }

    pub fn log(&self) -> Result<PathBuf> {
        Ok(self.folders()?.state.join("daemon.log"))
    }

    /// Depends on the user alone, because MCP clients strip the environment.
    fn private_temp() -> Result<PathBuf> {
        let user = rustix::process::geteuid().as_raw();
        let folder = PathBuf::from(format!("/tmp/repld-{user}"));
        let made = std::fs::DirBuilder::new().mode(0o700).create(&folder);
        let found = folder
            .symlink_metadata()
            .map_err(|error| made.err().unwrap_or(error));
        let found = found.with_context(|| format!("cannot make {}", folder.display()))?;
        ensure!(
            found.is_dir() && found.uid() == user && found.mode() & 0o077 == 0,
            "{} must be a folder that you own, with mode 700. Remove it and try again",
            folder.display()
        );
        Ok(folder)
    }

    /// For files that are swept up. It is no link, which a command in an agent's sandbox could have
    /// made to lead the sweep elsewhere.
    pub fn scratch_folder(name: &str) -> Result<PathBuf> {
        let folder = Self::private_temp()?.join(name);
        ensure!(
            !folder.is_symlink(),
            "{} is a link. Remove it and try again",
            folder.display()
        );
        Ok(folder)
    }

    pub fn socket(&self) -> Result<PathBuf> {
        Ok(Self::private_temp()?.join(format!("{}.sock", self.key)))
    }

    /// Has every sandbox hide a file or folder of ours, whatever variables its client has.
    pub fn hide_from_sandboxes(place: &Path) {
        let recorded = Self::private_temp().and_then(|temp| Ok(record(&temp, place)?));
        if let Err(error) = recorded {
            tracing::warn!("cannot record {} as private: {error}", place.display());
        }
    }

    pub fn folders(&self) -> Result<Folders> {
        let variable = |name| {
            std::env::var_os(name)
                .map(PathBuf::from)
                .filter(|path| path.is_absolute())
        };
        let usable = |folder: PathBuf| {
            std::fs::DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(&folder)
                .ok()?;
            rustix::fs::access(&folder, rustix::fs::Access::WRITE_OK)
                .ok()
                .map(|()| folder)
        };
        let runtime = variable("XDG_RUNTIME_DIR").filter(|folder| folder.is_dir());
        let state =
            variable("XDG_STATE_HOME").or_else(|| Some(std::env::home_dir()?.join(".local/state")));
        let runtime = runtime.and_then(|base| usable(base.join("repld")));
        let state = state.and_then(|base| usable(base.join("repld")));
        let temp = Self::private_temp()?;
        for place in runtime.iter().chain(&state) {
            Self::hide_from_sandboxes(place);
        }
        // An earlier release may have used these, and recorded nothing.
        let in_home = std::env::home_dir().map(|home| home.join(".local/state/repld"));
        let usual = [
            Some(format!("/run/user/{}/repld", rustix::process::geteuid().as_raw()).into()),
            in_home.clone(),
        ];
        let lasting = [in_home, state.clone(), Some(temp.join("state"))];
        let mut confinements: Vec<PathBuf> = lasting.into_iter().flatten().collect();
        confinements.dedup();
        // A confined daemon's policy holds for all its names.
        let bases = confinements.iter().filter(|_| self.policy.is_none());
        let lasting_confinements = bases.map(|base| base.join("confined")).collect();
        for folder in &mut confinements {
            folder.extend([&self.key, "confined"]);
        }
        Ok(Folders {
            project: self.project.clone(),
            output: runtime
                .clone()
                .unwrap_or_else(|| temp.join("output"))
                .join(&self.key),
            state: state
                .clone()
                .unwrap_or_else(|| temp.join("state"))
                .join(&self.key),
            // Never in /tmp, which an agent's own sandbox may leave open.
            bytecode: (state.as_ref()).and_then(|state| usable(state.join("bytecode"))),
            confinements,
            lasting_confinements,
            temp: temp.clone(),
            private: [Some(temp), runtime, state]
                .into_iter()
                .chain(usual)
                .flatten()
                .collect(),
        })
    }
}

/// All the files of an engine that lives in this process, and ends with it.
pub struct PrivateFolder(PathBuf);

impl PrivateFolder {
    pub fn make() -> Result<Self> {
        let parent = Places::scratch_folder("private")?;
        // Those of processes that were killed.
        for folder in parent.read_dir().into_iter().flatten().flatten() {
            if folder
                .file_name()
                .to_string_lossy()
                .parse()
                .ok()
                .and_then(processes::find)
                .is_none()
            {
                Self(folder.path()).remove();
            }
        }
        let folder = Self(parent.join(std::process::id().to_string()));
        folder.remove();
        Ok(folder)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn folders(&self, places: &Places) -> Result<Folders> {
        Ok(Folders {
            output: self.0.join("tasks"),
            state: self.0.join("state"),
            confinements: Vec::new(),
            lasting_confinements: Vec::new(),
            ..places.folders()?
        })
    }

    pub fn remove(&self) {
        // What is left is removed when the next one is made.
        std::fs::remove_dir_all(&self.0).ok();
    }
}
