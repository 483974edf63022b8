//! The limits that a client can set, with their defaults.

use std::time::Duration;

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize, clap::Args)]
#[command(next_help_heading = "Limits")]
pub struct Limits {
    /// Output kept of one task; past it, the head and tail [default: 64MiB]
    #[arg(long, env = "REPLD_MAX_OUTPUT", value_name = "SIZE", value_parser = size)]
    #[arg(global = true, hide_short_help = true)]
    max_output: Option<u64>,
    /// Largest input [default: 8MiB]
    #[arg(long, env = "REPLD_MAX_INPUT", value_name = "SIZE", value_parser = size)]
    #[arg(global = true, hide_short_help = true)]
    max_input: Option<u64>,
    /// Memory of each session that this client starts [default: half the machine's]
    #[arg(long, env = "REPLD_MAX_MEMORY", value_name = "SIZE", value_parser = size)]
    #[arg(global = true, hide_short_help = true)]
    max_memory: Option<u64>,
    /// Checkpoints of one session; past it, the oldest goes [default: 8]
    #[arg(
        long,
        env = "REPLD_MAX_CHECKPOINTS",
        value_name = "COUNT",
        global = true,
        hide_short_help = true
    )]
    max_checkpoints: Option<usize>,
    /// Finished tasks kept [default: 1000]
    #[arg(
        long,
        env = "REPLD_KEEP_TASKS",
        value_name = "COUNT",
        global = true,
        hide_short_help = true
    )]
    keep_tasks: Option<usize>,
    /// Disk for the output of finished tasks [default: 512MiB]
    #[arg(long, env = "REPLD_KEEP_OUTPUT", value_name = "SIZE", value_parser = size)]
    #[arg(global = true, hide_short_help = true)]
    keep_output: Option<u64>,
    /// Seconds that the daemon stays with no session and no client [default: 60]
    #[arg(
        long,
        env = "REPLD_IDLE_TIMEOUT",
        value_name = "SECONDS",
        global = true,
        hide_short_help = true
    )]
    idle_timeout: Option<u32>,
}

fn size(text: &str) -> Result<u64, String> {
    text.parse()
        .map(|size: ByteSize| size.0)
        .map_err(|_| "a size looks like 500MB or 2GiB".into())
}

impl Limits {
    pub(crate) fn max_output(&self) -> u64 {
        self.max_output.unwrap_or(64 << 20)
    }

    pub fn max_input(&self) -> u64 {
        self.max_input.unwrap_or(8 << 20)
    }

    /// The refusal of an input of this size, if it is past the limit.
    pub fn refuse_input(&self, size: usize) -> Option<String> {
        (size as u64 > self.max_input()).then(|| self.input_refusal())
    }

    pub fn input_refusal(&self) -> String {
        format!(
            "The input is past the limit of {} (--max-input). Put it in a file and read that.",
            ByteSize(self.max_input())
        )
    }

    pub(crate) fn max_memory(&self) -> u64 {
        self.max_memory
            .unwrap_or_else(|| repld_session::processes::machine_memory() / 2)
    }

    pub(crate) fn max_checkpoints(&self) -> usize {
        self.max_checkpoints.unwrap_or(8).max(1)
    }

    pub(crate) fn keep_tasks(&self) -> usize {
        self.keep_tasks.unwrap_or(1000).max(1)
    }

    pub(crate) fn keep_output(&self) -> u64 {
        self.keep_output.unwrap_or(512 << 20)
    }

    pub(crate) fn idle_timeout(&self) -> Duration {
        Duration::from_secs(self.idle_timeout.unwrap_or(60).into())
    }

    /// Limits on the whole daemon follow the latest client that sets them.
    pub(crate) fn adopt(&mut self, client: &Self) {
        self.keep_tasks = client.keep_tasks.or(self.keep_tasks);
        self.keep_output = client.keep_output.or(self.keep_output);
        self.idle_timeout = client.idle_timeout.or(self.idle_timeout);
    }
}
