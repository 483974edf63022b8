//! `repld dashboard`.

use std::io::IsTerminal;
use std::process::{Command, ExitCode, Stdio};

use anyhow::Result;

use super::shell::Shell;

const OPENER: &str = if cfg!(target_os = "macos") {
    "open"
} else {
    "xdg-open"
};

impl Shell {
    pub async fn dashboard(self) -> Result<ExitCode> {
        let (connection, _) = self.connect().await?;
        let reply = connection.open_dashboard().reply().await?;
        if reply.data.is_some()
            && repld_browser::has_desktop(&self.hello.environment)
            && std::io::stdout().is_terminal()
            && let Some(opener) = repld_sandbox::find_own_program(OPENER, &self.places.project)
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
            Command::new(opener)
                .arg(page)
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .ok();
        }
        self.printer.reply(&reply)
    }
}
