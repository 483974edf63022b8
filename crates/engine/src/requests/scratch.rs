//! Runs a cell in a copy of its session, which ends with the cell.

use std::sync::Arc;
use std::time::Duration;

use repld_session::{Exit, Input, Observer, Report, Signal, TaskId};

use super::admission::admit;
use super::attendance::Attendance;
use super::call::Call;
use super::checkpoints::{PATIENCE, check_can_copy};
use super::reports::Listener;
use crate::api::Reply;
use crate::error::Error;
use crate::flow::{forks, lifecycle, scheduling};
use crate::tasks::End;

pub async fn run(
    call: &Call,
    name: &str,
    code: String,
    patience: Duration,
) -> Result<Reply, Error> {
    check_can_copy(call, name)?;
    if admit(&call.shared, name, &call.caller)?
        .sessions
        .has_secret(&code)
    {
        return Err(Error::StraySecret(name.into()));
    }
    call.wait_until(PATIENCE, "starting", |parts| {
        lifecycle::has_settled(parts, name)
    })
    .await;
    let session = Listener::new(Arc::downgrade(&call.shared), name);
    let observer = |task| Arc::new(ScratchListener { session, task }) as Arc<dyn Observer>;
    let attendance = {
        let mut parts = call.shared.lock();
        let input = Input::Code(code);
        let id = forks::begin_scratch(&mut parts, name, input, &call.caller, observer)?;
        Attendance::begin(call, &mut parts, id)
    };
    Ok(attendance.wait_and_report(patience).await)
}

/// Passes on what concerns the cell. The rest would be taken for news of the session itself.
struct ScratchListener {
    session: Listener,
    task: TaskId,
}

impl Observer for ScratchListener {
    fn report(&self, report: Report<'_>) {
        match report {
            Report::Output { task, .. }
            | Report::Block { task, .. }
            | Report::Image { task, .. }
                if task == self.task =>
            {
                self.session.report(report);
            }
            Report::Signal(Signal::Stale { text: Some(text) }) => {
                let task = self.task;
                self.session
                    .report(Report::Signal(Signal::Remark { task, text }));
            }
            Report::Signal(signal) if self.is_the_cells(&signal) => {
                self.session.report(Report::Signal(signal));
            }
            Report::Exited(exit) => self.end(&exit),
            _ => {}
        }
    }
}

impl ScratchListener {
    fn is_the_cells(&self, signal: &Signal) -> bool {
        match signal {
            Signal::WantsInput { task, .. }
            | Signal::Resumed { task }
            | Signal::Remark { task, .. }
            | Signal::Html { task, .. }
            | Signal::Traceback { task, .. }
            | Signal::Done { task, .. }
            | Signal::Notify { task, .. }
            | Signal::BackgroundError { task, .. }
            | Signal::Call { task, .. } => *task == self.task,
            Signal::Withdraw { .. } => true,
            _ => false,
        }
    }

    /// Nothing is left to do if the cell has ended.
    fn end(&self, exit: &Exit) {
        let end = match exit {
            Exit::Refused(reason) => End::Dropped(format!("no scratch copy was made: {reason}")),
            _ => End::Lost(format!("its copy {exit}; the session is as it was")),
        };
        if let Some(shared) = self.session.shared() {
            scheduling::end_and_advance(&mut shared.lock(), self.task, end);
        }
    }
}
