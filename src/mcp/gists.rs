//! Gists as the bridge offers them: in its instructions, as tools, and as news.

use std::sync::Arc;

use parking_lot::Mutex;
use repld_engine::Watch;
use repld_engine::api::{Request, ToolCall};
use repld_gists::Library;
use rmcp::model::{JsonObject, Tool};
use tokio::sync::watch;

use crate::places::Places;

const HEADING: &str = "\nGists (import by name; signatures at repld://gists/NAME):";
const LIST_BUDGET: usize = 600 - HEADING.len();

pub struct Gists {
    pub library: Mutex<Library>,
    /// The tools as last announced.
    tools: watch::Sender<Vec<repld_gists::Tool>>,
    /// Never read, so that each clone sees the changes that came before a client could be told.
    pub changes: watch::Receiver<Vec<repld_gists::Tool>>,
    /// The problems that the agent has been told of.
    told: Mutex<Vec<String>>,
}

impl Gists {
    pub fn open(places: &Places, is_confined: bool) -> Arc<Self> {
        let mut library = Library::new(&places.project, crate::operations::has, is_confined);
        library.refresh();
        let (tools, changes) = watch::channel(library.tools().cloned().collect());
        let gists = Arc::new(Self {
            tools,
            changes,
            library: Mutex::new(library),
            told: Mutex::default(),
        });
        for folder in repld_gists::folders(&places.project) {
            tokio::spawn(gists.clone().follow(folder));
        }
        gists
    }

    /// Where the system has no watches left, changes still show whenever tools are listed or
    /// called.
    async fn follow(self: Arc<Self>, folder: std::path::PathBuf) -> Option<()> {
        let base = folder.ancestors().skip(1).find(|base| base.is_dir())?;
        let mut watch = Watch::saves(
            base.into(),
            &format!("{}/**/*.py", folder.strip_prefix(base).ok()?.display()),
        )
        .await
        .ok()?;
        loop {
            self.refresh();
            watch.next().await?;
        }
    }

    pub fn refresh(&self) {
        let mut library = self.library.lock();
        library.refresh();
        self.tools.send_if_modified(|announced| {
            let has_changed = !announced.iter().eq(library.tools());
            if has_changed {
                *announced = library.tools().cloned().collect();
            }
            has_changed
        });
    }

    pub fn instructions(&self) -> String {
        Some(self.library.lock().summary(LIST_BUDGET))
            .filter(|list| !list.is_empty())
            .map(|list| format!("{HEADING}{list}"))
            .unwrap_or_default()
    }

    pub fn list(&self) -> Vec<Tool> {
        self.refresh();
        self.tools
            .borrow()
            .iter()
            .map(|tool| {
                let mut listed = Tool::new(
                    tool.name.clone(),
                    tool.description.clone(),
                    tool.schema.clone(),
                );
                if !tool.annotations.is_empty() {
                    listed.annotations =
                        serde_json::from_value(tool.annotations.clone().into()).ok();
                    listed.title = listed
                        .annotations
                        .as_ref()
                        .and_then(|all| all.title.clone());
                }
                listed
            })
            .collect()
    }

    /// `None` if there is no such tool.
    pub fn request(&self, name: &str, arguments: JsonObject) -> Option<Result<Request, String>> {
        let mut library = self.library.lock();
        let (gist, tool) = library.tool(name)?;
        let call = |arguments| {
            Request::Tool(ToolCall {
                gist: gist.into(),
                function: tool.function.clone(),
                takes_dict: tool.takes_dict,
                arguments,
            })
        };
        Some(repld_gists::checked(arguments, &tool.schema).map(call))
    }

    /// Those that the agent has not been told of, which it now is.
    pub fn new_problems(&self) -> Vec<String> {
        let library = self.library.lock();
        let mut told = self.told.lock();
        if library.all_problems == *told {
            return Vec::new();
        }
        let news = library
            .all_problems
            .iter()
            .filter(|problem| !told.contains(problem))
            .take(10)
            .cloned()
            .collect();
        told.clone_from(&library.all_problems);
        news
    }
}
