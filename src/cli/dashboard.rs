//! `repld dashboard`.

use std::io::IsTerminal;
use std::process::{Command, ExitCode, Stdio};

use anyhow::Result;
use repld_engine::api::Request;

use super::shell::Shell;
use crate::daemon::Connection;

const OPENER: &str = if cfg!(target_os = "macos") {
    "open"
} else {
    "xdg-open"
};

impl Shell {
    pub async fn dashboard(self) -> Result<ExitCode> {
        let (connection, _) = Connection::reach(&self.places)
            .await?
            .introduce(&self.hello)
            .await?;
        let reply = connection.ask(Request::Dashboard).await?;
        if reply.data.is_some()
            && repld_browser::has_desktop(&self.hello.environment)
            && std::io::stdout().is_terminal()
        {
            // An argument would show the token to every user of the machine.
            let page = self.places.socket()?.with_extension("html");
            std::fs::write(
                &page,
                format!(
                    "<meta http-equiv=refresh content='0; url={}'>",
                    reply.output
                ),
            )?;
            // Without an opener, the printed address serves.
            let _ = Command::new(OPENER)
                .arg(page)
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn();
        }
        self.printer.reply(&reply)
    }
}
