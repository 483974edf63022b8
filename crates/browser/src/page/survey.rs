//! Tells our script what only Chrome knows: where the closed shadow roots are, and which elements
//! listen for the pointer.

use futures_util::future::{join_all, try_join_all};
use serde_json::{Value, json};

use super::Page;
use super::frames::Frame;
use super::world::Handle;
use crate::answer::{Error, Result};
use crate::util::text;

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
/// How many nodes Chrome is asked about at once. Each call's deadline counts from the start.
const BATCH: usize = 200;
/// Each level of the DOM takes up to four of JSON, of which a message may have 128.
const DEPTH_AT_ONCE: u32 = 24;
const DOCUMENT_NODE: u32 = 9;

#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    /// The elements that have been added since the last survey.
    Added,
    Whole,
}

/// A node may go while Chrome is asked about it, and then has nothing to tell.
fn unless_gone<T: Default>(result: Result<T>) -> Result<T> {
    match result {
        Err(Error::Refused { .. }) => Ok(T::default()),
        result => result,
    }
}

fn ids_of(nodes: &[Value]) -> Vec<u64> {
    nodes
        .iter()
        .filter_map(|node| node["backendNodeId"].as_u64())
        .collect()
}

impl Page {
    /// A frame that does not answer is passed over. What is asked of it next will say so.
    pub async fn survey_all(&self, frames: &[Frame]) {
        let surveys = frames.iter().map(|frame| self.survey(frame, Extent::Whole));
        for error in join_all(surveys).await.into_iter().filter_map(Result::err) {
            tracing::debug!(%error, "a frame could not be surveyed");
        }
    }

    pub async fn survey(&self, frame: &Frame, extent: Extent) -> Result<()> {
        let tops = self
            .nodes(frame, "beginSurvey", json!(extent == Extent::Whole))
            .await?;
        let is_whole = tops
            .first()
            .is_some_and(|top| top["nodeType"] == DOCUMENT_NODE);
        let tops = ids_of(&tops[usize::from(is_whole)..]);
        let in_shadows = async {
            self.find_closed_roots(frame, &tops).await?;
            let roots = self.nodes(frame, "shadowRoots", Value::Null).await?;
            self.listeners_below(frame, &ids_of(&roots)).await
        };
        let (inner, outer) = tokio::try_join!(in_shadows, self.listeners_below(frame, &tops))?;
        let arguments = [json!([inner, outer].concat()), is_whole.into()];
        let unknown = self.script(frame, "endSurvey", &arguments).await?;
        let unknown: Vec<u64> = serde_json::from_value(unknown).unwrap_or_default();
        self.hand_over(frame, "meetListeners", &unknown).await
    }

    /// Calls a function of our script with ids, and then the nodes that have them.
    async fn hand_over(&self, frame: &Frame, method: &str, ids: &[u64]) -> Result<()> {
        let resolve = async |id: &u64| Some((*id, self.resolve(frame, &json!(id)).await.ok()?));
        for ids in ids.chunks(BATCH) {
            // A node may have gone since.
            let resolved = join_all(ids.iter().map(resolve))
                .await
                .into_iter()
                .flatten();
            let (ids, nodes): (Vec<u64>, Vec<Handle>) = resolved.unzip();
            let mut arguments = vec![json!({"value": ids})];
            arguments.extend(nodes.iter().map(Handle::argument));
            self.script_with_nodes(frame, method, arguments).await?;
        }
        Ok(())
    }

    async fn find_closed_roots(&self, frame: &Frame, tops: &[u64]) -> Result<()> {
        let below = async |top: &u64| unless_gone(self.closed_roots_below(frame, *top).await);
        let roots = try_join_all(tops.iter().map(below)).await?.concat();
        self.hand_over(frame, "meetClosedRoots", &roots).await
    }

    async fn closed_roots_below(&self, frame: &Frame, top: u64) -> Result<Vec<u64>> {
        // Few pages have any, and Chrome writes markup far faster than it describes nodes.
        let params = json!({"backendNodeId": top, "includeShadowDOM": true});
        let markup = self.call_on(frame, "DOM.getOuterHTML", params).await?;
        if !text(&markup, "/outerHTML").contains(r#"shadowrootmode="closed""#) {
            return Ok(Vec::new());
        }
        let describe = async |id: &u64| {
            let params = json!({"backendNodeId": id, "depth": DEPTH_AT_ONCE, "pierce": true});
            unless_gone(self.call_on(frame, "DOM.describeNode", params).await)
        };
        let mut search = Search {
            closed_roots: Vec::new(),
            undescribed: vec![top],
        };
        while !search.undescribed.is_empty() {
            let ids = search
                .undescribed
                .split_off(search.undescribed.len().saturating_sub(BATCH));
            for described in try_join_all(ids.iter().map(describe)).await? {
                search.visit(&described["node"]);
            }
        }
        Ok(search.closed_roots)
    }

    /// Chrome's ids of the nodes that listen, at or below each of `tops`, but not in shadow roots.
    ///
    /// One call with `pierce` would do for all. But that also lists the listeners of other worlds,
    /// and Chrome 156 then mixes up the worlds' objects, which can crash the tab.
    async fn listeners_below(&self, frame: &Frame, tops: &[u64]) -> Result<Vec<u64>> {
        let ask = async |top: &u64| {
            let params = json!({"backendNodeId": top});
            let resolved = unless_gone(self.call_on(frame, "DOM.resolveNode", params).await)?;
            let Some(in_pages_world) = self.hold(&frame.session, &resolved["object"]) else {
                return Ok(Value::Null);
            };
            let params = json!({"objectId": in_pages_world.id(), "depth": -1});
            self.call_on(frame, "DOMDebugger.getEventListeners", params)
                .await
        };
        let mut ids = Vec::new();
        for tops in tops.chunks(BATCH) {
            for found in try_join_all(tops.iter().map(ask)).await? {
                let listeners = found["listeners"].as_array().into_iter().flatten();
                let of_pointer =
                    listeners.filter(|each| POINTER_EVENTS.contains(&text(each, "/type")));
                ids.extend(of_pointer.filter_map(|each| each["backendNodeId"].as_u64()));
            }
        }
        Ok(ids)
    }
}

/// A walk through Chrome's descriptions of nodes, which stop at some depth.
struct Search {
    closed_roots: Vec<u64>,
    undescribed: Vec<u64>,
}

impl Search {
    fn visit(&mut self, node: &Value) {
        let id = node["backendNodeId"].as_u64();
        match text(node, "/shadowRootType") {
            "user-agent" => return,
            "closed" => self.closed_roots.extend(id),
            _ => {}
        }
        let has_children = node["childNodeCount"].as_u64() > Some(0);
        if has_children && node["children"].is_null() {
            self.undescribed.extend(id);
            return;
        }
        for list in ["shadowRoots", "children"] {
            for inner in node[list].as_array().into_iter().flatten() {
                self.visit(inner);
            }
        }
    }
}
