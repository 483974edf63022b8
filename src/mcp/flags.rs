//! The bridge's own flags.

#[derive(clap::Args)]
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
