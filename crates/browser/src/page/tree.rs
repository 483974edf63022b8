//! The tree that an agent asks for: scoped, searched, and cut with a word on what is missing.

use std::sync::LazyLock;

use regex::{Regex, RegexBuilder};

use super::Page;
use super::outline::{Freshness, Thoroughness};
use crate::answer::{Error, Result};
use crate::util::shorten;

/// Most pages of real applications fit, so that reading one takes a single call.
const PREVIEW_BYTES: usize = 12_000;
const LISTED_HEADINGS: usize = 12;

impl Page {
    pub async fn tree(&self, selector: Option<&str>, grep: Option<&str>) -> Result<String> {
        let selector = selector.filter(|selector| !selector.is_empty());
        let pattern = grep
            .filter(|grep| !grep.is_empty())
            .map(compile)
            .transpose()?;
        let thoroughness = Thoroughness {
            // A selector's search has surveyed the page.
            freshness: match selector {
                Some(_) => Freshness::ReadAgain,
                None => Freshness::SurveyedAgain,
            },
            lists_all_options: selector.is_some() || pattern.is_some(),
        };
        let mut lines = Vec::new();
        if let Some(selector) = selector {
            let (frames, found) = self.all_visible(selector).await?;
            for group in found.chunk_by(|one, other| one.frame.id == other.frame.id) {
                let refs: Vec<&str> = group.iter().map(|found| found.reference.as_str()).collect();
                let outline = self.outline_of(&frames, &group[0].frame, Some(&refs), thoroughness);
                lines.extend(outline.await?.lines);
            }
        } else {
            let (frames, main) = (self.frames().await?, self.main_frame());
            lines = self
                .outline_of(&frames, &main, None, thoroughness)
                .await?
                .lines;
        }
        Ok(match pattern {
            _ if lines.is_empty() && selector.is_some() => "(it shows no text)".into(),
            _ if lines.is_empty() => "(the page shows no text)".into(),
            Some(pattern) => search(&lines, &pattern),
            None => lines.join("\n"),
        })
    }
}

fn compile(grep: &str) -> Result<Regex> {
    let built = RegexBuilder::new(grep).case_insensitive(true).build();
    built.map_err(|error| Error::Failed(format!("`grep` is not a regular expression: {error}")))
}

/// The lines that match, each below the groups that it is in.
fn search(lines: &[String], pattern: &Regex) -> String {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let mut found: Vec<&str> = Vec::new();
    let mut unlisted_groups: Vec<&str> = Vec::new();
    for line in lines {
        unlisted_groups.retain(|group| indent(group) < indent(line));
        if pattern.is_match(line.trim_start()) {
            found.append(&mut unlisted_groups);
            found.push(line);
        } else if line.ends_with(':') {
            unlisted_groups.push(line);
        }
    }
    if found.is_empty() {
        return format!("(none of the {} lines matches)", lines.len());
    }
    found.join("\n")
}

fn controls_in(text: &str) -> usize {
    static REF: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r" ref=[0-9]+e[0-9]+\]").expect("the pattern is valid"));
    REF.find_iter(text).count()
}

/// As much of the lines as fits in `budget` bytes, and then what was left out.
pub fn start_of(lines: &[impl AsRef<str>], budget: usize) -> Vec<String> {
    let mut kept = Vec::new();
    let mut room = budget;
    for line in lines {
        let line = line.as_ref();
        // One long line must not push out all those after it.
        let shown = &line[..line.floor_char_boundary(budget / 3)];
        let Some(left) = room.checked_sub(shown.len() + 1) else {
            break;
        };
        room = left;
        kept.push(match line.len() - shown.len() {
            0 => line.to_owned(),
            more => {
                let controls = controls_in(line) - controls_in(shown);
                format!("{shown}… ({more} more bytes, with {controls} controls)")
            }
        });
    }
    let rest: Vec<&str> = lines[kept.len()..].iter().map(AsRef::as_ref).collect();
    if !rest.is_empty() {
        kept.push(describe_rest(&rest));
    }
    kept
}

fn describe_rest(lines: &[&str]) -> String {
    let controls: usize = lines.iter().map(|line| controls_in(line)).sum();
    let headings = lines
        .iter()
        .filter_map(|line| line.trim_start().strip_prefix("# "));
    let headings: Vec<String> = headings
        .take(LISTED_HEADINGS)
        .map(|text| shorten(text, 40))
        .collect();
    let under = match headings.len() {
        0 => String::new(),
        _ => format!(", and headings such as {}", headings.join("; ")),
    };
    format!(
        "… {} more lines, with {controls} controls{under}. browser_tree with `grep` or \
         `selector` shows any of them.",
        lines.len()
    )
}

/// What an agent gets of a tree that is too long. `None` if it gets all.
pub fn preview(tree: &str) -> Option<String> {
    let lines: Vec<&str> = tree.lines().collect();
    (tree.len() > PREVIEW_BYTES).then(|| start_of(&lines, PREVIEW_BYTES).join("\n"))
}
