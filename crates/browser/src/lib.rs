//! Works inside Chrome over CDP.
//!
//! A [`Browser`] has a thread of its own, as parsing Chrome's messages and running SQL can take a
//! while. Events are handled in order under one lock, and never wait for Chrome: a target that does
//! not answer holds up only calls to it.
//!
//! Each part uses only those above it:
//!
//! | Part | Job |
//! |---|---|
//! | `cdp` | finds or launches Chrome, and speaks its protocol |
//! | `capture` | turns network and console events into rows, and answers questions about them |
//! | `tabs` | knows the attached tabs, and routes Chrome's events |
//! | `page` | acts on one tab |
//! | `dispatch` | carries out one operation |

mod answer;
pub mod api;
mod capture;
mod cdp;
mod dispatch;
mod page;
mod tabs;
mod util;

use std::sync::Arc;

use answer::Result;
pub use answer::{Answer, Error};
pub use cdp::chrome::{Flags, Settings, has_desktop};
use dispatch::Visit;
pub use page::tree::preview as preview_of_tree;
use repld_session::aside;
use tabs::Shared;
pub use tabs::{matches, origin};
use tokio::sync::{mpsc, oneshot};

pub struct Browser {
    shared: Arc<Shared>,
    calls: mpsc::UnboundedSender<Call>,
}

struct Call {
    visit: Visit,
    operation: api::Operation,
    caller: oneshot::Sender<Result<Answer>>,
}

impl Browser {
    /// Does not connect yet.
    pub fn new() -> Result<Self> {
        let shared = Arc::new(Shared::new(aside(capture::Store::open)?));
        let (calls, waiting) = mpsc::unbounded_channel();
        start_thread(waiting).map_err(|error| {
            Error::Failed(format!("Cannot start the browser's thread: {error}"))
        })?;
        Ok(Self { shared, calls })
    }

    /// `for_code` asks for [`Answer::data`] in full. Dropping the future abandons the operation.
    pub async fn run(
        &self,
        operation: api::Operation,
        settings: Settings,
        for_code: bool,
    ) -> Result<Answer> {
        let (caller, answer) = oneshot::channel();
        let call = Call {
            visit: Visit::new(self.shared.clone(), settings, for_code),
            operation,
            caller,
        };
        let bug = || {
            Error::Failed(
                "A bug in repld ended this call; the daemon's log has the details.".into(),
            )
        };
        self.calls.send(call).map_err(|_| bug())?;
        answer.await.map_err(|_| bug())?
    }

    /// Whether it is capturing, or is to attach tabs as they appear.
    pub fn is_in_use(&self) -> bool {
        // A query can hold the lock for seconds. Whoever has it is using the browser.
        self.shared.try_lock().is_none_or(|state| state.is_in_use())
    }

    /// A Chrome that we launched is asked to exit, so that it saves its cookies.
    pub async fn close(&self) {
        let link = aside(|| self.shared.lock().link.clone());
        if let Some(link) = link.filter(|link| link.port == 0) {
            link.close_chrome().await;
        }
    }
}

fn start_thread(mut waiting: mpsc::UnboundedReceiver<Call>) -> std::io::Result<()> {
    let (started, start) = std::sync::mpsc::channel();
    // The runtime is made on its own thread, since one cannot be dropped inside the daemon's.
    std::thread::Builder::new().spawn(move || {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        let runtime = match builder.enable_all().build() {
            Ok(runtime) => runtime,
            Err(error) => return started.send(Err(error)),
        };
        started.send(Ok(()))?;
        tokio::task::LocalSet::new().block_on(&runtime, async {
            while let Some(call) = waiting.recv().await {
                tokio::task::spawn_local(call.serve());
            }
        });
        Ok(())
    })?;
    aside(|| start.recv()).map_err(std::io::Error::other)?
}

impl Call {
    async fn serve(mut self) {
        tokio::select! {
            answer = self.visit.run(self.operation) => {
                // The caller may have given up just now.
                let _ = self.caller.send(answer);
            }
            () = self.caller.closed() => {}
        }
    }
}
