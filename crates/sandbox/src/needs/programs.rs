//! The program, those on its `PATH`, and the installations that they are part of.

use std::collections::BTreeSet;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::logins;
use super::opener::Opener;
use crate::layout::Access;
use crate::layout::names::is_environment;
use crate::paths::{self, Route, is_named};

/// What an installation has beside its `bin`. Settings and logins are elsewhere in it.
const PARTS: &[&str] = &["bin", "lib", "lib64", "libexec", "include", "share"];
/// What the `shims` of pyenv, rbenv, asdf and mise need beside them.
#[rustfmt::skip]
const BESIDE_SHIMS: &[&str] = &[
    "bin", "lib", "libexec", "versions", "version", "installs", "plugins", "pyenv.d", "rbenv.d",
    "nodenv.d",
];
/// Variables that list folders of code, or name a file of certificates.
#[rustfmt::skip]
const SEARCH_PATHS: &[&str] = &[
    "LD_LIBRARY_PATH", "PYTHONPATH", "PYTHONHOME", "NODE_PATH", "JAVA_HOME", "GOROOT", "GEM_PATH",
    "PERL5LIB", "CUDA_HOME", "R_HOME", "TERMINFO", "SSL_CERT_FILE", "SSL_CERT_DIR",
    "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS",
];
/// Toolchains that a launcher finds by itself: the variable that moves them, their place in the
/// home, and their parts.
#[rustfmt::skip]
const TOOLCHAINS: &[(&str, &str, &[&str])] = &[
    ("RUSTUP_HOME", ".rustup", &["toolchains", "settings.toml"]),
    ("CARGO_HOME", ".cargo", &["registry"]),
    ("NVM_DIR", ".nvm", &["versions", "alias", "nvm.sh", "nvm-exec"]),
    ("PYENV_ROOT", ".pyenv", &["versions"]),
    ("PYTHONUSERBASE", ".local", &["lib"]),
    ("VOLTA_HOME", ".volta", &["tools"]),
    ("PIXI_HOME", ".pixi", &["envs"]),
    ("JULIA_DEPOT_PATH", ".julia", &[
        "juliaup", "packages", "artifacts", "environments", "compiled",
    ]),
];
/// In the home, these choose a version.
const VERSION_FILES: &[&str] = &[
    ".python-version",
    ".tool-versions",
    ".nvmrc",
    ".ruby-version",
];

/// Returns the environments that the program runs in.
pub fn open(opener: &mut Opener) -> Vec<PathBuf> {
    let sandbox = opener.sandbox();
    let mut finder = Finder {
        opener,
        seen: BTreeSet::new(),
    };
    let active = ["VIRTUAL_ENV", "CONDA_PREFIX"].map(|name| sandbox.path_in(name));
    let own = sandbox.program.as_deref().and_then(prefix_of);
    let mut environments: Vec<PathBuf> = active.into_iter().flatten().collect();
    environments.extend(own.map(Into::into));
    environments.push(sandbox.project.join(".venv"));
    environments.retain(|prefix| is_environment(prefix));
    for prefix in &environments {
        finder.open_installation(prefix);
    }
    if let Some(program) = &sandbox.program {
        finder.open_program(program);
        if let Some(interpreter) = interpreter_of(program) {
            finder.open_program(&interpreter);
        }
    }

    let listed = |name: &str| {
        let list = sandbox.environment.get(name).map_or("", String::as_str);
        std::env::split_paths(list).filter(|path| path.is_absolute())
    };
    for folder in listed("PATH") {
        finder.open_folder_of_programs(&folder);
    }
    let installations = finder.seen;
    for path in SEARCH_PATHS.iter().flat_map(|name| listed(name)) {
        opener.open(&path);
    }
    open_toolchains(opener);
    logins::blank(opener, installations);
    environments
}

fn open_toolchains(opener: &mut Opener) {
    let sandbox = opener.sandbox();
    let Some(home) = sandbox.home() else { return };
    opener.open_each(home, VERSION_FILES);
    for (variable, usual, parts) in TOOLCHAINS {
        let folder = sandbox.path_in(variable);
        opener.open_each(&folder.unwrap_or_else(|| home.join(usual)), parts);
    }
    if let Some(data) = sandbox.data_folder() {
        opener.open(&data.join("uv/python"));
    }
    // An environment's packages may be links into these.
    if let Some(cache) = sandbox.cache_folder() {
        opener.open(&cache.join("uv/archive-v0"));
    }
}

struct Finder<'a, 'b> {
    opener: &'a mut Opener<'b>,
    /// Installations that have been opened.
    seen: BTreeSet<PathBuf>,
}

impl Finder<'_, '_> {
    fn open_folder_of_programs(&mut self, folder: &Path) {
        self.opener.open(folder);
        let real = Route::to(folder).end;
        let layout = self.opener.layout();
        let is_in_a_home = layout.homes().any(|home| real.starts_with(home));
        if !is_in_a_home || !real.is_dir() || layout.is_too_wide(&real) {
            return;
        }
        let parent = folder.parent().unwrap_or(folder);
        if is_named(folder, "shims") {
            self.opener.open_each(parent, BESIDE_SHIMS);
        } else if is_named(&real, "bin") || is_named(&real, "condabin") {
            self.open_installation(parent);
        }
        if is_environment(parent) {
            return;
        }
        // pipx and uv put links here, to programs that each have an environment.
        for link in paths::links_in(folder) {
            if is_executable(&link) {
                self.opener.open(&link);
                self.open_program(&link);
            }
        }
    }

    /// An agent chooses the program, so it opens nothing unless it is in a `bin`.
    fn open_program(&mut self, program: &Path) {
        let route = Route::to(program);
        if !is_executable(&route.end) {
            return;
        }
        for prefix in route.stops().filter_map(|stop| prefix_of(stop)) {
            self.open_installation(prefix);
        }
        if self.opener.layout().access(&route.end) != Access::Hide {
            self.opener.open_verified(program);
        }
    }

    fn open_installation(&mut self, prefix: &Path) {
        let real = Route::to(prefix).end;
        let is_too_wide = self.opener.layout().is_too_wide(&real);
        let is_whole = is_environment(&real) && !is_too_wide;
        if is_whole {
            self.opener.open_verified(prefix);
        }
        if !self.seen.insert(real.clone()) {
            return;
        }
        if is_whole {
            self.open_program(&real.join("bin/python"));
            if let Some(base) = base_of_virtualenv(&real) {
                self.open_program(&base.join("python3"));
            }
        } else if real.join("bin").is_dir() && self.opener.layout().access(&real) == Access::Hide {
            let parts = PARTS.iter().map(|part| real.join(part));
            for part in parts.filter(|part| part.is_dir()) {
                self.opener.open(&part);
            }
        }
    }
}

fn is_executable(path: &Path) -> bool {
    let about = path.metadata();
    about.is_ok_and(|about| about.is_file() && about.mode() & 0o111 != 0)
}

fn prefix_of(program: &Path) -> Option<&Path> {
    program.parent().filter(|it| is_named(it, "bin"))?.parent()
}

/// The folder of the interpreter that a virtualenv was made from, which may have been copied.
fn base_of_virtualenv(prefix: &Path) -> Option<PathBuf> {
    let settings = paths::read_text(&prefix.join("pyvenv.cfg"))?;
    let mut pairs = settings.lines().filter_map(|line| line.split_once('='));
    let (_, folder) = pairs.find(|(key, _)| key.trim() == "home")?;
    Some(prefix.join(folder.trim()))
}

/// What a script's first line names.
fn interpreter_of(program: &Path) -> Option<PathBuf> {
    let mut start = [0; 256];
    let file = program.is_file().then(|| std::fs::File::open(program))?;
    let length = file.ok()?.read(&mut start).ok()?;
    let line = String::from_utf8_lossy(start[..length].strip_prefix(b"#!")?);
    let named = PathBuf::from(line.split_whitespace().next()?);
    named.is_absolute().then_some(named)
}
