//! A person at a real terminal.

use std::time::{Duration, Instant};

use super::{PATIENCE, Project, Ran};

pub struct Tmux<'a>(&'a Project);

impl<'a> Tmux<'a> {
    /// One for each project.
    pub fn run(project: &'a Project, command: &str) -> Self {
        let tmux = Self(project);
        tmux.command(&[
            "new-session",
            "-d",
            "-x",
            "120",
            "-y",
            "60",
            &format!("{command}; echo exited $?; sleep 600"),
        ]);
        tmux
    }

    fn command(&self, arguments: &[&str]) -> String {
        let socket = self.0.home.path().join("tmux");
        Ran::from(
            self.0
                .program("tmux")
                .args(["-u", "-S"])
                .arg(socket)
                .args(arguments)
                .output()
                .unwrap(),
        )
        .out
    }

    pub fn keys(&self, keys: &[&str]) {
        self.command(&[&["send-keys"], keys].concat());
    }

    pub fn line(&self, text: &str) {
        self.keys(&["-l", text]);
        self.keys(&["Enter"]);
    }

    pub fn coloured(&self) -> String {
        self.command(&["capture-pane", "-p", "-e"])
    }

    #[track_caller]
    fn until(&self, what: &str, holds: impl Fn(&str) -> bool) -> String {
        let started = Instant::now();
        loop {
            let screen = self.command(&["capture-pane", "-p"]);
            if holds(screen.trim_end()) {
                return screen;
            }
            assert!(
                started.elapsed() < PATIENCE,
                "never saw {what:?} in:\n{}",
                screen.trim_end()
            );
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    #[track_caller]
    pub fn sees(&self, text: &str) -> String {
        self.until(text, |screen| screen.contains(text))
    }

    #[track_caller]
    pub fn ends_with(&self, text: &str) -> String {
        self.until(text, |screen| screen.ends_with(text))
    }
}

impl Drop for Tmux<'_> {
    fn drop(&mut self) {
        self.command(&["kill-server"]);
    }
}
