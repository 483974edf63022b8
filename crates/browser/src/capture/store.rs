//! Captured traffic, in a temporary SQLite database that has no name and so is no one else's to
//! open.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rusqlite::hooks::{AuthContext, Authorization};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OptionalExtension, Params, params};
use serde_json::{Map, Value};

use super::credentials::Mask;
use super::views;
use crate::answer::{Error, Result};

const MAX_ROWS: i64 = 50_000;
const MAX_BYTES: i64 = 256 << 20;
/// The size is looked at after this much has been written.
const CHECK_EVERY: usize = 1 << 20;
const SQL_TIME: Duration = Duration::from_secs(2);
/// Masking is our work, so this much of it does not count against a query.
const MASKING_TIME: Duration = Duration::from_secs(20);
const SQL_BYTES: usize = 64 << 20;

const SCHEMA: &str = "
    pragma journal_mode = off;
    create table hop(id integer primary key, target, url, method, status, type, is_asset, mime,
        size, started, time_ms, error, lacks_start);
    create table detail(id integer primary key, request_headers, response_headers, post_data,
        page_headers, lacks_upload as (coalesce(octet_length(post_data), 0) < cast(coalesce(
            request_headers ->> 'Content-Length', request_headers ->> 'content-length', 0
        ) as integer)));
    create table chunk(hop integer, place integer, data, primary key (hop, place));
    create table message(id integer primary key, hop integer, time, direction, data);
    create index message_of_hop on message(hop);
    create table log(id integer primary key, target, time, level, source, text, url, line);
    create table scope(target);
";

pub type Row = Map<String, Value>;

pub struct Store {
    database: Connection,
    unchecked_bytes: usize,
    /// Requests up to this id have been dropped for room.
    dropped_up_to: i64,
    /// Why something could not be stored, if that has happened since all was cleared.
    failure: Option<String>,
}

impl Store {
    pub fn open() -> Result<Self> {
        let database = Connection::open("")?;
        database.execute_batch(SCHEMA)?;
        views::show_through(&database, None)?;
        database.execute_batch(views::SCHEMA)?;
        database.set_limit(
            rusqlite::limits::Limit::SQLITE_LIMIT_LENGTH,
            SQL_BYTES as i32,
        )?;
        Ok(Self {
            database,
            unchecked_bytes: 0,
            dropped_up_to: 0,
            failure: None,
        })
    }

    /// `bytes` is about how much it adds. Capture goes on when the disk is full.
    pub fn write(&mut self, statement: &str, values: impl Params, bytes: usize) {
        let mut result = self
            .database
            .prepare_cached(statement)
            .and_then(|mut statement| statement.execute(values))
            .map(drop);
        self.unchecked_bytes += bytes + 500;
        if self.unchecked_bytes > CHECK_EVERY {
            self.unchecked_bytes = 0;
            result = result.and(self.make_room());
        }
        if let Err(error) = result
            && self.failure.replace(error.to_string()).is_none()
        {
            tracing::warn!(%error, "cannot store captured traffic");
        }
    }

    /// A sentence for each way in which traffic is missing.
    pub fn gaps(&self) -> Vec<String> {
        let mut gaps = Vec::new();
        if self.dropped_up_to > 0 {
            let last = self.dropped_up_to;
            gaps.push(format!("Requests up to r{last} were dropped for room."));
        }
        if let Some(failure) = &self.failure {
            gaps.push(format!("Some traffic could not be stored: {failure}."));
        }
        gaps
    }

    pub fn replace_body(&mut self, hop: i64, body: &[u8]) {
        self.write("delete from chunk where hop = ?", [hop], 0);
        let insert = "insert into chunk select id, 0, ? from hop where id = ?";
        self.write(insert, params![body, hop], body.len());
        let update = "update hop set size = ?, lacks_start = false where id = ?";
        self.write(update, [body.len() as i64, hop], 0);
    }

    /// It is kept as text if it is UTF-8, and else as a blob.
    pub fn set_post_data(&mut self, hop: i64, data: &[u8]) {
        let value = match str::from_utf8(data) {
            Ok(_) => ValueRef::Text(data),
            Err(_) => ValueRef::Blob(data),
        };
        let update = "update detail set post_data = ? where id = ?";
        self.write(update, params![value, hop], data.len());
    }

    pub fn post_data(&self, hop: i64) -> Result<Option<Vec<u8>>> {
        let query = "select cast(post_data as blob) from detail where id = ?";
        let data = self.database.query_row(query, [hop], |row| row.get(0));
        Ok(data.optional()?.flatten())
    }

    pub fn lacks_start(&self, hop: i64) -> Result<bool> {
        let rows = self.rows("select 1 from hop where id = ? and lacks_start", [hop])?;
        Ok(!rows.is_empty())
    }

    pub fn number(&self, query: &str) -> rusqlite::Result<i64> {
        self.database
            .prepare_cached(query)?
            .query_row([], |row| row.get::<_, Option<i64>>(0))
            .map(Option::unwrap_or_default)
    }

    fn make_room(&mut self) -> rusqlite::Result<()> {
        let mut keep = MAX_ROWS;
        loop {
            let newest = self.number("select max(id) from hop")?;
            if self
                .database
                .execute("delete from hop where id <= ?", [newest - keep])?
                > 0
            {
                self.dropped_up_to = newest - keep;
            }
            for (table, column) in [("detail", "id"), ("chunk", "hop"), ("message", "hop")] {
                self.database.execute(
                    &format!("delete from {table} where {column} <= ?"),
                    [self.dropped_up_to],
                )?;
            }
            for table in ["message", "log"] {
                self.database.execute(
                    &format!("delete from {table} where id <= (select max(id) from {table}) - ?"),
                    [keep * 2],
                )?;
            }
            let used = self.number(
                "select (page_count - freelist_count) * page_size
                from pragma_page_count, pragma_freelist_count, pragma_page_size",
            )?;
            if used <= MAX_BYTES || keep == 0 {
                return Ok(());
            }
            keep = keep * 9 / 10;
        }
    }

    pub fn clear(&mut self, target: Option<&str>) -> Result<()> {
        if target.is_none() {
            self.failure = None;
        }
        for (table, column) in [
            ("detail", "id"),
            ("chunk", "hop"),
            ("message", "hop"),
            ("hop", "id"),
        ] {
            self.database.execute(
                &format!(
                    "delete from {table} where {column} in (select id from hop where target = \
                     coalesce(?, target))"
                ),
                [target],
            )?;
        }
        self.database.execute(
            "delete from log where target = coalesce(?, target)",
            [target],
        )?;
        Ok(())
    }

    pub fn rows(&self, query: &str, values: impl Params) -> Result<Vec<Row>> {
        read(&mut *self.database.prepare_cached(query)?, values)
    }

    pub fn body(&self, hop: i64) -> Result<Option<Vec<u8>>> {
        let mut query = self
            .database
            .prepare_cached("select data from chunk where hop = ? order by place")?;
        let chunks = query
            .query_map([hop], |row| row.get(0))?
            .collect::<rusqlite::Result<Vec<Vec<u8>>>>()?;
        Ok((!chunks.is_empty()).then(|| chunks.concat()))
    }

    /// Someone else's query: it can only read, and only for a while. The views show just `target`,
    /// if there is one.
    pub fn ask(
        &mut self,
        query: &str,
        target: Option<&str>,
        mask: Option<&Arc<Mask>>,
    ) -> Result<Vec<Row>> {
        let masking = views::show_through(&self.database, mask)?;
        self.database.execute("delete from scope", [])?;
        self.database
            .execute("insert into scope values (?)", params![target])?;
        let started = Instant::now();
        let is_late = move || started.elapsed() > SQL_TIME + MASKING_TIME.min(*masking.lock());
        self.database
            .progress_handler(1000, Some(is_late.clone()))?;
        self.database.authorizer(Some(views::authorize))?;
        let rows = self
            .database
            .prepare(query)
            .map_err(Error::from)
            .and_then(|mut statement| {
                if !statement.readonly() {
                    return Err(Error::Failed("SQL: not authorized".into()));
                }
                read(&mut statement, [])
            });
        self.database
            .authorizer(None::<fn(AuthContext<'_>) -> Authorization>)?;
        self.database.progress_handler(0, None::<fn() -> bool>)?;
        rows.map_err(|error| {
            Error::Failed(if is_late() {
                format!("The query ran for over {SQL_TIME:?}, and was stopped.")
            } else {
                format!("{error}. Only SELECT works, on the views requests, messages and console.")
            })
        })
    }
}

fn read(statement: &mut rusqlite::Statement<'_>, values: impl Params) -> Result<Vec<Row>> {
    // A row is a map, so a column that repeats a name gets a number, as in SQLite's own views.
    let mut names: Vec<String> = Vec::new();
    for name in statement.column_names() {
        let mut choices =
            std::iter::once(name.to_owned()).chain((1..).map(|number| format!("{name}:{number}")));
        names.extend(choices.find(|choice| !names.contains(choice)));
    }
    let mut found = statement.query(values)?;
    let mut rows = Vec::new();
    let mut bytes = 0;
    while let Some(row) = found.next()? {
        let mut fields = Row::new();
        for (index, name) in names.iter().enumerate() {
            let value = match row.get_ref(index)? {
                ValueRef::Null => Value::Null,
                ValueRef::Integer(number) => number.into(),
                ValueRef::Real(number) => number.into(),
                ValueRef::Text(text) | ValueRef::Blob(text) => String::from_utf8_lossy(text).into(),
            };
            bytes += 32 + value.as_str().map_or(0, str::len);
            fields.insert(name.clone(), value);
        }
        if bytes > SQL_BYTES {
            return Err(Error::Failed(
                "The result is over 64 MiB; ask for fewer rows or columns".into(),
            ));
        }
        rows.push(fields);
    }
    Ok(rows)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_body_is_found_by_its_key() {
        let plan = super::Store::open()
            .unwrap()
            .rows("explain query plan select body from requests", [])
            .unwrap();
        assert!(
            plan.iter()
                .any(|step| step["detail"].as_str().unwrap().starts_with("SEARCH chunk")),
            "{plan:?}"
        );
    }
}
