//! A person's own Chrome, with debugging on.

use std::os::unix::process::CommandExt;
use std::process::Stdio;

use super::{Project, Running, eventually};

pub struct Chrome {
    process: Running,
    pub port: String,
}

impl Chrome {
    /// Its profile is where a person's is, so it is found with no flag.
    pub fn start(project: &Project, url: &str) -> Self {
        let profile = project.home.path().join(".config/chromium");
        let advertised = profile.join("DevToolsActivePort");
        let _ = std::fs::remove_file(&advertised);
        let mut command = project.program("chromium");
        command.args("--headless --remote-debugging-port=0 --no-first-run --disable-gpu --disable-background-networking --disable-component-update --disable-sync --disable-popup-blocking".split(' '));
        command
            .args(
                rustix::process::geteuid()
                    .is_root()
                    .then_some("--no-sandbox"),
            )
            .arg(format!("--user-data-dir={}", profile.display()));
        let process = Running(
            command
                .arg(url)
                .process_group(0)
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        );
        let read = || {
            std::fs::read_to_string(&advertised)
                .ok()?
                .split_once('\n')
                .map(|(port, _)| port.to_owned())
        };
        eventually("Chrome's start", || read().is_some());
        Self {
            process,
            port: read().unwrap(),
        }
    }
}

impl Drop for Chrome {
    fn drop(&mut self) {
        let _ = rustix::process::kill_process_group(
            rustix::process::Pid::from_child(&self.process.0),
            rustix::process::Signal::KILL,
        );
    }
}
