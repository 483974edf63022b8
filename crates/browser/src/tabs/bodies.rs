//! Copies bodies out of Chrome, whole or as they come.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures_util::future::join_all;
use serde_json::{Value, json};

use super::Shared;
use crate::answer::Result;
use crate::capture::Chore;
use crate::cdp::Link;
use crate::util::text;

/// Asks Chrome about one request.
pub(super) struct Copier {
    pub shared: Arc<Shared>,
    pub link: Arc<Link>,
    /// Chrome's id of the request.
    pub id: String,
}

impl Shared {
    /// The stored body, after asking Chrome for it if its turn has not come yet.
    pub async fn body(self: &Arc<Self>, hop: i64) -> Result<Option<Vec<u8>>> {
        let copier = {
            let state = self.lock();
            let body = state.store.body(hop)?;
            let is_wanted = body.is_none() || state.store.lacks_start(hop)?;
            match (state.capture.chrome_id(hop), state.link.clone()) {
                (Some(id), Some(link)) if is_wanted => Copier {
                    shared: self.clone(),
                    link,
                    id,
                },
                _ => return Ok(body),
            }
        };
        if copier.stream().await.is_none() {
            copier.copy_body().await;
        }
        self.lock().store.body(hop)
    }

    /// Asks now for those whose turn has not come, or whose copy is on its way.
    pub(super) async fn copy_bodies_of(self: &Arc<Self>, link: &Arc<Link>, tab: &str) {
        let ids = self.lock().capture.awaiting_copy(tab);
        let copy = async |id| {
            let (shared, link) = (self.clone(), link.clone());
            Copier { shared, link, id }.copy_body().await
        };
        join_all(ids.into_iter().map(copy)).await;
    }
}

impl Copier {
    /// `session` is the one whose event called for this.
    pub async fn run(self, chore: Chore, session: String) {
        match chore {
            Chore::CopyBody { after } => {
                pause(after).await;
                self.copy_body().await;
            }
            Chore::Stream { after } => {
                pause(after).await;
                self.stream().await;
            }
            Chore::CopyPostData { hop } => self.copy_post_data(&session, hop).await,
        }
    }

    /// Chrome refuses for a request that it has forgotten, which shows as a missing body.
    async fn ask(&self, session: &str, method: &str) -> Option<Value> {
        let params = json!({"requestId": self.id});
        self.link.call(session, method, params).await.ok()
    }

    async fn copy_post_data(&self, session: &str, hop: i64) {
        if let Some(found) = self.ask(session, "Network.getRequestPostData").await {
            let data = decode(&found, "postData");
            let mut state = self.shared.lock();
            state.capture.credentials().learn_from_sent(&data);
            state.store.set_post_data(hop, &data);
        }
    }

    /// Chrome evicts bodies, and loses them all with the tab.
    async fn copy_body(&self) -> Option<()> {
        let (hop, has_streamed, sessions) = {
            let state = &mut *self.shared.lock();
            let request = state
                .capture
                .find(&self.id)
                .filter(|request| request.wants_body())?;
            let tab = state.tabs.iter().find(|tab| tab.id == request.tab())?;
            let plain = tab.plain_session.clone().flatten();
            let sessions = request.sessions_with_body(plain, tab.session.clone());
            (request.hop(), request.has_streamed(), sessions)
        };
        for session in sessions {
            let Some(found) = self.ask(&session, "Network.getResponseBody").await else {
                continue;
            };
            let body = decode(&found, "body");
            if !(body.is_empty() && has_streamed) {
                let mut state = self.shared.lock();
                if let Some(request) = state.capture.find(&self.id) {
                    request.note_body_is_whole(body.len());
                }
                state.store.replace_body(hop, &body);
            }
            break;
        }
        let state = &mut *self.shared.lock();
        state.capture.learn_from_response(&state.store, &self.id);
        Some(())
    }

    /// Has Chrome send a response that is still open as it comes. `None` if it will not.
    async fn stream(&self) -> Option<()> {
        let session = self.shared.lock().capture.find(&self.id)?.begin_stream()?;
        let found = self.ask(&session, "Network.streamResourceContent").await;
        let data = found.and_then(|found| STANDARD.decode(text(&found, "/bufferedData")).ok());
        let state = &mut *self.shared.lock();
        let request = state.capture.find(&self.id)?;
        let Some(data) = data else {
            request.give_up_stream();
            return None;
        };
        request.store_start_of_stream(&mut state.store, &data);
        Some(())
    }
}

fn decode(value: &Value, field: &str) -> Vec<u8> {
    let data = value[field].as_str().unwrap_or_default();
    if value["base64Encoded"] == true {
        STANDARD.decode(data).unwrap_or_default()
    } else {
        data.into()
    }
}

async fn pause(delay: Duration) {
    if !delay.is_zero() {
        tokio::time::sleep(delay).await;
    }
}
