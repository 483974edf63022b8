//! Copies bodies out of Chrome, whole or as they come.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rusqlite::params;
use serde_json::{Value, json};

use super::Request;
use crate::cdp::Link;
use crate::store::Store;
use crate::{Shared, text};

const MAX_BODY: usize = 32 << 20;

impl Request {
    pub(super) fn store_chunk(&mut self, store: &mut Store, params: &Value) {
        let (hop, data) = (
            self.hop(),
            params["data"]
                .as_str()
                .and_then(|data| STANDARD.decode(data).ok()),
        );
        let Some(((chunks, size), data)) = self.streamed.as_mut().zip(data) else {
            self.unseen += params["dataLength"].as_u64().unwrap_or(0) as usize;
            return;
        };
        (*chunks, *size) = (*chunks + 1, *size + data.len());
        store.write(
            "insert into chunk values (?, ?, ?)",
            params![hop, *chunks, data],
            data.len(),
        );
        // Of an endless stream, the latest part is kept.
        if *size > MAX_BODY {
            store.write(
                "delete from chunk where hop = ?1 and place < (select avg(place) from chunk where hop = ?1)",
                [hop],
                0,
            );
            store.write("update hop set lacks_start = true where id = ?", [hop], 0);
            *size /= 2;
            self.unseen += *size;
        }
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

pub async fn copy_post_data(
    shared: Arc<Shared>,
    link: Arc<Link>,
    session: String,
    id: String,
    hop: i64,
) {
    if let Ok(found) = link
        .call(
            &session,
            "Network.getRequestPostData",
            json!({"requestId": id}),
        )
        .await
    {
        let data = decode(&found, "postData");
        shared.state.lock().store.write(
            "update detail set post_data = ? where id = ?",
            params![String::from_utf8_lossy(&data), hop],
            data.len(),
        );
    }
}

async fn pause(delay: Duration) {
    if !delay.is_zero() {
        tokio::time::sleep(delay).await;
    }
}

/// Chrome evicts bodies, and loses them all with the tab.
pub async fn copy_body_after(
    delay: Duration,
    shared: Arc<Shared>,
    link: Arc<Link>,
    id: String,
) -> Option<()> {
    pause(delay).await;
    let (hop, is_streamed, sessions) = {
        let mut state = shared.state.lock();
        let request = state
            .capture
            .requests
            .get(&id)
            .filter(|request| request.is_finished || request.streamed.is_none())?;
        let is_streamed = request.streamed.is_some_and(|(_, size)| size > 0);
        let (hop, tab, mut sessions) = (
            request.hop(),
            request.tab.clone(),
            vec![request.session.clone()],
        );
        let place = usize::from(!request.is_from_worker);
        let tab = state.tab(&tab)?;
        sessions.splice(place..place, tab.plain_session.clone().flatten());
        sessions.extend(tab.session.clone());
        sessions.dedup();
        (hop, is_streamed, sessions)
    };
    for session in sessions {
        let Ok(found) = link
            .call(
                &session,
                "Network.getResponseBody",
                json!({"requestId": id}),
            )
            .await
        else {
            continue;
        };
        let (body, state) = (decode(&found, "body"), &mut *shared.state.lock());
        if !(body.is_empty() && is_streamed) {
            state
                .capture
                .requests
                .get_mut(&id)
                .into_iter()
                .for_each(|request| request.unseen = 0);
            let store = &mut state.store;
            store.write("delete from chunk where hop = ?", [hop], 0);
            store.write(
                "insert into chunk select id, 0, ? from hop where id = ?",
                params![body, hop],
                body.len(),
            );
            store.write(
                "update hop set size = ?, lacks_start = false where id = ?",
                [body.len() as i64, hop],
                0,
            );
        }
        break;
    }
    Some(())
}

/// Has Chrome send a response that is still open as it comes.
pub async fn stream_after(
    delay: Duration,
    shared: Arc<Shared>,
    link: Arc<Link>,
    id: String,
) -> Option<()> {
    pause(delay).await;
    let session = {
        let mut state = shared.state.lock();
        let request = state
            .capture
            .requests
            .get_mut(&id)
            .filter(|request| !request.is_finished && request.streamed.is_none())?;
        request.streamed = Some((0, 0));
        request.session.clone()
    };
    let found = link
        .call(
            &session,
            "Network.streamResourceContent",
            json!({"requestId": id}),
        )
        .await;
    let state = &mut *shared.state.lock();
    let request = state.capture.requests.get_mut(&id)?;
    let Some(data) = found
        .ok()
        .and_then(|found| STANDARD.decode(text(&found, "/bufferedData")).ok())
    else {
        request.streamed = None;
        return None;
    };
    if request.unseen > data.len() {
        state.store.write(
            "update hop set lacks_start = true where id = ?",
            [request.hop()],
            0,
        );
    }
    if !data.is_empty() {
        state.store.write(
            "insert or ignore into chunk values (?, 0, ?)",
            params![request.hop(), data],
            data.len(),
        );
    }
    Some(())
}
