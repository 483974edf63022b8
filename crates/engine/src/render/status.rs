//! Describes the daemon and its sessions: first as data, and from that as text.

use std::path::Path;
use std::time::Duration;

use bytesize::ByteSize;
use repld_sandbox::Policy;
use repld_session::Ports;
use repld_session::runs::TemplateStatus;

use crate::api::{CheckpointStatus, Gate, SessionState, SessionStatus, Status, TaskStatus};
use crate::components::Components;
use crate::sessions::{Life, Session};
use crate::words::{clip, duration};

/// `--json` has all the libraries that a template leaves out.
const MOST_LEFT_OUT: usize = 8;

const LISTED: usize = 20;

/// Memory and ports are left out, as they are slow to find out.
pub fn survey(parts: &Components, project: &Path, policy: Option<&Policy>) -> Status {
    let describe = |(name, session): (&str, &Session)| SessionStatus {
        sandbox: session
            .spec()
            .policy()
            .filter(|_| policy.is_none())
            .map(Policy::to_string),
        ..survey_session(parts, name, session)
    };
    Status {
        gates: parts.gates.iter().cloned().collect(),
        sandbox: policy.map(Policy::to_string),
        pid: std::process::id(),
        templates: Vec::new(),
        project: project.into(),
        clients: parts
            .clients
            .iter()
            .filter(|client| !client.front().is_hook())
            .count()
            .saturating_sub(1),
        sessions: parts.sessions.iter().map(describe).collect(),
    }
}

fn survey_session(parts: &Components, name: &str, session: &Session) -> SessionStatus {
    let program = session.spec().program.to_string();
    let (state, pid, detail) = match session.life() {
        Life::Starting => (SessionState::Starting, None, program.clone()),
        Life::Live { pid, description } => {
            let state = if parts.prompts(name).next().is_some() {
                SessionState::Asking
            } else if session.queue().running().next().is_some() {
                SessionState::Busy
            } else {
                SessionState::Idle
            };
            (state, Some(*pid), format!("{description}, pid {pid}"))
        }
        Life::Stopping(_) => (SessionState::Stopping, None, program.clone()),
        Life::Crashed { how } => (
            SessionState::Ended,
            None,
            format!("{how}; it can be rolled back"),
        ),
        Life::Ended { how } => (SessionState::Ended, None, how.clone()),
    };
    let tasks = parts
        .tasks
        .among(session.open_tasks())
        .map(|task| TaskStatus {
            task_id: task.id().to_string(),
            state: task.state(),
            seconds: task.elapsed().as_secs_f64(),
            label: task.code().label(),
        });
    let checkpoints = session.checkpoints().iter().map(|made| CheckpointStatus {
        label: made.label().into(),
        pid: made.pid(),
        bytes: 0,
    });
    SessionStatus {
        name: name.into(),
        state,
        pid,
        bytes: None,
        ports: Ports::default(),
        program,
        detail,
        sandbox: None,
        tasks: tasks.collect(),
        checkpoints: checkpoints.collect(),
    }
}

pub fn daemon(status: &Status) -> String {
    let mut text = format!(
        "daemon {} for {}{}\n",
        status.pid,
        status.project.display(),
        flags(&status.sandbox)
    );
    text.extend(status.templates.iter().map(template));
    text
}

fn template(status: &TemplateStatus) -> String {
    if !status.ready {
        return format!("template for {}: being made\n", status.command);
    }
    let contents = &status.contents;
    let mut text = format!(
        "template for {}: {} modules\n",
        status.command, contents.modules
    );
    for (name, reason) in contents.left_out.iter().take(MOST_LEFT_OUT) {
        text += &format!("  not preloaded: {name}, which {reason}\n");
    }
    text
}

pub fn sessions(status: &Status) -> String {
    if status.sessions.is_empty() {
        return "No sessions; main starts on first use.".into();
    }
    let mut text: String = status.sessions.iter().map(session).collect();
    for gate in status.gates.iter().take(LISTED) {
        text += &format!(
            "waiting for a person at gate {}\n",
            clip(&gate.to_string(), 200)
        );
    }
    text
}

fn session(session: &SessionStatus) -> String {
    let SessionStatus {
        name,
        state,
        detail,
        tasks,
        ..
    } = session;
    let memory = session.bytes.map(|bytes| format!(", {}", ByteSize(bytes)));
    let memory = memory.unwrap_or_default();
    let ports = (!session.ports.is_empty()).then(|| format!("; {}", session.ports));
    let ports = ports.unwrap_or_default();
    let mut text = format!(
        "{name}: {state}; {detail}{memory}{ports}{}\n",
        flags(&session.sandbox)
    );
    for task in tasks.iter().take(LISTED) {
        let elapsed = duration(Duration::from_secs_f64(task.seconds));
        text += &format!(
            "  {} {} {elapsed}: {}\n",
            task.task_id, task.state, task.label
        );
    }
    if tasks.len() > LISTED {
        text += &format!("  and {} more\n", tasks.len() - LISTED);
    }
    for checkpoint in &session.checkpoints {
        text += &format!(
            "  checkpoint {}: {}\n",
            checkpoint.label,
            ByteSize(checkpoint.bytes)
        );
    }
    text
}

fn flags(sandbox: &Option<String>) -> String {
    sandbox
        .as_ref()
        .map(|flags| format!(" ({flags})"))
        .unwrap_or_default()
}

pub fn gates(gates: &[Gate]) -> String {
    if gates.is_empty() {
        return "No gate is open.".into();
    }
    let lines: String = gates.iter().map(|gate| format!("{gate}\n")).collect();
    lines + "Answer with `repld gate answer ID VALUE`."
}
