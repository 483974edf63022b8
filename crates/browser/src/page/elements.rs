//! Finds the elements that a selector names, in all frames, and waits for them.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Page;
use super::frames::Frame;
use super::selector::{self, Query, Selector, Step};
use crate::answer::{Error, Result};
use crate::util::text;

pub const PATIENCE: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_millis(30);
/// What is waited for may have come into a closed shadow root, of which a page gives no sign.
const FIRST_SURVEY: Duration = Duration::from_millis(100);
const SURVEY_EVERY: Duration = Duration::from_secs(1);
const LISTED: usize = 10;

pub struct Element {
    pub frame: Frame,
    pub reference: String,
    /// The frame that it holds, if it is an `<iframe>`.
    inner: Option<String>,
    /// Known already if it is the only match in its frame.
    description: Option<String>,
}

/// The one element that an action is for.
pub struct Found {
    pub frames: Vec<Frame>,
    pub frame: Frame,
    pub reference: Value,
    pub description: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    OneVisible,
    AnyVisible,
    One,
}

/// Why something cannot be done now.
pub struct Problem {
    text: String,
    /// Waiting will not mend it.
    is_final: bool,
}

pub type Attempt<T> = std::result::Result<T, Problem>;

impl Problem {
    pub fn for_now(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            is_final: false,
        }
    }

    pub fn for_good(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            is_final: true,
        }
    }

    /// Our script returns either its result or a problem.
    pub fn check(result: Value) -> Attempt<Value> {
        match result["problem"].as_str() {
            Some(text) => Err(Self {
                text: text.into(),
                is_final: result["final"] == true,
            }),
            None => Ok(result),
        }
    }

    pub fn of(self, element: &str) -> Self {
        Self {
            text: format!("{element} {}", self.text),
            ..self
        }
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self::Failed(format!("{}.", problem.text))
    }
}

#[derive(Deserialize, Default)]
#[serde(rename_all = "camelCase")]
struct Matches {
    rating: u8,
    /// Counts those that are not visible too.
    has_any: bool,
    matches: Vec<Match>,
    description: Option<String>,
}

#[derive(Deserialize)]
struct Match {
    reference: String,
    inner: Option<String>,
}

/// Where a step looks: below those elements of a frame, or in all of it.
type Scope<'a> = (&'a Frame, Option<Vec<&'a str>>);

fn scopes<'a>(frames: &'a [Frame], outer: Option<&'a [Element]>) -> Vec<Scope<'a>> {
    let scope = |frame: &'a Frame| {
        let Some(outer) = outer else {
            return Some((frame, None));
        };
        if outer
            .iter()
            .any(|element| element.inner.as_ref() == Some(&frame.id))
        {
            return Some((frame, None));
        }
        let own = outer.iter().filter(|element| element.frame.id == frame.id);
        let refs: Vec<&str> = own.map(|element| element.reference.as_str()).collect();
        (!refs.is_empty()).then_some((frame, Some(refs)))
    };
    frames.iter().filter_map(scope).collect()
}

impl Page {
    async fn matches_in(
        &self,
        (frame, refs): &Scope<'_>,
        query: &Query,
        needs_visible: bool,
    ) -> Result<Matches> {
        let arguments = [json!(query), json!(refs), json!(needs_visible)];
        match self.script(frame, "find", &arguments).await {
            Ok(found) => Ok(serde_json::from_value(found).unwrap_or_default()),
            Err(Error::Failed(error)) if error.contains("valid selector") => {
                Err(Error::Failed(format!(
                    "{:?} is not a valid selector. Write CSS, text=Save, role=button, or ref= from \
                 browser_tree; XPath is not taken.",
                    query.value()
                )))
            }
            // The frame is between documents.
            Err(Error::Refused { .. }) => Ok(Matches::default()),
            Err(error) if frame.parent.is_none() => Err(error),
            Err(_) => Ok(Matches::default()),
        }
    }

    /// The best matches of all the scopes, and whether any were found but are not visible.
    async fn take_step(
        &self,
        scopes: &[Scope<'_>],
        query: &Query,
        needs_visible: bool,
    ) -> Result<(Vec<Element>, bool)> {
        let results = join_all(
            scopes
                .iter()
                .map(|scope| self.matches_in(scope, query, needs_visible)),
        );
        let results: Vec<Matches> = results.await.into_iter().collect::<Result<_>>()?;
        let has_any = results.iter().any(|found| found.has_any);
        let best = results.iter().map(|found| found.rating).max();
        let mut elements = Vec::new();
        for ((frame, _), found) in scopes.iter().zip(results) {
            if Some(found.rating) == best {
                elements.extend(found.matches.into_iter().map(|each| Element {
                    frame: (*frame).clone(),
                    reference: each.reference,
                    inner: each.inner,
                    description: found.description.clone(),
                }));
            }
        }
        Ok((elements, has_any))
    }

    /// At least one element.
    async fn follow(
        &self,
        frames: &[Frame],
        selector: &str,
        need: Need,
    ) -> Result<Attempt<Vec<Element>>> {
        let Selector { steps, .. } = selector::parse(selector)?;
        if steps.is_empty() {
            return Err(Error::Failed(
                "Only browser_click takes a point. Name an element.".into(),
            ));
        }
        let mut elements = Vec::new();
        for (position, step) in steps.iter().enumerate() {
            let query = match step {
                Step::Find(query) => query,
                Step::Nth(index) => {
                    let count = elements.len();
                    let index = if *index < 0 {
                        count.wrapping_add_signed(*index)
                    } else {
                        index.unsigned_abs()
                    };
                    if index >= count {
                        let problem = format!("{selector:?} has only {count} to choose from");
                        return Ok(Err(Problem::for_now(problem)));
                    }
                    elements = vec![elements.swap_remove(index)];
                    continue;
                }
            };
            // What is only looked into need have no box of its own.
            let is_outer = matches!(steps.get(position + 1), Some(Step::Find(_)));
            let scopes = scopes(frames, (position > 0).then_some(&elements));
            let (found, has_any) = self
                .take_step(&scopes, query, need != Need::One && !is_outer)
                .await?;
            if found.is_empty() {
                return Ok(Err(match query.reference() {
                    _ if has_any => {
                        Problem::for_now(format!("What matches {selector:?} is not visible"))
                    }
                    Some(reference) if position == 0 => Problem::for_good(format!(
                        "ref={reference} is not on the page any more. browser_tree gives fresh refs"
                    )),
                    _ => Problem::for_now(format!("Nothing matches {selector:?}")),
                }));
            }
            elements = found;
        }
        Ok(Ok(elements))
    }

    async fn ask_about(&self, element: &Element, function: &str) -> Result<String> {
        let arguments = [element.reference.as_str().into()];
        Ok(text(
            &self.script(&element.frame, function, &arguments).await?,
            "",
        )
        .into())
    }

    pub async fn look(&self, selector: &str, need: Need) -> Result<Attempt<Found>> {
        let frames = self.frames().await?;
        let mut elements = match self.follow(&frames, selector, need).await? {
            Ok(elements) => elements,
            Err(problem) => return Ok(Err(problem)),
        };
        if elements.len() > 1 && need != Need::AnyVisible {
            let mut message = format!(
                "{} elements match {selector:?}. Use the ref of one, or add >> nth=0:",
                elements.len()
            );
            for element in elements.iter().take(LISTED) {
                message += &format!("\n{}", self.ask_about(element, "describeInPlace").await?);
            }
            return Err(Error::Failed(message));
        }
        let mut element = elements.swap_remove(0);
        let description = match element.description.take() {
            Some(description) => description,
            None => self.ask_about(&element, "describe").await?,
        };
        Ok(Ok(Found {
            frames,
            frame: element.frame,
            reference: element.reference.into(),
            description,
        }))
    }

    /// Does not wait. The elements of a frame are together.
    pub async fn all_visible(&self, selector: &str) -> Result<(Vec<Frame>, Vec<Element>)> {
        let frames = self.frames().await?;
        self.survey_all(&frames).await;
        let elements = self.follow(&frames, selector, Need::AnyVisible).await??;
        Ok((frames, elements))
    }

    /// Tries `act` on the element until it succeeds. It is told how often it has been tried.
    pub async fn persist<T>(
        &self,
        selector: &str,
        need: Need,
        patience: Duration,
        act: impl AsyncFn(&Found, u32) -> Result<Attempt<T>>,
    ) -> Result<(Found, T)> {
        let started = Instant::now();
        let mut attempt = 0;
        let mut next_survey = started + FIRST_SURVEY;
        loop {
            let problem = match self.look(selector, need).await {
                Ok(Ok(found)) => match act(&found, attempt).await? {
                    Ok(result) => return Ok((found, result)),
                    Err(problem) => problem.of(&found.description),
                },
                Ok(Err(problem)) => problem,
                Err(Error::Refused { .. }) => Problem::for_now("The page is between documents"),
                Err(Error::Timeout(_)) if started.elapsed() < patience => {
                    Problem::for_now("The page is busy")
                }
                Err(error) => return Err(error),
            };
            if problem.is_final {
                return Err(problem.into());
            } else if started.elapsed() >= patience {
                return Err(Error::Timeout(format!(
                    "{}, after {patience:.0?}. browser_tree shows the page.",
                    problem.text
                )));
            }
            tokio::time::sleep(RETRY).await;
            if Instant::now() > next_survey
                && let Ok(frames) = self.frames().await
            {
                self.survey_all(&frames).await;
                next_survey = Instant::now() + SURVEY_EVERY;
            }
            attempt += 1;
        }
    }

    /// Calls a function of our script with the element and then `argument`.
    pub async fn apply(
        &self,
        found: &Found,
        function: &str,
        argument: Value,
    ) -> Result<Attempt<Value>> {
        let arguments = [found.reference.clone(), argument];
        Ok(Problem::check(
            self.script(&found.frame, function, &arguments).await?,
        ))
    }

    pub async fn wait_for(&self, selector: &str, patience: Duration) -> Result<String> {
        let exists = async |_: &Found, _| Ok(Ok(()));
        let (found, ()) = self
            .persist(selector, Need::AnyVisible, patience, exists)
            .await?;
        Ok(found.description)
    }
}
