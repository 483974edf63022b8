//! Acts on elements with trusted input, and checks that it arrived.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::frames::Frame;
use super::{Page, keys, selector};
use crate::answer::{Error, Result};
use crate::util::{shorten, text};

const PATIENCE: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_millis(30);
/// Longer text is inserted at once, as a paste would be.
const MAX_TYPED: usize = 200;

/// An element, which its frame's script now holds as its target.
struct Found {
    frames: Vec<Frame>,
    frame: Frame,
    description: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Need {
    OneVisible,
    AnyVisible,
    One,
}

impl Page {
    /// The inner error says why there is none yet.
    async fn look(&self, selector: &str, need: Need) -> Result<std::result::Result<Found, String>> {
        let arguments = [json!(selector::parse(selector)?), json!(need != Need::One)];
        let frames = self.frames().await?;
        let mut results = Vec::new();
        for frame in &frames {
            match self.script(frame, "find", &arguments).await {
                Ok(found) => results.push((frame.clone(), found)),
                Err(Error::Failed(error)) if error.contains("valid selector") => {
                    return Err(Error::Failed(format!(
                        "{selector:?} is not a valid selector. Write CSS, text=Save, role=button, \
                         or ref= from browser_tree; XPath is not taken."
                    )));
                }
                // The frame is between documents.
                Err(Error::Refused { .. }) => {}
                Err(error) if frame.parent.is_none() => return Err(error),
                Err(_) => {}
            }
        }
        let has_hidden = results.iter().any(|(_, found)| found["hidden"] != 0);
        let best = results
            .iter()
            .filter_map(|(_, found)| found["rating"].as_u64())
            .max();
        results.retain(|(_, found)| found["count"] != 0 && found["rating"].as_u64() == best);
        let count: u64 = results
            .iter()
            .filter_map(|(_, found)| found["count"].as_u64())
            .sum();
        let candidates = results
            .iter()
            .filter_map(|(_, found)| found["candidates"].as_array())
            .flatten()
            .filter_map(Value::as_str);
        let candidates: Vec<&str> = candidates.take(10).collect();
        match results.first() {
            Some(_) if count > 1 && need != Need::AnyVisible => Err(Error::Failed(format!(
                "{count} elements match {selector:?}. Use the ref of one:\n{}",
                candidates.join("\n")
            ))),
            Some((frame, _)) => Ok(Ok(Found {
                frames,
                frame: frame.clone(),
                description: candidates[0].into(),
            })),
            None if has_hidden => Ok(Err(format!("What matches {selector:?} is not visible"))),
            None if selector.starts_with("ref=") => Err(Error::Failed(format!(
                "{selector} is not on the page any more. browser_tree gives fresh refs."
            ))),
            None => Ok(Err(format!("Nothing matches {selector:?}"))),
        }
    }

    /// Tries `act` on the element until its result has no `problem`. Returns the element's
    /// description.
    async fn persist(
        &self,
        selector: &str,
        need: Need,
        patience: Duration,
        act: impl AsyncFn(&Found, u32) -> Result<Value>,
    ) -> Result<String> {
        let started = Instant::now();
        let mut attempt = 0;
        loop {
            let (problem, is_final) = match self.look(selector, need).await? {
                Ok(found) => match act(&found, attempt).await? {
                    result if result["problem"].is_null() => return Ok(found.description),
                    result => (
                        format!("{} {}", found.description, text(&result, "/problem")),
                        result["final"] == true,
                    ),
                },
                Err(problem) => (problem, false),
            };
            if is_final {
                return Err(Error::Failed(format!("{problem}.")));
            } else if started.elapsed() >= patience {
                return Err(Error::Timeout(format!(
                    "{problem}, after {patience:.0?}. browser_tree shows the page."
                )));
            }
            tokio::time::sleep(RETRY).await;
            attempt += 1;
        }
    }

    pub async fn wait_for(&self, selector: &str, patience: Duration) -> Result<String> {
        self.persist(selector, Need::AnyVisible, patience, async |_, _| {
            Ok(Value::Null)
        })
        .await
    }

    /// Moves the pointer onto the element, and with `press` clicks it.
    pub async fn point_at(&self, selector: &str, press: bool) -> Result<String> {
        let missed = || {
            Ok(json!({
                "problem": "did not get the input: it keeps moving, or its window is minimised",
            }))
        };
        let act = async |Found { frames, frame, .. }: &Found, attempt: u32| {
            // An element in plain view of its frame may still be outside the window.
            let point = self
                .script(
                    frame,
                    "aim",
                    &[json!(attempt > 0 || frame.parent.is_some()), press.into()],
                )
                .await?;
            let point = self.to_window(frames, frame, point).await?;
            if !point["problem"].is_null() {
                return Ok(point);
            }
            let mouse = async |kind: &str| {
                let (button, count) = if kind == "mouseMoved" {
                    ("none", 0)
                } else {
                    ("left", 1)
                };
                self.call(
                    "Input.dispatchMouseEvent",
                    json!({
                        "type": kind,
                        "x": point["x"],
                        "y": point["y"],
                        "button": button,
                        "clickCount": count,
                    }),
                )
                .await
            };
            self.script(frame, "watchInput", &[]).await?;
            mouse("mouseMoved").await?;
            if self
                .script(frame, "inputSeen", &["hovered".into(), json!(!press)])
                .await?
                != true
            {
                return missed();
            }
            if !press {
                return Ok(Value::Null);
            }
            let pressing = async {
                mouse("mousePressed").await?;
                mouse("mouseReleased").await?;
                Ok(self
                    .script(frame, "inputSeen", &["pressed".into(), true.into()])
                    .await?
                    == true)
            };
            match pressing.await {
                Ok(false) => missed(),
                // The click has opened a dialog, or ended its document.
                Ok(true) | Err(Error::Dialog(_) | Error::Refused { .. } | Error::TabGone(_)) => {
                    Ok(Value::Null)
                }
                Err(error) => Err(error),
            }
        };
        self.persist(selector, Need::OneVisible, PATIENCE, act)
            .await
    }

    pub async fn press(&self, key: &str) -> Result<()> {
        for event in keys::events(key)? {
            match self.call("Input.dispatchKeyEvent", event).await {
                Err(Error::Dialog(_)) => break,
                result => result?,
            };
        }
        Ok(())
    }

    pub async fn type_into(&self, selector: &str, typed: &str) -> Result<String> {
        let act = async |Found { frame, .. }: &Found, _| {
            let focus = self.script(frame, "focusForTyping", &[]).await?;
            if !focus["problem"].is_null() {
                return Ok(focus);
            }
            if focus["isPicker"] == true {
                self.script(frame, "setValue", &[typed.into()]).await?;
            } else if typed.is_empty() {
                self.press("Delete").await?;
            } else if typed.len() > MAX_TYPED
                || typed.contains(|c: char| c.is_control() || c.len_utf16() > 1)
            {
                self.call("Input.insertText", json!({"text": typed}))
                    .await?;
            } else {
                let events: Vec<Value> = typed
                    .chars()
                    .map(|key| keys::events(&key.to_string()))
                    .collect::<Result<Vec<_>>>()?
                    .concat();
                futures_util::future::try_join_all(
                    events
                        .into_iter()
                        .map(|event| self.call("Input.dispatchKeyEvent", event)),
                )
                .await?;
            }
            let field = self.script(frame, "typed", &[]).await?;
            // A field may add its own spacing and case, as for a card number.
            let essence = |text: &str| {
                text.chars()
                    .filter(|c| c.is_alphanumeric())
                    .flat_map(char::to_lowercase)
                    .collect::<String>()
            };
            let holds = field["value"].as_str().unwrap_or(typed);
            if essence(holds) == essence(typed) && (typed.trim().is_empty() || !holds.is_empty()) {
                return Ok(Value::Null);
            }
            let holds = if field["isSecret"] == true {
                "something else".into()
            } else {
                format!("{:?}", shorten(holds, 200))
            };
            Ok(json!({"problem": format!("was typed into, but now holds {holds}"), "final": true}))
        };
        self.persist(selector, Need::OneVisible, PATIENCE, act)
            .await
    }

    pub async fn select(&self, selector: &str, options: Vec<String>) -> Result<String> {
        self.persist(selector, Need::OneVisible, PATIENCE, async |found, _| {
            self.script(&found.frame, "select", &[json!(options)]).await
        })
        .await
    }

    pub async fn set_files(&self, selector: &str, paths: Vec<String>) -> Result<String> {
        let act = async |Found { frame, .. }: &Found, _| {
            let input = self
                .invoke(frame, PATIENCE, "target", Vec::new(), false)
                .await?;
            self.call_in(
                &frame.session,
                PATIENCE,
                "DOM.setFileInputFiles",
                json!({"objectId": input["objectId"], "files": paths}),
            )
            .await
        };
        self.persist(selector, Need::One, PATIENCE, act).await
    }
}
