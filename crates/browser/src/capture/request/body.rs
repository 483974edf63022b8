//! Reads a request's body, and stores a response's, whole or as it comes.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rusqlite::params;
use serde_json::Value;

use super::Request;
use crate::capture::store::Store;

pub const MAX_BODY: usize = 32 << 20;
/// The answer to a login is small, and searching every body would slow capture down.
const MAX_WITH_TOKEN: usize = 32 << 10;

/// The body of Chrome's description of a request, unless a part of it must be asked for.
pub fn sent_bytes(request: &Value) -> Option<Vec<u8>> {
    let mut data = Vec::new();
    for entry in request["postDataEntries"].as_array()? {
        STANDARD
            .decode_vec(entry["bytes"].as_str()?, &mut data)
            .ok()?;
    }
    (!data.is_empty()).then_some(data)
}

impl Request {
    pub fn store_chunk(&mut self, store: &mut Store, params: &Value) {
        let hop = self.hop();
        let length = params["dataLength"].as_u64().unwrap_or(0) as usize;
        self.received += length;
        let data = params["data"]
            .as_str()
            .and_then(|data| STANDARD.decode(data).ok());
        let Some(((chunks, size), data)) = self.streamed.as_mut().zip(data) else {
            self.unseen += length;
            return;
        };
        *chunks += 1;
        *size += data.len();
        store.write(
            "insert into chunk values (?, ?, ?)",
            params![hop, *chunks, data],
            data.len(),
        );
        // Of an endless stream, the latest part is kept.
        if *size > MAX_BODY {
            store.write(
                "delete from chunk where hop = ?1 and place < (select avg(place) from chunk where \
                 hop = ?1)",
                [hop],
                0,
            );
            store.write("update hop set lacks_start = true where id = ?", [hop], 0);
            *size /= 2;
            self.unseen += *size;
        }
    }

    /// Whether the whole body is worth asking for: it is not still being streamed.
    pub fn wants_body(&self) -> bool {
        self.is_finished || self.streamed.is_none()
    }

    /// The sessions that may have the body, likeliest first. `plain` is the one that can get what a
    /// service worker served.
    pub fn sessions_with_body(&self, plain: Option<String>, main: Option<String>) -> Vec<String> {
        let own = Some(self.session.clone());
        let order = if self.is_from_worker {
            [plain, own, main]
        } else {
            [own, plain, main]
        };
        let mut sessions: Vec<String> = order.into_iter().flatten().collect();
        sessions.dedup();
        sessions
    }

    pub fn may_give_token(&self) -> bool {
        self.is_json && self.received <= MAX_WITH_TOKEN
    }

    pub fn has_streamed(&self) -> bool {
        self.streamed.is_some_and(|(_, size)| size > 0)
    }

    pub fn note_body_is_whole(&mut self, size: usize) {
        self.copied = size;
        self.unseen = 0;
        self.awaits_copy = false;
    }

    pub fn awaits_copy(&self) -> bool {
        self.awaits_copy
    }

    /// Returns the session to ask for the stream, unless it has ended or been asked for.
    pub fn begin_stream(&mut self) -> Option<String> {
        if self.is_finished || self.streamed.is_some() {
            return None;
        }
        self.streamed = Some((0, 0));
        Some(self.session.clone())
    }

    pub fn give_up_stream(&mut self) {
        self.streamed = None;
    }

    /// `data` is what Chrome had kept from before it was asked.
    pub fn store_start_of_stream(&self, store: &mut Store, data: &[u8]) {
        let hop = self.hop();
        if self.unseen > data.len() {
            store.write("update hop set lacks_start = true where id = ?", [hop], 0);
        }
        if !data.is_empty() {
            let statement = "insert or ignore into chunk values (?, 0, ?)";
            store.write(statement, params![hop, data], data.len());
        }
    }
}
