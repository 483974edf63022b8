//! The captured requests that a gist's client is written from.

use anyhow::{Result, bail};
use repld_browser::api::Operation;
use repld_engine::api::{Data, Hint, Request};
use repld_gists::traffic::Sample;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::shell::Shell;
use crate::daemon::Connection;

const MAX_SAMPLES: usize = 2000;
/// Bodies are fetched this many at a time.
const BATCH: usize = 50;
const API_CALLS: &str = "select request_id, target, url from requests \
                         where type in ('XHR', 'Fetch') and method != 'OPTIONS' and status < 400 \
                         order by started desc";

#[derive(Deserialize)]
struct Tab {
    target_id: String,
    url: String,
}

#[derive(Deserialize)]
struct Call {
    request_id: String,
    target: String,
    url: String,
}

impl Shell {
    /// The origin of the tab, and the API calls whose URL matches, or else those of a tab whose
    /// URL does.
    pub async fn samples(&self, glob: &str) -> Result<(String, Vec<Sample>)> {
        let nothing = format!(
            "no captured API request matches {glob:?}. Attach the tab with \
             `repld browser attach`, use the site, and try again"
        );
        let Some((connection, _pushes)) = self.connect_if_running().await? else {
            bail!(nothing);
        };
        let tabs: Vec<Tab> = rows(&connection, Operation::Tabs {}).await?;
        let calls: Vec<Call> = rows(
            &connection,
            Operation::Sql {
                query: API_CALLS.into(),
            },
        )
        .await?;
        let page_of = |call: &Call| {
            tabs.iter()
                .find(|tab| tab.target_id == call.target)
                .map(|tab| &tab.url)
        };
        let matches = |url: &String| repld_browser::matches(glob, url);

        let mut chosen: Vec<&Call> = calls.iter().filter(|call| matches(&call.url)).collect();
        if chosen.is_empty() {
            chosen.extend(
                calls
                    .iter()
                    .filter(|call| page_of(call).is_some_and(matches)),
            );
        }
        chosen.truncate(MAX_SAMPLES);
        let Some(latest) = chosen.first() else {
            bail!(nothing);
        };
        let origin = repld_browser::origin(page_of(latest).unwrap_or(&latest.url));

        let mut samples = Vec::new();
        for batch in chosen.chunks(BATCH) {
            let ids: Vec<String> = batch
                .iter()
                .map(|call| format!("'{}'", call.request_id))
                .collect();
            let query = format!(
                "select method, url, request_headers, post_data, substr(body, 1, 500000) as body \
                 from requests where request_id in ({})",
                ids.join(",")
            );
            samples.extend(rows(&connection, Operation::Sql { query }).await?);
        }
        Ok((origin, samples))
    }
}

async fn rows<T: DeserializeOwned>(
    connection: &Connection,
    operation: Operation,
) -> Result<Vec<T>> {
    let reply = connection
        .ask(Request::BrowserData(Box::new(operation)))
        .await?;
    match reply.data {
        Some(Data::Json(rows)) => Ok(serde_json::from_value(rows)?),
        _ => bail!(reply.notes.spell(Hint::as_command).join(" ")),
    }
}
