//! Denials of files and sockets.
//!
//! The output is confined code's, so the note must not depend on whether a hidden file exists.

use std::path::{Component, Path, PathBuf};

use super::{Denial, shows};
use crate::Sandbox;
use crate::layout::names::is_of_the_system;
use crate::layout::{self, Access, Layout};
use crate::needs::git;
use crate::paths::{self, Route, expand_home, quoted};

const WRITES: &[&str] = &[
    "Read-only file system",
    "read-only file system",
    "readonly database",
];
const REMOVALS: &[&str] = &["Device or resource busy", "resource busy or locked"];
const ABSENCES: &[&str] = &[
    "No such file",
    "no such file",
    "does not exist",
    "not found",
];
const REFUSALS: &[&str] = &[
    "Permission denied",
    "Operation not permitted",
    "permission denied",
];
/// Enough for any one error, and a bound on the work.
const MAX_LINES: usize = 8;

pub fn shows_a_failure(output: &str) -> bool {
    let mut kinds = [WRITES, REMOVALS, ABSENCES, REFUSALS].into_iter();
    kinds.any(|signs| shows(output, signs))
}

/// From the last error that names a path.
pub fn explain(sandbox: &Sandbox, output: &str) -> Option<Denial> {
    if !shows_a_failure(output) {
        return None;
    }
    let judge = Judge {
        sandbox,
        layout: layout::plan(sandbox).layout,
    };
    let lines: Vec<&str> = output.lines().collect();
    let failures = (0..lines.len()).rev();
    let failures = failures.filter(|place| shows_a_failure(lines[*place]));
    failures.take(MAX_LINES).find_map(|place| {
        let line = lines[place];
        let names = names_in(line);
        names.into_iter().find_map(|name| judge.explain(line, name))
    })
}

/// For an error that names no path.
pub fn guess(sandbox: &Sandbox, output: &str) -> Option<Denial> {
    if shows(output, WRITES) {
        let what = "the sandbox denied a write, most likely. $TMPDIR is writable";
        return Some(Denial::new(what, "--add-writable-root and that path"));
    }
    if output.contains("unable to open database") {
        let what = "the sandbox denied this, if the database is in a read-only or hidden folder";
        return Some(Denial::new(what, "--add-writable-root and that folder"));
    }
    // A file or a folder is refused for its own mode.
    let is_plain = |name: &&str| {
        let path = sandbox.folder.join(name);
        path.is_file() || path.is_dir()
    };
    let refusal = output.lines().rfind(|line| shows(line, REFUSALS))?;
    (!names_in(refusal).iter().any(is_plain)).then(|| {
        Denial::for_good(
            "the sandbox denied this, if it used a socket or a pipe from outside, or made a \
             namespace. Before Linux 7.1, it denies all unix sockets",
        )
    })
}

/// What may be a path: quoted text, the last first; else the words around the error.
fn names_in(line: &str) -> Vec<&str> {
    let is_quote = |it: char| "'\"‘’`".contains(it);
    // Not the apostrophe of "can't".
    let start = line.char_indices().find(|(place, character)| {
        is_quote(*character) && !line[..*place].ends_with(char::is_alphabetic)
    });
    let mut names: Vec<&str> = match start {
        Some((place, _)) => line[place..].split(is_quote).skip(1).step_by(2).collect(),
        None => {
            let parts = line.split(": ").skip(1);
            let subjects = parts.take_while(|part| !shows_a_failure(part));
            let last = subjects.last().unwrap_or_default();
            let word = last.rsplit(' ').next().unwrap_or_default();
            let start = last.find(" /").map_or(last.find('/'), |it| Some(it + 1));
            match start.filter(|it| *it == 0 || last[..*it].ends_with(' ')) {
                Some(start) => vec![&last[start..]],
                None => vec![word],
            }
        }
    };
    names.retain(|name| !name.is_empty() && !name.contains(char::is_control));
    names.reverse();
    names
}

struct Judge<'a> {
    sandbox: &'a Sandbox,
    layout: Layout,
}

impl Judge<'_> {
    fn explain(&self, line: &str, name: &str) -> Option<Denial> {
        let home = self.sandbox.home().unwrap_or(Path::new("/"));
        let path = self.resolve(&self.sandbox.folder.join(expand_home(name, home)));
        let is_write = shows(line, WRITES);
        match self.layout.access(&path) {
            _ if path.starts_with(&self.sandbox.temp) || path.starts_with("/proc") => None,
            Access::Hide => Some(self.explain_hidden(&path, is_write)),
            _ if is_write => self.explain_write(&path),
            _ if shows(line, REMOVALS) && path.symlink_metadata().is_ok() => {
                Some(Denial::for_good(format!(
                    "the sandbox denied this: {} is protected, or holds something that is, so it \
                     cannot be moved, replaced or removed",
                    path.display()
                )))
            }
            _ => None,
        }
    }

    /// Follows links as far as confined code could.
    fn resolve(&self, path: &Path) -> PathBuf {
        let mut reached = PathBuf::from("/");
        for component in path.components() {
            match component {
                Component::Normal(name) => reached.push(name),
                Component::ParentDir => drop(reached.pop()),
                _ => continue,
            }
            let route = Route::to(&reached);
            let is_hidden = |link: &PathBuf| self.layout.access(link) == Access::Hide;
            let hidden_link = route.links.iter().find(|link| is_hidden(link));
            reached = hidden_link.unwrap_or(&route.end).clone();
        }
        reached
    }

    fn explain_hidden(&self, path: &Path, is_write: bool) -> Denial {
        let shown = path.display();
        let mut private = self.sandbox.private.iter();
        if private.any(|folder| path.starts_with(folder)) {
            return Denial::for_good(format!("the sandbox denied this: {shown} is repld's own"));
        }
        if self.layout.is_too_wide(path) {
            return Denial::for_good(format!(
                "the sandbox denied this: {shown} holds the settings of many programs. A person \
                 can allow the one path in it that is needed"
            ));
        }
        if is_write {
            return Denial::new(
                format!("the sandbox denied a write to {shown}. $TMPDIR is writable"),
                format!("--add-writable-root {}, once that exists", quoted(path)),
            );
        }
        Denial::new(
            format!("the sandbox denied this, if {shown} exists: it is hidden"),
            format!("--add-readable-root {}", quoted(path)),
        )
    }

    /// A new file needs the folder that it is to be in.
    fn explain_write(&self, path: &Path) -> Option<Denial> {
        let sandbox = self.sandbox;
        let needed = path.ancestors().find(|it| it.exists())?;
        let is_workspace = sandbox.workspace() == Some(needed);
        if is_workspace {
            // It can be written, so the path was meant from another folder.
            return None;
        }
        let what = format!("the sandbox denied a write to {}", path.display());
        let is_new = needed != path;
        if let Some(repository) = git::repository_holding(path).filter(|_| is_new) {
            let flag = format!("--add-writable-root {}", quoted(repository));
            return Some(Denial::new(what, flag));
        }
        if self.is_too_much(needed) || (is_new && self.may_hold_projects(needed)) {
            let cause = if needed == sandbox.project {
                ", as the home and / cannot be a workspace"
            } else {
                ""
            };
            return Some(Denial::new(
                format!("{what}{cause}. $TMPDIR is writable"),
                format!("--add-writable-root {}, once that exists", quoted(path)),
            ));
        }
        let flag = if needed == sandbox.project && sandbox.policy.workspace.is_none() {
            "--sandbox workspace-write".into()
        } else {
            format!("--add-writable-root {}", quoted(needed))
        };
        Some(Denial::new(format!("{what}. $TMPDIR is writable"), flag))
    }

    /// Outside the project, only the top of a root is protected.
    fn may_hold_projects(&self, folder: &Path) -> bool {
        let is_folder = |entry: std::fs::DirEntry| entry.file_type().is_ok_and(|it| it.is_dir());
        !folder.starts_with(&self.sandbox.project) && paths::entries(folder).any(is_folder)
    }

    /// Whether one new file is no reason to make all of it writable.
    fn is_too_much(&self, folder: &Path) -> bool {
        let sandbox = self.sandbox;
        if folder == sandbox.project {
            return folder.parent().is_none() || sandbox.homes.iter().any(|home| home == folder);
        }
        let is_the_systems = is_of_the_system(folder) && !folder.starts_with(&sandbox.project);
        self.layout.is_too_wide(folder) || (is_the_systems && folder.is_dir())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_path_is_found_in_the_errors_of_common_programs() {
        for (line, name) in [
            ("OSError: [Errno 30] Read-only file system: 'a b'", "a b"),
            ("touch: cannot touch 'a': Read-only file system", "a"),
            (
                "mkdir: cannot create directory ‘a’: Read-only file system",
                "a",
            ),
            ("bash: a/b: Read-only file system", "a/b"),
            (
                "dash: 1: cannot create /a b/c: Read-only file system",
                "/a b/c",
            ),
            ("cat: /a/.b: No such file or directory", "/a/.b"),
            (
                "python: can't open file '/a/.b': [Errno 2] No such file",
                "/a/.b",
            ),
            ("  cannot open file 'a': Read-only file system", "a"),
            ("Error: EROFS: read-only file system, open '/a'", "/a"),
            (
                "fatal: Unable to create '/a/.git/x.lock': Read-only file system",
                "/a/.git/x.lock",
            ),
        ] {
            assert_eq!(names_in(line).first(), Some(&name), "{line}");
        }
    }
}
