//! `repld gist`.

use std::io::Write;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use repld_browser::api::Operation;
use repld_engine::api::{Reply, Request, Verdict};
use repld_gists::Library;
use repld_gists::traffic::{self, Sample};
use serde_json::{Value, json};

use super::shell::Shell;
use crate::daemon::Connection;

/// Prints those of its arguments that a session can import already. It runs none of them.
const FIND_TAKEN: &str = "import importlib.util, sys\nsys.path.append('')\nprint(*(name for name in sys.argv[1:] if name == 'repld' or importlib.util.find_spec(name)))";
const MAX_SAMPLES: usize = 2000;
/// A new gist's tools start with its name, and a tool's name is at most 64 ASCII characters.
const MAX_NAME: usize = 50;

impl Shell {
    /// Those of `names` that the standard library, a package or the project has.
    fn taken<'a>(&self, names: impl IntoIterator<Item = &'a String>) -> Vec<String> {
        let run = |python| {
            std::process::Command::new(python)
                .args(["-I", "-c", FIND_TAKEN])
                .args(names)
                .current_dir(&self.places.project)
                .output()
                .ok()
        };
        crate::settings::interpreter(&self.places, &self.hello)
            .ok()
            .and_then(run)
            .map(|output| {
                String::from_utf8_lossy(&output.stdout)
                    .split_whitespace()
                    .map(Into::into)
                    .collect()
            })
            .unwrap_or_default()
    }

    pub fn list_gists(&self) -> Result<ExitCode> {
        let mut library = Library::new(&self.places.project, crate::mcp::is_built_in, false);
        library.refresh();
        let hidden = self
            .taken(library.gists.keys())
            .into_iter()
            .map(|name| format!("{name} is hidden by a module of that name; rename the gist"));
        let problems: Vec<String> = library.all_problems.iter().cloned().chain(hidden).collect();
        let describe = |(name, gist): (&String, &repld_gists::Gist)| json!({"name": name, "path": gist.path, "help": gist.module.headline(), "tools": gist.module.tools.iter().map(|tool| &tool.name).collect::<Vec<_>>()});
        let text = Some(library.summary(usize::MAX))
            .filter(|text| !text.is_empty())
            .unwrap_or("No gists. `repld gist NAME` makes one.".into());
        let data = json!({"gists": library.gists.iter().map(describe).collect::<Value>(), "problems": problems});
        self.printer.reply(&Reply {
            data: Some(data),
            notes: problems.into_iter().collect(),
            ..Reply::text(text.trim_start())
        })
    }

    pub async fn make_gist(
        self,
        name: String,
        traffic: Option<String>,
        global: bool,
    ) -> Result<ExitCode> {
        if !repld_gists::is_name(&name) || !name.is_ascii() || name.len() > MAX_NAME {
            return self.printer.reply(&Reply::error(
                Verdict::Refused,
                format!("{name:?} cannot name a gist and its tools. Use up to {MAX_NAME} ASCII letters, digits and _, starting with a letter."),
            ));
        }
        let folder = repld_gists::folders(&self.places.project)
            .into_iter()
            .nth(global.into())
            .context("there is no home folder")?;
        let path = folder.join(format!("{name}.py"));
        ensure!(
            !path.exists() && !folder.join(&name).exists(),
            "the gist {name} is already in {}. Edit it, or choose another name",
            folder.display()
        );
        ensure!(
            self.taken([&name]).is_empty(),
            "`import {name}` already gives another module. Choose another name"
        );
        let (text, what) = match traffic {
            Some(glob) => {
                let (site, samples) = self.samples(&glob).await?;
                let (text, endpoints) = traffic::client(&name, &site, &samples);
                (
                    text,
                    format!(
                        " with {endpoints} endpoint(s). Use it with `import {name}; api = await {name}.connect()`."
                    ),
                )
            }
            None => (
                repld_gists::scaffold(&name),
                format!(". Edit it, then `import {name}` in a session."),
            ),
        };
        let write = std::fs::create_dir_all(&folder)
            .and_then(|()| std::fs::File::create_new(&path)?.write_all(text.as_bytes()));
        write.with_context(|| format!("cannot write {}", path.display()))?;
        let uploads = text.matches(traffic::NO_FILES).count();
        let note = format!(
            "{uploads} method(s) send text fields only, where the site may upload files. Upload those through the page."
        );
        self.printer.reply(&Reply {
            notes: (uploads > 0).then_some(note).into_iter().collect(),
            data: Some(json!({"path": path})),
            ..Reply::text(format!("Wrote {}{what}", path.display()))
        })
    }

    /// The origin of the tab, and the API calls whose URL matches, or else those of a tab whose URL does.
    async fn samples(&self, glob: &str) -> Result<(String, Vec<Sample>)> {
        let none = || {
            format!(
                "no captured API request matches {glob:?}. Attach the tab with `repld browser attach`, use the site, and try again"
            )
        };
        let (connection, _pushes) = Connection::find(&self.places)
            .await?
            .with_context(none)?
            .introduce(&self.hello)
            .await?;
        let ask = async |operation| {
            let reply = connection
                .ask(Request::BrowserData(Box::new(operation)))
                .await?;
            reply
                .data
                .and_then(|data| data.as_array().cloned())
                .with_context(|| reply.notes.texts().join(" "))
        };
        let text = |row: &Value, name: &str| row[name].as_str().unwrap_or_default().to_owned();
        let tabs = ask(Operation::Tabs {}).await?;
        let all = "select request_id, target, url from requests where type in ('XHR', 'Fetch') and method != 'OPTIONS' and status < 400 order by started desc";
        let all = ask(Operation::Sql { query: all.into() }).await?;
        let tab_of = |row: &Value| {
            tabs.iter()
                .find(|tab| tab["target_id"] == row["target"])
                .map(|tab| text(tab, "url"))
        };
        let matching = |url_of: &dyn Fn(&Value) -> Option<String>| {
            all.iter()
                .filter(|row| url_of(row).is_some_and(|url| repld_browser::matches(glob, &url)))
                .take(MAX_SAMPLES)
                .collect::<Vec<_>>()
        };
        let rows = Some(matching(&|row| Some(text(row, "url"))))
            .filter(|rows| !rows.is_empty())
            .unwrap_or_else(|| matching(&tab_of));
        let page = rows
            .first()
            .map(|row| tab_of(row).unwrap_or_else(|| text(row, "url")))
            .with_context(none)?;

        let mut samples = Vec::new();
        for rows in rows.chunks(50) {
            let ids: Vec<String> = rows
                .iter()
                .map(|row| format!("'{}'", text(row, "request_id")))
                .collect();
            let query = format!(
                "select method, url, request_headers, post_data, substr(body, 1, 500000) as body from requests where request_id in ({})",
                ids.join(",")
            );
            samples.extend(serde_json::from_value::<Vec<Sample>>(
                ask(Operation::Sql { query }).await?.into(),
            )?);
        }
        Ok((repld_browser::origin(&page), samples))
    }
}
