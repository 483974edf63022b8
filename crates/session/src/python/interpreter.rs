//! Which Python a project means.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::{Error, Launch};

/// `named`, else `python3`.
pub fn find(launch: &Launch, named: Option<PathBuf>) -> Result<PathBuf, Error> {
    launch.find(
        &named.unwrap_or_else(|| "python3".into()),
        ". Install Python 3.9 or newer, or name the path of one",
    )
}

/// The active virtualenv or conda env, else the nearest `.venv` from `project` upward.
pub fn project_interpreter(
    project: &Path,
    environment: &BTreeMap<String, String>,
) -> Option<PathBuf> {
    let variable = |name| {
        environment
            .get(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    // Conda's base is active in every shell, which says nothing about this project.
    let conda_is_base = environment
        .get("CONDA_DEFAULT_ENV")
        .is_some_and(|name| name == "base");
    let active = [
        variable("VIRTUAL_ENV"),
        variable("CONDA_PREFIX").filter(|_| !conda_is_base),
    ];
    let nearest = project.ancestors().map(|folder| folder.join(".venv"));
    let prefixes = active
        .into_iter()
        .flatten()
        .chain(nearest)
        .chain(variable("CONDA_PREFIX"));
    prefixes
        .map(|prefix| prefix.join("bin/python"))
        .find(|python| python.is_symlink() || python.exists())
}

/// Makes `pip`, `pytest` and `python` in the session's subprocesses those of the session's
/// virtualenv.
pub fn activate(interpreter: &Path, environment: &mut BTreeMap<String, String>) {
    // Output of child interpreters then arrives as it is printed.
    environment
        .entry("PYTHONUNBUFFERED".into())
        .or_insert_with(|| "1".into());
    let Some((bin, prefix)) = interpreter
        .parent()
        .and_then(|bin| Some((bin, bin.parent()?)))
    else {
        return;
    };
    if prefix.join("pyvenv.cfg").exists() {
        let path = environment
            .get("PATH")
            .map_or("/usr/bin:/bin", String::as_str);
        environment.insert("PATH".into(), format!("{}:{path}", bin.display()));
        environment.insert("VIRTUAL_ENV".into(), prefix.display().to_string());
    }
}
