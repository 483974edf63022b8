//! Captured traffic as HAR 1.2.

use std::time::{Duration, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::credentials::Mask;
use super::queries::{LACKS_START, LACKS_UPLOAD, headers};
use super::store::{Row, Store};
use crate::answer::Result;

type Pairs = Vec<(String, String)>;

/// Without a mask, it writes the real credentials.
pub struct Writer<'a> {
    pub mask: Option<&'a Mask>,
}

pub fn document(entries: Vec<Value>) -> String {
    let creator = json!({"name": "repld", "version": env!("CARGO_PKG_VERSION")});
    json!({"log": {"version": "1.2", "creator": creator, "entries": entries}}).to_string()
}

fn pair(name: &str, value: &str) -> Value {
    json!({"name": name, "value": value})
}

fn values<'a>(headers: &'a Pairs, wanted: &'a str) -> impl Iterator<Item = &'a str> {
    headers
        .iter()
        .filter(move |(name, _)| name.eq_ignore_ascii_case(wanted))
        .map(|(_, value)| value.as_str())
}

impl Writer<'_> {
    /// `row` is one of the table `hop`.
    pub fn entry(&self, store: &Store, mut row: Row, body: Option<Vec<u8>>) -> Result<Value> {
        let hop = row["id"].as_i64().unwrap_or_default();
        for detail in store.rows("select * from detail where id = ?", [hop])? {
            row.extend(detail);
        }
        let took = row["time_ms"].as_f64().unwrap_or(0.0);
        let started = Duration::try_from_secs_f64(row["started"].as_f64().unwrap_or(0.0));
        let started = humantime::format_rfc3339_millis(UNIX_EPOCH + started.unwrap_or_default());
        let mut entry = json!({
            "startedDateTime": started.to_string(),
            "time": took,
            "request": self.request(&row, store.post_data(hop)?),
            "response": self.response(&row, body),
            "cache": {},
            "timings": {"send": 0, "wait": took, "receive": 0},
            "_resourceType": row["type"],
        });
        if store.lacks_start(hop)? {
            entry["response"]["content"]["comment"] = LACKS_START.into();
        }
        if row["lacks_upload"] == 1 {
            entry["request"]["comment"] = LACKS_UPLOAD.into();
        }
        if row["type"] == "WebSocket" {
            let query = "select iif(direction = 'sent', 'send', 'receive') as type, time, data
                from message where hop = ? order by id";
            let frames = store.rows(query, [hop])?.into_iter();
            entry["_webSocketMessages"] = frames.map(|frame| self.frame(frame)).collect();
        }
        Ok(entry)
    }

    fn request(&self, row: &Row, body: Option<Vec<u8>>) -> Value {
        let sent = headers(row, "request");
        let url = self.text(row["url"].as_str().unwrap_or_default());
        let query = form_urlencoded::parse(url.split_once('?').unwrap_or_default().1.as_bytes());
        let cookies = values(&sent, "cookie").flat_map(|all| all.split("; "));
        let mut request = json!({
            "method": row["method"],
            "url": url,
            "httpVersion": "",
            "cookies": self.cookies(cookies),
            "headers": self.headers(&sent),
            "queryString": query.map(|(name, value)| pair(&name, &value)).collect::<Value>(),
            "headersSize": -1,
            "bodySize": body.as_ref().map_or(0, Vec::len),
        });
        if let Some(body) = body {
            request["postData"] = self.content(body, false);
            let mime = values(&sent, "content-type").next().unwrap_or_default();
            request["postData"]["mimeType"] = mime.into();
        }
        request
    }

    fn response(&self, row: &Row, body: Option<Vec<u8>>) -> Value {
        let received = headers(row, "response");
        let cookies = values(&received, "set-cookie").filter_map(|line| line.split(';').next());
        let size = body.as_ref().map_or(0, Vec::len);
        let mut content = body.map_or(json!({}), |body| self.content(body, row["is_asset"] == 1));
        content["size"] = size.into();
        content["mimeType"] = row["mime"].as_str().unwrap_or_default().into();
        json!({
            "status": row["status"].as_u64().unwrap_or(0),
            "statusText": "",
            "httpVersion": "",
            "cookies": self.cookies(cookies),
            "headers": self.headers(&received),
            "content": content,
            "redirectURL": self.text(values(&received, "location").next().unwrap_or_default()),
            "headersSize": -1,
            "bodySize": -1,
        })
    }

    /// A script names passwords and tokens without holding any, so only known values go from it.
    fn content(&self, body: Vec<u8>, is_asset: bool) -> Value {
        let binary = match String::from_utf8(body) {
            Ok(text) => {
                return match self.mask {
                    Some(mask) if is_asset => json!({"text": mask.values(&text)}),
                    _ => json!({"text": self.text(&text)}),
                };
            }
            Err(binary) => binary.into_bytes(),
        };
        let masked = self.mask.map(|mask| mask.bytes(&binary));
        json!({"text": STANDARD.encode(masked.unwrap_or(binary)), "encoding": "base64"})
    }

    fn frame(&self, mut frame: Row) -> Value {
        let data = self.text(frame["data"].as_str().unwrap_or_default());
        let (opcode, data) = data
            .strip_prefix("base64:")
            .map_or((1, &*data), |binary| (2, binary));
        frame.insert("opcode".into(), opcode.into());
        frame.insert("data".into(), data.into());
        frame.into()
    }

    fn cookies<'a>(&self, cookies: impl Iterator<Item = &'a str>) -> Value {
        cookies
            .filter_map(|cookie| cookie.split_once('='))
            .map(|(name, value)| pair(name, &self.header("cookie", value)))
            .collect()
    }

    fn headers(&self, headers: &Pairs) -> Value {
        let masked = |(name, value): &(String, String)| pair(name, &self.header(name, value));
        headers.iter().map(masked).collect()
    }

    fn header(&self, name: &str, value: &str) -> String {
        self.mask
            .map_or_else(|| value.into(), |mask| mask.header(name, value))
    }

    fn text(&self, text: &str) -> String {
        self.mask
            .map_or_else(|| text.into(), |mask| mask.all(text.into()))
    }
}
