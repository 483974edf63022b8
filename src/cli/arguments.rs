//! The command line's grammar.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};

use super::layout;
use crate::agents::hook;
use crate::mcp::BridgeFlags;
use crate::operations::{self, Intent};
use crate::settings::Settings;

/// Live sessions that keep their state, for AI agents and the people beside them.
#[derive(Parser)]
#[command(
    name = "repld",
    version,
    disable_help_subcommand = true,
    after_help = "`repld COMMAND -h` explains a command, and `--help` adds the rarer flags.\n\
                  `repld help` lists the manual's topics."
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// Only start main, without opening the console
    #[arg(long)]
    pub no_display: bool,
    /// Print results as JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Cut a long output to the 4 KB that an agent gets
    #[arg(long, global = true)]
    pub preview: bool,
    #[command(flatten)]
    pub settings: Settings,
}

impl Arguments {
    /// With only the command that `first` names, if any. Copying the global flags into every
    /// command takes longer than a call to the daemon.
    pub fn grammar_for(first: Option<&OsString>) -> clap::Command {
        let whole = Self::command().mut_args(layout::hide_if_rare);
        let Some(named) = first.and_then(|name| whole.find_subcommand(name)) else {
            return layout::with_groups(whole);
        };
        clap::Command::new("repld")
            .disable_help_subcommand(true)
            .args(whole.get_arguments())
            .subcommand(named)
    }
}

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Register repld with an MCP client; bridge flags given here are written too
    Init {
        #[command(flatten)]
        choices: super::init::Choices,
        #[command(flatten)]
        bridge: BridgeFlags,
    },
    /// Serve MCP on stdin and stdout
    Bridge(BridgeFlags),
    /// Answer an agent client's hook; `repld init` sets that up
    Hook(hook::Arguments),
    /// Wait for an event of this client's own work, and only say that it has come
    Wake,
    #[command(flatten)]
    Operation(Operated),
    /// Join a terminal session; Ctrl-] detaches
    Attach { name: String },
    /// Make the `bgcmd` and `mcp-repl` links in a folder
    Link { dir: PathBuf },
    /// Stand in for bgcmd
    #[command(disable_help_flag = true)]
    Bgcmd,
    /// Stand in for mcp-repl
    McpRepl,
    /// Check interpreters, the sandbox and client configs
    Doctor,
    /// Show recent cells and their output
    Log {
        /// Go on showing them as they run
        #[arg(long, short)]
        follow: bool,
    },
    /// Write a session as .ipynb, .qmd, .py, .R or .md
    Export(super::export::Flags),
    /// Open a live page of sessions, cells and plots
    Dashboard,
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// List the questions that wait for a person, or answer one
    Gate {
        #[command(subcommand)]
        action: Option<GateAction>,
    },
    /// Make a gist, or list them
    Gist {
        #[arg(required_unless_present = "list")]
        name: Option<String>,
        /// Write a client for the captured API requests that match
        #[arg(long, value_name = "GLOB")]
        from_traffic: Option<String>,
        /// Put it in ~/.repld/gists, for every project
        #[arg(long)]
        global: bool,
        #[arg(long, conflicts_with_all = ["name", "from_traffic", "global"])]
        list: bool,
    },
    /// Use a browser tool; with none, list them
    #[command(disable_help_flag = true)]
    Browser {
        #[arg(
            value_name = "TOOL",
            trailing_var_arg = true,
            allow_hyphen_values = true
        )]
        words: Vec<String>,
    },
    /// Read the manual
    Help { topic: Option<String> },
}

/// Any of the commands in the table of operations.
pub struct Operated(pub Intent);

impl Subcommand for Operated {
    fn augment_subcommands(grammar: clap::Command) -> clap::Command {
        grammar.subcommands(operations::commands().map(|command| {
            clap::Command::new(command.name)
                .about(command.about)
                .defer(command.add_arguments)
        }))
    }

    fn augment_subcommands_for_update(grammar: clap::Command) -> clap::Command {
        Self::augment_subcommands(grammar)
    }

    fn has_subcommand(name: &str) -> bool {
        operations::commands().any(|command| command.name == name)
    }
}

impl FromArgMatches for Operated {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let unknown = || clap::Error::new(ErrorKind::InvalidSubcommand);
        let (name, given) = matches.subcommand().ok_or_else(unknown)?;
        let command = operations::commands().find(|command| command.name == name);
        (command.ok_or_else(unknown)?.parse)(given).map(Self)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

pub fn usage_error(message: &str) -> ! {
    Arguments::command()
        .error(ErrorKind::InvalidValue, message)
        .exit()
}

#[derive(Subcommand)]
pub enum GateAction {
    /// Answer with text, yes or no, or an option or its number
    Answer {
        id: String,
        #[arg(allow_hyphen_values = true)]
        value: String,
    },
}
