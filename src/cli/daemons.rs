//! `repld status` and `repld stop`, which concern all of a project's daemons.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use repld_engine::api::{Reply, Request};
use serde_json::json;

use super::shell::Shell;
use crate::daemon::{Connection, ConnectionError};
use crate::places::Places;

impl Shell {
    pub fn no_daemon(&self) -> Reply {
        let data =
            json!({"pid": null, "project": self.places.project, "sessions": [], "gates": []});
        let flags = self
            .places
            .policy
            .as_ref()
            .map(|policy| format!(" with {policy}"))
            .unwrap_or_default();
        Reply {
            data: Some(data),
            ..Reply::text(format!(
                "No daemon is running for {}{flags}.",
                self.places.project.display()
            ))
        }
    }

    async fn status_of(&self, places: &Places) -> Result<Option<Reply>> {
        let Some(daemon) = Connection::find(places).await? else {
            return Ok(None);
        };
        Ok(Some(
            daemon
                .introduce(&self.hello)
                .await?
                .0
                .ask(Request::Status)
                .await?,
        ))
    }

    async fn others(&self) -> Result<Vec<Reply>> {
        let mut replies = Vec::new();
        for places in self.places.siblings()? {
            replies.extend(
                self.status_of(&places)
                    .await
                    .unwrap_or_else(|error| Some(Reply::text(error.to_string()))),
            );
        }
        Ok(replies)
    }

    pub async fn status(self) -> Result<ExitCode> {
        let (own, others) = (self.status_of(&self.places).await?, self.others().await?);
        let texts: Vec<&str> = own
            .iter()
            .chain(&others)
            .map(|reply| reply.output.trim_end())
            .collect();
        let text = texts.join("\n\n");
        let mut reply = own.unwrap_or_else(|| self.no_daemon());
        if !text.is_empty() {
            reply.output = text;
        }
        reply.data.get_or_insert_default()["other_daemons"] =
            others.into_iter().filter_map(|other| other.data).collect();
        self.printer.reply(&reply)
    }

    pub async fn stop(self, all: bool) -> Result<ExitCode> {
        let mut stopped = Vec::new();
        for places in [self.places.clone()]
            .into_iter()
            .chain(self.places.siblings()?.into_iter().filter(|_| all))
        {
            stopped.extend(self.stop_one(&places).await?);
        }
        if let count @ 1.. = repld_session::orphans::end(&self.places.project) {
            stopped.push(format!(
                "Ended {count} process(es) that a killed daemon had left behind."
            ));
        }
        let mut reply = if stopped.is_empty() {
            self.no_daemon()
        } else {
            Reply::text(stopped.join("\n"))
        };
        if let left @ 1.. = self.others().await?.len() {
            reply
                .notes
                .push(format!("[{left} daemon(s) of other sandbox policies still run; `repld stop --all` ends them]"));
        }
        self.printer.reply(&reply)
    }

    async fn stop_one(&self, places: &Places) -> Result<Option<String>> {
        match Connection::find(places).await {
            Ok(Some(daemon)) => Ok(Some(daemon.shut_down(&self.hello).await?)),
            Ok(None) => Ok(None),
            // It may not understand our requests, but does this.
            Err(ConnectionError::OtherVersion { pid, .. }) => {
                let pid =
                    rustix::process::Pid::from_raw(pid.max(0)).ok_or(ConnectionError::Lost)?;
                rustix::process::kill_process(pid, rustix::process::Signal::TERM)?;
                while matches!(
                    Connection::find(places).await,
                    Err(ConnectionError::OtherVersion { .. })
                ) {
                    tokio::time::sleep(Duration::from_millis(10)).await;
                }
                Ok(Some("Daemon stopped; its sessions' state is lost.".into()))
            }
            Err(error) => Err(error.into()),
        }
    }
}
