//! Waits for a page to settle after an action, and says what changed.

use std::time::{Duration, Instant};

use rusqlite::params;
use serde_json::json;

use super::Page;
use super::diff::{difference, is_only_input};
use crate::answer::{Answer, Error, Result};
use crate::capture::queries::request_line;
use crate::tabs::Tab;
use crate::util::{shorten, text};

/// Long enough for a handler's timers and frames, once the network is idle.
const QUIET: Duration = Duration::from_millis(35);
/// A page that has shown no reaction gets this long, as it may be debouncing.
const TIME_TO_REACT: Duration = Duration::from_millis(500);
const TIME_FOR_REQUESTS: Duration = Duration::from_secs(4);
const TIME_TO_LOAD: Duration = Duration::from_secs(15);
const LISTED: usize = 10;
const LISTED_LINES: usize = 25;

/// How things stood.
pub struct Before {
    outline: Option<Vec<String>>,
    hop: i64,
    log: i64,
    documents: u64,
    url: String,
    tabs: Vec<String>,
    time: Instant,
}

struct Changes {
    lines: Vec<String>,
    /// A field that holds what was put into it is no reaction.
    has_reacted: bool,
}

impl Page {
    /// Without `outline`, changes to the page's text go unreported.
    pub fn before(&self, outline: Option<Vec<String>>) -> Result<Before> {
        let (documents, url) = self.tab(|tab| (tab.documents, tab.url.clone()))?;
        let state = self.shared.lock();
        let tabs = state.tabs.iter().map(|tab| tab.id.clone()).collect();
        Ok(Before {
            outline,
            hop: state.capture.last_hop(),
            log: state.store.number("select max(id) from log")?,
            documents,
            url,
            tabs,
            time: Instant::now(),
        })
    }

    /// Runs an action, whose result says what it did.
    pub async fn act(&self, action: impl Future<Output = Result<String>>) -> Result<Answer> {
        self.show().await?;
        let before = self.before(Some(self.outline().await?))?;
        let done = action.await?;
        self.report(done, before).await
    }

    async fn settle(&self, before: &Before, quiet: Duration) {
        let started = Instant::now();
        loop {
            let is_settled = {
                let mut state = self.shared.lock();
                let is_waiting = state.capture.is_waiting(&self.id, before.hop);
                state.tab(&self.id).is_none_or(|tab| match tab {
                    Tab { session: None, .. }
                    | Tab {
                        dialog: Some(_), ..
                    }
                    | Tab {
                        has_crashed: true,
                        is_loading: false,
                        ..
                    } => true,
                    Tab {
                        is_loading: true, ..
                    } => started.elapsed() > TIME_TO_LOAD,
                    _ => {
                        let is_saving = tab
                            .downloads
                            .iter()
                            .any(|file| file.started > before.time && !file.has_ended());
                        started.elapsed() > TIME_FOR_REQUESTS
                            || (!is_waiting
                                && !is_saving
                                && tab.last_activity.max(started).elapsed() >= quiet)
                    }
                })
            };
            if is_settled {
                return;
            }
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    }

    pub async fn report(&self, done: String, before: Before) -> Result<Answer> {
        let started = Instant::now();
        let lines = loop {
            self.settle(
                &before,
                if before.outline.is_some() {
                    QUIET
                } else {
                    QUIET / 7
                },
            )
            .await;
            let progress = || {
                let is_waiting = self.shared.lock().capture.is_waiting(&self.id, before.hop);
                let is_waiting = is_waiting && started.elapsed() < TIME_FOR_REQUESTS;
                let last_download = |tab: &Tab| tab.downloads.first().map(|file| file.started);
                self.tab(|tab| {
                    (
                        tab.documents,
                        tab.is_loading,
                        is_waiting,
                        last_download(tab),
                    )
                })
                .ok()
            };
            let settled_at = progress();
            match self.changes(&before).await {
                // The document was replaced while we read it.
                Err(Error::Refused { .. }) if started.elapsed() < TIME_TO_LOAD => {}
                Ok(_) if progress() != settled_at && started.elapsed() < TIME_TO_LOAD => {}
                Ok(Changes {
                    has_reacted: false, ..
                }) if before.outline.is_some() && started.elapsed() < TIME_TO_REACT => {}
                Ok(Changes { lines, .. }) if lines.is_empty() && before.outline.is_some() => {
                    break vec![format!("Nothing changed in {TIME_TO_REACT:?}.")];
                }
                result => break result?.lines,
            }
        };
        let text = [done]
            .into_iter()
            .chain(lines)
            .filter(|line| !line.is_empty())
            .collect::<Vec<_>>()
            .join("\n");
        Ok(Answer {
            data: text.as_str().into(),
            text,
            png: None,
        })
    }

    async fn changes(&self, before: &Before) -> Result<Changes> {
        if self.tab(|tab| tab.session.is_none())? {
            if self.shared.lock().link.is_none() {
                return Err(Error::Disconnected);
            }
            return Ok(Changes {
                lines: vec!["The tab has closed.".into()],
                has_reacted: true,
            });
        }
        let mut changes = match self.tab(|tab| tab.dialog.clone())? {
            Some(dialog) => {
                self.tab(|tab| tab.outline = before.outline.clone())?;
                Changes {
                    lines: vec![Error::Dialog(dialog).to_string()],
                    has_reacted: true,
                }
            }
            None => self.changes_in_page(before).await?,
        };
        let around = self.changes_around_page(before)?;
        changes.has_reacted |= !around.is_empty();
        changes.lines.extend(around);
        Ok(changes)
    }

    /// Its address and its text.
    async fn changes_in_page(&self, before: &Before) -> Result<Changes> {
        let is_new = self.tab(|tab| tab.documents != before.documents)?;
        let is_loading = self.tab(|tab| tab.is_loading)?;
        let mut lines = Vec::new();
        if is_new || self.tab(|tab| tab.url != before.url)? {
            let params = json!({"expression": "document.title"});
            let title = self.call("Runtime.evaluate", params).await?;
            self.tab(|tab| tab.title = text(&title, "/result/value").into())?;
            let loading = if is_loading { " (still loading)" } else { "" };
            lines.push(format!(
                "Now at {}{loading}",
                self.tab(|tab| tab.describe())?
            ));
        }
        let mut has_reacted = !lines.is_empty();
        if let Some(old) = &before.outline {
            let new = self.outline().await?;
            let is_echo = is_only_input(old, &new);
            let changed = if is_new { new } else { difference(old, &new) };
            has_reacted |= !is_echo && !changed.is_empty();
            lines.extend(listed(changed, LISTED_LINES, "lines: browser_tree"));
        }
        Ok(Changes { lines, has_reacted })
    }

    /// Downloads, requests, errors in the console, and new tabs.
    fn changes_around_page(&self, before: &Before) -> Result<Vec<String>> {
        let name = self.tab(|tab| tab.name.clone())?;
        let mut lines: Vec<String> = self.tab(|tab| {
            let begun = tab
                .downloads
                .iter()
                .filter(|file| file.started > before.time);
            begun.map(|file| file.describe()).collect()
        })?;
        let state = self.shared.lock();

        let query = "select * from hop where id > ? and target = ?
            and (not is_asset or status >= 400 and url not like '%/favicon.ico')";
        let requests = state.store.rows(query, params![before.hop, name])?;
        let requests = requests.iter().map(request_line).collect();
        lines.extend(listed(requests, LISTED, "requests: browser_network"));

        let query = "select text from log
            where id > ? and target = ? and level = 'error' and source != 'network'";
        let mut errors = Vec::new();
        for row in state.store.rows(query, params![before.log, name])? {
            let message = shorten(row["text"].as_str().unwrap_or_default(), 300);
            errors.push(format!("console error: {message}"));
        }
        lines.extend(listed(errors, LISTED / 2, "errors: browser_console"));

        for tab in state
            .tabs
            .iter()
            .filter(|tab| !before.tabs.contains(&tab.id))
        {
            lines.push(format!("New tab: {}", tab.describe()));
        }
        Ok(lines)
    }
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
