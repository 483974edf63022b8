//! Operations on what has been captured.

use serde_json::Value;

use super::Visit;
use crate::answer::{Answer, Error, Result};
use crate::api::{Operation, RequestId};
use crate::capture::har;
use crate::capture::queries::{self, Filter, table};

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
                self.shared.lock().store.ask(&query, Some(&name)).map(table)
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
            Sql { query } => self.shared.lock().store.ask(&query, None).map(table),
            Request { request_id, .. } => {
                queries::row(&self.shared.lock().store, &request_id).map(queries::request)
            }
            Body { request_id, .. } => self.body(&request_id).await,
            Console {
                target,
                level,
                source,
            } => {
                let name = self.stored(&target).await?;
                queries::console(&self.shared.lock().store, &name, level, source)
            }
            Har { target } => self.har(&self.stored(&target).await?).await,
            Clear { target } => self.clear(target).await,
            _ => Err(Error::Failed(
                "A bug in repld: nothing carries out this operation.".into(),
            )),
        }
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

    async fn har(&self, target: &str) -> Result<Answer> {
        let query = "select * from hop where target = ? order by id";
        let rows = self.shared.lock().store.rows(query, [target])?;
        let mut entries = Vec::new();
        for row in rows {
            let hop = row["id"].as_i64().unwrap_or_default();
            let body = self.shared.body(hop).await?;
            entries.push(har::entry(&self.shared.lock().store, row, body)?);
        }
        Ok(Answer::new("", har::document(entries).into()))
    }
}
