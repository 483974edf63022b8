//! What runs in the sessions, as lines for `repld log` and the console.

use repld_engine::api::{Activity, TaskState};

pub fn describe(activity: &Activity) -> String {
    match activity {
        Activity::Started {
            task_id,
            session,
            by,
            code,
            ..
        } => {
            let code = code.trim_end().replace('\n', "\n... ");
            format!("[{task_id} in {session}, by {by}]\n>>> {code}")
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
