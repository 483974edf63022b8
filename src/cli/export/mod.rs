//! `repld export`: a session as a script, a notebook, a Quarto document or Markdown.
//!
//! The daemon gives the cells as they were sent, with facts about how each ran. `python` and `r`
//! turn those into cells that do the same without a session, and `documents` writes them down.

mod answers;
mod cell;
mod check;
mod choice;
mod documents;
mod files;
mod outputs;
mod python;
mod r;
mod restoring;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use cell::{Cell, Source, Target};
use choice::Choice;
use repld_engine::api::{Data, History, Language, MAIN, Notes, Reply, Request, Verdict};

use super::shell::Shell;
use crate::runtime::say;

#[derive(clap::Args)]
pub struct Flags {
    file: PathBuf,
    #[arg(long, short, value_name = "NAME", default_value = MAIN)]
    session: String,
    /// Only these cells, as in t3,t7-t12
    #[arg(long, value_name = "LIST")]
    cells: Option<Choice>,
    /// Then run it in a new process, side effects and all, and compare its output
    #[arg(long)]
    check: bool,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    Script,
    Notebook,
    Quarto,
    Markdown,
}

impl Format {
    /// The error says what the session can be written as.
    fn of(file: &Path, language: Language) -> Result<Self, &'static str> {
        let extension = file.extension().unwrap_or_default().to_ascii_lowercase();
        match (extension.to_str().unwrap_or_default(), language) {
            ("md", _) => Ok(Self::Markdown),
            (_, Language::Other) => Err(".md only, as it is a terminal program"),
            ("ipynb", _) => Ok(Self::Notebook),
            ("qmd", _) => Ok(Self::Quarto),
            ("py", Language::Python) | ("r", Language::R) => Ok(Self::Script),
            (_, Language::Python) => Err(".ipynb, .qmd, .py or .md"),
            (_, Language::R) => Err(".ipynb, .qmd, .R or .md"),
        }
    }
}

impl Shell {
    pub async fn export(self, flags: Flags) -> Result<ExitCode> {
        let connected = self.connect_if_running().await?;
        let (connection, _) =
            connected.context("no session is running, so there is nothing to export")?;
        let reply = connection
            .ask(Request::History(flags.session.clone()))
            .await?;
        let Some(Data::History(history)) = &reply.data else {
            return self.printer.reply(&reply);
        };
        let (format, source) = match self.read_flags(&flags, history) {
            Ok(read) => read,
            Err(refusal) => return self.printer.reply(&Reply::error(Verdict::Refused, refusal)),
        };
        let file = flags.file.display();
        ensure!(
            flags.force || !flags.file.exists(),
            "{file} exists. Add --force to replace it"
        );

        let mut reply = Reply::default();
        let (text, count) = write(&source, format, &mut reply.notes)?;
        std::fs::write(&flags.file, text).with_context(|| format!("cannot write {file}"))?;
        reply.output = format!("Wrote {count} cell(s) to {file}.\n");
        if flags.check {
            say(
                "[checking: the cells now run in a new process, so their side effects happen again]",
            );
            let cells = runnable(&source, Target::Script, &mut Notes::default());
            if let Some(difference) = check::run(&source, &cells).await? {
                reply.output += &difference;
                reply.verdict = Verdict::Failed;
            } else {
                reply.output += "Run again, each cell gave what it gave in the session.";
            }
        }
        self.printer.reply(&reply)
    }

    /// The error is a refusal.
    fn read_flags<'a>(
        &'a self,
        flags: &Flags,
        history: &'a History,
    ) -> Result<(Format, Source<'a>), String> {
        let format = Format::of(&flags.file, history.language).map_err(|formats| {
            format!("Session {} can be exported as {formats}.", flags.session)
        })?;
        if flags.check && format == Format::Markdown {
            return Err("Markdown does not run, so it cannot be checked.".into());
        }
        let chosen = match &flags.cells {
            Some(choice) => choice.among(&history.cells)?,
            None => history.cells.iter().collect(),
        };
        let file = std::path::absolute(&flags.file).map_err(|error| error.to_string())?;
        let source = Source {
            history,
            chosen,
            file,
            project: &self.places.project,
        };
        Ok((format, source))
    }
}

/// Also returns how many of the session's cells the text has.
fn write(source: &Source<'_>, format: Format, notes: &mut Notes) -> Result<(String, usize)> {
    let language = source.history.language;
    if !source.history.is_whole {
        notes.say("the earliest cells are missing: they were past --keep-tasks or --keep-output");
    }
    let target = match format {
        Format::Markdown => {
            let text = documents::markdown(&source.chosen, language)?;
            return Ok((text, source.chosen.len()));
        }
        Format::Script => Target::Script,
        Format::Notebook | Format::Quarto => Target::Notebook,
    };
    let cells = runnable(source, target, notes);
    let text = match format {
        Format::Notebook => documents::notebook(&cells, language)?,
        Format::Quarto => documents::quarto(&cells, language),
        _ => documents::script(&cells),
    };
    Ok((text, cells.iter().filter_map(Cell::past).count()))
}

fn runnable<'a>(source: &Source<'a>, target: Target, notes: &mut Notes) -> Vec<Cell<'a>> {
    let cells = match source.history.language {
        Language::R => r::cells(source, target, notes),
        _ => python::cells(source, target, notes),
    };
    source.note_omissions(&cells, notes);
    cells
}
