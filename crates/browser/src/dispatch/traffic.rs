//! Operations on what has been captured.

use std::time::{Duration, Instant};

use serde_json::Value;

use super::{Visit, seconds};
use crate::answer::{Answer, Error, Result};
use crate::api::{Operation, RequestId};
use crate::capture::har;
use crate::capture::queries::{self, Filter, table};

/// A response turns into a stream with time, and with no event.
const IDLE_CHECK: Duration = Duration::from_millis(20);

impl Visit {
    pub(super) async fn read_traffic(&self, operation: Operation) -> Result<Answer> {
        use Operation::*;
        match operation {
            Network {
                target,
                sql: Some(query),
                url: None,
                method: None,
                status: None,
                r#type: None,
                ..
            } => {
                let name = self.stored(&target).await?;
                self.sql(&query, Some(&name)).await
            }
            Network { sql: Some(_), .. } => Err(Error::Failed(
                "`sql` replaces the other filters. Put them in its WHERE.".into(),
            )),
            Network {
                target,
                url,
                method,
                status,
                r#type: kind,
                include_assets,
                since,
                header,
                limit,
                ..
            } => {
                let filter = Filter {
                    url,
                    method,
                    status,
                    kind,
                    since,
                    include_assets,
                    header,
                    limit,
                };
                let name = self.stored(&target).await?;
                queries::network(&self.shared.lock().store, &name, filter, self.for_code)
            }
            Sql { query } => self.sql(&query, None).await,
            Request { request_id, .. } => queries::request(&self.shared.lock().store, &request_id),
            Body { request_id, .. } => self.body(&request_id).await,
            Console {
                target,
                level,
                source,
            } => {
                let name = self.stored(&target).await?;
                let mask = self.mask_for_caller().await;
                let store = &self.shared.lock().store;
                queries::console(store, &name, level, source, mask.as_deref())
            }
            Har { target, reveal } => self.har(&self.stored(&target).await?, reveal).await,
            Mask { text } => Ok(Answer::new("", self.mask().await.result(&text).into())),
            Credentials {} => Ok(Answer::new("", self.mask().await.spellings().collect())),
            Idle {
                target,
                timeout,
                quiet,
            } => self.idle(&target, seconds(timeout), seconds(quiet)).await,
            Clear { target } => self.clear(target).await,
            _ => Err(Error::Failed(
                "A bug in repld: nothing carries out this operation.".into(),
            )),
        }
    }

    async fn sql(&self, query: &str, target: Option<&str>) -> Result<Answer> {
        let mask = self.mask_for_caller().await;
        let rows = self.shared.lock().store.ask(query, target, mask.as_ref());
        Ok(table(rows?, mask.as_deref()))
    }

    /// Gives the milliseconds that it waited, also at the timeout.
    async fn idle(&self, target: &str, timeout: Duration, quiet: Duration) -> Result<Answer> {
        let page = self.whole_page(target).await?;
        let started = Instant::now();
        while started.elapsed() < timeout {
            let (id, active) = page.tab(|tab| (tab.id.clone(), tab.last_activity))?;
            let is_waiting = self.shared.lock().capture.is_waiting(&id, 0);
            if !is_waiting && active.max(started).elapsed() >= quiet {
                break;
            }
            tokio::time::sleep(IDLE_CHECK).await;
        }
        Ok(Answer::new(
            "",
            (started.elapsed().as_millis() as u64).into(),
        ))
    }

    async fn clear(&self, target: Option<String>) -> Result<Answer> {
        let name = match target {
            Some(target) => Some(self.stored(&target).await?),
            None => None,
        };
        self.shared.lock().store.clear(name.as_deref())?;
        Ok(Answer::new("Cleared.", Value::Null))
    }

    async fn body(&self, id: &RequestId) -> Result<Answer> {
        let row = queries::row(&self.shared.lock().store, id)?;
        let hop = id.number().unwrap_or_default();
        let body = if row["type"] == "WebSocket" {
            Some(queries::frames(&self.shared.lock().store, hop)?)
        } else {
            self.shared.body(hop).await?
        };
        let lacks_start = self.shared.lock().store.lacks_start(hop)?;
        queries::body(&row, body, lacks_start)
    }

    async fn har(&self, target: &str, reveal: bool) -> Result<Answer> {
        let mask = self.mask().await;
        let writer = har::Writer {
            mask: (!reveal).then_some(&mask),
        };
        let query = "select * from hop where target = ? order by id";
        let rows = self.shared.lock().store.rows(query, [target])?;
        let mut entries = Vec::new();
        for row in rows {
            let hop = row["id"].as_i64().unwrap_or_default();
            let body = self.shared.body(hop).await?;
            entries.push(writer.entry(&self.shared.lock().store, row, body)?);
        }
        Ok(Answer::new("", har::document(entries).into()))
    }
}
