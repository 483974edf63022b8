//! R's libraries, which `~/.Renviron` and `~/.Rprofile` name among their API keys.

use std::path::{Path, PathBuf};

use super::opener::Opener;
use crate::Sandbox;
use crate::environment::looks_secret;
use crate::paths::{Route, expand_home, is_named, read_text};

const LIBRARY_VARIABLES: [&str; 4] = ["R_LIBS", "R_LIBS_USER", "R_LIBS_SITE", "RENV_PATHS_CACHE"];
/// A key can have any name there, so only settings that are known to be none are kept.
const KEPT_PREFIXES: [&str; 5] = ["R_", "_R_", "RENV_", "RETICULATE_", "LC_"];
const KEPT_NAMES: [&str; 4] = ["TZ", "LANG", "LANGUAGE", "PATH"];

pub fn open(opener: &mut Opener) {
    let sandbox = opener.sandbox();
    let Some(home) = sandbox.home() else { return };
    opener.open(&home.join(".R/Makevars"));
    for name in LIBRARY_VARIABLES {
        if let Some(list) = sandbox.environment.get(name) {
            open_libraries(opener, list, home);
        }
    }

    let file = file_of_variables(sandbox, home);
    if let Some(text) = opener.read_hidden(&file) {
        let mut kept = String::new();
        for (name, value) in text.lines().filter_map(|line| line.split_once('=')) {
            let name = name.trim();
            if LIBRARY_VARIABLES.contains(&name) {
                open_libraries(opener, value.trim().trim_matches(['"', '\'']), home);
            }
            if is_kept(sandbox, name, value) {
                kept += &format!("{name}={value}\n");
            }
        }
        opener.replace(&file, kept);
    }

    let file = sandbox.path_in("R_PROFILE_USER");
    let file = file.unwrap_or_else(|| home.join(".Rprofile"));
    if let Some(text) = opener.read_hidden(&file) {
        let mut kept = String::new();
        for line in text.lines().filter(|line| sets_only_libraries(line)) {
            for literal in line.split(['"', '\'']).skip(1).step_by(2) {
                open_libraries(opener, literal, home);
            }
            kept += &format!("{line}\n");
        }
        opener.replace(&file, kept);
    }
}

/// The variables of `~/.Renviron` that the program does not get, if it is R.
pub fn withheld(sandbox: &Sandbox) -> Vec<String> {
    let is_r = sandbox
        .program
        .as_deref()
        .is_some_and(|it| is_named(it, "R") || is_named(it, "Rscript"));
    let Some(home) = sandbox.home().filter(|_| is_r) else {
        return Vec::new();
    };
    let file = Route::to(&file_of_variables(sandbox, home)).end;
    let mut roots = sandbox
        .policy
        .readable
        .iter()
        .chain(&sandbox.policy.writable);
    if roots.any(|root| root != home && file.starts_with(root)) {
        return Vec::new();
    }
    let text = read_text(&file).unwrap_or_default();
    let pairs = text.lines().filter_map(|line| line.split_once('='));
    pairs
        .filter(|(name, value)| !is_kept(sandbox, name.trim(), value))
        .map(|(name, _)| name.trim().into())
        .collect()
}

fn file_of_variables(sandbox: &Sandbox, home: &Path) -> PathBuf {
    let file = sandbox.path_in("R_ENVIRON_USER");
    file.unwrap_or_else(|| home.join(".Renviron"))
}

fn is_kept(sandbox: &Sandbox, name: &str, value: &str) -> bool {
    let passed = &sandbox.policy.passed_variables;
    is_a_setting(name, value) || passed.iter().any(|other| other == name)
}

fn is_a_setting(name: &str, value: &str) -> bool {
    let is_known =
        KEPT_NAMES.contains(&name) || KEPT_PREFIXES.iter().any(|it| name.starts_with(it));
    is_known && !looks_secret(name, value)
}

/// Whether it is one whole call of `.libPaths` at the top level, with nothing in it but strings.
fn sets_only_libraries(line: &str) -> bool {
    let code: String = line.split(['"', '\'']).step_by(2).collect();
    let mut words = code.split(['(', ')', ',', ' ', '\t']);
    let known = ["", ".libPaths", "c", "path.expand"];
    line.starts_with(".libPaths(")
        && code.matches('(').count() == code.matches(')').count()
        && words.all(|word| known.contains(&word))
}

/// R puts its version and platform in place of `%v` and `%p`, so the folder above those is opened.
fn open_libraries(opener: &mut Opener, list: &str, home: &Path) {
    for library in list.split(':') {
        let library = expand_home(library, home);
        let is_fixed = |folder: &&Path| !folder.to_string_lossy().contains(['%', '$']);
        if let Some(folder) = library.ancestors().find(is_fixed) {
            opener.open(folder);
        }
    }
}
