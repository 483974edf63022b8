//! Presses keys, and puts text into fields, lists, sliders and code editors.

use std::time::Instant;

use futures_util::future::try_join_all;
use serde_json::{Value, json};

use super::elements::{Attempt, Found, Need, PATIENCE, Problem};
use super::{Page, keys};
use crate::answer::{Error, Result};
use crate::util::{shorten, text};

/// Longer text is inserted at once, as a paste would be.
const MAX_TYPED: usize = 200;
const MAX_SLIDER_STEPS: u32 = 2000;

/// A field may add its own spacing and case, as for a card number.
fn essence(text: &str) -> String {
    text.chars()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

fn holds_instead(value: &str) -> Problem {
    Problem::for_good(format!(
        "was typed into, but now holds {:?}",
        shorten(value, 200)
    ))
}

impl Page {
    pub async fn press(&self, key: &str) -> Result<()> {
        match self.send_keys(keys::events(key)?).await {
            Err(Error::Dialog(_)) => Ok(()),
            result => result,
        }
    }

    async fn send_keys(&self, events: impl IntoIterator<Item = Value>) -> Result<()> {
        let calls = events
            .into_iter()
            .map(|event| self.call("Input.dispatchKeyEvent", event));
        try_join_all(calls).await.map(drop)
    }

    /// Returns a sentence without its full stop.
    pub async fn type_into(&self, selector: &str, typed: &str) -> Result<String> {
        let act = async |found: &Found, _| {
            let plan = match self.apply(found, "prepareField", typed.into()).await? {
                Ok(plan) => plan,
                Err(problem) => return Ok(Err(problem)),
            };
            let (verb, outcome) = match text(&plan, "/way") {
                "set" => ("Set", Ok(Ok(()))),
                "arrows" => ("Set", self.step_slider(found, typed).await),
                "paste" => (
                    "Typed into",
                    self.paste_code(found, typed, plan["isMac"] == true).await,
                ),
                way => (
                    "Typed into",
                    self.type_keys(found, typed, way == "slowly").await,
                ),
            };
            match outcome {
                // The text has opened a dialog, or ended its document.
                Err(Error::Dialog(_) | Error::Refused { .. }) => Ok(Ok(verb)),
                outcome => Ok(outcome?.map(|()| verb)),
            }
        };
        let (found, verb) = self
            .persist(selector, Need::OneVisible, PATIENCE, act)
            .await?;
        Ok(format!("{verb} {}", found.description))
    }

    /// `slowly` gives the page time to pass the focus on after each key.
    async fn type_keys(&self, found: &Found, typed: &str, slowly: bool) -> Result<Attempt<()>> {
        let has_no_key = |c: char| c.is_control() || c.len_utf16() > 1;
        if typed.is_empty() {
            self.press("Delete").await?;
        } else if typed.len() > MAX_TYPED || typed.contains(has_no_key) {
            self.call("Input.insertText", json!({"text": typed}))
                .await?;
        } else {
            let events = typed.chars().map(|key| keys::events(&key.to_string()));
            let events = events.collect::<Result<Vec<_>>>()?;
            for batch in events.chunks(if slowly { 1 } else { MAX_TYPED }) {
                self.send_keys(batch.concat()).await?;
                if slowly {
                    self.unless_leaving(self.await_script(
                        &found.frame,
                        found.frame.deadline(),
                        "afterKey",
                        &[],
                    ))
                    .await
                    .transpose()?;
                }
            }
        }
        let field = self
            .unless_leaving(self.script(&found.frame, "typed", &[]))
            .await;
        let field = field.transpose()?.unwrap_or_default();
        if field["isSecret"] == true {
            self.shared
                .lock()
                .capture
                .credentials()
                .learn_password(typed);
        }
        let holds = field["value"].as_str().unwrap_or(typed);
        if essence(holds) == essence(typed) && (typed.trim().is_empty() || !holds.is_empty()) {
            Ok(Ok(()))
        } else if field["isSecret"] == true {
            Ok(Err(Problem::for_good(
                "was typed into, but now holds something else",
            )))
        } else {
            Ok(Err(holds_instead(holds)))
        }
    }

    /// An editor keeps its text to itself, so it is read back by copying it. Neither step touches
    /// the person's clipboard.
    async fn paste_code(&self, found: &Found, code: &str, is_mac: bool) -> Result<Attempt<()>> {
        let select_all = if is_mac { "Meta+a" } else { "Control+a" };
        self.press(select_all).await?;
        if code.is_empty() {
            return self.press("Backspace").await.map(Ok);
        }
        let look = async || self.apply(found, "editorState", Value::Null).await;
        let before = look().await?.ok();
        self.script(&found.frame, "paste", &[code.into()]).await?;
        // Monaco applies a paste later, and drops it if a key moves the cursor first.
        let pasted = Instant::now();
        while look().await?.ok() == before && pasted.elapsed() < PATIENCE {
            self.await_script(&found.frame, found.frame.deadline(), "nextFrame", &[])
                .await?;
        }
        self.press(select_all).await?;
        let holds = self.script(&found.frame, "selectedCode", &[]).await?;
        self.press("ArrowRight").await?;
        let holds = text(&holds, "");
        // An editor has its own line ends.
        Ok(if holds.lines().eq(code.lines()) {
            Ok(())
        } else {
            Err(holds_instead(holds))
        })
    }

    /// For a slider that is no `<input>`, and so has only its keys.
    async fn step_slider(&self, found: &Found, typed: &str) -> Result<Attempt<()>> {
        let Ok(wanted) = typed.trim().parse::<f64>() else {
            return Ok(Err(Problem::for_good("takes a number")));
        };
        let read = async || -> Result<f64> {
            let value = self.apply(found, "sliderValue", Value::Null).await??;
            Ok(value.as_f64().unwrap_or(f64::NAN))
        };
        let mut value = read().await?;
        for _ in 0..MAX_SLIDER_STEPS {
            let distance = (wanted - value).abs();
            if distance < 1e-9 {
                return Ok(Ok(()));
            }
            self.press(if value < wanted {
                "ArrowUp"
            } else {
                "ArrowDown"
            })
            .await?;
            let last = std::mem::replace(&mut value, read().await?);
            if value == last {
                self.await_script(&found.frame, found.frame.deadline(), "nextFrame", &[])
                    .await?;
                value = read().await?;
            }
            let is_closer = (wanted - value).abs() < distance;
            if !is_closer {
                break;
            }
        }
        Ok(Err(Problem::for_good(format!(
            "does not take {wanted}, and is now at {value}"
        ))))
    }

    pub async fn select(&self, selector: &str, options: Vec<String>) -> Result<String> {
        let choose = async |found: &Found, _| self.apply(found, "choose", json!(options)).await;
        let (found, _) = self
            .persist(selector, Need::OneVisible, PATIENCE, choose)
            .await?;
        Ok(found.description)
    }
}
