//! A call that waits for a task, and reports on it.

use std::time::Duration;

use repld_output::Mark;
use repld_session::TaskId;

use super::call::Call;
use super::reporting::{Ending, Report};
use crate::api::Reply;
use crate::components::Components;
use crate::flow::scheduling;

/// While it lives, the task's end or prompt is this call's to report, and makes no event. If the
/// call is dropped first, the event is made then. Dropping it takes the lock.
pub struct Attendance<'a> {
    call: &'a Call,
    task: TaskId,
    /// Where the output stood when a client other than the owner came to the task.
    since: Option<Mark>,
}

impl<'a> Attendance<'a> {
    pub fn begin(call: &'a Call, parts: &mut Components, id: TaskId) -> Self {
        let mut since = None;
        if let Some(task) = parts.tasks.get_mut(id) {
            task.attend(&call.caller, call.receipt());
            if !task.is_owned_by(&call.caller) && task.has_input_of(&call.caller) {
                since = Some(task.transcript().output().mark());
            }
        }
        Self {
            call,
            task: id,
            since,
        }
    }

    pub fn task(&self) -> TaskId {
        self.task
    }

    /// Waits until the task ends or asks for input, for at most `patience`, and reports on it.
    pub async fn wait_and_report(self, patience: Duration) -> Reply {
        self.call.wait_for_task(self.task, patience).await;
        let report = self.report(&mut self.call.shared.lock(), Ending::IfUnusual);
        report.finish()
    }

    /// The output that this client has not been shown, and where the task stands.
    pub fn report(&self, parts: &mut Components, ending: Ending) -> Report<'a> {
        self.mark_reported(parts);
        let replied = || {
            parts
                .tasks
                .get(self.task)
                .map(|task| task.transcript().replied())
        };
        let since = self.since.clone().or_else(replied).unwrap_or_default();
        Report::on_task(self.call, parts, self.task, &since, ending)
    }

    /// For a reply that shows where the task stands in another way.
    pub fn mark_reported(&self, parts: &mut Components) {
        if let Some(task) = parts.tasks.get_mut(self.task) {
            task.mark_reported(self.call.receipt());
        }
    }
}

impl Drop for Attendance<'_> {
    fn drop(&mut self) {
        scheduling::leave(&mut self.call.shared.lock(), self.task, self.call.receipt());
    }
}
