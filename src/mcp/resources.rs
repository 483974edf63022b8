//! The bridge's resources.

use repld_browser::api::Operation;
use repld_engine::api::Request;
use rmcp::RoleServer;
use rmcp::model::Resource;
use rmcp::service::RequestContext;

use super::Bridge;
use crate::manual;

const BROWSER: [(&str, &str); 3] = [
    ("tabs", "Attached tabs"),
    ("network", "The latest requests of all tabs"),
    ("console", "The latest console messages of all tabs"),
];

impl Bridge {
    pub fn resources(&self) -> Vec<Resource> {
        let resource = |folder: &str, name: &str, description: &str| {
            Resource::new(format!("repld://{folder}/{name}"), name).with_description(description)
        };
        let browser = BROWSER
            .iter()
            .filter(|_| self.has_browser)
            .map(|(name, description)| resource("browser", name, description));
        self.gists.refresh();
        let library = self.gists.library.lock();
        let gists = library
            .gists
            .iter()
            .map(|(name, gist)| resource("gists", name, &gist.module.headline()));
        [resource("docs", "guide", "How to work with repld")]
            .into_iter()
            .chain(browser)
            .chain(gists)
            .collect()
    }

    pub async fn read(&self, uri: &str, context: &RequestContext<RoleServer>) -> Option<String> {
        let latest = |query: &str| Operation::Sql {
            query: format!("{query} desc limit 50"),
        };
        let operation = match uri.strip_prefix("repld://")?.split_once('/')? {
            ("docs", topic) => return manual::page(topic).map(Into::into),
            ("gists", name) => {
                self.gists.refresh();
                let library = self.gists.library.lock();
                let gist = library.gists.get(name)?;
                return Some(format!(
                    "# {}\n{}\n{}",
                    gist.path.display(),
                    gist.module.outline,
                    gist.module.problems.join("\n")
                ));
            }
            ("browser", "tabs") => Operation::Tabs {},
            ("browser", "network") => latest(
                "select request_id, target, method, substr(url, 1, 200) as url, status from requests where not is_asset order by started",
            ),
            ("browser", "console") => latest(
                "select target, level, source, substr(text, 1, 300) as text from console order by time",
            ),
            _ => return None,
        };
        let reply = self
            .link
            .call(
                self.has_browser
                    .then(|| Request::Browser(Box::new(operation)))?,
                context,
            )
            .await;
        Some(
            [&*reply.output]
                .into_iter()
                .chain(reply.notes.texts())
                .collect::<Vec<_>>()
                .join("\n"),
        )
    }
}
