//! Files that a tab has Chrome save.

use std::time::Instant;

use serde_json::Value;

use crate::util::{shorten, text};

const REMEMBERED: usize = 20;

pub struct Download {
    id: String,
    name: String,
    /// Chrome's word for it.
    state: String,
    pub started: Instant,
}

impl Download {
    pub fn has_ended(&self) -> bool {
        ["completed", "canceled"].contains(&self.state.as_str())
    }

    pub fn describe(&self) -> String {
        let name = &self.name;
        match self.state.as_str() {
            "completed" => format!("Downloaded {name:?} to Chrome's download folder."),
            "canceled" => format!("The download of {name:?} failed or was cancelled."),
            _ => format!("The download of {name:?} has begun, and is not done yet."),
        }
    }
}

/// Takes in `Page.downloadWillBegin`.
pub fn begin(downloads: &mut Vec<Download>, params: &Value) {
    let download = Download {
        id: text(params, "/guid").into(),
        name: shorten(text(params, "/suggestedFilename"), 200),
        state: String::new(),
        started: Instant::now(),
    };
    downloads.insert(0, download);
    downloads.truncate(REMEMBERED);
}

/// Takes in `Page.downloadProgress`.
pub fn progress(downloads: &mut [Download], params: &Value) {
    let id = text(params, "/guid");
    for download in downloads.iter_mut().filter(|download| download.id == id) {
        download.state = text(params, "/state").into();
    }
}
