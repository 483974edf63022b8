//! Reads a page's text and controls, with each frame in its place.

use futures_util::future::join_all;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Page;
use super::frames::Frame;
use super::survey::Extent;
use crate::answer::{Error, Result};
use crate::util::shorten;

pub struct Outline {
    pub lines: Vec<String>,
    pub cues: Option<Cues>,
}

/// What an action can change that the lines do not show.
#[derive(Deserialize)]
pub struct Cues {
    /// A ref.
    pub focus: Option<String>,
    pub scroll: i64,
    /// Counts changes to attributes.
    pub restyles: u64,
}

impl From<Vec<String>> for Outline {
    fn from(lines: Vec<String>) -> Self {
        Self { lines, cues: None }
    }
}

#[derive(Deserialize)]
struct Reading {
    lines: Vec<Line>,
    cues: Cues,
    /// The names and values of text fields, some of which may be credentials.
    fields: Vec<(String, String)>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Line {
    Text(String),
    Frame { frame: String, indent: String },
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Freshness {
    /// The last reading will do, if the page has given no sign of a change since.
    Unchanged,
    /// For a later `Unchanged` alone. Nothing is read if there are new elements, since the page
    /// may yet give them listeners.
    Early,
    #[default]
    ReadAgain,
    /// Chrome is asked about all elements, and not only about those that are new.
    SurveyedAgain,
}

#[derive(Clone, Copy, Default)]
pub struct Thoroughness {
    pub freshness: Freshness,
    pub lists_all_options: bool,
}

impl Page {
    pub async fn outline(&self, freshness: Freshness) -> Result<Outline> {
        let thoroughness = Thoroughness {
            freshness,
            lists_all_options: false,
        };
        let frames = self.frames().await?;
        self.outline_of(&frames, &self.main_frame(), None, thoroughness)
            .await
    }

    /// Of those elements of the frame, or else of all of it.
    pub async fn outline_of(
        &self,
        frames: &[Frame],
        frame: &Frame,
        refs: Option<&[&str]>,
        thoroughness: Thoroughness,
    ) -> Result<Outline> {
        let Reading {
            lines,
            cues,
            fields,
        } = self.read(frame, refs, thoroughness).await?;
        self.shared
            .lock()
            .capture
            .credentials()
            .learn_from_fields(&fields);
        let mut inner = Vec::new();
        for line in &lines {
            if let Line::Frame { frame, .. } = line {
                inner.push(Box::pin(self.lines_of_inner(frames, frame, thoroughness)));
            }
        }
        let mut inner = join_all(inner).await.into_iter();
        let mut all = Vec::new();
        for line in lines {
            match line {
                Line::Text(text) => all.push(text),
                Line::Frame { indent, .. } => {
                    let lines = inner.next().unwrap_or_default();
                    all.extend(lines.iter().map(|line| format!("{indent}{line}")));
                }
            }
        }
        Ok(Outline {
            lines: all,
            cues: Some(cues),
        })
    }

    async fn lines_of_inner(
        &self,
        frames: &[Frame],
        id: &str,
        thoroughness: Thoroughness,
    ) -> Vec<String> {
        let Some(frame) = frames.iter().find(|frame| frame.id == id) else {
            return Vec::new();
        };
        let lines = match self.outline_of(frames, frame, None, thoroughness).await {
            Ok(outline) => outline.lines,
            Err(_) => vec!["(does not answer)".into()],
        };
        let heading = (!lines.is_empty()).then(|| format!("frame {}:", shorten(&frame.url, 100)));
        heading
            .into_iter()
            .chain(lines.iter().map(|line| format!("  {line}")))
            .collect()
    }

    async fn read(
        &self,
        frame: &Frame,
        refs: Option<&[&str]>,
        thoroughness: Thoroughness,
    ) -> Result<Reading> {
        let ask = async |is_surveyed: bool| {
            let options = json!({
                "refs": refs,
                "listsAll": thoroughness.lists_all_options,
                "mayReuse": thoroughness.freshness == Freshness::Unchanged,
                "isEarly": thoroughness.freshness == Freshness::Early,
                "isSurveyed": is_surveyed,
            });
            self.script(frame, "outline", &[options]).await
        };
        let (mut reading, extent) = match thoroughness.freshness {
            Freshness::SurveyedAgain => (Value::Null, Extent::Whole),
            _ => (ask(false).await?, Extent::Added),
        };
        if reading.is_null() {
            self.survey(frame, extent).await?;
            reading = ask(true).await?;
        }
        serde_json::from_value(reading)
            .map_err(|error| Error::Failed(format!("The page could not be read: {error}")))
    }
}
