//! Reads a page's text and controls, with each frame in its place.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Page;
use super::frames::{Frame, Handle};
use crate::answer::{Error, Result};
use crate::util::{shorten, text};

/// An element that listens for one of these can be clicked or dragged.
const POINTER_EVENTS: &[&str] = &[
    "click",
    "dblclick",
    "contextmenu",
    "mousedown",
    "mouseup",
    "pointerdown",
    "pointerup",
];
/// How many nodes are handed to the script in one call.
const BATCH: usize = 500;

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
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Line {
    Text(String),
    Frame { frame: String, indent: String },
}

#[derive(Clone, Copy, Default)]
pub struct Thoroughness {
    /// Otherwise Chrome is asked for listeners only if elements have been added.
    pub rescans: bool,
    pub lists_all_options: bool,
}

impl Page {
    pub async fn outline(&self) -> Result<Outline> {
        let frames = self.frames().await?;
        self.outline_of(&frames, &self.main_frame(), None, Thoroughness::default())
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
        let Reading { lines, cues } = self.read(frame, refs, thoroughness).await?;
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
        let ask = async |trusts_listeners: bool| {
            let arguments = [
                json!(refs),
                json!(thoroughness.lists_all_options),
                json!(trusts_listeners),
            ];
            self.script(frame, "outline", &arguments).await
        };
        let mut reading = if thoroughness.rescans {
            Value::Null
        } else {
            ask(false).await?
        };
        if reading.is_null() {
            self.find_listeners(frame).await?;
            reading = ask(true).await?;
        }
        serde_json::from_value(reading)
            .map_err(|error| Error::Failed(format!("The page could not be read: {error}")))
    }

    /// Only Chrome knows which elements listen for the pointer, so it tells our script.
    async fn find_listeners(&self, frame: &Frame) -> Result<()> {
        let count = self.script(frame, "countRoots", &[]).await?;
        let roots = 0..count.as_u64().unwrap_or_default();
        let mut ids = BTreeSet::new();
        for found in join_all(roots.map(|root| self.listeners_below(frame, root))).await {
            ids.extend(found?);
        }
        let unknown = self.script(frame, "expectListeners", &[json!(ids)]).await?;
        for ids in unknown
            .as_array()
            .map_or(&[][..], Vec::as_slice)
            .chunks(BATCH)
        {
            let nodes = join_all(ids.iter().map(|id| self.resolve(frame, id))).await;
            // A node may have gone since.
            let resolved = ids
                .iter()
                .zip(nodes)
                .filter_map(|(id, node)| Some((id, node.ok()?)));
            let (ids, nodes): (Vec<&Value>, Vec<Handle>) = resolved.unzip();
            let mut arguments = vec![json!({"value": ids})];
            arguments.extend(nodes.iter().map(Handle::argument));
            self.invoke(frame, frame.deadline(), "meetListeners", arguments, true)
                .await?;
        }
        Ok(())
    }

    /// Chrome's ids of the nodes that listen, in the document or in one of its shadow roots.
    ///
    /// One call with `pierce` would do for all. But that also lists the listeners of other worlds,
    /// and Chrome 156 then mixes up the worlds' objects, which can crash the tab.
    async fn listeners_below(&self, frame: &Frame, root: u64) -> Result<Vec<u64>> {
        let Some(ours) = self.node(frame, "root", root.into()).await? else {
            return Ok(Vec::new());
        };
        let described = self
            .call_on(frame, "DOM.describeNode", ours.argument())
            .await?;
        let id = json!({"backendNodeId": described["node"]["backendNodeId"]});
        let resolved = self.call_on(frame, "DOM.resolveNode", id).await?;
        let Some(pages) = self.hold(&frame.session, &resolved["object"]) else {
            return Ok(Vec::new());
        };
        let params = json!({"objectId": pages.id(), "depth": -1});
        let found = self
            .call_on(frame, "DOMDebugger.getEventListeners", params)
            .await?;
        let listeners = found["listeners"].as_array().into_iter().flatten();
        Ok(listeners
            .filter(|listener| POINTER_EVENTS.contains(&text(listener, "/type")))
            .filter_map(|listener| listener["backendNodeId"].as_u64())
            .collect())
    }
}
