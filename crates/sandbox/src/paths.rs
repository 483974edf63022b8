//! Looks at paths that confined code may have tampered with.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use rustix::fs::{Mode, OFlags};

/// The kernel's own limit.
const MAX_LINKS: usize = 40;
/// No file of settings is longer.
const MAX_TEXT: u64 = 256 << 10;

/// Where an absolute path leads. Its end need not exist.
#[derive(Default)]
pub struct Route {
    /// Each symbolic link on the way, by its real path.
    pub links: Vec<PathBuf>,
    pub end: PathBuf,
}

impl Route {
    pub fn to(path: &Path) -> Self {
        let mut route = Self::default();
        route.follow(path);
        route
    }

    fn follow(&mut self, path: &Path) {
        for component in path.components() {
            match component {
                Component::Normal(name) => self.enter(name),
                Component::ParentDir => drop(self.end.pop()),
                Component::RootDir => self.end = "/".into(),
                Component::CurDir | Component::Prefix(_) => {}
            }
        }
    }

    fn enter(&mut self, name: &OsStr) {
        self.end.push(name);
        if self.links.len() < MAX_LINKS
            && let Ok(target) = self.end.read_link()
        {
            self.links.push(self.end.clone());
            self.end.pop();
            self.follow(&target);
        }
    }

    /// The links, and then the end.
    pub fn stops(&self) -> impl Iterator<Item = &PathBuf> {
        self.links.iter().chain([&self.end])
    }
}

/// The start of a regular file. A named pipe in its place does not block.
pub fn read_text(path: &Path) -> Option<String> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty()).ok()?);
    file.metadata().ok().filter(std::fs::Metadata::is_file)?;
    let mut bytes = Vec::new();
    file.take(MAX_TEXT).read_to_end(&mut bytes).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    Some(text.trim_start_matches('\u{feff}').into())
}

/// Nothing, if the folder cannot be listed.
pub fn entries(folder: &Path) -> impl Iterator<Item = std::fs::DirEntry> + use<> {
    folder.read_dir().into_iter().flatten().flatten()
}

pub fn links_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    entries(folder)
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()))
        .map(|entry| entry.path())
}

pub fn is_named(path: &Path, name: &str) -> bool {
    path.file_name().is_some_and(|own| own == name)
}

/// `text` as a path, where a leading `~` or `$HOME` stands for `home`.
pub fn expand_home(text: &str, home: &Path) -> PathBuf {
    let rest = ["~", "$HOME", "${HOME}"]
        .into_iter()
        .find_map(|word| Path::new(text).strip_prefix(word).ok());
    rest.map_or_else(|| text.into(), |rest| home.join(rest))
}

/// As one word of a shell command.
pub fn quoted(path: &Path) -> String {
    shell_words::quote(&path.to_string_lossy()).into_owned()
}

/// As [`find_program_outside`], for a program on our own `PATH` that we run for ourselves.
pub fn find_own_program(name: &str, project: &Path) -> Option<PathBuf> {
    let is_a_workspace =
        project.parent().is_some() && std::env::home_dir().as_deref() != Some(project);
    let untrusted = Vec::from_iter(is_a_workspace.then_some(project));
    find_program_outside(name, std::env::var_os("PATH")?, &untrusted)
}

/// Finds a program that is to run unconfined. One in a folder that confined code may have written
/// is passed over.
pub fn find_program_outside(
    name: &str,
    search_path: impl AsRef<OsStr>,
    untrusted: &[&Path],
) -> Option<PathBuf> {
    // No one but root can have written there, whatever the project is.
    let is_the_systems = |path: &Path| path.starts_with("/usr/bin") || path == Path::new("/bin");
    let is_untrusted = |path: &PathBuf| {
        !is_the_systems(path) && untrusted.iter().any(|folder| path.starts_with(folder))
    };
    let mut found = which::which_in_global(name, Some(search_path)).ok()?;
    found.find(|program| program.is_absolute() && !Route::to(program).stops().any(is_untrusted))
}
