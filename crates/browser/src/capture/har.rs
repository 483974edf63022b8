//! Captured traffic as HAR 1.2.

use std::time::{Duration, UNIX_EPOCH};

use base64::Engine;
use serde_json::{Value, json};

use super::queries::{LACKS_START, headers};
use super::store::{Row, Store};
use crate::answer::Result;

pub fn document(entries: Vec<Value>) -> String {
    let creator = json!({"name": "repld", "version": env!("CARGO_PKG_VERSION")});
    json!({"log": {"version": "1.2", "creator": creator, "entries": entries}}).to_string()
}

/// `row` is one of the table `hop`.
pub fn entry(store: &Store, mut row: Row, body: Option<Vec<u8>>) -> Result<Value> {
    let hop = row["id"].as_i64().unwrap_or_default();
    for detail in store.rows("select * from detail where id = ?", [hop])? {
        row.extend(detail);
    }
    let mut entry = exchange(&row, body);
    if store.lacks_start(hop)? {
        entry["response"]["content"]["comment"] = LACKS_START.into();
    }
    if row["type"] == "WebSocket" {
        let query = "select iif(direction = 'sent', 'send', 'receive') as type, time, 1 as opcode,
            data from message where hop = ? order by id";
        entry["_webSocketMessages"] = json!(store.rows(query, [hop])?);
    }
    Ok(entry)
}

fn pairs<N: AsRef<str>, V: AsRef<str>>(pairs: impl IntoIterator<Item = (N, V)>) -> Value {
    pairs
        .into_iter()
        .map(|(name, value)| json!({"name": name.as_ref(), "value": value.as_ref()}))
        .collect()
}

fn values<'a>(headers: &'a [(String, String)], wanted: &'a str) -> impl Iterator<Item = &'a str> {
    headers
        .iter()
        .filter(move |(name, _)| name.eq_ignore_ascii_case(wanted))
        .map(|(_, value)| value.as_str())
}

fn exchange(row: &Row, body: Option<Vec<u8>>) -> Value {
    let sent = headers(row, "request");
    let received = headers(row, "response");
    let url = row["url"].as_str().unwrap_or_default();
    let query = url.split_once('?').unwrap_or_default().1;
    let took = row["time_ms"].as_f64().unwrap_or(0.0);
    let cookies_sent = values(&sent, "cookie")
        .flat_map(|all| all.split("; "))
        .filter_map(|cookie| cookie.split_once('='));
    let cookies_set = values(&received, "set-cookie")
        .filter_map(|cookie| cookie.split(';').next()?.split_once('='));
    let started = UNIX_EPOCH
        + Duration::try_from_secs_f64(row["started"].as_f64().unwrap_or(0.0)).unwrap_or_default();
    let post = row.get("post_data").and_then(Value::as_str);
    let mut entry = json!({
        "startedDateTime": humantime::format_rfc3339_millis(started).to_string(),
        "time": took,
        "request": {
            "method": row["method"],
            "url": url,
            "httpVersion": "",
            "cookies": pairs(cookies_sent),
            "headers": pairs(sent.clone()),
            "queryString": pairs(form_urlencoded::parse(query.as_bytes())),
            "headersSize": -1,
            "bodySize": post.map_or(0, str::len),
        },
        "response": {
            "status": row["status"].as_u64().unwrap_or(0),
            "statusText": "",
            "httpVersion": "",
            "cookies": pairs(cookies_set),
            "headers": pairs(received.clone()),
            "content": {
                "size": body.as_ref().map_or(0, Vec::len),
                "mimeType": row["mime"].as_str().unwrap_or_default(),
            },
            "redirectURL": values(&received, "location").next().unwrap_or_default(),
            "headersSize": -1,
            "bodySize": -1,
        },
        "cache": {},
        "timings": {"send": 0, "wait": took, "receive": 0},
        "_resourceType": row["type"],
    });
    if let Some(text) = post {
        let mime = values(&sent, "content-type").next().unwrap_or_default();
        entry["request"]["postData"] = json!({"mimeType": mime, "text": text});
    }
    let content = &mut entry["response"]["content"];
    match body.map(String::from_utf8) {
        Some(Ok(text)) => content["text"] = text.into(),
        Some(Err(binary)) => {
            content["text"] = base64::engine::general_purpose::STANDARD
                .encode(binary.as_bytes())
                .into();
            content["encoding"] = "base64".into();
        }
        None => {}
    }
    entry
}
