//! A throw-away project, and the ways into it.

mod chrome;
mod mcp;
mod person;
pub mod site;
mod tmux;

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};

pub use chrome::Chrome;
pub use mcp::{Mcp, Reply};
pub use person::Person;
pub use serde_json::{Value, json};
pub use tmux::Tmux;

pub const REPLD: &str = env!("CARGO_BIN_EXE_repld");
const NOBODY: u32 = 65534;
/// Reached only when a test fails.
pub const PATIENCE: Duration = Duration::from_secs(30);

#[macro_export]
macro_rules! assert_has {
    ($text:expr, $($part:expr),+ $(,)?) => {{
        let text: String = $text.to_string();
        $(assert!(text.contains(&*$part), "expected {:?} in:\n{text}", $part);)+
    }};
}

#[macro_export]
macro_rules! assert_lacks {
    ($text:expr, $($part:expr),+ $(,)?) => {{
        let text: String = $text.to_string();
        $(assert!(!text.contains(&*$part), "did not expect {:?} in:\n{text}", $part);)+
    }};
}

pub fn environments() -> PathBuf {
    std::env::var_os("REPLD_TEST_ENVS")
        .expect("run the tests with scripts/test")
        .into()
}

pub fn python() -> PathBuf {
    std::env::var_os("REPLD_TEST_PYTHON")
        .expect("run the tests with scripts/test")
        .into()
}

/// `REPLD_TEST_SCALE` makes random tests longer.
pub fn scaled(count: u64) -> u64 {
    count * std::env::var("REPLD_TEST_SCALE").map_or(1, |scale| scale.parse().unwrap())
}

/// For a state that announces itself in no other way, such as a process having gone.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub fn is_alive(pid: i32) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

pub fn signal(pid: i32, signal: Signal) {
    rustix::process::kill_process(Pid::from_raw(pid).unwrap(), signal).unwrap();
    if signal == Signal::STOP {
        // The threads stop one by one, some time after the call.
        eventually("the stop", || !has_unstopped_thread(pid));
    }
}

fn has_unstopped_thread(pid: i32) -> bool {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task"));
    let stats = threads.into_iter().flatten().flatten();
    let mut stats = stats.filter_map(|it| std::fs::read_to_string(it.path().join("stat")).ok());
    stats.any(|stat| !stat.contains(") T ") && !stat.contains(") Z "))
}

pub fn kill(pid: i32) {
    signal(pid, Signal::KILL);
}

/// Ends its process when a test does.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code().unwrap_or(-1),
            out: text(output.stdout),
            err: text(output.stderr),
        }
    }
}

pub struct Project {
    pub root: PathBuf,
    pub home: tempfile::TempDir,
    /// Someone other than whoever runs the tests.
    user: Option<u32>,
}

impl Project {
    pub fn new() -> Self {
        Self::named("project")
    }

    pub fn named(name: &str) -> Self {
        let home = tempfile::tempdir().unwrap();
        let project = Self {
            root: home.path().canonicalize().unwrap().join(name),
            home,
            user: None,
        };
        std::fs::create_dir(project.home.path().join("run")).unwrap();
        project.write("pyproject.toml", "");
        project
    }

    /// One for whoever runs the tests and, if that is root, one for an ordinary user.
    pub fn for_each_user() -> impl Iterator<Item = Self> {
        let ordinary = rustix::process::geteuid().is_root().then_some(NOBODY);
        [Self::new()].into_iter().chain(ordinary.map(|user| {
            let mut project = Self::new();
            // The checkout and the test environments may be out of that user's reach.
            assert!(
                Command::new("cp")
                    .arg(REPLD)
                    .arg(project.home.path())
                    .status()
                    .unwrap()
                    .success()
            );
            project.user = Some(user);
            project.write("pyproject.toml", "");
            project
        }))
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) -> PathBuf {
        let path = self.root.join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, text).unwrap();
        if let Some(user) = self.user {
            assert!(
                Command::new("chown")
                    .args(["-R", &format!("{user}:{user}")])
                    .arg(self.home.path())
                    .status()
                    .unwrap()
                    .success()
            );
        }
        path
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.root.join(name)).unwrap()
    }

    /// A program with this project's folder and environment.
    pub fn program(&self, program: impl AsRef<Path>) -> Command {
        let folder = Path::new(REPLD).parent().unwrap().display();
        let mut command = Command::new(program.as_ref());
        command
            .current_dir(&self.root)
            .stdin(Stdio::null())
            .env_clear()
            .envs([
                (
                    "PATH",
                    format!("{folder}:{}", std::env::var("PATH").unwrap()).into(),
                ),
                ("LANG", "C.UTF-8".into()),
                ("HOME", self.home.path().to_owned()),
                ("XDG_RUNTIME_DIR", self.home.path().join("run")),
                (
                    "VIRTUAL_ENV",
                    python().ancestors().nth(2).unwrap().to_owned(),
                ),
                ("MPLCONFIGDIR", environments().join("matplotlib")),
            ]);
        if let Some(user) = self.user {
            let path = format!("{}:/usr/bin:/bin", self.home.path().display());
            command
                .uid(user)
                .gid(user)
                .env("PATH", path)
                .env_remove("VIRTUAL_ENV")
                .env_remove("MPLCONFIGDIR");
        }
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(if self.user.is_some() {
            self.home.path().join("repld")
        } else {
            REPLD.into()
        });
        command.args(arguments);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        self.command(arguments).output().unwrap().into()
    }

    pub fn run_with_input(&self, arguments: &[&str], input: &str) -> Ran {
        let mut command = self.command(arguments);
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        child
            .stdin
            .take()
            .unwrap()
            .write_all(input.as_bytes())
            .unwrap();
        child.wait_with_output().unwrap().into()
    }

    pub fn shell(&self, script: &str) -> Ran {
        self.program("bash")
            .args(["-c", script])
            .output()
            .unwrap()
            .into()
    }

    /// The output of a command that must succeed.
    #[track_caller]
    pub fn ok(&self, arguments: &[&str]) -> String {
        let ran = self.run(arguments);
        assert_eq!(ran.code, 0, "{ran:?}");
        ran.out
    }

    pub fn status(&self) -> Value {
        serde_json::from_str(&self.ok(&["status", "--json"])).unwrap()
    }

    pub fn daemon_pid(&self) -> i32 {
        self.status()["pid"].as_i64().unwrap() as i32
    }

    /// Where its one daemon keeps the inbox and the log.
    pub fn state_folder(&self) -> PathBuf {
        let all = self.home.path().join(".local/state/repld").read_dir();
        let mut folders = all.unwrap().map(|entry| entry.unwrap().path());
        folders.find(|it| it.join("daemon.log").exists()).unwrap()
    }

    /// Waits for a file that the code under test makes to say where it has got to.
    pub fn await_file(&self, name: &str) {
        eventually(name, || self.root.join(name).exists());
    }

    pub fn mcp(&self) -> Mcp {
        self.mcp_with(&[])
    }

    pub fn mcp_with(&self, flags: &[&str]) -> Mcp {
        self.mcp_as("test", flags)
    }

    pub fn mcp_as(&self, client: &str, flags: &[&str]) -> Mcp {
        let mut mcp = Mcp::spawn(self.command(&["bridge"]).args(flags));
        mcp.initialize(client, json!({}));
        mcp
    }

    /// For a daemon that this client starts, that folder of the home is a disk of 1 MiB.
    pub fn mcp_on_small_disk(&self, client: &str, folder: &str) -> Mcp {
        let mut command = self.program("bwrap");
        command
            .args(["--dev-bind", "/", "/", "--size", "1048576", "--tmpfs"])
            .arg(self.home.path().join(folder))
            .args(["--die-with-parent", REPLD, "bridge", "--chrome-port", "0"]);
        let mut mcp = Mcp::spawn(&mut command);
        mcp.initialize(client, json!({}));
        mcp
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        let _ = self.command(&["stop", "--all"]).output();
    }
}

/// Python that makes the file `busy` from inside a C call that never ends, and never looks for
/// signals.
pub const STUCK: &str = "import itertools, os; sum(itertools.chain(map(os.open, ['busy'], [os.O_CREAT]), range(10**14)))";

/// Python that blocks until the test writes this file.
pub fn until_file(name: &str) -> String {
    format!("import os, time\nwhile not os.path.exists({name:?}): time.sleep(0.005)\n")
}

/// A project with one MCP client.
pub fn session() -> (Project, Mcp) {
    let project = Project::new();
    let mcp = project.mcp();
    (project, mcp)
}

/// On the Python that has IPython, plotly, Playwright and the like.
pub fn notebook_session() -> (Project, Mcp) {
    let project = Project::new();
    let python = environments().join("notebook/bin/python");
    let mcp = project.mcp_with(&["--python", python.to_str().unwrap()]);
    (project, mcp)
}
