//! The bridge's resources: the manual, gists, and the browser's latest traffic.

use repld_browser::api::Operation;
use repld_engine::api::Request;
use rmcp::model::Resource;

use super::gists::Gists;
use crate::manual;

const BROWSER: [(&str, &str); 3] = [
    ("tabs", "Attached tabs"),
    ("network", "The latest requests of all tabs"),
    ("console", "The latest console messages of all tabs"),
];
const LATEST_REQUESTS: &str = "select request_id, target, method, substr(url, 1, 200) as url, \
                               status from requests where not is_asset \
                               order by started desc limit 50";
const LATEST_MESSAGES: &str = "select target, level, source, substr(text, 1, 300) as text \
                               from console order by time desc limit 50";

pub enum Content {
    Text(String),
    /// The daemon's reply to this.
    Reply(Request),
}

pub fn list(gists: &Gists, has_browser: bool) -> Vec<Resource> {
    let resource = |folder: &str, name: &str, description: &str| {
        Resource::new(format!("repld://{folder}/{name}"), name).with_description(description)
    };
    let mut all = vec![resource("docs", "guide", "How to work with repld")];
    if has_browser {
        all.extend(BROWSER.map(|(name, description)| resource("browser", name, description)));
    }
    gists.refresh();
    for (name, gist) in &gists.library.lock().gists {
        all.push(resource("gists", name, &gist.module.headline()));
    }
    all
}

pub fn find(uri: &str, gists: &Gists, has_browser: bool) -> Option<Content> {
    let operation = match uri.strip_prefix("repld://")?.split_once('/')? {
        ("docs", topic) => return Some(Content::Text(manual::page(topic)?.into())),
        ("gists", name) => return outline(gists, name).map(Content::Text),
        ("browser", "tabs") => Operation::Tabs {},
        ("browser", "network") => Operation::Sql {
            query: LATEST_REQUESTS.into(),
        },
        ("browser", "console") => Operation::Sql {
            query: LATEST_MESSAGES.into(),
        },
        _ => return None,
    };
    has_browser.then(|| Content::Reply(Request::Browser(Box::new(operation))))
}

fn outline(gists: &Gists, name: &str) -> Option<String> {
    gists.refresh();
    let library = gists.library.lock();
    let gist = library.gists.get(name)?;
    let problems = gist.module.problems.join("\n");
    Some(format!(
        "# {}\n{}\n{problems}",
        gist.path.display(),
        gist.module.outline
    ))
}
