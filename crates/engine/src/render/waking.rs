//! What hooks tell an agent. A client may show it as the user's words, so it holds no output, value
//! or event text of any program.

use repld_session::Variable;

use crate::api::{POINTER_END, SessionState, SessionStatus, Status};
use crate::inbox::{Happening, Headline};
use crate::words::{clip, split_latest};

const SESSIONS: usize = 8;
/// Of each of a session's lists, and of headlines.
const ITEMS: usize = 10;
const ITEM_BYTES: usize = 60;

/// Empty if there are no headlines.
pub fn pointer(headlines: &[Headline]) -> String {
    let mut clauses: Vec<String> = Vec::new();
    for clause in headlines.iter().map(clause) {
        if !clauses.contains(&clause) {
            clauses.push(clause);
        }
    }
    if clauses.is_empty() {
        return String::new();
    }
    format!("[repld] {}. {POINTER_END}", latest(&clauses))
}

fn clause(headline: &Headline) -> String {
    let subject = headline.task.map_or("code".into(), |task| task.to_string());
    match headline.happening {
        Happening::Ended => format!("{subject} ended"),
        Happening::Failed => format!("{subject} failed"),
        Happening::CutShort(state) => format!("{subject} was {state}"),
        Happening::Asks => format!("{subject} asks for input"),
        Happening::AsksAPerson => format!("{subject} waits for a person's answer"),
        Happening::SessionEnded => "a session ended".into(),
        Happening::Matched => format!("{subject} printed the line that you waited for"),
        Happening::Other => format!("{subject} sent an event"),
    }
}

/// A line for each live session. `namespaces` has the variables of each of `status`'s sessions.
pub fn briefing(status: &Status, namespaces: &[Vec<Variable>]) -> String {
    let mut lines = Vec::new();
    for (session, variables) in status.sessions.iter().zip(namespaces) {
        if session.state != SessionState::Ended || !session.checkpoints.is_empty() {
            lines.push(describe(session, variables));
        }
    }
    if lines.is_empty() {
        return String::new();
    }
    let mut text = String::from("[repld] Live sessions, which have kept their state:\n");
    text.extend(lines.iter().take(SESSIONS).map(String::as_str));
    if lines.len() > SESSIONS {
        text += &format!("and {} more\n", lines.len() - SESSIONS);
    }
    text
}

fn describe(session: &SessionStatus, variables: &[Variable]) -> String {
    let mut tasks = Vec::new();
    for task in &session.tasks {
        tasks.push(format!("{} {} `{}`", task.task_id, task.state, task.label));
    }
    let checkpoints = session.checkpoints.iter().map(|made| made.label.clone());
    let mut values = Vec::new();
    for variable in variables.iter().filter(|it| it.type_name != "module") {
        let shape = format!("{} {}", variable.type_name, variable.size);
        values.push(format!("{} ({})", variable.name, shape.trim_end()));
    }
    let program = clip(&session.program, ITEM_BYTES);
    let mut line = format!("{} ({program}) is {}", session.name, session.state);
    for (title, items) in [
        ("tasks", tasks),
        ("checkpoints", checkpoints.collect()),
        ("variables", values),
    ] {
        if !items.is_empty() {
            line += &format!("; {title}: {}", latest(&items));
        }
    }
    line.replace('\n', " ") + "\n"
}

fn latest(items: &[String]) -> String {
    let (earlier, shown) = split_latest(items, ITEMS);
    let shown: Vec<_> = shown.iter().map(|item| clip(item, ITEM_BYTES)).collect();
    match earlier.len() {
        0 => shown.join(", "),
        count => format!("{} and {count} more", shown.join(", ")),
    }
}
