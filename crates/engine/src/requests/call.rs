//! One request of one client, and its ways of waiting.

use std::sync::Arc;
use std::time::Duration;

use repld_session::TaskId;

use crate::api::Push;
use crate::clients::{Caller, Receipt};
use crate::components::Components;
use crate::error::Error;
use crate::render;
use crate::shared::Shared;

pub struct Call {
    pub shared: Arc<Shared>,
    pub caller: Arc<Caller>,
    pub id: u64,
    pub wants_progress: bool,
}

/// A client's number of seconds. Anything past a year is as good as for ever.
pub fn timeout(seconds: f64) -> Result<Duration, Error> {
    const YEAR: f64 = 365.0 * 86400.0;
    Duration::try_from_secs_f64(seconds.clamp(f64::MIN, YEAR))
        .map_err(|_| Error::BadTimeout(seconds))
}

impl Call {
    pub fn receipt(&self) -> Receipt {
        Receipt {
            connection: self.caller.connection(),
            call: self.id,
        }
    }

    /// Returns whether `holds` did in time. `doing` is what a client that asked for progress hears.
    pub async fn wait_until(
        &self,
        patience: Duration,
        doing: &str,
        holds: impl Fn(&Components) -> bool,
    ) -> bool {
        let change = self.shared.until(holds);
        self.wait_for(patience, doing, change).await.is_some()
    }

    /// As [`wait_until`](Self::wait_until), for any event. `None` if that did not come in time.
    pub async fn wait_for<T>(
        &self,
        patience: Duration,
        doing: &str,
        event: impl Future<Output = T>,
    ) -> Option<T> {
        self.wait_on(patience, event, || doing.into()).await
    }

    /// Waits until the task has ended, or is held by a prompt.
    pub async fn wait_for_task(&self, id: TaskId, patience: Duration) {
        let next_stop = || {
            let parts = self.shared.read();
            let task = parts.tasks.get(id)?;
            let has_stopped = task.has_ended() || parts.prompt_holding(id).is_some();
            (!has_stopped).then(|| task.next_stop())
        };
        let stopped = async {
            while let Some(stop) = next_stop() {
                stop.await;
            }
        };
        let progress = || {
            self.shared
                .read()
                .tasks
                .get(id)
                .map(render::task::progress)
                .unwrap_or_default()
        };
        self.wait_on(patience, stopped, progress).await;
    }

    async fn wait_on<T>(
        &self,
        patience: Duration,
        event: impl Future<Output = T>,
        progress: impl Fn() -> String,
    ) -> Option<T> {
        let tell_progress = async {
            for seconds in 1..=u32::MAX {
                tokio::time::sleep(Duration::from_secs(1)).await;
                self.caller.offer(Push::Progress {
                    call: self.id,
                    seconds: seconds.into(),
                    message: progress(),
                });
            }
        };
        tokio::select! {
            biased;
            outcome = event => Some(outcome),
            () = tokio::time::sleep(patience) => None,
            () = tell_progress, if self.wants_progress => None,
        }
    }
}
