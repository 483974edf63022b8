//! The next step, spelled the way that each front's user would take it.

use repld_session::TaskId;

use crate::api::{Front, MAIN};

impl Front {
    pub(crate) fn name(&self) -> &str {
        match self {
            Self::Mcp { client } => client,
            Self::Cli | Self::Private => "shell",
            Self::Console => "console",
        }
    }

    fn spell(&self, tool: String, command: String) -> String {
        if matches!(self, Self::Mcp { .. }) {
            tool
        } else {
            format!("`repld {command}`")
        }
    }

    pub(crate) fn wait_for(&self, task: TaskId) -> String {
        self.spell(format!("wait(task_id=\"{task}\")"), format!("wait {task}"))
    }

    pub(crate) fn wait_for_events(&self) -> String {
        self.spell("wait()".into(), "wait".into())
    }

    pub(crate) fn cancel(&self, task: TaskId) -> String {
        self.spell(
            format!("cancel(task_id=\"{task}\")"),
            format!("cancel {task}"),
        )
    }

    pub(crate) fn force(&self, task: TaskId) -> String {
        self.spell(
            format!("cancel(task_id=\"{task}\", force=true)"),
            format!("cancel {task} --force"),
        )
    }

    pub(crate) fn answer(&self, session: &str) -> String {
        match session {
            MAIN => self.spell("exec".into(), "exec TEXT".into()),
            _ => self.spell(
                format!("exec(session=\"{session}\")"),
                format!("exec -s {session} TEXT"),
            ),
        }
    }

    pub(crate) fn screen(&self, session: &str) -> String {
        self.spell(
            format!("screen(session=\"{session}\", keys=[…])"),
            format!("screen {session} KEY…"),
        )
    }

    pub(crate) fn rollback(&self, name: &str) -> String {
        self.spell(
            format!("session(action=\"rollback\", name=\"{name}\")"),
            format!("rollback -s {name}"),
        )
    }

    pub(crate) fn list(&self) -> String {
        self.spell("session(action=\"list\")".into(), "status".into())
    }

    pub(crate) fn start(&self, name: &str) -> String {
        let other = if matches!(self, Self::Mcp { .. }) {
            "command=\"…\""
        } else {
            "`-- COMMAND`"
        };
        format!(
            "{} starts a Python one; add {other} for any other program",
            self.session_action("start", name)
        )
    }

    pub(crate) fn session_action(&self, action: &str, name: &str) -> String {
        self.spell(
            format!("session(action=\"{action}\", name=\"{name}\")"),
            format!("{action} {name}"),
        )
    }
}

/// A time as short as it can be said.
pub(crate) fn duration(time: std::time::Duration) -> String {
    match time.as_secs() {
        0 => format!("{}ms", time.as_millis()),
        1..10 => format!("{:.1}s", time.as_secs_f64()),
        seconds @ 10..120 => format!("{seconds}s"),
        seconds @ 120..7200 => format!("{}m", seconds / 60),
        seconds => format!("{}h", seconds / 3600),
    }
}

/// `text` within about `budget` bytes, keeping both ends.
pub(crate) fn clip(text: &str, budget: usize) -> std::borrow::Cow<'_, str> {
    if text.len() <= budget {
        return text.into();
    }
    let (head, tail) = (
        text.floor_char_boundary(budget * 2 / 5),
        text.ceil_char_boundary(text.len() - budget * 3 / 5),
    );
    format!("{} […] {}", &text[..head], &text[tail..]).into()
}
