//! The views that other people's SQL reads. They mask credentials before a query can cut or encode
//! them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rusqlite::Connection;
use rusqlite::functions::FunctionFlags;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::types::{Value, ValueRef};

use super::console;
use super::credentials::Mask;
use super::store::Row;

pub const SCHEMA: &str = "
    create view requests as
        select 'r' || id as request_id, target, method, shown_text(url) as url, status, type,
            is_asset, mime, size, started, time_ms, error,
            shown_headers(request_headers) as request_headers,
            shown_headers(response_headers) as response_headers,
            shown_text(post_data) as post_data, lacks_upload,
            lacks_start is true as lacks_start,
            shown_body((select group_concat(cast(data as text), '')
                from (select data from chunk where hop = hop.id order by place))) as body,
            shown_headers(page_headers) as page_headers
        from hop join detail using (id)
        where target = coalesce((select target from scope), target);
    create view messages as
        select 'r' || hop as request_id, shown_text(url) as url, time, direction,
            shown_body(data) as data
        from message join hop on hop.id = message.hop
        where target = coalesce((select target from scope), target);
    create view console as
        select target, time, level, source, shown_body(shown_message(text)) as text,
            shown_text(url) as url, line
        from log
        where target = coalesce((select target from scope), target);
";
/// The tables behind the views.
const UNMASKED: [&str; 5] = ["hop", "detail", "chunk", "message", "log"];

/// Without a mask, the views show the real values. Returns the running total of the time that
/// masking takes.
pub fn show_through(
    database: &Connection,
    mask: Option<&Arc<Mask>>,
) -> rusqlite::Result<Arc<Mutex<Duration>>> {
    let total = Arc::new(Mutex::new(Duration::ZERO));
    type Hide = fn(&Mask, &str) -> String;
    let functions: [(&str, Hide); 3] = [
        ("shown_text", |mask, text| mask.all(text.into())),
        ("shown_body", Mask::body),
        ("shown_headers", mask_headers),
    ];
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC;
    for (name, hide) in functions {
        let (mask, total) = (mask.cloned(), total.clone());
        database.create_scalar_function(name, 1, flags, move |call| {
            let (ValueRef::Text(bytes) | ValueRef::Blob(bytes)) = call.get_raw(0) else {
                return Ok(Value::Null);
            };
            let started = Instant::now();
            let shown = match (str::from_utf8(bytes), &mask) {
                (Ok(text), Some(mask)) => Value::Text(hide(mask, text)),
                (Ok(text), None) => Value::Text(text.into()),
                (Err(_), Some(mask)) => Value::Blob(mask.bytes(bytes)),
                (Err(_), None) => Value::Blob(bytes.into()),
            };
            *total.lock() += started.elapsed();
            Ok(shown)
        })?;
    }
    let mask = mask.cloned();
    database.create_scalar_function("shown_message", 1, flags, move |call| {
        Ok(console::shown(&call.get::<String>(0)?, mask.as_deref()))
    })?;
    Ok(total)
}

fn mask_headers(mask: &Mask, headers: &str) -> String {
    let mut headers: Row = serde_json::from_str(headers).unwrap_or_default();
    for (name, value) in &mut headers {
        *value = mask.header(name, value.as_str().unwrap_or_default()).into();
    }
    serde_json::Value::from(headers).to_string()
}

/// Allows reading, and only through the views.
pub fn authorize(context: AuthContext<'_>) -> Authorization {
    match context.action {
        AuthAction::Read {
            table_name,
            column_name,
        } if UNMASKED.contains(&table_name) && !column_name.is_empty() => match context.accessor {
            Some("requests" | "messages" | "console") => Authorization::Allow,
            _ => Authorization::Deny,
        },
        AuthAction::Select
        | AuthAction::Read { .. }
        | AuthAction::Function { .. }
        | AuthAction::Recursive => Authorization::Allow,
        _ => Authorization::Deny,
    }
}
