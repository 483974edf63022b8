//! `repld status` and `repld stop`, which concern all of a project's daemons.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use repld_engine::api::{Data, Reply, Request};
use rustix::process::{Pid, Signal};
use serde_json::{Value, json};

use super::shell::Shell;
use crate::daemon::{self, ConnectionError, Record};
use crate::places::Places;

impl Shell {
    pub fn no_daemon(&self) -> Reply {
        let Places {
            project, policy, ..
        } = &self.places;
        let flags = policy
            .as_ref()
            .map(|policy| format!(" with {policy}"))
            .unwrap_or_default();
        let data = json!({"pid": null, "project": project, "sessions": [], "gates": []});
        Reply::text(format!(
            "No daemon is running for {}{flags}.",
            project.display()
        ))
        .with_data(Data::Json(data))
    }

    /// The sockets of this project's daemons under other sandbox policies, or under the name that
    /// its folder had before it was moved.
    fn other_sockets(&self) -> Result<Vec<PathBuf>> {
        let own = self.places.socket()?;
        let was_moved = |socket: &Path| {
            Record::read(socket).is_some_and(|daemon| daemon.is_for(&self.places.project))
        };
        let mut sockets = Places::all_sockets()?;
        sockets.retain(|socket| {
            *socket != own && (self.places.has_socket(socket) || was_moved(socket))
        });
        Ok(sockets)
    }

    async fn status_at(&self, socket: &Path) -> Result<Option<Reply>> {
        let Some(daemon) = daemon::find(socket).await? else {
            return Ok(None);
        };
        let (connection, _pushes) = daemon.introduce(&self.hello)?;
        match connection.ask(Request::Status).await {
            // It was on its way out.
            Err(ConnectionError::Lost) => Ok(None),
            reply => Ok(Some(reply?)),
        }
    }

    async fn other_statuses(&self) -> Result<Vec<Reply>> {
        let mut replies = Vec::new();
        for socket in self.other_sockets()? {
            match self.status_at(&socket).await {
                Ok(reply) => replies.extend(reply),
                Err(error) => replies.push(Reply::text(error.to_string())),
            }
        }
        Ok(replies)
    }

    /// For a command with no sandbox flag that finds no daemon, and may have been meant for another.
    pub async fn note_on_others(&self) -> Result<Option<&'static str>> {
        let is_first = self.places.policy.is_none() && !self.places.socket()?.exists();
        let has_others = is_first && !self.other_statuses().await?.is_empty();
        Ok(has_others.then_some(
            "this project has another daemon, whose sessions are separate, as under a sandbox \
             flag; `repld status` shows it",
        ))
    }

    pub async fn status(self) -> Result<ExitCode> {
        let own = self.status_at(&self.places.socket()?).await?;
        let others = self.other_statuses().await?;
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
        let as_json = |reply: &Reply| reply.data.as_ref().map(Data::to_public_json);
        let mut data = as_json(&reply).unwrap_or_default();
        data["other_daemons"] = others.iter().filter_map(as_json).collect::<Value>();
        self.printer.reply(&reply.with_data(Data::Json(data)))
    }

    pub async fn stop(self, all: bool) -> Result<ExitCode> {
        let mut sockets = vec![self.places.socket()?];
        if all {
            sockets.extend(self.other_sockets()?);
        }
        let mut reply = Reply::default();
        for socket in sockets {
            if let Some(stopped) = self.stop_at(&socket).await? {
                reply.output += &format!("{}\n", stopped.output);
                reply.notes.extend(stopped.notes);
            }
        }
        if let count @ 1.. = repld_session::orphans::end(&self.places.project) {
            reply.output +=
                &format!("Ended {count} process(es) that a killed daemon had left behind.");
        }
        if reply.output.is_empty() {
            reply = self.no_daemon();
        }
        if let left @ 1.. = self.other_statuses().await?.len() {
            reply.notes.say(format!(
                "{left} daemon(s) of other sandbox policies, or from before a move, still run; \
                 `repld stop --all` ends them"
            ));
        }
        if all {
            for project in projects_that_have_gone()? {
                let project = shell_words::quote(&project.to_string_lossy()).into_owned();
                reply.notes.say(format!(
                    "a daemon runs for a folder that has gone; \
                     `repld stop --all --project {project}` ends it"
                ));
            }
        }
        self.printer.reply(&reply)
    }

    async fn stop_at(&self, socket: &Path) -> Result<Option<Reply>> {
        let mut found = daemon::find(socket).await;
        if let Err(ConnectionError::Suspended(pid)) = found {
            signal(pid, Signal::CONT)?;
            found = daemon::find(socket).await;
        }
        match found {
            Ok(Some(daemon)) => Ok(Some(daemon.shut_down(&self.hello).await?)),
            Ok(None) => Ok(None),
            // It may not understand our requests, but any version understands this.
            Err(ConnectionError::OtherVersion { pid, .. }) => {
                signal(pid, Signal::TERM)?;
                while let Err(ConnectionError::OtherVersion { .. }) = daemon::find(socket).await {
                    tokio::time::sleep(Duration::from_millis(10)).await;
                }
                Ok(Some(Reply::text(
                    "Daemon stopped; its sessions' state is lost.",
                )))
            }
            Err(error) => Err(error.into()),
        }
    }
}

/// A move to another file system leaves nothing to know the folder by. Such a daemon may be
/// another project's, so it is only named.
fn projects_that_have_gone() -> Result<BTreeSet<PathBuf>> {
    let records = Record::of_orphaned_daemons()?;
    Ok(records.into_iter().map(|record| record.project).collect())
}

fn signal(pid: i32, signal: Signal) -> Result<()> {
    let pid = Pid::from_raw(pid.max(0)).ok_or(ConnectionError::Lost)?;
    Ok(rustix::process::kill_process(pid, signal)?)
}
