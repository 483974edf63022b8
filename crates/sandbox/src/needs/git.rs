//! The project's repository, and the user's identity without their logins.

use std::path::{Path, PathBuf};

use super::opener::Opener;
use crate::environment::holds_secret;
use crate::paths::{Route, expand_home, is_named, read_text};

/// These decide how files are compared and committed.
#[rustfmt::skip]
const KEPT_SECTIONS: &[&str] = &[
    "author", "committer", "init", "safe", "status", "merge", "pull", "rebase", "log", "color",
    "include", "includeif",
];
#[rustfmt::skip]
const KEPT_KEYS: &[&str] = &[
    "user.name", "user.email", "user.useconfigonly", "core.autocrlf", "core.eol", "core.filemode",
    "core.ignorecase", "core.quotepath", "core.whitespace", "core.abbrev", "core.excludesfile",
    "core.attributesfile", "diff.algorithm", "diff.renames", "diff.noprefix",
    "diff.mnemonicprefix",
];
/// Without it, every file that Git LFS keeps would seem changed.
const KEPT_HEADER: &str = r#"[filter "lfs"]"#;
const MAX_INCLUDES: usize = 5;

pub fn open(opener: &mut Opener) {
    let sandbox = opener.sandbox();
    for folder in sandbox.project.ancestors() {
        let git = folder.join(".git");
        if git.exists() {
            // People keep a program's settings in git, with its logins ignored beside them.
            if !opener.layout().is_a_programs_own(folder) {
                opener.open(folder);
            }
            if let Some(repository) = repository_of_worktree(&git) {
                opener.open_verified(&repository);
            }
        }
    }
    let (Some(home), Some(config)) = (sandbox.home(), sandbox.config_folder()) else {
        return;
    };
    opener.open_each(&config, &["git/ignore", "git/attributes"]);
    let usual = [home.join(".gitconfig"), config.join("git/config")];
    for file in usual
        .into_iter()
        .chain(sandbox.path_in("GIT_CONFIG_GLOBAL"))
    {
        show_without_logins(opener, &file, home, MAX_INCLUDES);
    }
}

/// What a `.git` leads to: the repository of a worktree or a submodule, its hooks, and the
/// settings that it includes.
pub fn paths_named_by(git: &Path) -> Vec<PathBuf> {
    let (true, Some(top)) = (is_named(git, ".git"), git.parent()) else {
        return Vec::new();
    };
    let own = own_folder(git).unwrap_or_else(|| git.into());
    let common = follow(&own.join("commondir")).unwrap_or_else(|| own.clone());
    let config = read_text(&common.join("config")).unwrap_or_default();
    let mut paths = vec![own, common.clone(), common.join("hooks")];
    for setting in settings(&config).iter().filter(|it| !it.value.is_empty()) {
        match setting.name.as_str() {
            "core.hookspath" => paths.push(top.join(setting.value)),
            "include.path" | "includeif.path" => paths.push(common.join(setting.value)),
            _ => {}
        }
    }
    paths.retain(|path| path.exists());
    paths
}

/// Where a `.git` that is a file points.
fn own_folder(git: &Path) -> Option<PathBuf> {
    let text = read_text(git)?;
    Some(git.parent()?.join(text.strip_prefix("gitdir:")?.trim()))
}

/// The path that a file holds.
fn follow(file: &Path) -> Option<PathBuf> {
    Some(Route::to(&file.parent()?.join(read_text(file)?.trim())).end)
}

/// Confined code can write a `.git` that names any repository, so the repository must name it back.
fn repository_of_worktree(git: &Path) -> Option<PathBuf> {
    let own = Route::to(&own_folder(git)?).end;
    (follow(&own.join("gitdir"))? == git).then_some(repository_above(&own)?.into())
}

/// For the folder that a repository has for one of its worktrees.
pub fn repository_above(own: &Path) -> Option<&Path> {
    own.parent()
        .filter(|it| is_named(it, "worktrees"))?
        .parent()
}

/// The repository of whose records `path` is one. Git writes in several of its folders at once.
pub fn repository_holding(path: &Path) -> Option<&Path> {
    let is_repository = |it: &&Path| it.join("HEAD").is_file() && it.join("objects").is_dir();
    let repository = path.ancestors().find(is_repository)?;
    (!path.starts_with(repository.join("hooks"))).then_some(repository)
}

fn show_without_logins(opener: &mut Opener, file: &Path, home: &Path, includes_left: usize) {
    let (Some(text), Some(folder)) = (opener.read_hidden(file), file.parent()) else {
        return;
    };
    let mut kept = String::new();
    for setting in settings(&text).into_iter().filter(Setting::is_harmless) {
        kept += &format!("{}\n\t{}\n", setting.header, setting.line);
        let named = folder.join(expand_home(setting.value, home));
        match setting.name.as_str() {
            "core.excludesfile" | "core.attributesfile" if named.is_file() => opener.open(&named),
            "include.path" | "includeif.path" if includes_left > 0 => {
                show_without_logins(opener, &named, home, includes_left - 1);
            }
            _ => {}
        }
    }
    opener.replace(file, kept);
}

struct Setting<'a> {
    header: &'a str,
    /// Without a comment.
    line: &'a str,
    /// The section and the key, in lower case.
    name: String,
    value: &'a str,
}

impl Setting<'_> {
    fn is_harmless(&self) -> bool {
        let section = self.name.split('.').next().unwrap_or_default();
        let is_known = KEPT_SECTIONS.contains(&section)
            || KEPT_KEYS.contains(&self.name.as_str())
            || self.header == KEPT_HEADER;
        is_known && !holds_secret(self.value) && !holds_secret(self.header)
    }
}

/// A value that goes on over several lines is left out.
fn settings(config: &str) -> Vec<Setting<'_>> {
    let mut found = Vec::new();
    let mut header = "";
    let mut goes_on = false;
    for line in config.lines() {
        let mut line = without_comment(line).trim();
        if std::mem::replace(&mut goes_on, line.ends_with('\\')) {
            continue;
        }
        if let Some(end) = line.rfind(']').filter(|_| line.starts_with('[')) {
            (header, line) = (&line[..=end], line[end + 1..].trim());
        }
        if line.is_empty() || goes_on {
            continue;
        }
        let section = header
            .split(['[', ']', ' ', '.'])
            .nth(1)
            .unwrap_or_default();
        let (key, value) = line.split_once('=').unwrap_or((line, ""));
        found.push(Setting {
            header,
            line,
            name: format!("{section}.{}", key.trim()).to_lowercase(),
            value: value.trim().trim_matches('"'),
        });
    }
    found
}

fn without_comment(line: &str) -> &str {
    let (mut is_quoted, mut is_escaped) = (false, false);
    for (place, character) in line.char_indices() {
        match character {
            '"' if !is_escaped => is_quoted = !is_quoted,
            '#' | ';' if !is_quoted => return &line[..place],
            _ => {}
        }
        is_escaped = character == '\\' && !is_escaped;
    }
    line
}
