//! Keeps the bytecode that sessions leave behind out of git.

use std::path::Path;
use std::process::Command;

use crate::Error;
use crate::file::Edit;

pub(crate) const PATTERN: &str = "__pycache__/";
/// Nested, so that a rule for the top folder alone does not count, with names that no other rule is likely to match.
const PROBE: &str = "repld-probe/__pycache__/repld-probe";

pub(crate) fn plan(project: &Path) -> Result<Edit, Error> {
    // Git also knows the parent folders' rules and the user's own.
    let probe = Command::new("git")
        .current_dir(project)
        .args(["check-ignore", "-q", PROBE])
        .output();
    if probe.is_ok_and(|probe| probe.status.success()) {
        return Ok(Edit::Keep);
    }
    Edit::plan(&project.join(".gitignore"), |text| {
        // There may be no repository yet, or no git.
        let listed = text.lines().any(|line| {
            let rule = line.trim_end().trim_start_matches("**/");
            rule.trim_end_matches('/') == PATTERN.trim_end_matches('/')
        });
        let gap = if text.is_empty() || text.ends_with('\n') {
            ""
        } else {
            "\n"
        };
        Ok((!listed).then(|| format!("{text}{gap}{PATTERN}\n")))
    })
}
