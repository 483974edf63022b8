//! Prints replies: the program's output on stdout, and our own notes on stderr.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use repld_engine::api::{Activity, Event, Hint, Reply, Verdict};

use crate::activity::describe;
use crate::runtime::say;

/// As a shell gives it for a command that SIGPIPE ended.
const BROKEN_PIPE: i32 = 141;

#[derive(Clone, Copy)]
pub struct Printer {
    pub json: bool,
}

impl Printer {
    pub fn reply(self, reply: &Reply) -> Result<ExitCode> {
        if self.json {
            line(&reply.to_public_json().to_string())?;
        } else {
            line(&reply.output)?;
            for path in &reply.images {
                say(&format!("[image: {}]", path.display()));
            }
            for note in reply.notes.spell(Hint::as_command) {
                say(&note);
            }
        }
        Ok(ExitCode::from(match reply.verdict {
            Verdict::Ok => 0,
            Verdict::Failed => 1,
            Verdict::Refused => 2,
            Verdict::Running => 124,
        }))
    }

    pub fn event_line(self, event: &Event) -> Result<()> {
        if self.json {
            line(&serde_json::to_string(event)?)
        } else {
            line(&event.to_string().replace('\n', "\\n"))
        }
    }

    pub fn activity(self, activity: &Activity) -> Result<()> {
        if self.json {
            line(&serde_json::to_string(activity)?)
        } else {
            line(&describe(activity))
        }
    }
}

fn line(text: &str) -> Result<()> {
    let newline = if text.is_empty() || text.ends_with('\n') {
        ""
    } else {
        "\n"
    };
    match write!(io::stdout(), "{text}{newline}") {
        // Whoever reads us may stop, as `head` does. We then end quietly, as other commands do.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => std::process::exit(BROKEN_PIPE),
        result => Ok(result?),
    }
}
