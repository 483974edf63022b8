//! Files that a tab has Chrome save.

use std::time::Instant;

use crate::cdp::Event;
use crate::tabs::State;
use crate::{shorten, text};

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

impl State {
    pub fn note_download(
        &mut self,
        Event {
            method,
            params,
            session,
        }: &Event<'_>,
    ) {
        let Some(tab) = self.tab_of(session) else {
            return;
        };
        let id = text(params, "/guid");
        if *method == "Page.downloadProgress" {
            let known = tab
                .downloads
                .iter_mut()
                .filter(|download| download.id == id);
            return known.for_each(|download| download.state = text(params, "/state").into());
        }
        let name = shorten(text(params, "/suggestedFilename"), 200);
        tab.downloads.insert(
            0,
            Download {
                id: id.into(),
                name,
                state: String::new(),
                started: Instant::now(),
            },
        );
        tab.downloads.truncate(REMEMBERED);
        if let Some(hop) = self.capture.take_download(text(params, "/frameId")) {
            self.store.write(
                "update hop set type = 'Download', error = null where id = ?",
                [hop],
                0,
            );
        }
    }
}
