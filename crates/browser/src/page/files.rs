//! Gives files to a page, through an input or through the chooser that a click opens.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::json;

use super::Page;
use super::elements::{Found, Need, PATIENCE, Problem};
use crate::answer::{Error, Result};
use crate::api::Button;
use crate::tabs::State;

const TIME_TO_OPEN: Duration = Duration::from_secs(3);

/// While this lives, a file chooser is reported and not shown. It lasts for one action only, since
/// the person may be using the tab too.
pub struct Interception<'a>(&'a Page);

impl Drop for Interception<'_> {
    fn drop(&mut self) {
        self.0.set_interception(false);
    }
}

fn check_exist(paths: &[PathBuf]) -> Result<()> {
    match paths.iter().find(|path| !path.exists()) {
        Some(path) => Err(Error::Failed(format!(
            "There is no file {}",
            path.display()
        ))),
        None => Ok(()),
    }
}

impl Page {
    fn set_interception(&self, enabled: bool) {
        let mut state = self.shared.lock();
        if let Some(tab) = state.tab(&self.id) {
            tab.file_chooser = None;
        }
        for session in state.frame_sessions(&self.id).iter().chain([&self.session]) {
            let params = json!({"enabled": enabled});
            self.link
                .tell(session, "Page.setInterceptFileChooserDialog", params);
        }
    }

    pub fn intercept_file_choosers(&self) -> Interception<'_> {
        self.set_interception(true);
        Interception(self)
    }

    /// False if the element is no file input.
    async fn fill_input(&self, found: &Found, paths: &[PathBuf]) -> Result<bool> {
        let Some(input) = self
            .node(&found.frame, "fileInput", found.reference.clone())
            .await?
        else {
            return Ok(false);
        };
        let checked = self.apply(found, "checkFiles", paths.len().into()).await?;
        checked.map_err(|problem| problem.of(&found.description))?;
        let params = json!({"objectId": input.id(), "files": paths});
        self.call_on(&found.frame, "DOM.setFileInputFiles", params)
            .await?;
        Ok(true)
    }

    /// The input may be hidden.
    pub async fn set_files(&self, selector: &str, paths: &[PathBuf]) -> Result<String> {
        check_exist(paths)?;
        let fill = async |found: &Found, _| {
            let problem = Problem::for_good("is no file input. Click it, with `files`");
            Ok(self
                .fill_input(found, paths)
                .await?
                .then_some(())
                .ok_or(problem))
        };
        let (found, ()) = self.persist(selector, Need::One, PATIENCE, fill).await?;
        Ok(format!("Set the files of {}.", found.description))
    }

    /// Clicks, and answers the chooser that opens.
    pub async fn upload(&self, selector: &str, paths: &[PathBuf]) -> Result<String> {
        check_exist(paths)?;
        if let Ok(Ok(found)) = self.look(selector, Need::One).await
            && self.fill_input(&found, paths).await?
        {
            return Ok(format!("Set the files of {}.", found.description));
        }
        let clicked = self.click(selector, Button::Left, 1).await?;
        let failed = |why: &str| Error::Failed(format!("{clicked} {why}, so no file was given."));
        let opened = |state: &mut State| state.tab(&self.id)?.file_chooser.take();
        let chooser = tokio::time::timeout(TIME_TO_OPEN, self.shared.until(opened)).await;
        let chooser = chooser.map_err(|_| failed("No file chooser opened"))?;
        if paths.len() > 1 && !chooser.takes_several {
            return Err(failed("Its file chooser takes only one file"));
        }
        let input = chooser
            .input
            .ok_or_else(|| failed("Chrome lets only a person answer its kind of chooser"))?;
        let params = json!({"backendNodeId": input, "files": paths});
        self.call_in(&chooser.session, PATIENCE, "DOM.setFileInputFiles", params)
            .await?;
        Ok(format!(
            "{clicked} Gave its file chooser {} file(s).",
            paths.len()
        ))
    }
}
