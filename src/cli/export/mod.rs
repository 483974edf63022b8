//! `repld export`: a session as a notebook, a script or Markdown.

mod documents;
mod script;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use repld_engine::api::{Data, History, Language, Notes, Reply, Request, Verdict};

use super::shell::Shell;

impl Shell {
    pub async fn export(self, file: PathBuf, session: String, force: bool) -> Result<ExitCode> {
        let connected = self.connect_if_running().await?;
        let (connection, _) =
            connected.context("no session is running, so there is nothing to export")?;
        let reply = connection.ask(Request::History(session.clone())).await?;
        let Some(Data::History(History {
            language,
            mut cells,
            is_whole,
        })) = reply.data
        else {
            return self.printer.reply(&reply);
        };

        let mut notes = Notes::default();
        let extension = file
            .extension()
            .unwrap_or_default()
            .to_string_lossy()
            .to_lowercase();
        let text = match (extension.as_str(), language) {
            ("md", _) => documents::markdown(&cells, language)?,
            ("ipynb", Language::Python | Language::R) => documents::notebook(&cells, language)?,
            ("py", Language::Python) | ("r", Language::R) => {
                script::write(&mut cells, language, &mut notes)
            }
            _ => {
                let advice = format!(
                    "Session {session} can be exported as {}.",
                    formats(language)
                );
                return self.printer.reply(&Reply::error(Verdict::Refused, advice));
            }
        };
        if !is_whole {
            notes.say(
                "the earliest cells are missing: they were past --keep-tasks or --keep-output",
            );
        }
        ensure!(
            force || !file.exists(),
            "{} exists. Add --force to replace it",
            file.display()
        );
        std::fs::write(&file, text).with_context(|| format!("cannot write {}", file.display()))?;
        let done = format!("Wrote {} cell(s) to {}.", cells.len(), file.display());
        self.printer.reply(&Reply {
            notes,
            ..Reply::text(done)
        })
    }
}

fn formats(language: Language) -> &'static str {
    match language {
        Language::Python => ".ipynb, .py or .md",
        Language::R => ".ipynb, .R or .md",
        Language::Other => ".md only, as it is a terminal program",
    }
}
