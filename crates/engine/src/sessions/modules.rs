//! The project's files that a session has imported.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;

/// A file as it was when it was imported.
#[derive(Clone, PartialEq, Eq)]
pub struct ModuleFile {
    pub path: PathBuf,
    /// In nanoseconds.
    pub modified: i64,
    pub size: u64,
}

impl ModuleFile {
    fn has_changed(&self) -> bool {
        let Ok(now) = self.path.metadata() else {
            return true;
        };
        let modified = now.mtime() * 1_000_000_000 + now.mtime_nsec();
        modified != self.modified || now.len() != self.size
    }
}

/// By name. A copy is cheap, so the files can be looked at without the engine's lock.
#[derive(Clone, Default)]
pub struct Modules(Arc<BTreeMap<String, ModuleFile>>);

impl Modules {
    pub fn insert(&mut self, name: String, file: ModuleFile) {
        Arc::make_mut(&mut self.0).insert(name, file);
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Those whose files have changed. It looks at each on disk.
    pub fn changed(&self) -> Self {
        let changed = self.0.iter().filter(|(_, file)| file.has_changed());
        let changed = changed.map(|(name, file)| (name.clone(), file.clone()));
        Self(Arc::new(changed.collect()))
    }

    /// Removes and names those of `changed` that have not been imported again meanwhile.
    pub fn remove(&mut self, changed: &Self) -> Vec<String> {
        let is_changed = |name: &String, file: &mut ModuleFile| changed.0.get(name) == Some(file);
        let removed = Arc::make_mut(&mut self.0).extract_if(.., is_changed);
        removed.map(|(name, _)| name).collect()
    }
}
