//! R's libraries, which `~/.Renviron` and `~/.Rprofile` name among their API keys.

use std::path::Path;

use super::opener::Opener;
use crate::environment::looks_secret;
use crate::paths::expand_home;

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

    let file = sandbox.path_in("R_ENVIRON_USER");
    let file = file.unwrap_or_else(|| home.join(".Renviron"));
    if let Some(text) = opener.read_hidden(&file) {
        let mut kept = String::new();
        for (name, value) in text.lines().filter_map(|line| line.split_once('=')) {
            let name = name.trim();
            if LIBRARY_VARIABLES.contains(&name) {
                open_libraries(opener, value.trim().trim_matches(['"', '\'']), home);
            }
            let passed = &sandbox.policy.passed_variables;
            if is_a_setting(name, value) || passed.iter().any(|other| other == name) {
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
