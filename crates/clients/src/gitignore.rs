//! Keeps the bytecode that sessions leave behind out of git.

use std::path::Path;
use std::process::Command;

const PATTERN: &str = "__pycache__/";
/// Nested, so that a rule for the top folder alone does not count, and with names that no other
/// rule is likely to match.
const PROBE: &str = "repld-probe/__pycache__/repld-probe";

/// Git also knows the parent folders' rules and the user's own.
pub(crate) fn is_ignored_by_git(project: &Path) -> bool {
    // Confined code may have written the project, so nothing from it may run: not a `git`, and not
    // the hook that a repository can name for reading its index.
    let Some(git) = repld_sandbox::find_own_program("git", project) else {
        return false;
    };
    let probe = Command::new(git)
        .current_dir(project)
        .env_remove("LD_LIBRARY_PATH")
        .args([
            "-c",
            "core.fsmonitor=",
            "check-ignore",
            "--no-index",
            "-q",
            PROBE,
        ])
        .output();
    probe.is_ok_and(|probe| probe.status.success())
}

pub(crate) fn merge(text: &str) -> String {
    // There may be no repository yet, or no git.
    let is_listed = text.lines().any(|line| {
        let rule = line.trim_end().trim_start_matches("**/");
        rule.trim_end_matches('/') == PATTERN.trim_end_matches('/')
    });
    if is_listed {
        text.to_owned()
    } else if text.is_empty() || text.ends_with('\n') {
        format!("{text}{PATTERN}\n")
    } else {
        format!("{text}\n{PATTERN}\n")
    }
}
