mod extras;
mod servers;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use repld_clients::{Change, Client, Error, Outcome, Registration, register};
use serde_json::Value;
use tempfile::TempDir;

struct Project(TempDir);

impl Project {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn with(file: &str, content: impl AsRef<[u8]>) -> Self {
        let project = Self::new();
        fs::create_dir_all(project.path(file).parent().unwrap()).unwrap();
        fs::write(project.path(file), content).unwrap();
        project
    }

    /// Makes it a repository that disregards the global ignore file of whoever runs the tests.
    fn in_git(self) -> Self {
        for args in [
            &["init", "-q"][..],
            &["config", "core.excludesFile", "/dev/null"],
        ] {
            assert!(
                Command::new("git")
                    .current_dir(&self.0)
                    .args(args)
                    .status()
                    .unwrap()
                    .success()
            );
        }
        self
    }

    fn path(&self, file: &str) -> PathBuf {
        self.0.path().join(file)
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).unwrap()
    }

    fn json(&self, file: &str) -> Value {
        serde_json::from_str(&self.read(file)).unwrap()
    }

    /// Registers twice: the second time must find nothing to do.
    fn register(&self, wanted: &Registration) -> Outcome {
        let first = register(self.0.path(), wanted).unwrap();
        let second = register(self.0.path(), wanted).unwrap();
        assert!(
            second
                .files
                .iter()
                .all(|file| file.change == Change::Unchanged)
        );
        first
    }

    fn init(&self, client: Client) -> Outcome {
        self.register(&Registration::new(client))
    }
}

fn init(project: &Path, client: Client) -> Result<Outcome, Error> {
    register(project, &Registration::new(client))
}
