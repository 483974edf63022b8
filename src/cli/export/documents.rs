//! Cells with their output, as a notebook or as Markdown.

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use repld_engine::api::{Language, PastCell};
use serde_json::{Value, json};

/// Each in Base64.
fn images(cell: &PastCell) -> Result<Vec<String>> {
    let mut images = Vec::new();
    for path in cell.pieces.iter().filter_map(|piece| piece.image.as_ref()) {
        let png = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        images.push(BASE64_STANDARD.encode(png));
    }
    Ok(images)
}

pub fn notebook(cells: &[PastCell], language: Language) -> Result<String> {
    let kernel = match language {
        Language::R => json!({"name": "ir", "display_name": "R", "language": "R"}),
        _ => json!({"name": "python3", "display_name": "Python 3", "language": "python"}),
    };
    let cells = cells
        .iter()
        .enumerate()
        .map(|(index, cell)| notebook_cell(index, cell));
    let notebook = json!({
        "cells": cells.collect::<Result<Vec<Value>>>()?,
        "metadata": {"kernelspec": kernel, "language_info": {"name": kernel["language"]}},
        "nbformat": 4,
        "nbformat_minor": 5,
    });
    Ok(format!("{notebook:#}\n"))
}

fn notebook_cell(index: usize, cell: &PastCell) -> Result<Value> {
    let mut outputs = Vec::new();
    if !cell.output.is_empty() {
        let stream = if cell.succeeded { "stdout" } else { "stderr" };
        outputs.push(json!({"output_type": "stream", "name": stream, "text": cell.output}));
    }
    for png in images(cell)? {
        let data = json!({"image/png": png});
        outputs.push(json!({"output_type": "display_data", "data": data, "metadata": {}}));
    }
    for path in cell.pieces.iter().filter_map(|piece| piece.html.as_ref()) {
        let html = std::fs::read_to_string(path)
            .with_context(|| format!("cannot read {}", path.display()))?;
        let data = json!({"text/html": html});
        outputs.push(json!({"output_type": "display_data", "data": data, "metadata": {}}));
    }
    // With this tag, running the whole notebook goes on past the cell.
    let metadata = if cell.succeeded {
        json!({})
    } else {
        json!({"tags": ["raises-exception"]})
    };
    let comment = if cell.is_tool_call { "# " } else { "" };
    Ok(json!({
        "cell_type": "code",
        "id": format!("cell-{index}"),
        "execution_count": index + 1,
        "metadata": metadata,
        "source": format!("{comment}{}", cell.code),
        "outputs": outputs,
    }))
}

pub fn markdown(cells: &[PastCell], language: Language) -> Result<String> {
    let tag = match language {
        Language::Python => "python",
        Language::R => "r",
        Language::Other => "text",
    };
    let mut parts = Vec::new();
    for cell in cells {
        parts.push(fenced(tag, &cell.code));
        if !cell.output.is_empty() {
            parts.push(fenced("text", &cell.output));
        }
        for png in images(cell)? {
            parts.push(format!("![image](data:image/png;base64,{png})\n"));
        }
    }
    Ok(parts.join("\n"))
}

/// The fence is longer than any run of backticks inside, so that the text stays text.
fn fenced(tag: &str, text: &str) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}{tag}\n{}\n{fence}\n", text.trim_end())
}
