//! Says what an action changed.

use std::collections::HashMap;
use std::time::Instant;

use rusqlite::params;

use super::diff::{difference, is_reaction};
use super::outline::{Cues, Freshness, Outline};
use super::settling::{Sequel, Start, TIME_TO_LOAD, TIME_TO_REACT};
use super::{Page, tree};
use crate::answer::{Answer, Error, Result};
use crate::capture::console;
use crate::capture::queries::request_line;
use crate::tabs::{State, Tab};
use crate::util::{shorten, text};

const LISTED: usize = 10;
/// Bytes of the page's lines in a reply, which leaves room for the rest of it.
const LISTED_BYTES: usize = 2500;

/// How things stood.
pub struct Before {
    outline: Option<Outline>,
    start: Start,
    log: i64,
    documents: u64,
    url: String,
    /// By id.
    tabs: HashMap<String, Whereabouts>,
    /// The page has been read once since, and had not reacted.
    was_unanswered: bool,
}

#[derive(PartialEq)]
struct Whereabouts {
    url: String,
    documents: u64,
    is_open: bool,
}

impl Whereabouts {
    fn of(tab: &Tab, state: &State) -> Self {
        Self {
            url: tab.url.clone(),
            documents: tab.documents,
            is_open: state.targets.contains_key(&tab.id),
        }
    }
}

#[derive(Default)]
struct Changes {
    lines: Vec<String>,
    /// A field that holds what was put into it is no reaction.
    has_reacted: bool,
    cues: Option<Cues>,
}

impl Changes {
    fn only(line: String) -> Self {
        Self {
            lines: vec![line],
            has_reacted: true,
            cues: None,
        }
    }
}

impl Page {
    /// Without `outline`, changes to the page's text go unreported.
    pub fn before(&self, outline: Option<Outline>) -> Result<Before> {
        let (documents, url) = self.tab(|tab| (tab.documents, tab.url.clone()))?;
        let state = self.shared.lock();
        let entry = |tab: &Tab| (tab.id.clone(), Whereabouts::of(tab, &state));
        let tabs = state.tabs.iter().map(entry).collect();
        Ok(Before {
            outline,
            start: Start {
                time: Instant::now(),
                hop: state.capture.last_hop(),
            },
            log: state.store.number("select max(id) from log")?,
            documents,
            url,
            tabs,
            was_unanswered: false,
        })
    }

    /// Runs an action, whose result says what it did.
    pub async fn act(&self, action: impl Future<Output = Result<String>>) -> Result<Answer> {
        self.show().await?;
        let before = self.before(Some(self.outline(Freshness::Unchanged).await?))?;
        // The page has answered, which it does not while the tab waits for another.
        self.tab(|tab| tab.loading.stay())?;
        let _choosers = self.intercept_file_choosers();
        let done = action.await?;
        self.report(done, before).await
    }

    /// `None` if the page was left or replaced while it was read.
    async fn settled_changes(&self, before: &Before, started: Instant) -> Result<Option<Changes>> {
        let sequel = match before {
            Before { outline: None, .. } => Sequel::Nothing,
            Before {
                was_unanswered: true,
                ..
            } => Sequel::Rereading,
            _ => Sequel::FirstReading,
        };
        let freshness = self.settle(before.start, sequel, started).await;
        let settled_at = self.progress(before.start);
        let may_wait = started.elapsed() < TIME_TO_LOAD;
        match self.changes(before, freshness).await {
            Err(Error::Refused { .. } | Error::Dialog(_)) if may_wait => Ok(None),
            Ok(_) if may_wait && self.progress(before.start) != settled_at => Ok(None),
            result => result.map(Some),
        }
    }

    pub async fn report(&self, done: String, mut before: Before) -> Result<Answer> {
        let started = Instant::now();
        let mut changes = loop {
            let may_react = before.outline.is_some() && started.elapsed() < TIME_TO_REACT;
            match self.settled_changes(&before, started).await? {
                Some(changes) if changes.has_reacted || !may_react => break changes,
                Some(_) => before.was_unanswered = true,
                None => {}
            }
        };
        if let Some(old) = before.outline.filter(|_| changes.lines.is_empty()) {
            changes.lines = self
                .slight_changes(old.cues.zip(changes.cues), &done)
                .await?;
        }
        Ok(answer(done, changes.lines))
    }

    /// Like `report`, but waits for nothing.
    pub async fn report_now(&self, done: String, before: Before) -> Result<Answer> {
        Ok(answer(
            done,
            self.changes(&before, Freshness::ReadAgain).await?.lines,
        ))
    }

    /// For when the text and the controls are as they were.
    async fn slight_changes(&self, cues: Option<(Cues, Cues)>, done: &str) -> Result<Vec<String>> {
        let mut lines = Vec::new();
        if let Some((old, new)) = cues {
            if let Some(focus) = new.focus.filter(|focus| Some(focus) != old.focus.as_ref())
                && !done.contains(&format!("ref={focus}]"))
            {
                let element = self
                    .script(&self.main_frame(), "describe", &[focus.into()])
                    .await?;
                lines.push(format!("The focus is on {}.", text(&element, "")));
            }
            if new.scroll != old.scroll {
                lines.push(format!("The page is scrolled to {} px.", new.scroll));
            }
            if new.restyles != old.restyles {
                let hint = "Styles or attributes changed, but no text or control did; \
                            browser_screenshot shows the page.";
                return Ok([lines, vec![hint.into()]].concat());
            }
        }
        lines.push(match lines.len() {
            0 => format!("Nothing changed in the text or controls in {TIME_TO_REACT:?}."),
            _ => "The text and controls are as they were.".into(),
        });
        Ok(lines)
    }

    async fn changes(&self, before: &Before, freshness: Freshness) -> Result<Changes> {
        if self.tab(|tab| tab.session.is_none())? {
            if self.shared.lock().link.is_none() {
                return Err(Error::Disconnected);
            }
            return Ok(Changes::only("The tab has closed.".into()));
        }
        let mut changes = match self.tab(|tab| tab.dialog.clone())? {
            Some(dialog) => {
                let lines = before.outline.as_ref().map(|old| old.lines.clone());
                self.tab(|tab| tab.outline = lines)?;
                Changes::only(Error::Dialog(dialog).to_string())
            }
            None => match self
                .unless_leaving(self.changes_in_page(before, freshness))
                .await
            {
                // The action itself has been done, and must not be taken for a failure.
                Some(Err(Error::Timeout(_))) => Changes::only(format!(
                    "The page is too busy to be read. The tab is {}",
                    self.tab(|tab| tab.describe())?
                )),
                Some(changes) => changes?,
                None => Changes::only(self.holdup().unwrap_or_default()),
            },
        };
        let around = self.changes_around_page(before)?;
        changes.has_reacted |= !around.is_empty();
        changes.lines.extend(around);
        Ok(changes)
    }

    /// Its address and its text.
    async fn changes_in_page(&self, before: &Before, freshness: Freshness) -> Result<Changes> {
        let is_new = self.tab(|tab| tab.documents != before.documents)?;
        let mut changes = Changes::default();
        if is_new || self.tab(|tab| tab.url != before.url)? {
            let title = self.script(&self.main_frame(), "title", &[]).await?;
            changes = Changes::only(self.tab(|tab| {
                tab.title = text(&title, "").into();
                let loading = if tab.loading.is_going_on() {
                    " (still loading)"
                } else {
                    ""
                };
                format!("Now at {}{loading}", tab.describe())
            })?);
        }
        if let Some(old) = &before.outline {
            let new = self.outline(freshness).await?;
            changes.has_reacted |= is_reaction(&old.lines, &new.lines, before.was_unanswered);
            let changed = if is_new {
                new.lines
            } else {
                difference(&old.lines, &new.lines)
            };
            changes.lines.extend(tree::start_of(&changed, LISTED_BYTES));
            changes.cues = new.cues;
        }
        Ok(changes)
    }

    /// File choosers, downloads, requests, errors in the console, and other tabs.
    fn changes_around_page(&self, before: &Before) -> Result<Vec<String>> {
        let name = self.tab(|tab| tab.name.clone())?;
        let mut lines: Vec<String> = self.tab(|tab| {
            let chooser = tab.file_chooser.as_ref().map(|_| {
                "A file chooser opened. To answer it, click again with `files`.".to_owned()
            });
            let begun = tab
                .downloads
                .since(before.start.time)
                .map(|file| file.describe());
            chooser.into_iter().chain(begun).collect()
        })?;
        let mut state = self.shared.lock();

        let query = "select * from hop where id > ? and target = ?
            and (not is_asset or status >= 400 and url not like '%/favicon.ico')";
        let requests = state.store.rows(query, params![before.start.hop, name])?;
        let requests = requests.iter().map(request_line).collect();
        lines.extend(listed(requests, LISTED, "requests: browser_network"));

        let query = "select text from log
            where id > ? and target = ? and level = 'error' and source != 'network'";
        let mut errors = Vec::new();
        for row in state.store.rows(query, params![before.log, name])? {
            let mask = state.capture.credentials().mask();
            let message = console::shown(row["text"].as_str().unwrap_or_default(), Some(&mask));
            errors.push(format!("console error: {}", shorten(&message, 300)));
        }
        lines.extend(listed(errors, LISTED / 2, "errors: browser_console"));
        lines.extend(self.changes_in_other_tabs(&state, before));
        Ok(lines)
    }

    /// New tabs, and this one's pop-ups that have gone elsewhere or closed.
    fn changes_in_other_tabs(&self, state: &State, before: &Before) -> Vec<String> {
        let change = |tab: &Tab| {
            let (info, place) = (state.targets.get(&tab.id), tab.describe());
            let Some(old) = before.tabs.get(&tab.id) else {
                let remark = match info {
                    None => ", which has closed",
                    // Chrome does not hold a tab with no opener, as that of a middle click.
                    Some(_) if tab.opener.is_none() => ", captured after its first request",
                    Some(_) => "",
                };
                return Some(format!("New tab: {place}{remark}"));
            };
            let has_changed = *old != Whereabouts::of(tab, state);
            (has_changed && tab.opener.as_ref() == Some(&self.id)).then(|| match info {
                Some(_) => format!("Its pop-up is now at {place}"),
                None => format!("Its pop-up has closed: {place}"),
            })
        };
        state.tabs.iter().filter_map(change).collect()
    }
}

fn answer(done: String, mut lines: Vec<String>) -> Answer {
    lines.insert(0, done);
    lines.retain(|line| !line.is_empty());
    let text = lines.join("\n");
    Answer::new(&text, text.as_str().into())
}

fn listed(mut lines: Vec<String>, most: usize, where_else: &str) -> Vec<String> {
    let more = lines.len().saturating_sub(most);
    lines.truncate(most);
    lines
        .iter()
        .map(|line| shorten(line, 400))
        .chain((more > 0).then(|| format!("and {more} more {where_else}")))
        .collect()
}
