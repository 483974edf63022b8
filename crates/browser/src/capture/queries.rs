//! Answers questions about captured traffic.

use base64::Engine;
use rusqlite::params;
use serde_json::{Value, json};

use super::credentials::Mask;
use super::store::{Row, Store};
use super::{charset, console};
use crate::answer::{Answer, Error, Result};
use crate::api::RequestId;
use crate::util::shorten;

const LISTED: usize = 40;
pub const LACKS_START: &str = "The start of this body is missing: it came before Chrome could be \
    asked for it, or was dropped for room. An EventSource's events are also in the SQL view \
    `messages`.";
pub const LACKS_UPLOAD: &str =
    "More was sent than this has: Chrome leaves out the contents of uploaded files.";

/// All of a request. A body that is not text comes in hexadecimal too, as a row holds only text.
const WHOLE: &str =
    "select *, iif(typeof(post_data) = 'blob', hex(post_data), null) as post_data_hex
    from hop join detail using (id)";

pub struct Filter {
    pub url: Option<String>,
    pub method: Option<String>,
    pub status: Option<u16>,
    pub kind: Option<String>,
    pub since: Option<f64>,
    pub include_assets: bool,
    /// These two are for code alone.
    pub header: Option<String>,
    pub limit: Option<u32>,
}

fn field(row: &Row, name: &str) -> String {
    row.get(name).map_or(String::new(), plain)
}

fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        value => value.to_string().trim_end_matches(".0").into(),
    }
}

pub fn request_line(row: &Row) -> String {
    let outcome = [field(row, "status"), field(row, "error")].join(" ");
    let outcome = Some(outcome.trim())
        .filter(|outcome| !outcome.is_empty())
        .unwrap_or("pending");
    let size = row
        .get("size")
        .and_then(Value::as_u64)
        .map(|size| format!(" {size}B"))
        .unwrap_or_default();
    format!(
        "r{} {} {} -> {outcome} {}{size}",
        field(row, "id"),
        field(row, "method"),
        shorten(&field(row, "url"), 200),
        field(row, "type")
    )
}

pub fn headers(row: &Row, side: &str) -> Vec<(String, String)> {
    let all: Row =
        serde_json::from_str(&field(row, &format!("{side}_headers"))).unwrap_or_default();
    // Chrome joins repeated headers with newlines.
    all.iter()
        .flat_map(|(name, value)| {
            plain(value)
                .split('\n')
                .map(|value| (name.clone(), value.to_owned()))
                .collect::<Vec<_>>()
        })
        .collect()
}

pub fn table(rows: Vec<Row>, mask: Option<&Mask>) -> Answer {
    let cell = |value: &Value| match (value, mask) {
        (Value::String(text), Some(mask)) => mask.result(text),
        _ => plain(value),
    };
    let mut text = rows.first().map_or("(no rows)".into(), |row| {
        row.keys().cloned().collect::<Vec<_>>().join("\t")
    });
    for row in &rows {
        text += &format!(
            "\n{}",
            row.values().map(cell).collect::<Vec<_>>().join("\t")
        );
    }
    Answer {
        text,
        data: json!(rows),
        png: None,
    }
}

/// What a filter that found nothing could have asked for.
fn values_in(store: &Store, table: &str, column: &str, target: &str) -> Result<Option<String>> {
    let rows = store.rows(
        &format!("select group_concat(distinct {column}) as found from {table} where target = ?"),
        [target],
    )?;
    Ok(rows[0]["found"]
        .as_str()
        .map(|found| found.replace(',', ", ")))
}

/// The parameters are the tab's name, then the fields of a [`Filter`].
const FILTERED: &str = "target = ?1 and (?2 is null or url glob ?2)
    and (?3 is null or method = upper(?3)) and (?4 is null or status = ?4)
    and (?5 is null or type like ?5) and (?6 is null or started >= ?6)
    and (?7 or ?5 is not null or not is_asset)";

pub fn network(store: &Store, target: &str, filter: Filter, for_code: bool) -> Result<Answer> {
    let url = filter
        .url
        .map(|url| format!("*{}*", url.replace('[', "[[]").replace('?', "[?]")));
    let values = params![
        target,
        url,
        filter.method,
        filter.status,
        filter.kind,
        filter.since,
        filter.include_assets
    ];
    if for_code {
        let query = format!(
            "{WHOLE} where {FILTERED}
            and (?8 is null or instr(lower(request_headers), lower(json_quote(?8)) || ':'))
            order by id desc limit coalesce(?9, -1)"
        );
        let values = [values, params![filter.header, filter.limit]].concat();
        return Ok(Answer::new("", json!(store.rows(&query, &*values)?)));
    }
    let query = format!(
        "select id, method, url, status, error, type, size from hop where {FILTERED}
        order by id desc limit {LISTED}"
    );
    let rows = store.rows(&query, values)?;
    let mut lines: Vec<String> = rows.iter().map(request_line).collect();
    if rows.len() == LISTED {
        let query = format!("select count(*) - {LISTED} as more from hop where {FILTERED}");
        let more = field(&store.rows(&query, values)?[0], "more");
        if more != "0" {
            lines.push(format!("and {more} older; narrow the filter, or use sql"));
        }
    } else if rows.is_empty() {
        let types = values_in(store, "hop", "type", target)?
            .map(|types| format!(" The types here are {types}."))
            .unwrap_or_default();
        let advice = "Capture begins when a tab is attached; reload it to see its earlier ones.";
        lines.push(format!("No captured request matches.{types} {advice}"));
    }
    lines.extend(store.gaps());
    Ok(Answer::new(lines.join("\n"), json!({"requests": rows})))
}

pub fn row(store: &Store, id: &RequestId) -> Result<Row> {
    let query = format!("{WHOLE} where id = ?");
    store.rows(&query, [id.number()])?.pop().ok_or_else(|| {
        Error::Failed(format!(
            "There is no request {}. browser_network lists those that are kept.",
            json!(id)
        ))
    })
}

/// With `\xNN` for each byte that is not text.
fn escaped(data: &[u8]) -> String {
    let mut text = String::new();
    for chunk in data.utf8_chunks() {
        for character in chunk.valid().chars() {
            if character.is_ascii_control() && !character.is_whitespace() {
                text += &format!("\\x{:02x}", u32::from(character));
            } else {
                text.push(character);
            }
        }
        text += &chunk.invalid().escape_ascii().to_string();
    }
    text
}

pub fn request(store: &Store, id: &RequestId) -> Result<Answer> {
    let row = row(store, id)?;
    let header_lines = |side| {
        let mut lines = String::new();
        for (name, value) in headers(&row, side) {
            if !name.starts_with(':') {
                lines += &format!("  {name}: {value}\n");
            }
        }
        lines
    };
    let mut text = format!("{} {}\n", field(&row, "method"), field(&row, "url"));
    text += &header_lines("request");
    if let Some(data) = store.post_data(id.number().unwrap_or_default())? {
        text += &format!("post data:\n{}\n", escaped(&data));
    }
    if row["lacks_upload"] == 1 {
        text += &format!("[{LACKS_UPLOAD}]\n");
    }
    let outcome = format!(
        "response {} {}\n",
        field(&row, "status"),
        field(&row, "error")
    );
    text += &outcome.replace(" \n", "\n");
    text += &header_lines("response");
    Ok(Answer::new(text, json!(row)))
}

/// A WebSocket's frames, which stand for its body.
pub fn frames(store: &Store, hop: i64) -> Result<Vec<u8>> {
    let query = "select direction, data from message where hop = ? order by id";
    let line = |frame: &Row| format!("{}: {}\n", field(frame, "direction"), field(frame, "data"));
    let text: String = store.rows(query, [hop])?.iter().map(line).collect();
    Ok(text.into())
}

pub fn body(row: &Row, body: Option<Vec<u8>>, lacks_start: bool) -> Result<Answer> {
    let Some(body) = body else {
        // The request's line has its error.
        let guess = match row["error"] {
            Value::Null => ": none has come, it is over 32 MiB, or Chrome did not keep it",
            _ => "",
        };
        return Err(Error::Failed(format!(
            "There is no body for {}{guess}.",
            request_line(row)
        )));
    };
    let content_type = headers(row, "response")
        .into_iter()
        .find(|(name, _)| name.eq_ignore_ascii_case("content-type"));
    let mut answer = match charset::decode(body, &content_type.unwrap_or_default().1) {
        Ok(text) if text.is_empty() => Answer::new("(empty body)", json!({"text": ""})),
        Ok(text) => {
            let data = json!({"text": text});
            Answer::new(text, data)
        }
        Err(binary) => Answer::new(
            format!(
                "({} bytes of {}; tab.body(id) in Python returns them)",
                binary.len(),
                field(row, "mime")
            ),
            json!({"base64": base64::engine::general_purpose::STANDARD.encode(&binary)}),
        ),
    };
    if lacks_start {
        answer.text = format!("[{LACKS_START}]\n{}", answer.text);
        answer.data["warning"] = LACKS_START.into();
    }
    Ok(answer)
}

pub fn console(
    store: &Store,
    target: &str,
    level: Option<String>,
    source: Option<String>,
    mask: Option<&Mask>,
) -> Result<Answer> {
    let query = "select time, level, source, text, url, line from log
        where target = ?1 and (?2 is null or level like ?2 || '%') and (?3 is null or source = ?3)
        order by id desc";
    let mut rows = store.rows(query, params![target, level, source])?;
    for row in &mut rows {
        row["text"] = console::shown(&field(row, "text"), mask).into();
    }
    if rows.is_empty() {
        let mut text = "No console message matches.".to_owned();
        if let Some(levels) = values_in(store, "log", "level", target)?
            && let Some(sources) = values_in(store, "log", "source", target)?
        {
            text += &format!(" The levels here are {levels}; the sources, {sources}.");
        }
        return Ok(Answer::new(text, json!([])));
    }
    let line = |row: &Row| {
        let place = format!(" ({}:{})", field(row, "url"), field(row, "line")).replace(":)", ")");
        format!(
            "{} {}: {}{}\n",
            field(row, "level"),
            field(row, "source"),
            field(row, "text"),
            if row["url"] == "" { "" } else { &place }
        )
    };
    Ok(Answer::new(
        rows.iter().map(line).collect::<String>(),
        json!(rows),
    ))
}
