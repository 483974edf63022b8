//! Prints replies: the program's output on stdout, and our own notes on stderr.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use repld_engine::api::{Activity, Event, Reply, TaskState, Verdict};
use serde_json::Value;

#[derive(Clone, Copy)]
pub struct Printer {
    pub json: bool,
}

impl Printer {
    pub fn reply(self, reply: &Reply) -> Result<ExitCode> {
        if self.json {
            let mut value = reply.to_public_json();
            if let Some(fields) = value.as_object_mut()
                && let Some(Value::Object(data)) = fields.remove("data")
            {
                fields.extend(data);
            }
            line(&value.to_string())?;
        } else {
            line(&reply.output)?;
            for note in reply
                .images
                .iter()
                .map(|path| format!("[image: {}]", path.display()))
                .chain(reply.notes.texts().into_iter().map(Into::into))
            {
                let _ = writeln!(io::stderr(), "{note}");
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
        line(&if self.json {
            serde_json::to_string(event)?
        } else {
            event.to_string().replace('\n', "\\n")
        })
    }

    pub fn activity(self, activity: &Activity) -> Result<()> {
        line(&if self.json {
            serde_json::to_string(activity)?
        } else {
            describe(activity)
        })
    }
}

pub fn describe(activity: &Activity) -> String {
    match activity {
        Activity::Started {
            task_id,
            session,
            by,
            code,
            ..
        } => {
            format!(
                "[{task_id} in {session}, by {by}]\n>>> {}",
                code.trim_end().replace('\n', "\n... ")
            )
        }
        Activity::Output { text, .. } => text.clone(),
        Activity::Image { path, .. } => format!("[image: {}]", path.display()),
        Activity::Asking { task_id, .. } => format!("[{task_id} is waiting for input]"),
        Activity::Ended {
            state: TaskState::Done,
            seconds,
            ..
        } if *seconds < 1.0 => String::new(),
        Activity::Ended {
            task_id,
            state,
            seconds,
        } => format!("[{task_id} {state} after {seconds:.1}s]"),
        Activity::Event(event) => event.to_string(),
    }
}

/// Whoever reads us may stop, as `head` does; we then end quietly, as other commands do.
fn line(text: &str) -> Result<()> {
    let newline = if text.is_empty() || text.ends_with('\n') {
        ""
    } else {
        "\n"
    };
    match io::stdout().write_all(format!("{text}{newline}").as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => std::process::exit(141),
        result => Ok(result?),
    }
}
