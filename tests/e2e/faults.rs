//! Things dying, at random, and long runs. `REPLD_TEST_SCALE=50` makes these fifty times longer.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use rustix::process::{Pid, Signal};

use crate::assert_has;
use crate::harness::*;

/// Each with its command line.
pub fn processes_in(project: &Project) -> Vec<(i64, String)> {
    let home = format!("HOME={}\0", project.home.path().display());
    let all = std::fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .map(|entry| entry.path());
    let describe = |path: PathBuf| {
        Some((
            path.file_name()?.to_str()?.parse().ok()?,
            std::fs::read_to_string(path.join("cmdline")).ok()?,
        ))
    };
    // Chrome overwrites its environment, but names its profile.
    let is_ours = |path: &PathBuf| {
        let has = |file, text: &str| {
            std::fs::read_to_string(path.join(file)).is_ok_and(|all| all.contains(text))
        };
        has("environ", &home)
            || has(
                "cmdline",
                &format!("--user-data-dir={}/", project.home.path().display()),
            )
    };
    all.filter(is_ours).filter_map(describe).collect()
}

fn runtime_folder(project: &Project, daemon: &Value) -> PathBuf {
    format!(
        "/proc/{daemon}/root{}/run/repld",
        project.home.path().display()
    )
    .into()
}

fn fill(folder: &Path) -> std::io::Result<()> {
    std::fs::create_dir_all(folder)
        .and_then(|()| std::fs::write(folder.join("filler"), vec![0; 2 << 20]))
}

const DAEMON: &str = "the daemon";
const CHROME: &str = "Chrome";

/// Causes faults, and remembers what it killed.
struct Saboteur<'a> {
    project: &'a Project,
    /// [`DAEMON`], [`CHROME`], or a session's name.
    victims: Mutex<Vec<String>>,
}

impl Saboteur<'_> {
    fn kill(&self, victim: Option<&str>, pid: Option<i64>) {
        let pid = pid.and_then(|pid| Pid::from_raw(pid as i32));
        if let Some((victim, pid)) = victim.zip(pid) {
            self.victims.lock().unwrap().push(victim.into());
            // Another client's fault may have ended it already.
            rustix::process::kill_process(pid, Signal::KILL).ok();
        }
    }

    /// A target is the start of a name.
    fn kills_of(&self, targets: &[&str]) -> usize {
        let victims = self.victims.lock().unwrap();
        let is_target = |victim: &&String| targets.iter().any(|it| victim.starts_with(it));
        victims.iter().filter(is_target).count()
    }

    /// Returns whether the client's own bridge is to be killed.
    fn perhaps_strike(&self, random: &mut fastrand::Rng) -> bool {
        let project = self.project;
        let status = || {
            let printed = project.run(&["status", "--json"]).out;
            serde_json::from_str::<Value>(&printed).unwrap_or_default()
        };
        let folder = || runtime_folder(project, &status()["pid"]);
        match random.u8(..80) {
            0 => self.kill(Some(DAEMON), status()["pid"].as_i64()),
            1..4 => {
                let session = &status()["sessions"][random.usize(..8)];
                self.kill(session["name"].as_str(), session["pid"].as_i64());
            }
            4..6 => drop(std::fs::remove_dir_all(folder())),
            6..8 => drop(fill(&folder())),
            8 => {
                let mut chromes = processes_in(project);
                chromes.retain(|(_, words)| words.contains("--user-data-dir"));
                self.kill(Some(CHROME), random.choice(chromes).map(|(pid, _)| pid));
            }
            9..12 => return true,
            _ => {}
        }
        false
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Python,
    Bash,
    Sqlite,
    Browser,
    /// Each answer comes from a module that has just been edited.
    Reload,
    Fork,
    Run,
}

impl Kind {
    /// Returns what later calls name: the session, or the tab.
    fn start(self, mcp: &mut Mcp, name: &str) -> String {
        let command = match self {
            Self::Python | Self::Reload => None,
            Self::Run => return name.into(),
            Self::Fork => {
                mcp.action("stop", name);
                mcp.exec("1");
                let fork = mcp.call("session", json!({"action": "fork", "name": name}));
                println!("forked: {}", fork.text.lines().next().unwrap_or_default());
                return name.into();
            }
            Self::Bash => Some("bash --norc"),
            Self::Sqlite => Some("sqlite3"),
            Self::Browser => {
                let opened = mcp.call("browser_open", json!({"url": "about:blank"})).text;
                println!("opened: {}", opened.lines().next().unwrap_or_default());
                return opened
                    .split([' ', '\n'])
                    .find(|word| word.starts_with("0:"))
                    .unwrap_or("0:none")
                    .into();
            }
        };
        mcp.call(
            "session",
            json!({"action": "start", "name": name, "command": command}),
        );
        name.into()
    }

    fn ask_to_double(self, project: &Project, mcp: &mut Mcp, place: &str, value: u64) -> u64 {
        let code = match self {
            Self::Python => format!("notify('event {value}'); {value} * 2"),
            Self::Reload => {
                project.write("edited.py", format!("def double(): return {value} * 2"));
                "import edited; edited.double()".into()
            }
            Self::Fork => format!("{value} * 2"),
            Self::Run => {
                project.write("script.py", format!("import json; print({value} * 2)"));
                return mcp.begin("run", json!({"command": "script.py", "timeout": 25}));
            }
            Self::Bash => format!("echo $(({value} * 2))"),
            Self::Sqlite => format!("select {value} * 2;"),
            Self::Browser => {
                return mcp.begin(
                    "browser_js",
                    json!({"target": place, "code": format!("{value} * 2")}),
                );
            }
        };
        mcp.begin(
            "exec",
            json!({"code": code, "session": place, "timeout": 25}),
        )
    }
}

/// Asks until it has each answer. Every error must name its cause, and needs a kill of its own to
/// excuse it: a full or deleted folder, or trouble in another session, excuses none.
fn work_among_faults(saboteur: &Saboteur, number: usize, notified: &Mutex<BTreeSet<String>>) {
    use Kind::*;
    let kind = [Python, Bash, Python, Sqlite, Reload, Fork, Run, Browser][number];
    let name = format!("s{number}");
    let (program, causes) = match kind {
        Browser => (CHROME, ["daemon", "Chrome", "tab"]),
        Run => ("run", ["daemon", "SIGKILL", "signal"]),
        _ => (name.as_str(), ["daemon", "SIGKILL", "no session"]),
    };
    let source = if kind == Fork { "main" } else { program };
    let mut random = fastrand::Rng::with_seed(number as u64);
    let mut mcp = saboteur.project.mcp_on_small_disk(&name, "run");
    let (mut answers, mut errors, mut place) = (0, Vec::new(), None);
    while answers < scaled(25) {
        let value = random.u64(1_000_000..9_000_000);
        let started = place.get_or_insert_with(|| kind.start(&mut mcp, &name));
        let call = kind.ask_to_double(saboteur.project, &mut mcp, started, value);
        if saboteur.perhaps_strike(&mut random) {
            drop(mcp);
            mcp = saboteur.project.mcp_on_small_disk(&name, "run");
            continue;
        }
        let reply = mcp.finish(call);
        if reply.is_error {
            let names_cause = causes.iter().any(|cause| reply.text.contains(cause));
            assert!(names_cause, "{reply:?}");
            errors.push(reply.text);
            let kills = saboteur.kills_of(&[DAEMON, program, source]);
            assert!(errors.len() <= kills, "{kills} kills, but {errors:#?}");
            place = None;
            continue;
        }
        let doubled = (value * 2).to_string();
        assert_eq!(reply.text.lines().next(), Some(&*doubled), "{reply:?}");
        if kind == Python {
            notified.lock().unwrap().insert(format!("event {value}"));
        }
        answers += 1;
    }
    println!("{name}: {answers} answers, {} errors", errors.len());
}

#[test]
fn a_full_runtime_folder_loses_nothing_silently() {
    let project = Project::new();
    let mut mcp = project.mcp_on_small_disk("test", "run");
    mcp.ok("1");
    let folder = runtime_folder(&project, &project.status()["pid"]);
    assert_eq!(
        fill(&folder).unwrap_err().kind(),
        std::io::ErrorKind::StorageFull
    );
    assert_eq!(mcp.ok("6 * 7"), "42");
    let flood = "for n in range(100_000): print(n)";
    assert_has!(mcp.ok(flood), "0\n1\n", "99999", "No space left");
    assert_has!(
        mcp.ok("import PIL.Image; PIL.Image.new('1', (9, 9))"),
        "No space left"
    );
    std::fs::remove_file(folder.join("filler")).unwrap();
    let task = mcp.exec(flood).task();
    assert_has!(
        mcp.call("get_task", json!({"task_id": task, "grep": "^50000$"}))
            .text,
        "50001: 50000"
    );
}

#[test]
fn each_call_is_answered_unless_a_kill_explains_it() {
    let (project, notified) = (Project::new(), Mutex::new(BTreeSet::new()));
    let mut listener = project.mcp_on_small_disk("listener", "run");
    listener.ok("1");
    let deaf = project.mcp_as("deaf", &[]);
    signal(deaf.process.0.id() as i32, Signal::STOP);
    let saboteur = Saboteur {
        project: &project,
        victims: Mutex::default(),
    };
    let mut heard = String::new();
    std::thread::scope(|scope| {
        let (saboteur, notified) = (&saboteur, &notified);
        let clients: Vec<_> = (0..8)
            .map(|number| scope.spawn(move || work_among_faults(saboteur, number, notified)))
            .collect();
        while !clients.iter().all(|client| client.is_finished()) {
            heard += &listener.call("wait", json!({"timeout": 0.1})).text;
        }
    });
    println!("killed: {:?}", saboteur.victims.lock().unwrap());
    // A listener that falls far behind is given a count, and the log's path.
    if let Some((_, rest)) = heard.split_once("one per line in ") {
        heard += &std::fs::read_to_string(rest.split_inclusive(".jsonl").next().unwrap()).unwrap();
        println!("some events were only counted");
    }
    for event in notified.into_inner().unwrap() {
        eventually(&event, || {
            heard.contains(&event) || {
                heard += &listener.call("wait", json!({"timeout": 0.1})).text;
                false
            }
        });
    }
    drop((deaf, listener));
    project.ok(&["stop"]);
    eventually("the end of every process", || {
        processes_in(&project).is_empty()
    });
}

#[test]
fn sessions_stay_within_reach_when_the_socket_is_deleted() {
    let (project, mut mcp) = session();
    mcp.ok("kept = 42");
    let lock = std::fs::read_link(format!("/proc/{}/fd/1", project.daemon_pid())).unwrap();
    for _ in 0..2 {
        std::fs::remove_file(lock.with_extension("sock")).unwrap();
        eventually("a new socket", || lock.with_extension("sock").exists());
        assert_has!(project.ok(&["exec", "kept"]), "42");
    }
}

fn reload_fork_and_run(project: &Project, mcp: &mut Mcp, number: u64) {
    let answer = format!("answer {number}.");
    project.write("edited.py", format!("def f(): print('{answer}')"));
    project.write("script.py", "import edited, json; edited.f()");
    assert_has!(mcp.ok("import edited; edited.f()"), &answer);
    assert!(!mcp.action("fork", "twin").is_error);
    assert_has!(mcp.exec_in("twin", "edited.f()").text, &answer);
    mcp.action("stop", "twin");
    let run = mcp.call("run", json!({"command": "script.py"}));
    assert_has!(run.text, &answer);
}

/// Its own memory in kB, and how many descriptors it has.
fn usage_of(pid: &Value) -> (usize, usize) {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let mut words = status.split_once("RssAnon:").unwrap().1.split_whitespace();
    let descriptors = std::fs::read_dir(format!("/proc/{pid}/fd")).unwrap();
    (words.next().unwrap().parse().unwrap(), descriptors.count())
}

#[test]
fn memory_descriptors_and_disk_stay_flat() {
    let project = Project::new();
    let mut mcp = project.mcp_with(&["--keep-tasks", "100"]);
    mcp.ok("1");
    let status = project.status();
    let pids = [&status["pid"], &status["sessions"][0]["pid"]];
    let mut work = |cells: u64| {
        for number in 0..cells {
            if number % 250 == 0 {
                reload_fork_and_run(&project, &mut mcp, number);
            }
            mcp.ok(&format!("def f(): return {number}\nprint('x' * 500, f())"));
        }
        eventually("the old files' removal", || {
            let files = project.shell("find $XDG_RUNTIME_DIR -type f | wc -l").out;
            files.trim().parse::<usize>().unwrap() <= 100
        });
    };
    work(500);
    let early = pids.map(usage_of);
    work(scaled(2000));
    for (pid, early) in pids.into_iter().zip(early) {
        eventually(&format!("a return to about {early:?}"), || {
            let late = usage_of(pid);
            late.0 < early.0 + 3000 && late.1 <= early.1 + 1
        });
        println!("(kB, descriptors): {early:?}, then {:?}", usage_of(pid));
    }
}
