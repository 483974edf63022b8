//! The engine's one browser, for tools and for Python.

use std::sync::Arc;

use repld_browser::api::Operation;
use repld_browser::{Browser, Settings};
use repld_output::Mark;
use repld_session::{Input, Outcome};
use serde_json::{Value, json};

use crate::Error;
use crate::api::{Front, Hello, Reply};
use crate::client::Call;
use crate::reply::PREVIEW;
use crate::services::{Origin, Refusal};
use crate::state::State;
use crate::tasks::{End, Role};

impl State {
    /// It is made on first use.
    fn browser(&mut self, hello: &Hello) -> Result<(Arc<Browser>, Settings), Error> {
        if self.policy.is_some() {
            return Err(Error::NoBrowser);
        }
        let browser = match &self.browser {
            Some(browser) => browser.clone(),
            None => self.browser.insert(Arc::new(Browser::new()?)).clone(),
        };
        Ok((
            browser,
            Settings {
                flags: hello.chrome.clone(),
                environment: hello.environment.clone(),
                profile: self.folders.state.join("chrome"),
            },
        ))
    }
}

impl Call {
    pub(crate) async fn browse_for_data(&self, operation: Operation) -> Result<Reply, Error> {
        let (browser, settings) = self.engine.lock().browser(&self.caller.hello)?;
        Ok(Reply {
            data: Some(browser.run(operation, settings, true).await?.data),
            ..Reply::default()
        })
    }

    pub(crate) async fn browse(&self, operation: Operation) -> Result<Reply, Error> {
        let (browser, settings) = self.engine.lock().browser(&self.caller.hello)?;
        let answer = browser.run(operation, settings, false).await?;
        // A person's page takes any length, and asks again and again.
        if (answer.text.len() <= PREVIEW || *self.front() == Front::Console) && answer.png.is_none()
        {
            return Ok(Reply::text(repld_output::clean(answer.text.as_bytes())));
        }
        // As a task, it has a preview, a file and `get_task` like any other output.
        let mut state = self.engine.lock();
        let folder = state.tasks.folder.clone();
        let task = state.add_task(
            "(browser)",
            Role::Stray,
            &self.caller,
            Input::Code("(browser)".into()),
        );
        task.output.write(answer.text.as_bytes());
        answer
            .png
            .into_iter()
            .for_each(|png| task.add_image(png, &folder));
        let id = task.id;
        state.end_task(id, End::Ran(Outcome::Ok));
        let mut reply = state.task_reply(id, &self.caller, &Mark::default(), true);
        if answer.text.len() > PREVIEW {
            reply
                .notes
                .push(format!("[the rest is the output of task {id}]"));
        }
        Ok(reply)
    }
}

impl Origin {
    pub async fn browse(&self, operation: Operation) -> Result<Value, Refusal> {
        let found = {
            let mut state = self.engine.lock();
            let slot = state
                .sessions
                .get(&self.session)
                .filter(|slot| slot.launch.sandbox.is_none());
            let asker = slot.map(|slot| {
                state
                    .tasks
                    .get(self.task)
                    .map_or(&slot.starter, |task| &task.owner)
                    .clone()
            });
            asker
                .ok_or(Error::NoBrowser)
                .and_then(|asker| state.browser(&asker.hello))
        };
        let (browser, settings) = found.map_err(|error| Refusal::new("PermissionError", error))?;
        let answer = browser
            .run(operation, settings, true)
            .await
            .map_err(|error| match error {
                repld_browser::Error::Timeout(_) => Refusal::new("TimeoutError", error),
                repld_browser::Error::NoChrome(_) | repld_browser::Error::Disconnected => {
                    Refusal::new("ConnectionError", error)
                }
                _ => Refusal::new("RuntimeError", error),
            })?;
        let Some(png) = answer.png else {
            return Ok(answer.data);
        };
        let mut state = self.engine.lock();
        let folder = state.tasks.folder.clone();
        let task = state
            .tasks
            .change(self.task)
            .ok_or_else(|| Refusal::new("RuntimeError", "the task that asked is no longer kept"))?;
        task.add_image(png, &folder);
        Ok(json!(task.images.last()))
    }
}
