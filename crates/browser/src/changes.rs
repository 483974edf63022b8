//! Waits for a page to settle after an action, and says what changed.

use std::time::{Duration, Instant};

use rusqlite::params;
use serde_json::json;

use crate::diff::{difference, is_only_input};
use crate::page::Page;
use crate::tabs::Tab;
use crate::traffic::request_line;
use crate::{Answer, Error, Result, shorten, text};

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
        let state = self.shared.state.lock();
        let tabs = state.tabs.iter().map(|tab| tab.id.clone()).collect();
        Ok(Before {
            outline,
            hop: state.capture.last_hop,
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
                let mut state = self.shared.state.lock();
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
                let is_waiting = self
                    .shared
                    .state
                    .lock()
                    .capture
                    .is_waiting(&self.id, before.hop);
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
        let (name, is_open, is_new, dialog, is_loading) = self.tab(|tab| {
            (
                tab.name.clone(),
                tab.session.is_some(),
                tab.documents != before.documents,
                tab.dialog.clone(),
                tab.is_loading,
            )
        })?;
        let (mut lines, mut echoes) = (Vec::new(), 0);
        if !is_open {
            return if self.shared.state.lock().link.is_some() {
                Ok(Changes {
                    lines: vec!["The tab has closed.".into()],
                    has_reacted: true,
                })
            } else {
                Err(Error::Disconnected)
            };
        } else if let Some(dialog) = dialog {
            lines.push(Error::Dialog(dialog).to_string());
            self.tab(|tab| tab.outline = before.outline.clone())?;
        } else {
            if is_new || self.tab(|tab| tab.url != before.url)? {
                let title = self
                    .call("Runtime.evaluate", json!({"expression": "document.title"}))
                    .await?;
                self.tab(|tab| tab.title = text(&title, "/result/value").into())?;
                lines.push(format!(
                    "Now at {}{}",
                    self.tab(|tab| tab.describe())?,
                    if is_loading { " (still loading)" } else { "" }
                ));
            }
            if let Some(old) = &before.outline {
                let new = self.outline().await?;
                let is_echo = is_only_input(old, &new);
                let changed = listed(
                    if is_new { new } else { difference(old, &new) },
                    LISTED_LINES,
                    "lines: browser_tree",
                );
                echoes = if is_echo { changed.len() } else { 0 };
                lines.extend(changed);
            }
        }
        self.tab(|tab| {
            lines.extend(
                tab.downloads
                    .iter()
                    .filter(|file| file.started > before.time)
                    .map(|file| file.describe()),
            )
        })?;

        let state = self.shared.state.lock();
        let requests = state.store.rows("select * from hop where id > ? and target = ? and (not is_asset or status >= 400 and url not like '%/favicon.ico')", params![before.hop, name])?;
        lines.extend(listed(
            requests.iter().map(request_line).collect(),
            LISTED,
            "requests: browser_network",
        ));
        let errors = state.store.rows(
            "select text from log where id > ? and target = ? and level = 'error' and source != 'network'",
            params![before.log, name],
        )?;
        let errors = errors.iter().map(|row| {
            format!(
                "console error: {}",
                shorten(row["text"].as_str().unwrap_or_default(), 300)
            )
        });
        lines.extend(listed(
            errors.collect(),
            LISTED / 2,
            "errors: browser_console",
        ));
        lines.extend(
            state
                .tabs
                .iter()
                .filter(|tab| !before.tabs.contains(&tab.id))
                .map(|tab| format!("New tab: {}", tab.describe())),
        );
        Ok(Changes {
            has_reacted: lines.len() > echoes,
            lines,
        })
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
