//! Looks at tasks and events without starting anything.

use repld_output::Mark;

use crate::Error;
use crate::api::{GetTask, Reply, Verdict, Wait};
use crate::client::{Call, timeout};
use crate::hints::duration;
use crate::reply::PREVIEW;

/// More than a preview, since the agent asked for exactly this part.
const SELECTION: usize = 4 * PREVIEW;
/// A finished task's output up to this size is repeated whole, which costs less than a call to fetch its start.
const WORTH_REPEATING: u64 = 1024;

impl Call {
    pub(crate) async fn wait(&self, wait: Wait) -> Result<Reply, Error> {
        let patience = timeout(wait.timeout)?;
        let Some(name) = wait.task_id else {
            let reader = self.caller.reader;
            self.wait_until(
                patience,
                |state| state.inbox.has_unseen(reader),
                |_| "no event yet".into(),
            )
            .await;
            let mut reply = self.engine.lock().take_events(&self.caller, self.receipt());
            if reply.events.is_empty() {
                reply.verdict = Verdict::Running;
                let work = self
                    .engine
                    .lock()
                    .open_work()
                    .map(|work| format!("; {work}"))
                    .unwrap_or_default();
                reply
                    .notes
                    .push(format!("[no event in {}{work}]", duration(patience)));
            }
            return Ok(reply);
        };
        let id = self.engine.lock().tasks.find(&name, self.front())?;
        self.wait_for_task(id, patience).await;
        let mut state = self.engine.lock();
        let continues = state.tasks.get(id).filter(|task| {
            let is_long = task.output.disk_bytes() > WORTH_REPEATING
                && task.output.has_text_since(&task.replied);
            task.owner.reader == self.caller.reader
                && (task.end().is_none() || is_long || self.caller.hello.whole_output)
        });
        let since = continues
            .map(|task| task.replied.clone())
            .unwrap_or_default();
        Ok(state.task_reply(id, &self.caller, &since, false))
    }

    pub(crate) async fn get_task(&self, get: GetTask) -> Result<Reply, Error> {
        let lines = get.lines.as_deref().map(str::parse).transpose()?;
        let (id, reader) = {
            let mut state = self.engine.lock();
            let id = state.tasks.find(&get.task_id, self.front())?;
            match state.tasks.all.get_mut(&id) {
                Some(task) if lines.is_some() || get.grep.is_some() => (id, task.output.reader()),
                _ => return Ok(state.task_reply(id, &self.caller, &Mark::default(), false)),
            }
        };
        let selecting = tokio::task::spawn_blocking(move || {
            reader.select(lines, get.grep.as_deref(), SELECTION)
        });
        let mut reply = Reply::text(selecting.await??);
        self.engine
            .lock()
            .add_standing(&mut reply, id, &self.caller, true);
        Ok(reply)
    }
}
