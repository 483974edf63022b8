//! A terminal session's screen, for the agent and for a person who attaches.

use base64::Engine as _;
use repld_session::{Command, Query};
use tokio::sync::mpsc;

use crate::Error;
use crate::api::{Push, Reply, Screen, Verdict};
use crate::client::Call;
use crate::exec::Attendance;
use crate::slot::{Life, Slot};
use crate::state::State;

impl State {
    fn terminal(&self, name: &str, call: &Call) -> Result<&Slot, Error> {
        let slot = self.slot(name, call.front())?;
        match &slot.life {
            _ if !slot.program.has_terminal() => Err(Error::NotTerminal(name.into())),
            Life::Ended(how) => Err(Error::Ended {
                name: name.into(),
                how: how.clone(),
                restart: call.front().session_action("restart", name),
            }),
            _ => Ok(slot),
        }
    }
}

/// Gives the terminal its usual size again when the person leaves.
struct Attached<'a>(&'a Call, &'a str);

impl Drop for Attached<'_> {
    fn drop(&mut self) {
        self.0
            .engine
            .lock()
            .sessions
            .get(self.1)
            .inspect(|slot| slot.send(Command::Resize(None)));
    }
}

impl Call {
    pub(crate) async fn screen(&self, Screen { session, keys }: Screen) -> Result<Reply, Error> {
        // The screen shows whatever these keys bring about, so that needs no event.
        let mut attendance = {
            let mut state = self.engine.lock();
            state
                .terminal(&session, self)?
                .front
                .map(|id| Attendance::begin(self, &mut state, id))
        };
        let text: String = self.query(&session, Query::Screen(keys)).await?;
        attendance
            .iter_mut()
            .for_each(|attendance| attendance.reported = true);
        let mut reply = Reply::text(if text.is_empty() {
            "(blank screen)".into()
        } else {
            text
        });
        let mut state = self.engine.lock();
        if let Some(task) = state
            .asking(&session)
            .map(|task| task.id)
            .and_then(|id| state.tasks.all.get_mut(&id))
        {
            task.show_prompt_to(&self.caller);
        }
        drop(state);
        if let Err(ended) = self.engine.lock().terminal(&session, self) {
            reply.notes.push(format!("[{ended}]"));
            reply.verdict = Verdict::Ok;
        }
        Ok(reply)
    }

    /// Pushes the terminal's bytes until the session ends.
    pub(crate) async fn attach(&self, name: &str, size: (u16, u16)) -> Result<Reply, Error> {
        let (viewer, mut output) = mpsc::channel(64);
        {
            let state = self.engine.lock();
            let slot = state.terminal(name, self)?;
            slot.send(Command::Resize(Some(size)));
            slot.send(Command::Attach(viewer));
        }
        let _attached = Attached(self, name);
        while let Some(bytes) = output.recv().await {
            self.caller
                .pushes
                .deliver(Push::Terminal(
                    base64::engine::general_purpose::STANDARD.encode(bytes),
                ))
                .await;
        }
        Ok(Reply::text(format!("Session {name} has ended.")))
    }

    pub(crate) fn send_to_terminal(&self, name: &str, command: Command) -> Result<Reply, Error> {
        self.engine.lock().terminal(name, self)?.send(command);
        Ok(Reply::default())
    }
}
