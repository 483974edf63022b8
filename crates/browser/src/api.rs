//! Every operation, defined once for MCP, the command line and Python. Those with a comment are tools.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Operation {
    /// Capture the traffic and console of tabs in the person's Chrome whose URL matches a glob, now and as they appear.
    Attach {
        pattern: String,
    },
    /// Stop capturing matching tabs, or all.
    Detach {
        pattern: Option<String>,
    },
    /// Forget captured traffic and console messages, of one tab or all.
    Clear {
        target: Option<String>,
    },
    /// List attached tabs. A target is an id from here, or a URL glob.
    Tabs {},
    /// List all of Chrome's targets.
    Pages {},
    /// Open and attach a new tab, launching Chrome if none can be reached.
    Open {
        url: String,
    },
    /// Load a URL in a tab.
    Navigate {
        target: String,
        url: String,
    },
    /// Evaluate JavaScript in the page. Top-level await works.
    Js {
        target: String,
        code: String,
    },
    /// List captured requests, newest first.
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
        /// Instead: a SELECT on this tab's requests, messages or console (see repld://docs/browser).
        sql: Option<String>,
        #[schemars(skip)]
        since: Option<f64>,
        #[schemars(skip)]
        header: Option<String>,
        #[schemars(skip)]
        limit: Option<u32>,
    },
    /// A captured request's headers and post data. `reveal` unmasks credentials.
    Request {
        target: String,
        request_id: RequestId,
        #[serde(default)]
        reveal: bool,
    },
    /// A captured response's body, or a WebSocket's frames.
    Body {
        target: String,
        request_id: RequestId,
        #[serde(default)]
        reveal: bool,
    },
    /// Make a request from the page, with its cookies. A body that is not a string goes as JSON.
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
    /// Click an element and report what changed. Selectors: CSS, text=Save, role=button[name="Save"], label=, placeholder=, testid=, CSS:has-text('x'), or ref= from browser_tree.
    Click {
        target: String,
        selector: String,
    },
    /// Replace a field's text, and report what changed.
    Type {
        target: String,
        selector: String,
        text: String,
        #[serde(default)]
        press_enter: bool,
    },
    /// Press a key, such as Enter, ArrowDown or Control+a.
    Key {
        target: String,
        key: String,
    },
    /// The page's text and controls, with a ref for each control.
    Tree {
        target: String,
    },
    /// A picture of the tab.
    Screenshot {
        target: String,
        #[serde(default)]
        full_page: bool,
    },
    /// Console messages and uncaught errors, newest first.
    Console {
        target: String,
        level: Option<String>,
        source: Option<String>,
    },
    /// Answer the open alert, confirm or prompt.
    Dialog {
        target: String,
        accept: bool,
        text: Option<String>,
    },
    /// Send a raw DevTools Protocol command to the tab.
    Cdp {
        target: String,
        method: String,
        params: Option<BTreeMap<String, Value>>,
    },

    Get {
        glob: String,
        timeout: Option<f64>,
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
        paths: Vec<String>,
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
    },
    Close {
        target: String,
    },
}

pub const READ_ONLY: &[&str] = &[
    "tabs",
    "pages",
    "network",
    "request",
    "body",
    "tree",
    "screenshot",
    "console",
];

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
