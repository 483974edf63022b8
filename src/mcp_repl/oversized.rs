//! Output that is too long for one reply.

use std::path::{Path, PathBuf};

use anyhow::Result;
use repld_output::{Output, Reader};

/// Output up to this size is whole in `files` mode.
pub const INLINE: usize = 4096;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Oversized {
    Pager,
    Files,
}

impl Oversized {
    pub fn advice(self) -> &'static str {
        match self {
            Self::Pager => {
                "Long output is paged: empty input goes on, and `:help` lists the pager's commands."
            }
            Self::Files => {
                "Long output is cut in the middle, and the reply gives the path of all of it."
            }
        }
    }
}

/// Keeps the text as `transcript.txt` in `folder`, with the images in `images/` beside it.
pub fn save(folder: &Path, text: &str, images: &[PathBuf]) -> Result<(Reader, PathBuf)> {
    let path = folder.join("transcript.txt");
    let mut output = Output::new(path.clone(), u64::MAX);
    output.write(text.as_bytes());
    let reader = output.reader();
    std::fs::create_dir_all(folder.join("images"))?;
    for (index, image) in images.iter().enumerate() {
        std::fs::copy(image, folder.join(format!("images/{:03}.png", index + 1)))?;
    }
    Ok((reader, path))
}

/// The last lines of `text`, under a heading that says what they hold.
pub fn ending(what: &str, text: &str) -> String {
    let end = &text[text.ceil_char_boundary(text.len().saturating_sub(500))..];
    let start = end
        .trim_end()
        .rmatch_indices('\n')
        .nth(4)
        .map_or(0, |(place, _)| place + 1);
    format!("[pager] the output ends in {what}:\n{}", &end[start..])
}

pub fn truncated(reader: &Reader, path: &Path) -> Result<String> {
    let ends = reader.ends(INLINE * 3 / 5, INLINE / 4)?;
    let total = ends.total_lines;
    let newline = if ends.head.ends_with('\n') { "" } else { "\n" };
    let shown = format!(
        "shown lines 1-{} and {}-{total} of {total} total",
        ends.head_last_line, ends.tail_first_line
    );
    Ok(format!(
        "{}{newline}...[middle truncated; {shown}; full output: {}]...\n{}",
        ends.head,
        path.display(),
        ends.tail
    ))
}
