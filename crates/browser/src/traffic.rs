//! Answers questions about captured traffic.

use std::fmt::Write;
use std::time::Duration;

use base64::Engine;
use rusqlite::params;
use serde_json::{Value, json};

use crate::api::RequestId;
use crate::capture::{copy_body_after, stream_after};
use crate::dispatch::Visit;
use crate::store::{Row, Store};
use crate::{Answer, Error, Result, charset, shorten};

const LISTED: usize = 40;
pub const LACKS_START: &str = "The start of this body is missing: it came before Chrome could be asked for it, or was dropped for room. An EventSource's events are also in the SQL view `messages`.";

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

pub fn table(rows: Vec<Row>) -> Answer {
    let mut text = rows.first().map_or("(no rows)".into(), |row| {
        row.keys().cloned().collect::<Vec<_>>().join("\t")
    });
    for row in &rows {
        text += &format!(
            "\n{}",
            row.values().map(plain).collect::<Vec<_>>().join("\t")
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

impl Visit {
    pub fn network(&self, target: &str, filter: Filter) -> Result<Answer> {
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
        let condition = "target = ?1 and (?2 is null or url glob ?2) and (?3 is null or method = upper(?3)) and (?4 is null or status = ?4)
            and (?5 is null or type like ?5) and (?6 is null or started >= ?6) and (?7 or ?5 is not null or not is_asset)";
        let store = &self.shared.state.lock().store;
        if self.for_code {
            let query = format!(
                "select * from hop join detail using (id) where {condition}
                and (?8 is null or instr(lower(request_headers), lower(json_quote(?8)) || ':'))
                order by id desc limit coalesce(?9, -1)"
            );
            let rows = store.rows(
                &query,
                &*[values, params![filter.header, filter.limit]].concat(),
            )?;
            return Ok(Answer {
                data: json!(rows),
                ..Answer::default()
            });
        }
        let rows = store.rows(&format!("select id, method, url, status, error, type, size from hop where {condition} order by id desc limit {LISTED}"), values)?;
        let mut lines: Vec<String> = rows.iter().map(request_line).collect();
        if rows.len() == LISTED {
            let count = store.rows(
                &format!("select count(*) - {LISTED} as more from hop where {condition}"),
                values,
            )?;
            lines.extend(
                Some(field(&count[0], "more"))
                    .filter(|more| more != "0")
                    .map(|more| format!("and {more} older; narrow the filter, or use sql")),
            );
        } else if rows.is_empty() {
            let types = values_in(store, "hop", "type", target)?
                .map(|types| format!(" The types here are {types}."));
            let advice =
                "Capture begins when a tab is attached; reload it to see its earlier ones.";
            lines.push(format!(
                "No captured request matches.{} {advice}",
                types.unwrap_or_default()
            ));
        }
        if store.dropped_up_to > 0 {
            lines.push(format!(
                "Requests up to r{} were dropped for room.",
                store.dropped_up_to
            ));
        }
        Ok(Answer {
            text: lines.join("\n"),
            data: json!({"requests": rows}),
            png: None,
        })
    }

    fn row(&self, id: &RequestId) -> Result<Row> {
        let rows = self.shared.state.lock().store.rows(
            "select * from hop join detail using (id) where id = ?",
            [id.number()],
        )?;
        rows.into_iter().next().ok_or_else(|| {
            Error::Failed(format!(
                "There is no request {}. browser_network lists those that are kept.",
                json!(id)
            ))
        })
    }

    pub fn request(&self, id: &RequestId) -> Result<Answer> {
        let row = self.row(id)?;
        let mut text = format!("{} {}\n", field(&row, "method"), field(&row, "url"));
        for side in ["request", "response"] {
            for (name, value) in headers(&row, side)
                .iter()
                .filter(|(name, _)| !name.starts_with(':'))
            {
                let _ = writeln!(text, "  {name}: {value}");
            }
            if side == "request" {
                text.extend(
                    row["post_data"]
                        .as_str()
                        .map(|data| format!("post data:\n{data}\n")),
                );
                text += &format!(
                    "response {} {}\n",
                    field(&row, "status"),
                    field(&row, "error")
                )
                .replace(" \n", "\n");
            }
        }
        Ok(Answer {
            text,
            data: json!(row),
            png: None,
        })
    }

    pub fn lacks_start(&self, hop: i64) -> Result<bool> {
        Ok(!self
            .shared
            .state
            .lock()
            .store
            .rows("select 1 from hop where id = ? and lacks_start", [hop])?
            .is_empty())
    }

    /// The stored body, after asking Chrome for it if its turn has not come yet.
    pub async fn stored_body(&self, hop: i64) -> Result<Option<Vec<u8>>> {
        let (body, id, link) = {
            let state = self.shared.state.lock();
            (
                state.store.body(hop)?,
                state.capture.chrome_id(hop),
                state.link.clone(),
            )
        };
        let is_wanted = body.is_none() || self.lacks_start(hop)?;
        let Some((id, link)) = id.zip(link).filter(|_| is_wanted) else {
            return Ok(body);
        };
        if stream_after(
            Duration::ZERO,
            self.shared.clone(),
            link.clone(),
            id.clone(),
        )
        .await
        .is_none()
        {
            copy_body_after(Duration::ZERO, self.shared.clone(), link, id).await;
        }
        self.shared.state.lock().store.body(hop)
    }

    pub async fn body(&self, id: &RequestId) -> Result<Answer> {
        let (row, hop) = (self.row(id)?, id.number().unwrap_or_default());
        let body = if row["type"] == "WebSocket" {
            let frames = self.shared.state.lock().store.rows(
                "select direction, data from message where hop = ? order by id",
                [hop],
            )?;
            frames
                .iter()
                .map(|frame| format!("{}: {}\n", field(frame, "direction"), field(frame, "data")))
                .collect::<String>()
                .into()
        } else {
            let none = || {
                Error::Failed(format!(
                    "There is no body for {}: none has come, it is over 32 MiB, or Chrome did not keep it.",
                    request_line(&row)
                ))
            };
            self.stored_body(hop).await?.ok_or_else(none)?
        };
        let content_type = headers(&row, "response")
            .into_iter()
            .find(|(name, _)| name.eq_ignore_ascii_case("content-type"));
        let mut answer = match charset::decode(body, &content_type.unwrap_or_default().1) {
            Ok(text) => Answer {
                data: json!({"text": text}),
                text: if text.is_empty() {
                    "(empty body)".into()
                } else {
                    text
                },
                png: None,
            },
            Err(binary) => Answer {
                text: format!(
                    "({} bytes of {}; tab.body(id) in Python returns them)",
                    binary.len(),
                    field(&row, "mime")
                ),
                data: json!({"base64": base64::engine::general_purpose::STANDARD.encode(&binary)}),
                png: None,
            },
        };
        if self.lacks_start(hop)? {
            answer.text = format!("[{LACKS_START}]\n{}", answer.text);
            answer.data["warning"] = LACKS_START.into();
        }
        Ok(answer)
    }

    pub fn console(
        &self,
        target: &str,
        level: Option<String>,
        source: Option<String>,
    ) -> Result<Answer> {
        let query = "select time, level, source, text, url, line from log
            where target = ?1 and (?2 is null or level like ?2 || '%') and (?3 is null or source = ?3) order by id desc";
        let store = &self.shared.state.lock().store;
        let rows = store.rows(query, params![target, level, source])?;
        if rows.is_empty() {
            let known = values_in(store, "log", "level", target)?
                .zip(values_in(store, "log", "source", target)?);
            let known = known.map(|(levels, sources)| {
                format!(" The levels here are {levels}; the sources, {sources}.")
            });
            let text = format!("No console message matches.{}", known.unwrap_or_default());
            return Ok(Answer {
                text,
                data: json!([]),
                png: None,
            });
        }
        let line = |row: &Row| {
            let place =
                format!(" ({}:{})", field(row, "url"), field(row, "line")).replace(":)", ")");
            format!(
                "{} {}: {}{}\n",
                field(row, "level"),
                field(row, "source"),
                field(row, "text"),
                if row["url"] == "" { "" } else { &place }
            )
        };
        Ok(Answer {
            text: rows.iter().map(line).collect(),
            data: json!(rows),
            png: None,
        })
    }
}
