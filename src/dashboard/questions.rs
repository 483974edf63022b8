//! What the page asks, beside its feed.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::State;
use axum::http::StatusCode;
use repld_browser::api::Operation;
use repld_engine::api::{Cancel, Look, PromptId, Reply, Request, TimelineRequest, Verdict};
use repld_session::aside_if_large;
use serde::Deserialize;

use super::site::Site;

const LATEST_REQUESTS: &str = "select method, status, substr(url, 1, 300) as url from requests \
                               where not is_asset order by started desc limit 50";
const AGENTS_TAB: &str = "An agent can work in this tab, so it cannot answer gates or send \
                          passwords. Use another browser, the `repld` console or `repld gate \
                          answer`.";

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Question {
    Timeline(TimelineRequest),
    Look(Look),
    Cancel {
        task_id: String,
        force: bool,
    },
    AnswerGate {
        gate_id: String,
        text: String,
    },
    AnswerPrompt {
        prompt: PromptId,
        text: String,
    },
    /// Asked before a password is sent, as an agent can read the traffic of its tabs.
    IsPrivate {},
    Status {},
    Requests {},
}

pub async fn ask(State(site): State<Arc<Site>>, body: Bytes) -> Result<String, StatusCode> {
    let reply = match serde_json::from_slice(&body).map_err(|_| StatusCode::BAD_REQUEST)? {
        Question::Timeline(wanted) => site.run(Request::Timeline(wanted)).await,
        Question::Look(look) => site.run(Request::Look(look)).await,
        Question::Cancel { task_id, force } => {
            let cancel = Cancel {
                task_id: Some(task_id),
                session: None,
                force,
            };
            site.run(cancel).await
        }
        Question::AnswerGate { gate_id, text } => match refuse_agents_tab(&site).await {
            Some(refusal) => refusal,
            None => {
                let text = Some(text);
                site.run(Request::AnswerGate { gate_id, text }).await
            }
        },
        Question::AnswerPrompt { prompt, text } => {
            site.run(Request::AnswerPrompt { prompt, text }).await
        }
        Question::IsPrivate {} => refuse_agents_tab(&site).await.unwrap_or_default(),
        Question::Status {} => site.run(Request::Status).await,
        Question::Requests {} => {
            let query = LATEST_REQUESTS.into();
            site.browse(Operation::Sql { query }).await
        }
    };
    Ok(aside_if_large(reply.size(), || {
        reply.to_public_json().to_string()
    }))
}

async fn refuse_agents_tab(site: &Site) -> Option<Reply> {
    let tabs = site.browse(Operation::Tabs {}).await;
    let may_be_agents = tabs.verdict != Verdict::Ok || tabs.output.contains(site.address().host());
    may_be_agents.then(|| Reply::error(Verdict::Refused, AGENTS_TAB))
}
