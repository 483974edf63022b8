//! How tabs are named, and which of them a name or a glob means.

use serde_json::Value;

use super::{State, Tab};
use crate::answer::{Error, Result};
use crate::util::{shorten, text};

/// Without a `*`, any part of the URL.
pub fn matches(glob: &str, url: &str) -> bool {
    let Some((first, rest)) = glob.split_once('*') else {
        return url.contains(glob);
    };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = url
        .strip_prefix(first)
        .and_then(|url| url.strip_suffix(last));
    between
        .and_then(|url| {
            middle
                .split('*')
                .try_fold(url, |url, part| Some(url.split_once(part)?.1))
        })
        .is_some()
}

pub fn origin(url: &str) -> String {
    url.splitn(4, '/').take(3).collect::<Vec<_>>().join("/")
}

pub fn name(port: u16, id: &str) -> String {
    format!("{port}:{}", id.get(..6).unwrap_or(id).to_lowercase())
}

impl State {
    fn name_of(&self, id: &str) -> String {
        name(self.link.as_ref().map_or(0, |link| link.port), id)
    }

    /// The ids of the open tabs that `target` names. Those that are attached hide those that are
    /// not.
    pub fn pages_named(&self, target: &str) -> Vec<String> {
        let is_named = |(id, info): &(&String, &Value)| {
            let is_its_name = self.name_of(id) == target.to_lowercase();
            match text(info, "/type") {
                "page" => is_its_name || matches(target, text(info, "/url")),
                "iframe" => is_its_name,
                _ => false,
            }
        };
        let all = self
            .targets
            .iter()
            .filter(is_named)
            .map(|(id, _)| id.clone());
        let (attached, others): (Vec<_>, _) =
            all.partition(|id| self.tabs.iter().any(|tab| tab.id == *id && tab.is_wanted));
        if attached.is_empty() {
            others
        } else {
            attached
        }
    }

    /// As [`pages_named`](Self::pages_named), or else the pop-ups that are on their way there.
    /// Chrome gives no address for one until its page has come.
    pub fn pages_at_or_bound_for(&self, target: &str) -> Vec<String> {
        let mut ids = self.pages_named(target);
        if ids.is_empty() {
            let is_open = |tab: &&Tab| tab.opener.is_some() && self.targets.contains_key(&tab.id);
            let popups = self.tabs.iter().filter(is_open);
            let bound = popups.filter(|tab| tab.is_wanted && tab.is_named(target));
            ids.extend(bound.map(|tab| tab.id.clone()));
        }
        ids
    }

    /// As [`pages_named`](Self::pages_named), then the other tabs that match, and then the frames
    /// that Chrome runs apart from their pages.
    pub fn all_matching(&self, glob: &str) -> Vec<String> {
        let mut ids = self.pages_named(glob);
        for kind in ["page", "iframe"] {
            for (id, info) in &self.targets {
                if info["type"] == kind && matches(glob, text(info, "/url")) && !ids.contains(id) {
                    ids.push(id.clone());
                }
            }
        }
        ids
    }

    /// Those that match now, but for a frame that has taken the place of one that was attached. A
    /// navigation waits for the page's frames, so the new one is there before anyone can ask.
    pub fn not_fresh(&self, glob: &str) -> Vec<String> {
        let has_gone = |tab: &Tab| {
            tab.host.is_some() && !self.targets.contains_key(&tab.id) && matches(glob, &tab.url)
        };
        let mut ids = self.all_matching(glob);
        if self.tabs.iter().any(has_gone) {
            let was_got = |id: &String| self.tabs.iter().any(|tab| tab.id == *id);
            ids.retain(|id| was_got(id) || self.targets[id]["type"] == "page");
        }
        ids
    }

    pub fn one_of(&self, target: &str, ids: Vec<String>) -> Result<String> {
        let list = |ids: &[String]| {
            ids.iter()
                .take(20)
                .map(|id| {
                    format!(
                        "\n{} {}",
                        self.name_of(id),
                        shorten(text(&self.targets[id], "/url"), 120)
                    )
                })
                .collect::<String>()
        };
        match &ids[..] {
            [id] => Ok(id.clone()),
            [] => Err(Error::Failed(format!(
                "No open tab matches {target:?}. browser_pages lists them, and browser_open opens \
                 one."
            ))),
            _ => Err(Error::Failed(format!(
                "{} tabs match {target:?}. Name one:{}",
                ids.len(),
                list(&ids)
            ))),
        }
    }
}
