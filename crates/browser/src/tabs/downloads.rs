//! Files that a tab has Chrome save.

use std::collections::VecDeque;
use std::time::Instant;

use serde_json::Value;

use super::State;
use crate::util::{shorten, text};

const REMEMBERED: usize = 20;

/// Oldest first.
#[derive(Default)]
pub struct Downloads(VecDeque<Download>);

pub struct Download {
    id: String,
    name: String,
    progress: Progress,
    started: Instant,
}

enum Progress {
    Running,
    /// An older Chrome does not give the path.
    Saved(Option<String>),
    Failed,
}

impl Downloads {
    pub fn since(&self, time: Instant) -> impl Iterator<Item = &Download> {
        self.0.iter().filter(move |file| file.started > time)
    }
}

impl Download {
    pub fn has_ended(&self) -> bool {
        !matches!(self.progress, Progress::Running)
    }

    pub fn describe(&self) -> String {
        let name = &self.name;
        match &self.progress {
            Progress::Saved(path) => {
                let place = path.as_deref().unwrap_or("Chrome's download folder");
                format!("Downloaded {name:?} to {place}")
            }
            Progress::Failed => format!("The download of {name:?} failed or was cancelled."),
            Progress::Running => {
                format!("The download of {name:?} to Chrome's download folder is not done yet.")
            }
        }
    }
}

impl State {
    /// Takes in `Browser.downloadWillBegin`, which also tells of tabs that are not attached.
    pub(super) fn begin_download(&mut self, params: &Value) {
        let frame = text(params, "/frameId");
        // A link may open a tab only to download in it.
        let opener = self.targets.get(frame).map(|info| text(info, "/openerId"));
        for tab in &mut self.tabs {
            if tab.id != frame && !tab.frames.contains(frame) && opener != Some(&tab.id) {
                continue;
            }
            let Downloads(files) = &mut tab.downloads;
            files.push_back(Download {
                id: text(params, "/guid").into(),
                name: shorten(text(params, "/suggestedFilename"), 200),
                progress: Progress::Running,
                started: Instant::now(),
            });
            if files.len() > REMEMBERED {
                files.pop_front();
            }
        }
        if let Some(hop) = self.capture.take_download(frame) {
            let statement = "update hop set type = 'Download', error = null where id = ?";
            self.store.write(statement, [hop], 0);
        }
    }

    /// Takes in `Browser.downloadProgress`.
    pub(super) fn follow_download(&mut self, params: &Value) {
        let files = self.tabs.iter_mut().flat_map(|tab| &mut tab.downloads.0);
        for file in files.filter(|file| params["guid"] == file.id) {
            file.progress = match text(params, "/state") {
                "completed" => Progress::Saved(params["filePath"].as_str().map(Into::into)),
                "canceled" => Progress::Failed,
                _ => Progress::Running,
            };
        }
    }
}
