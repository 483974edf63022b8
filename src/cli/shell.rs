//! Carries one command's request to the daemon.

use std::process::ExitCode;

use anyhow::Result;
use repld_engine::api::{Action, Data, Hello, Push, Reply, Request, SessionRequest, Wait};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

use super::print::Printer;
use crate::daemon::{self, Connection, ConnectionError};
use crate::places::Places;
use crate::runtime::say;

/// As a shell gives it for a command that Ctrl-C ended.
const INTERRUPTED: u8 = 130;

pub struct Shell {
    pub places: Places,
    pub hello: Hello,
    pub printer: Printer,
}

impl Shell {
    /// Starts the daemon if there is none.
    pub async fn connect(&self) -> Result<(Connection, mpsc::Receiver<Push>)> {
        Ok(daemon::reach(&self.places).await?.introduce(&self.hello)?)
    }

    pub async fn connect_if_running(&self) -> Result<Option<(Connection, mpsc::Receiver<Push>)>> {
        let daemon = daemon::find(&self.places.socket()?).await?;
        Ok(daemon
            .map(|daemon| daemon.introduce(&self.hello))
            .transpose()?)
    }

    pub async fn run(self, request: Request) -> Result<ExitCode> {
        let on_others = self.note_on_others().await?;
        let connected = if only_looks(&request) {
            self.connect_if_running().await?
        } else {
            Some(self.connect().await?)
        };
        let Some((connection, mut pushes)) = connected else {
            return self.printer.reply(&self.no_daemon());
        };
        let runs_code = matches!(request, Request::Exec(_));
        let mut pending = connection.call(request, false);
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut reply = loop {
            tokio::select! {
                reply = pending.reply() => break reply?,
                Some(push) = pushes.recv() => match push {
                    Push::Activity(activity) => self.printer.activity(&activity)?,
                    Push::GateOpened(gate) if runs_code => {
                        say(&format!("[gate {gate}. {}]", gate.how_to_answer()));
                    }
                    _ => {}
                },
                _ = interrupt.recv() => {
                    connection.withdraw(pending.id);
                    connection.close().await;
                    return Ok(ExitCode::from(INTERRUPTED));
                }
            }
        };
        if let Some(note) = on_others {
            reply.notes.say(note);
        }
        let code = self.show(&reply)?;
        if reply.needs_confirming {
            connection.confirm(pending.id, true);
        }
        connection.close().await;
        Ok(code)
    }

    fn show(&self, reply: &Reply) -> Result<ExitCode> {
        let Some(Data::Log(activities)) = &reply.data else {
            return self.printer.reply(reply);
        };
        for activity in activities {
            self.printer.activity(activity)?;
        }
        Ok(ExitCode::SUCCESS)
    }

    /// Outlasts the daemon. It starts one only at first, so that `repld stop` has its way.
    pub async fn follow_events(self) -> Result<ExitCode> {
        let mut daemon = daemon::reach(&self.places).await?;
        loop {
            let (connection, _) = daemon.introduce(&self.hello)?;
            match self.print_events(&connection).await? {
                ConnectionError::Lost => self.printer.event_line(&daemon::loss_event())?,
                error => say(&format!("repld: {error}")),
            }
            connection.hang_up();
            daemon = daemon::await_return(&self.places).await;
        }
    }

    /// Returns why no more come.
    async fn print_events(&self, connection: &Connection) -> Result<ConnectionError> {
        loop {
            let mut pending = connection.call(
                Wait {
                    timeout: f64::MAX,
                    ..Wait::default()
                }
                .into(),
                false,
            );
            let reply = match pending.reply().await {
                Ok(reply) => reply,
                Err(error) => return Ok(error),
            };
            for event in &reply.events {
                self.printer.event_line(event)?;
            }
            connection.confirm(pending.id, true);
        }
    }
}

/// Such a request starts no daemon.
fn only_looks(request: &Request) -> bool {
    matches!(
        request,
        Request::Gates
            | Request::Log { follow: false }
            | Request::Session(SessionRequest {
                action: Action::Vars,
                name: None,
                ..
            })
    )
}
