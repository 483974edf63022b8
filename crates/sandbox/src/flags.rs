//! The flags by which a person sets a policy.

use std::path::{Path, PathBuf};

use crate::paths::Route;
use crate::{Error, Network, Policy};

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Sandbox")]
#[group(skip)]
pub struct Flags {
    /// Confine sessions [default: no sandbox]
    #[arg(
        long,
        env = "REPLD_SANDBOX",
        value_name = "MODE",
        global = true,
        hide_short_help = true
    )]
    pub sandbox: Option<Mode>,
    /// Also allow writes here
    #[arg(
        long,
        alias = "add-writeable-root",
        env = "REPLD_ADD_WRITABLE_ROOT",
        value_name = "PATH",
        global = true,
        hide_short_help = true
    )]
    pub add_writable_root: Vec<PathBuf>,
    /// Allow reading this, though it is hidden
    #[arg(
        long,
        env = "REPLD_ADD_READABLE_ROOT",
        value_name = "PATH",
        global = true,
        hide_short_help = true
    )]
    pub add_readable_root: Vec<PathBuf>,
    /// Allow all of the network
    #[arg(long, env = "REPLD_NETWORK", global = true, hide_short_help = true)]
    #[arg(value_parser = clap::builder::FalseyValueParser::new())]
    pub network: bool,
    /// Allow only these hosts: example.org, *.example.org or **.example.org
    #[arg(
        long,
        env = "REPLD_ADD_ALLOWED_DOMAIN",
        value_name = "PATTERN",
        value_delimiter = ',',
        global = true,
        hide_short_help = true
    )]
    pub add_allowed_domain: Vec<String>,
    /// Pass this variable on, though it looks like a secret
    #[arg(
        long,
        env = "REPLD_PASS_ENV",
        value_name = "NAME",
        value_delimiter = ',',
        value_parser = variable_name,
        global = true,
        hide_short_help = true
    )]
    pub pass_env: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Mode {
    ReadOnly,
    WorkspaceWrite,
    DangerFullAccess,
    #[value(alias = "inherit")]
    InheritCodex,
}

fn variable_name(text: &str) -> Result<String, &'static str> {
    let name = text.trim();
    if name.is_empty() || name.contains(['=', '*', '$', ' ']) {
        return Err("give the whole name of a variable, without its value");
    }
    Ok(name.into())
}

impl Flags {
    pub fn inherits(&self) -> bool {
        self.sandbox == Some(Mode::InheritCodex)
    }

    /// `None` is no sandbox.
    pub fn policy(&self, project: &Path) -> Result<Option<Policy>, Error> {
        let has_additions = self.network
            || !self.pass_env.is_empty()
            || !(self.add_writable_root.is_empty() && self.add_readable_root.is_empty());
        let base = match self.sandbox {
            Some(Mode::InheritCodex) => {
                return Err(Error::Flags(
                    "--sandbox inherit-codex is for an MCP server, which Codex sends its policy",
                ));
            }
            None if has_additions || !self.add_allowed_domain.is_empty() => {
                return Err(Error::Flags(
                    "without --sandbox there is nothing to add to. Give --sandbox read-only or \
                     workspace-write",
                ));
            }
            None | Some(Mode::DangerFullAccess) => None,
            Some(mode) => Some(Policy {
                workspace: (mode == Mode::WorkspaceWrite).then(|| project.into()),
                ..Policy::default()
            }),
        };
        self.add_to(base, project)
    }

    /// Relative paths start from the project.
    pub fn add_to(&self, base: Option<Policy>, project: &Path) -> Result<Option<Policy>, Error> {
        let Some(mut policy) = base else {
            if self.add_allowed_domain.is_empty() {
                return Ok(None);
            }
            return Err(Error::Flags(
                "--add-allowed-domain cannot be enforced without a sandbox. Use --sandbox \
                 workspace-write",
            ));
        };
        for (given, roots) in [
            (&self.add_writable_root, &mut policy.writable),
            (&self.add_readable_root, &mut policy.readable),
        ] {
            for path in given {
                let from_home = path
                    .strip_prefix("~")
                    .ok()
                    .zip(std::env::home_dir())
                    .map(|(rest, home)| home.join(rest));
                let full = from_home.unwrap_or_else(|| project.join(path));
                let real = full.canonicalize();
                roots.push(real.map_err(|error| Error::Root(path.clone(), error))?);
                policy.links.extend(Route::to(&full).links);
            }
            roots.sort();
            roots.dedup();
        }
        policy.passed_variables.clone_from(&self.pass_env);
        policy.passed_variables.sort();
        policy.passed_variables.dedup();
        let mut patterns: Vec<String> = self
            .add_allowed_domain
            .iter()
            .map(|pattern| crate::proxy::pattern(pattern))
            .collect::<Result<_, _>>()?;
        patterns.sort();
        patterns.dedup();
        if !patterns.is_empty() {
            policy.network = Network::Domains(patterns);
        } else if self.network {
            policy.network = Network::Open;
        }
        Ok(Some(policy))
    }
}
