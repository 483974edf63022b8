//! The gists on disk. A file is parsed again only when it has changed.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::module::{self, Module, Tool};

/// Parsing takes memory many times a file's size, and a gist is written by hand.
const MAX_FILE: u64 = 2 << 20;
const MAX_PROBLEMS: usize = 3;

/// The project's, which wins, then the user's.
pub fn folders(project: &Path) -> Vec<PathBuf> {
    [project.join("gists")]
        .into_iter()
        .chain(std::env::home_dir().map(|home| home.join(".repld/gists")))
        .collect()
}

pub struct Gist {
    pub path: PathBuf,
    stamp: Option<Stamp>,
    pub module: Module,
}

type Stamp = (u64, u64, i64, i64);

fn stamp(path: &Path) -> Option<Stamp> {
    path.metadata()
        .ok()
        .filter(|file| file.is_file())
        .map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
}

pub struct Library {
    folders: Vec<PathBuf>,
    /// Names that no gist's tool may take.
    reserved: fn(&str) -> bool,
    /// For a sandbox, whose code could link to a file that is hidden from it.
    skips_links: bool,
    pub gists: BTreeMap<String, Gist>,
    /// Each tool's gist, and its place there.
    tools: BTreeMap<String, (String, usize)>,
    pub all_problems: Vec<String>,
    /// The first few, to go in an error.
    pub problems: Vec<String>,
}

impl Library {
    pub fn new(project: &Path, reserved: fn(&str) -> bool, skips_links: bool) -> Self {
        Self {
            folders: folders(project),
            reserved,
            skips_links,
            gists: BTreeMap::new(),
            tools: BTreeMap::new(),
            all_problems: Vec::new(),
            problems: Vec::new(),
        }
    }

    pub fn refresh(&mut self) {
        self.all_problems.clear();
        self.read_folders();
        self.gather_tools();
    }

    /// Parses only the gists that have changed.
    fn read_folders(&mut self) {
        let mut known = std::mem::take(&mut self.gists);
        for entry in self
            .folders
            .iter()
            .filter_map(|folder| folder.read_dir().ok())
            .flatten()
            .flatten()
        {
            let file_name = entry.file_name().to_string_lossy().into_owned();
            let (name, path) = file_name
                .strip_suffix(".py")
                .map_or((&*file_name, entry.path().join("__init__.py")), |name| {
                    (name, entry.path())
                });
            let stamp = stamp(&path).filter(|_| {
                !self.skips_links || path.canonicalize().is_ok_and(|real| real == path)
            });
            // Python takes a package before a module of the same name.
            let is_outranked =
                file_name.ends_with(".py") && path.with_extension("").join("__init__.py").is_file();
            if stamp.is_none()
                || is_outranked
                || name.starts_with(['_', '.'])
                || self.gists.contains_key(name)
            {
                continue;
            }
            if !crate::is_name(name) {
                self.all_problems.push(format!(
                    "{} cannot be imported; name it with letters, digits and _",
                    path.display()
                ));
                continue;
            }
            let unchanged = known
                .remove(name)
                .filter(|gist| gist.path == path && gist.stamp == stamp);
            self.gists.insert(
                name.into(),
                unchanged.unwrap_or_else(|| Gist {
                    module: read(&path),
                    path,
                    stamp,
                }),
            );
        }
    }

    /// Of two tools with one name, that of the first folder wins.
    fn gather_tools(&mut self) {
        self.tools.clear();
        let mut gists: Vec<_> = self.gists.iter().collect();
        gists.sort_by_key(|(_, gist)| !gist.path.starts_with(&self.folders[0]));
        for (name, gist) in gists {
            let mut problems = gist.module.problems.clone();
            for (place, tool) in gist.module.tools.iter().enumerate() {
                match self.tools.get(&tool.name) {
                    _ if (self.reserved)(&tool.name) => {
                        problems.push(format!("{} is a built-in tool; rename this one", tool.name))
                    }
                    Some((other, _)) => problems.push(format!(
                        "the gist {other} already has a tool {}; rename one",
                        tool.name
                    )),
                    None => drop(self.tools.insert(tool.name.clone(), (name.clone(), place))),
                }
            }
            self.all_problems.extend(
                problems
                    .iter()
                    .map(|problem| format!("{}: {problem}", gist.path.display())),
            );
        }
        let more = self.all_problems.len().saturating_sub(MAX_PROBLEMS);
        let rest = (more > 0).then(|| format!("and {more} more (repld gist --list)"));
        self.problems = self
            .all_problems
            .iter()
            .take(MAX_PROBLEMS)
            .cloned()
            .chain(rest)
            .collect();
    }

    pub fn tools(&self) -> impl Iterator<Item = &Tool> {
        self.tools
            .values()
            .map(|(gist, place)| &self.gists[gist].module.tools[*place])
    }

    /// The tool as it is on disk now, with its gist's name.
    pub fn tool(&mut self, name: &str) -> Option<(&str, &Tool)> {
        if self
            .tools
            .get(name)
            .map(|(gist, _)| &self.gists[gist])
            .is_none_or(|gist| stamp(&gist.path) != gist.stamp)
        {
            self.refresh();
        }
        self.tools
            .get(name)
            .map(|(gist, place)| (gist.as_str(), &self.gists[gist].module.tools[*place]))
    }

    /// A line for each gist, or just their names, in at most `budget` bytes.
    pub fn summary(&self, budget: usize) -> String {
        let whole: String = self
            .gists
            .iter()
            .map(|(name, gist)| format!("\n{name}: {}", gist.module.headline()))
            .collect();
        if whole.len() <= budget {
            return whole;
        }
        let mut text = String::from(" ");
        for (index, name) in self.gists.keys().enumerate() {
            if text.len() + name.len() + 50 > budget {
                return text
                    + &format!("and {} more (repld gist --list)", self.gists.len() - index);
            }
            text += &format!("{name}, ");
        }
        text.trim_end_matches([',', ' ']).into()
    }
}

fn read(path: &Path) -> Module {
    let text = match path.metadata() {
        Ok(file) if file.len() > MAX_FILE => Err(std::io::Error::other("it is over 2 MiB")),
        _ => std::fs::read(path).and_then(|bytes| {
            String::from_utf8(bytes)
                .map_err(|_| std::io::Error::other("it is not UTF-8; save it as UTF-8"))
        }),
    };
    text.map_or_else(
        |error| Module {
            problems: vec![format!("cannot be read: {error}")],
            ..Module::default()
        },
        |text| module::parse(&text),
    )
}
