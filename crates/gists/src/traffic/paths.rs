//! Tells the fixed parts of a path from its ids and names, by what the site shows of them.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::sample::{Exchange, decoded};
use super::shape;
use super::words::{COMMON, TERMS, is_among, is_data, is_prefix, is_version};

/// Fields whose values are a programmer's words, as the fixed parts of a path are.
const SELECTORS: &str = "action cmd command event field kind method mode op operation order sort \
    state status type view __typename";
/// Fields that hold the name of someone or something that has pages of its own.
const NAMING: &str = "account handle login namespace org organization owner project repo \
    repo_name repository slug team tenant user user_name username workspace";
/// What follows OWNER/REPO on a site that hosts code.
const OF_A_REPOSITORY: &str = "branches commits issues labels milestones pull pulls releases";
static LINK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"<a\s[^>]*?href="/([^"?#]+)"[^>]*>\s*([^<\s]+)\s*</a>"#).expect("it is valid")
});

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Fixed(String),
    /// One segment. `suffix` is such as `.json`.
    Id {
        suffix: String,
    },
    /// The path of a file, which may have any number of segments.
    File,
}

/// What a path's parts are, and for each the name of its parameter, if the site suggests one.
pub struct Template {
    pub parts: Vec<Part>,
    pub labels: Vec<Option<String>>,
}

#[derive(Default)]
pub struct Evidence {
    /// The strings that the site treats as data.
    values: HashSet<String>,
    /// Those of them that are names, each with its field.
    names: HashMap<String, String>,
    /// Those that are the paths of files.
    files: HashSet<String>,
    /// Starts of paths whose last segment is a name, each with what to call it.
    named_paths: HashMap<String, Option<&'static str>>,
}

fn could_be_a_name(segment: &str) -> bool {
    !(segment.is_empty()
        || is_prefix(segment)
        || is_among(COMMON, segment)
        || is_among(TERMS, segment))
}

impl Evidence {
    pub fn gather<'a>(exchanges: impl Iterator<Item = &'a Exchange<'a>> + Clone) -> Self {
        let mut evidence = Self::default();
        for exchange in exchanges.clone().filter(|exchange| !exchange.is_upkeep()) {
            for body in [&exchange.sent, &exchange.answer].into_iter().flatten() {
                evidence.note_json("", body);
            }
        }
        for exchange in exchanges.clone() {
            if exchange.sends("urlencoded") {
                let form = exchange.sample.post_data.as_deref().unwrap_or_default();
                for (field, value) in form_urlencoded::parse(form.as_bytes()) {
                    evidence.note_name(&field, &value);
                }
            }
            let id = exchange
                .answer
                .as_ref()
                .and_then(|answer| answer["id"].as_str());
            evidence
                .files
                .extend(id.filter(|id| id.contains('/')).map(Into::into));
            evidence.note_links(exchange.html().unwrap_or_default());
        }
        evidence.note_what_varies(exchanges.clone());
        exchanges.for_each(|exchange| evidence.note_repository(&exchange.segments));
        evidence
    }

    pub fn values(&self) -> &HashSet<String> {
        &self.values
    }

    fn note_json(&mut self, field: &str, value: &Value) {
        match value {
            Value::String(_) if is_among(SELECTORS, field) => {}
            Value::String(text) => {
                self.note_name(field, text);
                self.values.insert(text.clone());
            }
            Value::Array(items) => items.iter().for_each(|item| self.note_json("", item)),
            Value::Object(fields) => {
                for (field, value) in fields {
                    self.note_json(field, value);
                }
            }
            _ => {}
        }
    }

    fn note_name(&mut self, field: &str, text: &str) {
        if is_among(NAMING, field) {
            self.names.entry(text.into()).or_insert(field.into());
        } else if field == "path" && !text.starts_with('/') {
            self.files.insert(text.into());
        } else if let ("full_name" | "nameWithOwner", Some((owner, repo))) =
            (field, text.split_once('/'))
        {
            self.names.insert(owner.into(), "owner".into());
            self.names.insert(repo.into(), "repo".into());
        }
    }

    /// A link to `/ada/engine` that reads "engine" shows a name. One to a section reads "Issues".
    fn note_links(&mut self, html: &str) {
        for link in LINK.captures_iter(html) {
            let last = link[1].rsplit('/').next().unwrap_or_default();
            if decoded(last) == link[2] && could_be_a_name(last) {
                self.named_paths.insert(link[1].into(), None);
            }
        }
    }

    /// Where paths differ only in a word or two before a collection, and are answered alike, those
    /// words are names: `/ada/engine/issues` and `/bob/notes/issues`.
    fn note_what_varies<'a>(&mut self, exchanges: impl Iterator<Item = &'a Exchange<'a>>) {
        let mut fillings: HashMap<_, BTreeSet<&[&str]>> = HashMap::new();
        let is_telling = |exchange: &&Exchange<'_>| {
            !exchange.is_upkeep()
                && exchange
                    .sample
                    .body
                    .as_deref()
                    .is_none_or(|body| body.trim().len() > 2)
        };
        for exchange in exchanges.filter(is_telling) {
            let segments = &exchange.segments[..];
            let answer = exchange
                .answer
                .as_ref()
                .map(|answer| shape::describe(answer, &self.values));
            for (end, next) in segments.iter().enumerate().skip(1) {
                if !next.ends_with('s') || is_among("status stats details", next) {
                    continue;
                }
                let rest = segments[end..]
                    .iter()
                    .map(|&word| if is_data(word) { "" } else { word });
                for start in end.saturating_sub(2)..end {
                    let follows_prefix =
                        segments[..start].last().is_some_and(|word| is_prefix(word));
                    if segments[start..end]
                        .iter()
                        .all(|word| could_be_a_name(word))
                        && !(follows_prefix && end - start == 1)
                    {
                        let around = (&segments[..start], end, Vec::from_iter(rest.clone()));
                        let kind = (&exchange.origin, &exchange.sample.method, answer.clone());
                        fillings
                            .entry((around, kind))
                            .or_default()
                            .insert(&segments[..end]);
                    }
                }
            }
        }
        for (((before, end, _), _), paths) in fillings {
            for index in before.len()..end {
                let words: HashSet<&str> = paths.iter().map(|path| path[index]).collect();
                // Plurals alone are more likely collections, as in `/nodes/messages`.
                let are_collections =
                    end - before.len() == 1 && words.iter().all(|word| word.ends_with('s'));
                if words.len() > 1 && !are_collections {
                    let named = paths.iter().map(|path| (path[..=index].join("/"), None));
                    self.named_paths.extend(named);
                }
            }
        }
    }

    fn note_repository(&mut self, segments: &[&str]) {
        let start = segments
            .iter()
            .position(|word| *word == "repos")
            .map_or(0, |at| at + 1);
        if let [owner, repo, section, ..] = segments[start..]
            && could_be_a_name(owner)
            && could_be_a_name(repo)
            && is_among(OF_A_REPOSITORY, section)
        {
            self.named_paths
                .insert(segments[..=start].join("/"), Some("owner"));
            self.named_paths
                .insert(segments[..=start + 1].join("/"), Some("repo"));
        }
    }

    pub fn template(&self, segments: &[&str]) -> Template {
        let mut template = Template {
            parts: Vec::new(),
            labels: Vec::new(),
        };
        let mut done = 0;
        while done < segments.len() {
            let follows_name =
                matches!(template.parts.last(), Some(Part::Fixed(word)) if !is_prefix(word));
            let file = self
                .length_of_file(&segments[done..])
                .filter(|_| follows_name);
            done += file.unwrap_or(1);
            let (part, label) = match file {
                Some(_) => (Part::File, Some("path".into())),
                None => self.last_part(&segments[..done], follows_name),
            };
            template.parts.push(part);
            template.labels.push(label);
        }
        template
    }

    /// How many of the first segments are the path of a file.
    fn length_of_file(&self, segments: &[&str]) -> Option<usize> {
        let is_file = |length: &usize| {
            self.files
                .contains(&decoded(&segments[..*length].join("/")))
        };
        let longest = (1..=segments.len()).rev().find(is_file)?;
        (longest > 1 || could_be_a_name(segments[0])).then_some(longest)
    }

    /// `follows_name` says that the part before is a resource's name, such as `orders`.
    fn last_part(&self, segments: &[&str], follows_name: bool) -> (Part, Option<String>) {
        let (segment, before) = segments.split_last().unwrap_or((&"", &[]));
        let (stem, suffix) = [".json", ".xml", ".csv"]
            .iter()
            .find_map(|suffix| Some((segment.strip_suffix(suffix)?, *suffix)))
            .unwrap_or((segment, ""));
        let stem = &decoded(stem);
        let id = Part::Id {
            suffix: suffix.into(),
        };
        let field = self.names.get(stem).filter(|_| could_be_a_name(stem));
        let named = self.named_paths.get(&segments.join("/"));
        if named.is_some() || field.is_some() {
            let unplaced = || (!follows_name).then(|| field.map_or("name", String::as_str));
            let label = named.copied().flatten().or_else(unplaced);
            return (id, label.map(Into::into));
        }
        // Straight after the prefix comes a resource's name, seldom an id.
        let is_term = is_version(stem)
            || is_among(TERMS, stem)
            || before.last().is_some_and(|word| is_prefix(word));
        let is_id = (stem.contains(|c: char| c.is_ascii_digit()) && !is_term)
            || is_data(stem)
            || (segment.contains('%') && !stem.chars().all(char::is_alphabetic))
            // A slug looks like any word, but the site will have sent it as a value.
            || (follows_name && could_be_a_name(stem) && self.values.contains(stem));
        (
            if is_id {
                id
            } else {
                Part::Fixed((*segment).into())
            },
            None,
        )
    }
}

impl Template {
    pub fn fixed(segments: &[&str]) -> Self {
        Self {
            parts: segments
                .iter()
                .map(|&word| Part::Fixed(word.into()))
                .collect(),
            labels: vec![None; segments.len()],
        }
    }
}
