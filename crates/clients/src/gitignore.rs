//! Keeps files that are not to be shared out of git.

use std::path::Path;
use std::process::Command;

use crate::client::CLAUDE_LOCAL_SETTINGS;

pub(crate) struct Rule {
    pattern: &'static str,
    /// A path that it must cover.
    probe: &'static str,
}

pub(crate) const BYTECODE: Rule = Rule {
    pattern: "__pycache__/",
    // Nested, so that a rule for the top folder alone does not count, and with names that no other
    // rule is likely to match.
    probe: "repld-probe/__pycache__/repld-probe",
};

pub(crate) const LOCAL_SETTINGS: Rule = Rule {
    pattern: CLAUDE_LOCAL_SETTINGS,
    probe: CLAUDE_LOCAL_SETTINGS,
};

impl Rule {
    /// Git also knows the parent folders' rules and the user's own.
    pub fn is_in_force(&self, project: &Path) -> bool {
        // Confined code may have written the project, so nothing from it may run: not a `git`, and
        // not the hook that a repository can name for reading its index.
        let Some(git) = repld_sandbox::find_own_program("git", project) else {
            return false;
        };
        let probe = Command::new(git)
            .current_dir(project)
            .env_remove("LD_LIBRARY_PATH")
            .args(["-c", "core.fsmonitor="])
            .args(["check-ignore", "--no-index", "-q", self.probe])
            .output();
        probe.is_ok_and(|probe| probe.status.success())
    }

    pub fn merge(&self, text: &str) -> String {
        let pattern = self.pattern;
        // There may be no repository yet, or no git.
        let is_listed = text.lines().any(|line| {
            let rule = line.trim_end().trim_start_matches("**/");
            rule.trim_end_matches('/') == pattern.trim_end_matches('/')
        });
        if is_listed {
            text.to_owned()
        } else if text.is_empty() || text.ends_with('\n') {
            format!("{text}{pattern}\n")
        } else {
            format!("{text}\n{pattern}\n")
        }
    }
}
