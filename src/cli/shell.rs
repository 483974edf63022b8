//! Carries one command's request to the daemon.

use std::process::ExitCode;

use anyhow::Result;
use repld_engine::api::{Action, Activity, Hello, Push, Request, SessionRequest, Wait};
use tokio::signal::unix::{SignalKind, signal};

use super::print::Printer;
use crate::daemon::Connection;
use crate::places::Places;

pub struct Shell {
    pub places: Places,
    pub hello: Hello,
    pub printer: Printer,
}

impl Shell {
    pub async fn run(self, request: Request) -> Result<ExitCode> {
        let is_log = matches!(request, Request::Log { .. });
        let is_exec = matches!(request, Request::Exec(_));
        let only_looks = matches!(
            request,
            Request::Gates
                | Request::Log { follow: false }
                | Request::Session(SessionRequest {
                    action: Action::Vars,
                    name: None,
                    ..
                })
        );
        let daemon = if only_looks {
            Connection::find(&self.places).await
        } else {
            Connection::reach(&self.places).await.map(Some)
        };
        let Some(daemon) = daemon? else {
            return self.printer.reply(&self.no_daemon());
        };
        let (connection, mut pushes) = daemon.introduce(&self.hello).await?;

        let mut pending = connection.call(request, false);
        let mut interrupt = signal(SignalKind::interrupt())?;
        let reply = loop {
            tokio::select! {
                reply = pending.reply() => break reply?,
                Some(push) = pushes.recv() => match push {
                    Push::Activity(activity) => self.printer.activity(&activity)?,
                    Push::GateOpened(gate) if is_exec => eprintln!("[gate {gate}. {}]", gate.how_to_answer()),
                    _ => {}
                },
                _ = interrupt.recv() => {
                    connection.withdraw(pending.id);
                    connection.close().await;
                    return Ok(ExitCode::from(130));
                }
            }
        };
        if is_log {
            let activities: Vec<Activity> = serde_json::from_value(reply.data.unwrap_or_default())?;
            return activities
                .iter()
                .try_for_each(|activity| self.printer.activity(activity))
                .map(|()| ExitCode::SUCCESS);
        }
        let code = self.printer.reply(&reply)?;
        if !reply.events.is_empty() {
            connection.confirm(pending.id, true);
        }
        connection.close().await;
        Ok(code)
    }

    /// Outlasts the daemon. It starts one only at first, so that `repld stop` has its way.
    pub async fn follow_events(self) -> Result<ExitCode> {
        let mut daemon = Connection::reach(&self.places).await?;
        loop {
            let (connection, _) = daemon.introduce(&self.hello).await?;
            loop {
                let mut pending = connection.call(
                    Request::Wait(Wait {
                        task_id: None,
                        timeout: f64::MAX,
                    }),
                    false,
                );
                let Ok(reply) = pending.reply().await else {
                    break;
                };
                reply
                    .events
                    .iter()
                    .try_for_each(|event| self.printer.event_line(event))?;
                connection.confirm(pending.id, true);
            }
            self.printer.event_line(&crate::daemon::loss_event())?;
            daemon = Connection::await_return(&self.places).await;
        }
    }
}
