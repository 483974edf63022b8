//! The command line's grammar.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, CommandFactory, Parser, Subcommand};
use repld_engine::api::{Cancel, GetTask, MAIN, Screen};

use crate::settings::{Settings, seconds};

/// Live sessions that keep their state, for AI agents and the people beside them.
#[derive(Parser)]
#[command(
    name = "repld",
    version,
    disable_help_subcommand = true,
    after_help = "`repld help` lists the manual's topics."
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
    #[command(flatten)]
    pub settings: Settings,
}

impl Arguments {
    /// With only the command that `first` names, if any. Copying the global flags into every command takes longer
    /// than a call to the daemon.
    pub fn grammar_for(first: Option<&OsString>) -> clap::Command {
        let whole = Self::command();
        let Some(named) = first.and_then(|name| whole.find_subcommand(name)) else {
            return whole;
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
        #[arg(long, value_enum, default_value = "claude")]
        client: repld_clients::Client,
        /// Start it with `uv run`, for a project that has repld as a dependency
        #[arg(long)]
        local: bool,
        #[command(flatten)]
        bridge: BridgeFlags,
    },
    /// Serve MCP on stdin and stdout
    Bridge(BridgeFlags),
    /// Run code in a session
    Exec {
        #[arg(long, short, value_name = "NAME", default_value = MAIN)]
        session: String,
        /// Seconds to wait; the code runs on after that
        #[arg(long, value_name = "S", default_value_t = 60.0, value_parser = seconds)]
        timeout: f64,
        /// Run now on a side thread, to look at a running job
        #[arg(long)]
        parallel: bool,
        /// The code; `-` or nothing reads it from stdin
        #[arg(allow_negative_numbers = true)]
        code: Option<String>,
    },
    /// Start a named session: Python, or the terminal program after `--`
    Start {
        name: String,
        /// Start R
        #[arg(long, conflicts_with = "command")]
        r: bool,
        /// The program's prompt, where it cannot be worked out
        #[arg(
            long,
            value_name = "TEXT",
            requires = "command",
            allow_hyphen_values = true
        )]
        prompt: Option<String>,
        #[arg(last = true)]
        command: Vec<String>,
    },
    /// Send keys to a terminal session, and show its screen
    Screen(Screen),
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
    /// List a session's variables
    Vars(Named),
    /// Show a task's state and output
    Task(GetTask),
    /// Interrupt a task, and check that it stopped
    Cancel(Cancel),
    /// Wait for a task to end, or for any event
    Wait {
        #[arg(value_name = "ID")]
        task_id: Option<String>,
        /// Seconds to wait [default: no limit]
        #[arg(long, value_name = "S", value_parser = seconds)]
        timeout: Option<f64>,
        /// Print one line per event, for ever
        #[arg(long, conflicts_with_all = ["task_id", "timeout"])]
        follow: bool,
    },
    /// Show the daemon, its sessions and their tasks
    Status,
    /// Show recent cells and their output
    Log {
        /// Go on showing them as they run
        #[arg(long, short)]
        follow: bool,
    },
    /// Keep a Python session's whole state
    Checkpoint(Labelled),
    /// Return to a checkpoint; by default the latest
    Rollback(Labelled),
    /// Write a session as .ipynb, .py, .R or .md
    Export {
        file: PathBuf,
        #[arg(long, short, value_name = "NAME", default_value = MAIN)]
        session: String,
        /// Replace the file if it exists
        #[arg(long)]
        force: bool,
    },
    /// Open a live page of sessions, cells and plots
    Dashboard,
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Start a session afresh
    Restart(Named),
    /// End a session; with no name, all of them and the daemon
    Stop {
        #[command(flatten)]
        which: Named,
        /// The daemons of every sandbox policy
        #[arg(long, conflicts_with_all = ["name", "session"])]
        all: bool,
    },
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

#[derive(Args)]
pub struct BridgeFlags {
    /// Leave out the browser tools
    #[arg(long, env = "REPLD_NO_BROWSER", value_parser = clap::builder::FalseyValueParser::new())]
    pub no_browser: bool,
    /// How the end of a long cell reaches the agent
    #[arg(long, env = "REPLD_PUSH", value_enum, default_value = "channel")]
    pub push: PushMode,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum PushMode {
    /// Channel notifications, in MCP up to 2025-11-25
    Channel,
    /// Also serve MCP 2026-07-28, with its tasks extension
    Tasks,
}

#[derive(Args)]
pub struct Named {
    name: Option<String>,
    // As other commands name a session.
    #[arg(long, short, hide = true, conflicts_with = "name")]
    session: Option<String>,
}

impl Named {
    pub fn name(self) -> Option<String> {
        self.name.or(self.session)
    }
}

#[derive(Args)]
pub struct Labelled {
    pub label: Option<String>,
    #[arg(long, short, value_name = "NAME")]
    pub session: Option<String>,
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
