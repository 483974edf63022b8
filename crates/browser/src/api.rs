//! Every operation, defined once for MCP, the command line and Python.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Operation {
    Attach {
        pattern: String,
    },
    Detach {
        pattern: Option<String>,
    },
    Clear {
        target: Option<String>,
    },
    Tabs {},
    Pages {},
    Open {
        url: String,
        /// A selector.
        wait_for: Option<String>,
    },
    Navigate {
        target: String,
        url: String,
        /// A selector.
        wait_for: Option<String>,
    },
    Js {
        target: String,
        code: String,
        #[schemars(skip)]
        await_promise: Option<bool>,
    },
    Network {
        target: String,
        /// Substring, with * wildcards.
        url: Option<String>,
        method: Option<String>,
        status: Option<u16>,
        /// Document, XHR, Fetch, WebSocket…
        r#type: Option<String>,
        #[serde(default)]
        include_assets: bool,
        /// Instead: a SELECT on the tab's requests, messages or console (repld://docs/browser).
        sql: Option<String>,
        #[schemars(skip)]
        since: Option<f64>,
        #[schemars(skip)]
        header: Option<String>,
        #[schemars(skip)]
        limit: Option<u32>,
    },
    Request {
        target: String,
        request_id: RequestId,
        #[serde(default)]
        reveal: bool,
    },
    Body {
        target: String,
        request_id: RequestId,
        #[serde(default)]
        reveal: bool,
    },
    Fetch {
        target: String,
        url: String,
        #[serde(default = "get")]
        method: String,
        body: Option<Value>,
        headers: Option<BTreeMap<String, String>>,
        #[schemars(skip)]
        body_base64: Option<String>,
    },
    Click {
        target: String,
        selector: String,
        button: Option<Button>,
        /// 2 double-clicks, 0 hovers.
        count: Option<u8>,
        /// A selector.
        drag_to: Option<String>,
        /// Paths for its file chooser.
        files: Option<Vec<PathBuf>>,
        /// Instead, scroll this many px down.
        scroll: Option<f64>,
    },
    Type {
        target: String,
        selector: String,
        text: String,
        #[serde(default)]
        press_enter: bool,
    },
    Key {
        target: String,
        key: String,
    },
    Tree {
        target: String,
        selector: Option<String>,
        /// A regex for lines.
        grep: Option<String>,
    },
    Screenshot {
        target: String,
        #[serde(default)]
        full_page: bool,
    },
    Console {
        target: String,
        level: Option<String>,
        source: Option<String>,
    },
    Dialog {
        target: String,
        accept: bool,
        text: Option<String>,
    },
    Cdp {
        target: String,
        method: String,
        params: Option<BTreeMap<String, Value>>,
    },

    Get {
        glob: String,
        timeout: Option<f64>,
        /// Passes over those that match already.
        #[serde(default)]
        fresh: bool,
    },
    Pin {
        target: String,
        reason: String,
        guard_unload: bool,
    },
    Unpin {
        target: String,
    },
    /// Waits until no request has been open for `quiet` seconds.
    Idle {
        target: String,
        timeout: f64,
        quiet: f64,
    },
    Info {
        target: String,
    },
    Sql {
        query: String,
    },
    Hover {
        target: String,
        selector: String,
    },
    Select {
        target: String,
        selector: String,
        options: Vec<String>,
    },
    SetFiles {
        target: String,
        selector: String,
        paths: Vec<PathBuf>,
    },
    Scroll {
        target: String,
        selector: Option<String>,
        dx: f64,
        dy: f64,
    },
    WaitFor {
        target: String,
        selector: String,
        timeout: f64,
    },
    Reload {
        target: String,
    },
    Cookies {
        target: String,
    },
    Har {
        target: String,
        #[serde(default)]
        reveal: bool,
    },
    /// The text without the credentials that have been seen.
    Mask {
        text: String,
    },
    /// Those credentials, in all their spellings.
    Credentials {},
    Close {
        target: String,
    },
}

impl Operation {
    /// Makes its paths absolute, as they would be for a caller in `folder`.
    pub fn resolve_paths(&mut self, folder: &Path) {
        if let Self::Click {
            files: Some(paths), ..
        }
        | Self::SetFiles { paths, .. } = self
        {
            for path in paths {
                *path = folder.join(&path);
            }
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Button {
    #[default]
    Left,
    Right,
    Middle,
}

fn get() -> String {
    "GET".into()
}

/// Text such as "r17". A bare number is taken too.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct RequestId(#[schemars(with = "String")] Value);

impl RequestId {
    pub(crate) fn number(&self) -> Option<i64> {
        self.0
            .as_i64()
            .or_else(|| self.0.as_str()?.trim_start_matches('r').parse().ok())
    }
}
