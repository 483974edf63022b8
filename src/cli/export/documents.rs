//! Writes cells down in each format.

use std::path::Path;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use repld_engine::api::{Language, PastCell, Piece};
use serde_json::{Map, Value, json};

use super::cell::{Cell, Role};
use super::outputs::{self, Output};

/// Editors run each part that starts with `# %%` as a cell.
pub fn script(cells: &[Cell<'_>]) -> String {
    // Without two lines of ours, a cell's comment could be taken for the file's encoding.
    let mut parts = vec!["# The cells of a session, in the order in which they ran.\n".into()];
    for cell in cells {
        let title = match cell.role {
            Role::Setup => " set-up".into(),
            Role::Link => String::new(),
            Role::Restoring(id) => format!(" after {id}"),
            Role::Prose(_) => " [markdown]".into(),
            Role::Whole(past) | Role::Part(past) => format!(" {}", past.run.id),
        };
        parts.push(format!("# %%{title}\n{}\n", cell.code.trim_end()));
    }
    parts.join("\n")
}

pub fn notebook(cells: &[Cell<'_>], language: Language) -> Result<String> {
    let kernel = match language {
        Language::R => json!({"name": "ir", "display_name": "R", "language": "R"}),
        _ => json!({"name": "python3", "display_name": "Python 3", "language": "python"}),
    };
    let cells = (1..)
        .zip(cells)
        .map(|(count, cell)| notebook_cell(count, cell));
    let notebook = json!({
        "cells": cells.collect::<Result<Vec<Value>>>()?,
        "metadata": {"kernelspec": kernel, "language_info": {"name": kernel["language"]}},
        "nbformat": 4,
        "nbformat_minor": 5,
    });
    Ok(format!("{notebook:#}\n"))
}

fn notebook_cell(count: usize, cell: &Cell<'_>) -> Result<Value> {
    let id = cell
        .past()
        .map_or_else(|| format!("added-{count}"), |past| past.run.id.to_string());
    let mut metadata = json!({});
    let mut shown = Vec::new();
    match cell.role {
        Role::Prose(_) => {
            let source = prose(&cell.code);
            return Ok(
                json!({"cell_type": "markdown", "id": id, "metadata": {}, "source": source}),
            );
        }
        Role::Setup | Role::Restoring(_) => metadata = json!({"jupyter": {"source_hidden": true}}),
        Role::Link => {}
        Role::Whole(past) => shown = outputs::of(past),
        Role::Part(past) => {
            shown = outputs::of(past);
            // The traceback is of code that the cell no longer has.
            shown.retain(|output| !output.is_note());
        }
    }
    let mut outputs = shown
        .iter()
        .map(notebook_output)
        .collect::<Result<Vec<_>>>()?;
    if let Some(last) = outputs.last_mut()
        && last["output_type"] == "display_data"
        && last["data"].get("image/png").is_none()
        && !cell.code.contains("display(")
    {
        last["output_type"] = "execute_result".into();
        last["execution_count"] = count.into();
    }
    Ok(json!({
        "cell_type": "code",
        "id": id,
        "execution_count": count,
        "metadata": metadata,
        "source": cell.code.trim_end(),
        "outputs": outputs,
    }))
}

fn notebook_output(output: &Output<'_>) -> Result<Value> {
    let stream = |name, text| json!({"output_type": "stream", "name": name, "text": text});
    Ok(match output {
        Output::Printed(text) | Output::Cut(text) => stream("stdout", text),
        Output::Piece(_, text) if output.is_note() => stream("stdout", text),
        Output::Piece(piece, text) => {
            json!({"output_type": "display_data", "data": forms(piece, text)?, "metadata": {}})
        }
    })
}

fn forms(piece: &Piece, text: &str) -> Result<Map<String, Value>> {
    let mut data = Map::new();
    if !text.is_empty() {
        data.insert("text/plain".into(), text.trim_end_matches('\n').into());
    }
    if let Some(path) = &piece.image {
        data.insert(
            "image/png".into(),
            BASE64_STANDARD.encode(read(path)?).into(),
        );
    }
    if let Some(path) = &piece.html {
        data.insert(
            "text/html".into(),
            String::from_utf8_lossy(&read(path)?).into(),
        );
    }
    Ok(data)
}

fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

/// The Markdown in a cell's comments. `## Title` stays a heading.
fn prose(comments: &str) -> String {
    let lines = comments.trim().lines().map(str::trim_start).map(|line| {
        if line.starts_with("##") {
            return line;
        }
        let text = line
            .strip_prefix("#'")
            .or(line.strip_prefix('#'))
            .unwrap_or(line);
        text.strip_prefix(' ').unwrap_or(text)
    });
    lines.collect::<Vec<_>>().join("\n")
}

pub fn quarto(cells: &[Cell<'_>], language: Language) -> String {
    let engine = match language {
        Language::R => "engine: knitr",
        _ => "jupyter: python3",
    };
    let tag = format!("{{{}}}", tag_of(language));
    let mut parts = vec![format!("---\n{engine}\n---\n")];
    for cell in cells {
        let code = &cell.code;
        parts.push(match cell.role {
            Role::Setup | Role::Restoring(_) => fenced(&tag, &format!("#| include: false\n{code}")),
            Role::Prose(_) if is_only_text(&prose(code)) => prose(code) + "\n",
            // A first line like that would be read as an option.
            _ if code.trim_start().starts_with("#|") => fenced(&tag, &format!("#\n{code}")),
            _ => fenced(&tag, code),
        });
    }
    parts.join("\n")
}

/// Quarto would run some Markdown, and an open block would swallow the cells after it.
fn is_only_text(markdown: &str) -> bool {
    let signs = ["`{", "`r ", "`r#", "{{<", "```", "~~~", ":::", "<!--"];
    !signs.iter().any(|sign| markdown.contains(sign))
        && !markdown.lines().any(|line| line.trim() == "---")
}

/// A record of the cells as they were sent, failures and all.
pub fn markdown(cells: &[&PastCell], language: Language) -> Result<String> {
    let mut parts = Vec::new();
    for cell in cells {
        if language != Language::Other && matches!(Role::of_whole(cell), Role::Prose(_)) {
            parts.push(prose(&cell.code) + "\n");
            continue;
        }
        parts.push(fenced(tag_of(language), &cell.code));
        let mut unwritten = String::new();
        for output in outputs::of(cell) {
            let (Output::Printed(text) | Output::Cut(text) | Output::Piece(_, text)) = &output;
            unwritten += text;
            if let Output::Piece(
                Piece {
                    image: Some(path), ..
                },
                _,
            ) = output
            {
                parts.extend(fenced_output(&std::mem::take(&mut unwritten)));
                let png = BASE64_STANDARD.encode(read(path)?);
                parts.push(format!("![image](data:image/png;base64,{png})\n"));
            }
        }
        parts.extend(fenced_output(&unwritten));
    }
    Ok(parts.join("\n"))
}

fn tag_of(language: Language) -> &'static str {
    match language {
        Language::Python => "python",
        Language::R => "r",
        Language::Other => "text",
    }
}

fn fenced_output(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| fenced("text", text))
}

/// The fence is longer than any run of backticks inside, so that the text stays text.
fn fenced(tag: &str, text: &str) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}{tag}\n{}\n{fence}\n", text.trim_end())
}
