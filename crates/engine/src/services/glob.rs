//! Which files a watch is for, and which folders could hold them.

use std::path::{Component, Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};

/// Wildcards do not enter these, nor a folder that has one of the marks of a virtualenv.
const SKIPPED_FOLDERS: [&str; 3] = [".git", "node_modules", "__pycache__"];
const ENVIRONMENT_MARKS: [&str; 2] = ["pyvenv.cfg", "conda-meta"];

pub(super) struct Glob {
    /// Where watching starts.
    root: PathBuf,
    /// For a path below `root`.
    whole: GlobMatcher,
    /// The same, one name at a time.
    parts: Vec<Part>,
}

struct Part {
    matcher: GlobMatcher,
    is_wild: bool,
}

impl Glob {
    pub fn new(folder: &Path, glob: &str) -> Result<Self, globset::Error> {
        let (root, mut names) = split(folder, glob);
        if folder.join(glob).is_dir() || glob.ends_with('/') {
            names.push("**".into());
        }
        let part = |name: &String| {
            Ok(Part {
                matcher: matcher(name)?,
                is_wild: name.contains(['*', '?', '[', '{']),
            })
        };
        Ok(Self {
            root,
            whole: matcher(&names.join("/"))?,
            parts: names.iter().map(part).collect::<Result<_, _>>()?,
        })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn matches(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_editors_backup =
            name.starts_with(".#") || ["~", ".swp", ".swx"].iter().any(|end| name.ends_with(end));
        let below = path.strip_prefix(&self.root);
        !is_editors_backup && below.is_ok_and(|below| self.whole.is_match(below))
    }

    /// It looks only at the folder's own name, so ask it of the folders above first.
    pub fn may_hold_matches(&self, folder: &Path) -> bool {
        let below = folder.strip_prefix(&self.root).unwrap_or(Path::new(""));
        let Some((depth, name)) = below.iter().enumerate().last() else {
            return true;
        };
        // The last part is for files.
        let folder_parts = &self.parts[..self.parts.len().saturating_sub(1)];
        let matching = folder_parts
            .get(depth)
            .filter(|part| part.matcher.is_match(name));
        if matching.is_some_and(|part| !part.is_wild) {
            return true;
        }
        let crosses_folders = |part: &Part| part.matcher.glob().glob() == "**";
        let is_within_reach =
            matching.is_some() || self.parts.iter().take(depth + 1).any(crosses_folders);
        is_within_reach
            && !SKIPPED_FOLDERS.iter().any(|skipped| name == *skipped)
            && !ENVIRONMENT_MARKS
                .iter()
                .any(|mark| folder.join(mark).exists())
    }
}

fn matcher(glob: &str) -> Result<GlobMatcher, globset::Error> {
    let glob = GlobBuilder::new(glob).literal_separator(true).build()?;
    Ok(glob.compile_matcher())
}

/// The folder to watch from, and the names that the glob has below it.
///
/// Leading names that lead out of `folder`, or through a link, become part of the root. A plain
/// subfolder does not, so that it is still watched for after it is removed and made again.
fn split(folder: &Path, glob: &str) -> (PathBuf, Vec<String>) {
    let mut root = folder.canonicalize().unwrap_or_else(|_| folder.into());
    let mut names = Vec::new();
    for component in Path::new(glob)
        .components()
        .filter(|part| *part != Component::CurDir)
    {
        let joined = root.join(component);
        let is_plain_name = matches!(component, Component::Normal(_)) && root.starts_with(folder);
        let leads_away = |real: &PathBuf| real.is_dir() && !(is_plain_name && *real == joined);
        match joined.canonicalize().ok().filter(leads_away) {
            Some(real) if names.is_empty() => root = real,
            _ => names.push(component.as_os_str().to_string_lossy().into_owned()),
        }
    }
    (root, names)
}
