//! `repld gist`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use repld_engine::api::{Data, Reply, Topic, Verdict};
use repld_gists::{Gist, Library, traffic};
use serde_json::{Value, json};

use super::shell::Shell;
use super::traffic::Traffic;

/// Prints those of its arguments that a session can import already. It runs none of them.
const FIND_TAKEN: &str = "\
import importlib.util, sys
sys.path.append('')
print(*(name for name in sys.argv[1:] if name == 'repld' or importlib.util.find_spec(name)))";
/// A new gist's tools start with its name, and a tool's name is at most 64 ASCII characters.
const MAX_NAME: usize = 50;

impl Shell {
    /// Those of `names` that the standard library, a package or the project has. Without a Python
    /// to ask, none.
    async fn taken<'a>(&self, names: impl IntoIterator<Item = &'a String>) -> Vec<String> {
        let Ok(python) = crate::settings::interpreter(&self.places, &self.hello) else {
            return Vec::new();
        };
        let mut command = vec![python.into(), "-I".into(), "-c".into(), FIND_TAKEN.into()];
        command.extend(names.into_iter().map(Into::into));
        let answer = crate::settings::probe(&self.places, &self.hello, None, &command).await;
        let printed = answer.map(|answer| answer.output).unwrap_or_default();
        printed.split_whitespace().map(Into::into).collect()
    }

    pub async fn list_gists(&self) -> Result<ExitCode> {
        let mut library = Library::new(&self.places.project, crate::operations::has, false);
        library.refresh();
        let mut problems = library.all_problems.clone();
        for name in self.taken(library.gists.keys()).await {
            problems.push(format!(
                "{name} is hidden by a module of that name; rename the gist"
            ));
        }
        let gists: Value = library.gists.iter().map(describe).collect();
        let mut reply = match library.summary(usize::MAX).trim_start() {
            "" => Reply::text("No gists. `repld gist NAME` makes one."),
            summary => Reply::text(summary),
        };
        reply.data = Some(Data::Json(json!({"gists": gists, "problems": problems})));
        for problem in problems {
            reply.notes.add(Topic::Error, problem);
        }
        self.printer.reply(&reply)
    }

    /// With `glob`, it is a client for the captured requests that match.
    pub async fn make_gist(
        self,
        name: String,
        glob: Option<String>,
        global: bool,
    ) -> Result<ExitCode> {
        if !repld_gists::is_name(&name) || !name.is_ascii() || name.len() > MAX_NAME {
            let complaint = format!(
                "{name:?} cannot name a gist and its tools. Use up to {MAX_NAME} ASCII letters, \
                 digits and _, starting with a letter."
            );
            return self
                .printer
                .reply(&Reply::error(Verdict::Refused, complaint));
        }
        let path = self.free_path(&name, global).await?;
        let (text, advice) = match glob {
            Some(glob) => {
                let Traffic {
                    site,
                    samples,
                    context,
                } = self.traffic(&glob).await?;
                let (text, endpoints) = traffic::client(&name, &site, &samples, &context);
                ensure!(
                    endpoints > 0,
                    "only pages and static files match {glob:?}. Use the site until it reads or \
                     saves data, and try again"
                );
                let usage = format!("import {name}; api = await {name}.connect()");
                (
                    text,
                    format!(" with {endpoints} endpoint(s). Use it with `{usage}`."),
                )
            }
            None => (
                repld_gists::scaffold(&name),
                format!(". Edit it, then `import {name}` in a session."),
            ),
        };
        write_new(&path, &text).with_context(|| format!("cannot write {}", path.display()))?;
        let mut reply = Reply::text(format!("Wrote {}{advice}", path.display()));
        if let uploads @ 1.. = text.matches(traffic::NO_FILES).count() {
            reply.notes.say(format!(
                "{uploads} method(s) send text fields only, where the site may upload files. \
                 Upload those through the page"
            ));
        }
        self.printer
            .reply(&reply.with_data(Data::Json(json!({"path": path}))))
    }

    async fn free_path(&self, name: &String, global: bool) -> Result<PathBuf> {
        let folders = repld_gists::folders(&self.places.project);
        let folder = folders
            .get(usize::from(global))
            .context("there is no home folder")?;
        let path = folder.join(format!("{name}.py"));
        ensure!(
            !path.exists() && !folder.join(name).exists(),
            "the gist {name} is already in {}. Edit it, or choose another name",
            folder.display()
        );
        ensure!(
            self.taken([name]).await.is_empty(),
            "`import {name}` already gives another module. Choose another name"
        );
        Ok(path)
    }
}

fn describe((name, gist): (&String, &Gist)) -> Value {
    let tools: Vec<_> = gist.module.tools.iter().map(|tool| &tool.name).collect();
    json!({"name": name, "path": gist.path, "help": gist.module.headline(), "tools": tools})
}

fn write_new(path: &Path, text: &str) -> std::io::Result<()> {
    if let Some(folder) = path.parent() {
        std::fs::create_dir_all(folder)?;
    }
    std::fs::File::create_new(path)?.write_all(text.as_bytes())
}
