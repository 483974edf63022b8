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
/// Of the site's other requests, this many are searched for names.
const MAX_CONTEXT: usize = 200;
/// Bodies are fetched this many at a time.
const BATCH: usize = 25;
const CALLS: &str = "select request_id, target, url, type from requests \
    where type in ('XHR', 'Fetch', 'Document') and method != 'OPTIONS' and status < 400 \
    order by started desc";
const SAMPLE: &str = "select method, url, status, type as kind, page_headers, \
    response_headers, post_data, substr(body, 1, 2000000) as body from requests";

pub struct Traffic {
    /// The origin of the tab.
    pub site: String,
    pub samples: Vec<Sample>,
    /// Other requests to that site.
    pub context: Vec<Sample>,
}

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
    r#type: String,
}

impl Shell {
    /// The requests whose URL matches, or else those of a tab whose URL does.
    pub async fn traffic(&self, glob: &str) -> Result<Traffic> {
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
                query: CALLS.into(),
            },
        )
        .await?;
        let page_of = |call: &Call| {
            tabs.iter()
                .find(|tab| tab.target_id == call.target)
                .map(|tab| &tab.url)
        };
        let matches = |url: &String| repld_browser::matches(glob, url);

        let is_call = |call: &Call| call.r#type != "Document";
        let goes_by_url = calls.iter().any(|call| is_call(call) && matches(&call.url));
        let (mut chosen, mut others): (Vec<&Call>, _) = calls.iter().partition(|call| {
            matches(&call.url) || (!goes_by_url && page_of(call).is_some_and(matches))
        });
        chosen.truncate(MAX_SAMPLES);
        let Some(latest) = chosen.first() else {
            bail!(nothing);
        };
        let site = repld_browser::origin(page_of(latest).unwrap_or(&latest.url));
        others.retain(|call| repld_browser::origin(&call.url) == site);
        others.truncate(MAX_CONTEXT);
        Ok(Traffic {
            site,
            samples: samples(&connection, &chosen).await?,
            context: samples(&connection, &others).await?,
        })
    }
}

async fn samples(connection: &Connection, calls: &[&Call]) -> Result<Vec<Sample>> {
    let mut samples = Vec::new();
    for batch in calls.chunks(BATCH) {
        let ids: Vec<String> = batch
            .iter()
            .map(|call| format!("'{}'", call.request_id))
            .collect();
        let query = format!(
            "{SAMPLE} where request_id in ({}) order by started desc",
            ids.join(",")
        );
        samples.extend(rows(connection, Operation::Sql { query }).await?);
    }
    Ok(samples)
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
