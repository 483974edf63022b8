//! The logic of `repld init`.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry::{Occupied, Vacant};
use std::fmt;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::client::CLAUDE_LOCAL_SETTINGS;
use crate::file::{Change, Draft, Flaw};
use crate::{Client, Error, gitignore, hooks, server, skill, toml};

const GITIGNORE: &str = ".gitignore";

/// What to register.
#[derive(Clone, Debug)]
pub struct Registration {
    pub client: Client,
    /// Start the project's own copy through `uv run`, not the one on `PATH`.
    pub local: bool,
    /// No hooks, skill or approval.
    pub server_only: bool,
    /// Flags that follow `bridge`.
    pub bridge_args: Vec<String>,
}

impl Registration {
    pub fn new(client: Client) -> Self {
        Self {
            client,
            local: false,
            server_only: false,
            bridge_args: Vec::new(),
        }
    }

    pub(crate) fn command(&self) -> Vec<&str> {
        let mut words = if self.local {
            vec!["uv", "run"]
        } else {
            Vec::new()
        };
        words.extend(["repld", "bridge"]);
        words.extend(self.bridge_args.iter().map(String::as_str));
        words
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Server,
    Approval,
    ApprovalRemoved,
    Hooks,
    HooksForSubfolders,
    Skill,
    EditedSkill,
    Gitignore,
    IgnoredSettings,
}

impl Part {
    fn description(self) -> &'static str {
        match self {
            Self::Server => "the repld server",
            Self::Approval => "its tools need no approval, as they run in the sandbox",
            Self::ApprovalRemoved => "its tools need approval again, as they are not sandboxed",
            Self::Hooks => "hooks that keep the agent informed",
            Self::HooksForSubfolders => "the same hooks, for when you start it in a subfolder",
            Self::Skill => "a skill that says when to use repld",
            Self::EditedSkill => "you have edited it; delete it to get this release's",
            Self::Gitignore => "__pycache__/",
            Self::IgnoredSettings => CLAUDE_LOCAL_SETTINGS,
        }
    }
}

#[derive(Debug, Serialize)]
pub struct Written {
    /// From the project's folder.
    pub file: &'static str,
    pub part: Part,
    pub change: Change,
}

/// What [`register`] did. Its `Display` form ends with the user's next step.
#[derive(Debug, Serialize)]
pub struct Outcome {
    pub client: Client,
    /// The client's config file.
    pub path: PathBuf,
    pub config: Change,
    pub gitignore: Change,
    pub files: Vec<Written>,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Written { file, part, change } in &self.files {
            let verb = match change {
                Change::Created => "Created",
                Change::Updated => "Updated",
                Change::Unchanged if *file == GITIGNORE => continue,
                Change::Unchanged => "Kept",
            };
            writeln!(f, "{verb} {file}: {}.", part.description())?;
        }
        let has_hooks = self.files.iter().any(|file| file.part == Part::Hooks);
        write!(f, "Next: {}", self.client.next_step(has_hooks))
    }
}

/// The changes to a project, before any is written.
struct Plan<'a> {
    project: &'a Path,
    client: Client,
    drafts: BTreeMap<&'static str, Draft>,
    files: Vec<Written>,
}

impl Plan<'_> {
    fn revise(
        &mut self,
        file: &'static str,
        revise: impl FnOnce(&str) -> Result<String, Flaw>,
    ) -> Result<Change, Error> {
        let draft = match self.drafts.entry(file) {
            Occupied(draft) => draft.into_mut(),
            Vacant(place) => place.insert(Draft::open(&self.project.join(file), self.client)?),
        };
        draft.revise(revise)
    }

    fn report(&mut self, file: &'static str, part: Part, change: Change) {
        self.files.push(Written { file, part, change });
    }

    fn add_server(&mut self, wanted: &Registration) -> Result<Change, Error> {
        let file = wanted.client.config_file(self.project);
        let mut approval = None;
        let change = self.revise(file, |old| {
            let new = server::merge(old, wanted)?;
            if wanted.client == Client::Codex {
                approval = match (toml::is_approved(old)?, toml::is_approved(&new)?) {
                    (false, true) => Some(Part::Approval),
                    (true, false) => Some(Part::ApprovalRemoved),
                    _ => None,
                };
            }
            Ok(new)
        })?;
        self.report(file, Part::Server, change);
        if let Some(part) = approval {
            self.report(file, part, Change::Updated);
        }
        Ok(change)
    }

    fn add_hooks(&mut self, wanted: &Registration) -> Result<(), Error> {
        let merge = |old: &str| hooks::merge(old, wanted.client, wanted.local);
        if let Some(file) = wanted.client.hooks_file() {
            let change = self.revise(file, merge)?;
            self.report(file, Part::Hooks, change);
        }
        if let Some(file) = wanted.client.hooks_file_for_subfolders(self.project) {
            let change = self.revise(file, merge)?;
            self.report(file, Part::HooksForSubfolders, change);
            self.ignore(&gitignore::LOCAL_SETTINGS, Part::IgnoredSettings)?;
        }
        Ok(())
    }

    fn add_skill(&mut self, client: Client) -> Result<(), Error> {
        let mut part = Part::Skill;
        let change = self.revise(client.skill_file(), |old| {
            Ok(skill::update(old).unwrap_or_else(|| {
                part = Part::EditedSkill;
                old.to_owned()
            }))
        })?;
        self.report(client.skill_file(), part, change);
        Ok(())
    }

    fn ignore(&mut self, rule: &gitignore::Rule, part: Part) -> Result<Change, Error> {
        if rule.is_in_force(self.project) {
            return Ok(Change::Unchanged);
        }
        let change = self.revise(GITIGNORE, |old| Ok(rule.merge(old)))?;
        self.report(GITIGNORE, part, change);
        Ok(change)
    }
}

/// Makes the client use repld in `project`, an absolute path. A second call changes nothing.
pub fn register(project: &Path, wanted: &Registration) -> Result<Outcome, Error> {
    let mut plan = Plan {
        project,
        client: wanted.client,
        drafts: BTreeMap::new(),
        files: Vec::new(),
    };
    let config = plan.add_server(wanted)?;
    if !wanted.server_only {
        plan.add_hooks(wanted)?;
        plan.add_skill(wanted.client)?;
    }
    let gitignore = plan.ignore(&gitignore::BYTECODE, Part::Gitignore)?;
    if !wanted.server_only {
        for draft in plan.drafts.values() {
            draft.keep_inside(project)?;
        }
    }
    for draft in plan.drafts.values() {
        draft.save()?;
    }
    Ok(Outcome {
        client: wanted.client,
        path: project.join(wanted.client.config_file(project)),
        config,
        gitignore,
        files: plan.files,
    })
}
