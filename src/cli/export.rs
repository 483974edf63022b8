//! `repld export`: a session as a notebook, a script or Markdown.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use base64::Engine;
use repld_engine::api::{History, Notes, PastCell, Reply, Request, Verdict};
use serde_json::{Value, json};

use super::shell::Shell;
use crate::daemon::Connection;

/// Runs a cell that a script could not hold as it is.
const RUN_CELL: &str = r#"import ast
import asyncio
import textwrap

_loop = asyncio.new_event_loop()


def _run_cell(source):
    code = compile(textwrap.dedent(source), "<cell>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    if (pending := eval(code, globals())) is not None:
        _loop.run_until_complete(pending)
"#;
/// What a session offers without an import, and its stand-in.
const STAND_INS: [(&str, &str); 3] = [
    ("asyncio", "import asyncio\n"),
    (
        "notify(",
        "def notify(content, **meta):\n    print(content)\n",
    ),
    ("display(", "def display(*values):\n    print(*values)\n"),
];
const ONLY_IN_SESSIONS: [&str; 8] = [
    "defer(",
    "@every(",
    "@watch(",
    "@webhook(",
    "browser.",
    "ask(",
    "confirm(",
    "choose(",
];

impl Shell {
    pub async fn export(self, file: PathBuf, session: String, force: bool) -> Result<ExitCode> {
        let daemon = Connection::find(&self.places)
            .await?
            .context("no session is running, so there is nothing to export")?;
        let (connection, _) = daemon.introduce(&self.hello).await?;
        let reply = connection.ask(Request::History(session.clone())).await?;
        let Some(data) = reply.data else {
            return self.printer.reply(&reply);
        };
        let History {
            language,
            mut cells,
            is_whole,
        } = serde_json::from_value(data)?;

        let mut notes = Notes::default();
        let extension = file
            .extension()
            .unwrap_or_default()
            .to_string_lossy()
            .to_lowercase();
        let text = match (extension.as_str(), language.as_str()) {
            ("md", _) => markdown(&cells, &language)?,
            ("ipynb", "python" | "r") => notebook(&cells, &language)?,
            ("py", "python") | ("r", "r") => {
                let failed = cells.iter().filter(|cell| !cell.succeeded).count();
                notes.extend((failed > 0).then(|| {
                        format!("[left out: {failed} cell(s) that did not succeed, with whatever they had set]")
                    }));
                cells.retain(|cell| cell.succeeded && !cell.is_tool_call);
                let missing: Vec<_> = ONLY_IN_SESSIONS
                    .into_iter()
                    .filter(|name| language == "python" && uses(&cells, name))
                    .map(|name| name.trim_end_matches(['(', '.']))
                    .collect();
                if !missing.is_empty() {
                    notes.push(format!(
                        "[it uses {}, which only a session has: run it with `repld exec - < FILE`]",
                        missing.join(" ")
                    ));
                }
                if language == "python" && cells.iter().any(|cell| reads_a_result(&cell.code)) {
                    notes.push(
                            "[it seems to use `_` or `_N` for an earlier result, which a script does not have]".into(),
                        );
                }
                script(&cells, &language)
            }
            (_, language) => {
                let formats = match language {
                    "python" => ".ipynb, .py or .md",
                    "r" => ".ipynb, .R or .md",
                    _ => ".md only, as it is a terminal program",
                };
                let advice = format!("Session {session} can be exported as {formats}.");
                return self.printer.reply(&Reply::error(Verdict::Refused, advice));
            }
        };
        if !is_whole {
            notes.push(
                "[the earliest cells are missing: they were past --keep-tasks or --keep-output]"
                    .into(),
            );
        }
        write(&file, &text, force)?;
        self.printer.reply(&Reply {
            notes,
            ..Reply::text(format!(
                "Wrote {} cell(s) to {}.",
                cells.len(),
                file.display()
            ))
        })
    }
}

fn write(file: &Path, text: &str, force: bool) -> Result<()> {
    ensure!(
        force || !file.exists(),
        "{} exists. Add --force to replace it",
        file.display()
    );
    let written = std::fs::File::create(file).and_then(|mut made| made.write_all(text.as_bytes()));
    written.with_context(|| format!("cannot write {}", file.display()))
}

fn uses(cells: &[PastCell], name: &str) -> bool {
    let starts_word =
        |before: &str| !before.ends_with(|c: char| c.is_alphanumeric() || "._".contains(c));
    cells.iter().any(|cell| {
        cell.code
            .match_indices(name)
            .any(|(place, _)| starts_word(&cell.code[..place]))
    })
}

fn reads_a_result(code: &str) -> bool {
    let is_result = |word: &str| {
        word.starts_with('_')
            && word
                .trim_start_matches('_')
                .chars()
                .all(|c| c.is_ascii_digit())
    };
    let assigns = ["_ in ", "_ =", "_,"]
        .iter()
        .any(|form| code.contains(form));
    !assigns
        && code
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .any(is_result)
}

fn script(cells: &[PastCell], language: &str) -> String {
    let is_python = language == "python";
    let needs_runner = |code: &str| {
        let is_indented = code
            .trim_start_matches(['\r', '\n'])
            .starts_with([' ', '\t']);
        is_python
            && (is_indented
                || ["await ", "await(", "async with", "async for", "__future__"]
                    .iter()
                    .any(|word| code.contains(word)))
    };
    let mut parts: Vec<String> = Vec::new();
    parts.extend(
        cells
            .iter()
            .any(|cell| needs_runner(&cell.code))
            .then(|| RUN_CELL.into()),
    );
    parts.extend(
        STAND_INS
            .iter()
            .filter(|(name, _)| is_python && uses(cells, name))
            .map(|(_, code)| code.to_string()),
    );
    for cell in cells {
        let code = cell.code.trim_end();
        parts.push(match needs_runner(code) {
            true => format!(
                "# %%\n_run_cell(\"\"\"\\\n{}\n\"\"\")\n",
                code.replace('\\', "\\\\").replace("\"\"\"", "\\\"\\\"\\\"")
            ),
            false => format!("# %%\n{code}\n"),
        });
    }
    parts.join("\n")
}

fn images(cell: &PastCell) -> Result<Vec<String>> {
    let read = |path: &PathBuf| {
        std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
    };
    cell.images
        .iter()
        .map(|path| Ok(base64::engine::general_purpose::STANDARD.encode(read(path)?)))
        .collect()
}

fn notebook(cells: &[PastCell], language: &str) -> Result<String> {
    let render = |(index, cell): (usize, &PastCell)| {
        let stream = if cell.succeeded { "stdout" } else { "stderr" };
        let text = (!cell.output.is_empty())
            .then(|| json!({"output_type": "stream", "name": stream, "text": cell.output}));
        let pictures = images(cell)?
            .into_iter()
            .map(|png| json!({"output_type": "display_data", "data": {"image/png": png}, "metadata": {}}));
        Ok(json!({
            "cell_type": "code",
            "id": format!("cell-{index}"),
            "execution_count": index + 1,
            // With this tag, running the whole notebook goes on past the cell.
            "metadata": if cell.succeeded { json!({}) } else { json!({"tags": ["raises-exception"]}) },
            "source": if cell.is_tool_call { format!("# {}", cell.code) } else { cell.code.clone() },
            "outputs": text.into_iter().chain(pictures).collect::<Vec<_>>(),
        }))
    };
    let (name, title, language) = if language == "r" {
        ("ir", "R", "R")
    } else {
        ("python3", "Python 3", "python")
    };
    let notebook = json!({
        "cells": cells.iter().enumerate().map(render).collect::<Result<Vec<Value>>>()?,
        "metadata": {"kernelspec": {"name": name, "display_name": title, "language": language}, "language_info": {"name": language}},
        "nbformat": 4,
        "nbformat_minor": 5,
    });
    Ok(format!("{notebook:#}\n"))
}

fn markdown(cells: &[PastCell], language: &str) -> Result<String> {
    // Longer than any run of backticks inside, so that output stays text.
    let fenced = |language: &str, text: &str| {
        let fence = "`".repeat(
            text.split(|c| c != '`')
                .map(str::len)
                .max()
                .unwrap_or(0)
                .max(2)
                + 1,
        );
        format!("{fence}{language}\n{}\n{fence}\n", text.trim_end())
    };
    let mut parts = Vec::new();
    for cell in cells {
        parts.push(fenced(language, &cell.code));
        parts.extend((!cell.output.is_empty()).then(|| fenced("text", &cell.output)));
        parts.extend(
            images(cell)?
                .iter()
                .map(|png| format!("![image](data:image/png;base64,{png})\n")),
        );
    }
    Ok(parts.join("\n"))
}
