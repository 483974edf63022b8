//! The two languages that mcp-repl offers.

use repld_engine::api::{MAIN, R};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Interpreter {
    R,
    Python,
}

impl Interpreter {
    pub fn title(self) -> &'static str {
        match self {
            Self::R => "R",
            Self::Python => "Python",
        }
    }

    pub fn session(self) -> &'static str {
        match self {
            Self::R => R,
            Self::Python => MAIN,
        }
    }

    /// What a reply ends with when the session is ready for a command.
    pub fn prompt(self) -> Option<String> {
        match self {
            Self::R => Some("> ".into()),
            Self::Python => None,
        }
    }
}
