//! The next step that a reply suggests. Each front spells it the way that its user would take it.

use repld_session::TaskId;
use serde::{Deserialize, Serialize};

use super::MAIN;

/// Those with a string name a session.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Hint {
    Wait(TaskId),
    WaitForEvents,
    /// For a line of that session's output.
    WaitUntil(String),
    GetTask(TaskId),
    Cancel(TaskId),
    ForceCancel(TaskId),
    /// Answer one's own prompt.
    Exec(String),
    /// Answer another client's prompt.
    Answer(String),
    Parallel(String),
    Keys(String),
    Rollback(String),
    Start(String),
    /// What to add to [`Hint::Start`] for a terminal program.
    StartArgument,
    Restart(String),
    ListSessions,
}

pub type Spelling = fn(&Hint) -> String;

impl Hint {
    pub fn as_tool_call(&self) -> String {
        let action = |action, name| format!(r#"session(action="{action}", name="{name}")"#);
        let exec = |session: &str, option| match session {
            MAIN => format!("exec({option}=true)"),
            _ => format!(r#"exec(session="{session}", {option}=true)"#),
        };
        match self {
            Self::Wait(task) => format!(r#"wait(task_id="{task}")"#),
            Self::WaitForEvents => "wait()".into(),
            Self::WaitUntil(session) => format!(r#"wait(session="{session}", until="…")"#),
            Self::GetTask(task) => format!(r#"get_task(task_id="{task}")"#),
            Self::Cancel(task) => format!(r#"cancel(task_id="{task}")"#),
            Self::ForceCancel(task) => format!(r#"cancel(task_id="{task}", force=true)"#),
            Self::Exec(session) if session == MAIN => "exec".into(),
            Self::Exec(session) => format!(r#"exec(session="{session}")"#),
            Self::Answer(session) => exec(session, "answer"),
            Self::Parallel(session) => exec(session, "parallel"),
            Self::Keys(session) => format!(r#"screen(session="{session}", keys=[…])"#),
            Self::Rollback(session) => action("rollback", session),
            Self::Start(session) => action("start", session),
            Self::StartArgument => r#"command="…""#.into(),
            Self::Restart(session) => action("restart", session),
            Self::ListSessions => r#"session(action="list")"#.into(),
        }
    }

    pub fn as_command(&self) -> String {
        let exec = |session: &str, rest| match session {
            MAIN => format!("exec {rest}"),
            _ => format!("exec -s {session} {rest}"),
        };
        let command = match self {
            Self::Wait(task) => format!("wait {task}"),
            Self::WaitForEvents => "wait".into(),
            Self::WaitUntil(session) => format!("wait -s {session} --until RE"),
            Self::GetTask(task) => format!("task {task}"),
            Self::Cancel(task) => format!("cancel {task}"),
            Self::ForceCancel(task) => format!("cancel {task} --force"),
            Self::Exec(session) => exec(session, "TEXT"),
            Self::Answer(session) => exec(session, "--answer TEXT"),
            Self::Parallel(session) => exec(session, "--parallel CODE"),
            Self::Keys(session) => format!("screen {session} KEY…"),
            Self::Rollback(session) => format!("rollback -s {session}"),
            Self::Start(session) => format!("start {session}"),
            Self::StartArgument => return "`-- COMMAND`".into(),
            Self::Restart(session) => format!("restart {session}"),
            Self::ListSessions => "status".into(),
        };
        format!("`repld {command}`")
    }
}
