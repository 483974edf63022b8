//! mcp-repl's command line.

use std::ffi::OsString;

use anyhow::{Context, Result, bail};
use clap::parser::ValueSource;
use clap::{CommandFactory, FromArgMatches, Parser, ValueEnum};
use repld_sandbox::Mode;

use super::interpreter::Interpreter;
use super::oversized::Oversized;

/// One private R or Python session over MCP on stdio.
#[derive(Parser)]
#[command(name = "mcp-repl", version, args_override_self = true)]
#[command(mut_arg("sandbox", |flag| flag.help("Confine the session [default: workspace-write]")))]
pub struct Flags {
    #[arg(
        long,
        env = "MCP_REPL_INTERPRETER",
        value_enum,
        ignore_case = true,
        default_value = "r"
    )]
    pub interpreter: Interpreter,
    #[arg(long, value_enum, default_value = "pager")]
    pub oversized_output: Oversized,
    #[arg(
        long,
        env = "MCP_REPL_PAGER_PAGE_CHARS",
        default_value_t = 3500,
        hide = true
    )]
    #[arg(value_parser = clap::value_parser!(u32).range(16..))]
    pub page_chars: u32,
    /// A sandbox setting in Codex's spelling
    #[arg(long, value_name = "KEY=VALUE")]
    config: Vec<String>,
    /// Accepted, so that a config that has it works. Nothing is logged.
    #[arg(long, hide = true)]
    debug_dir: Option<OsString>,
    #[command(flatten)]
    pub sandbox: repld_sandbox::Flags,
}

impl Flags {
    pub fn read(arguments: &[OsString]) -> Result<Self> {
        let matches =
            Self::command().get_matches_from([&"mcp-repl".into()].into_iter().chain(arguments));
        let mut flags = Self::from_arg_matches(&matches)?;
        let sandbox_flag_at = matches
            .index_of("sandbox")
            .filter(|_| matches.value_source("sandbox") == Some(ValueSource::CommandLine));
        let sandbox = &mut flags.sandbox;
        let mut roots = Vec::new();
        let mut domains = Vec::new();
        sandbox.sandbox.get_or_insert(Mode::WorkspaceWrite);
        for (setting, at) in flags
            .config
            .iter()
            .zip(matches.indices_of("config").into_iter().flatten())
        {
            let (key, value) = setting
                .split_once('=')
                .with_context(|| format!("--config takes KEY=VALUE, not {setting:?}"))?;
            let truth = || {
                value
                    .trim()
                    .parse::<bool>()
                    .with_context(|| format!("{key} is true or false"))
            };
            let list = || {
                serde_json::from_str::<Vec<String>>(value)
                    .with_context(|| format!(r#"{key} is a list, such as ["a", "b"]"#))
            };
            match key.trim() {
                "sandbox_workspace_write.network_access" => sandbox.network = truth()?,
                "sandbox_workspace_write.writable_roots" => roots = list()?,
                "permissions.network.allowed_domains" => domains = list()?,
                // The sandbox's own loopback is always there.
                "permissions.network.allow_local_binding" => drop(truth()?),
                // So is bubblewrap.
                "features.use_linux_sandbox_bwrap" => drop(truth()?),
                "sandbox_mode" => {
                    let mode = Mode::from_str(value.trim().trim_matches('"'), false);
                    let mode = mode
                        .ok()
                        .with_context(|| format!("{value} is no mode that --sandbox takes"))?;
                    if sandbox_flag_at.is_none_or(|flag_at| flag_at < at) {
                        sandbox.sandbox = Some(mode);
                    }
                }
                _ => bail!("--config has no key {key:?}; `repld help mcp-repl` lists the keys"),
            }
        }
        sandbox
            .add_writable_root
            .extend(roots.into_iter().map(Into::into));
        sandbox.add_allowed_domain.extend(domains);
        // As in the original. Roots that are meant for another mode must not widen this one.
        if sandbox.sandbox == Some(Mode::ReadOnly) && !sandbox.add_writable_root.is_empty() {
            bail!("--add-writable-root needs --sandbox workspace-write");
        }
        if !sandbox.inherits() {
            sandbox.policy(&std::env::current_dir()?)?;
        }
        Ok(flags)
    }
}
