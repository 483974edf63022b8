//! Things dying, at random, and long runs. `REPLD_TEST_SCALE=50` makes these fifty times longer.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::assert_has;
use crate::harness::*;

fn scaled(count: u64) -> u64 {
    count * std::env::var("REPLD_TEST_SCALE").map_or(1, |scale| scale.parse().unwrap())
}

/// Each with its command line.
fn processes_in(project: &Project) -> Vec<(i64, String)> {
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

fn kill_if_there(pid: Option<i64>) {
    let pid = pid.and_then(|pid| rustix::process::Pid::from_raw(pid as i32));
    pid.map(|pid| rustix::process::kill_process(pid, rustix::process::Signal::KILL));
}

/// A daemon that this client starts has a runtime folder of 1 MiB, on a mount of its own.
fn cramped_client(project: &Project, name: &str) -> Mcp {
    let mut command = project.program("bwrap");
    command
        .args(["--dev-bind", "/", "/", "--size", "1048576", "--tmpfs"])
        .arg(project.home.path().join("run"));
    let mut mcp =
        Mcp::spawn(command.args(["--die-with-parent", REPLD, "bridge", "--chrome-port", "0"]));
    mcp.initialize(name, json!({}));
    mcp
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

/// Returns whether the client's own bridge is to be killed.
fn perhaps_cause_a_fault(project: &Project, random: &mut fastrand::Rng) -> bool {
    let status = || {
        serde_json::from_str::<Value>(&project.run(&["status", "--json"]).out).unwrap_or_default()
    };
    match random.u8(..80) {
        0 => kill_if_there(status()["pid"].as_i64()),
        1..4 => kill_if_there(status()["sessions"][random.usize(..7)]["pid"].as_i64()),
        4..6 => drop(std::fs::remove_dir_all(runtime_folder(
            project,
            &status()["pid"],
        ))),
        6..8 => drop(fill(&runtime_folder(project, &status()["pid"]))),
        8 => {
            let all = processes_in(project).into_iter();
            kill_if_there(
                random
                    .choice(
                        all.filter(|(_, words)| words.contains("--user-data-dir"))
                            .collect::<Vec<_>>(),
                    )
                    .map(|(pid, _)| pid),
            );
        }
        9..12 => return true,
        _ => {}
    }
    false
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Python,
    Bash,
    Sqlite,
    Browser,
}

impl Kind {
    /// Returns what later calls name: the session, or the tab.
    fn start(self, mcp: &mut Mcp, name: &str) -> String {
        let command = match self {
            Self::Python => None,
            Self::Bash => Some("bash --norc"),
            Self::Sqlite => Some("sqlite3"),
            Self::Browser => {
                let opened = mcp.call("browser_open", json!({"url": "about:blank"})).text;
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

    fn ask_to_double(self, mcp: &mut Mcp, place: &str, value: u64) -> u64 {
        let code = match self {
            Self::Python => format!("notify('event {value}'); {value} * 2"),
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

/// Returns how many of its calls got an answer rather than an error.
fn work_among_faults(project: &Project, number: usize, notified: &Mutex<BTreeSet<String>>) -> u64 {
    use Kind::*;
    let kind = [Python, Bash, Python, Sqlite, Python, Bash, Python, Browser][number];
    let (name, mut random) = (
        format!("s{number}"),
        fastrand::Rng::with_seed(number as u64),
    );
    let mut mcp = cramped_client(project, &name);
    let (mut answers, mut place) = (0, None);
    for _ in 0..scaled(25) {
        let value = random.u64(1_000_000..9_000_000);
        let started = place.get_or_insert_with(|| kind.start(&mut mcp, &name));
        let call = kind.ask_to_double(&mut mcp, started, value);
        if perhaps_cause_a_fault(project, &mut random) {
            drop(mcp);
            mcp = cramped_client(project, &name);
            continue;
        }
        let reply = mcp.finish(call);
        if reply.is_error {
            let causes: &[_] = if kind == Browser {
                &["daemon", "Chrome", "tab"]
            } else {
                &["daemon", "SIGKILL", "no session"]
            };
            assert!(
                causes.iter().any(|cause| reply.text.contains(cause)),
                "{reply:?}"
            );
            place = None;
        } else {
            assert_eq!(
                reply.text.lines().next(),
                Some(&*(value * 2).to_string()),
                "{reply:?}"
            );
            notified
                .lock()
                .unwrap()
                .extend((kind == Python).then(|| format!("event {value}")));
            answers += 1;
        }
    }
    println!("{name}: {answers} answers");
    answers
}

#[test]
fn a_full_runtime_folder_loses_nothing_silently() {
    let project = Project::new();
    let mut mcp = cramped_client(&project, "test");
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
fn each_call_gets_its_answer_or_a_clear_error() {
    let (project, notified) = (Project::new(), Mutex::new(BTreeSet::new()));
    let mut listener = cramped_client(&project, "listener");
    listener.ok("1");
    let deaf = project.mcp_as("deaf", &[]);
    rustix::process::kill_process(
        rustix::process::Pid::from_child(&deaf.process.0),
        rustix::process::Signal::STOP,
    )
    .unwrap();
    let mut heard = String::new();
    let answers: u64 = std::thread::scope(|scope| {
        let (project, notified) = (&project, &notified);
        let clients: Vec<_> = (0..8)
            .map(|number| scope.spawn(move || work_among_faults(project, number, notified)))
            .collect();
        while !clients.iter().all(|client| client.is_finished()) {
            heard += &listener.call("wait", json!({"timeout": 0.1})).text;
        }
        clients
            .into_iter()
            .map(|client| client.join().unwrap())
            .sum()
    });
    assert!(answers > scaled(50), "{answers}");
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

#[test]
fn memory_descriptors_and_disk_stay_flat() {
    let project = Project::new();
    let mut mcp = project.mcp_with(&["--keep-tasks", "100"]);
    mcp.ok("1");
    let status = project.status();
    let mut after = |cells: u64| {
        (0..cells).for_each(|number| {
            drop(mcp.ok(&format!("def f(): return {number}\nprint('x' * 500, f())")))
        });
        let count = |folder: &str| std::fs::read_dir(folder).unwrap().count();
        let usage = [&status["pid"], &status["sessions"][0]["pid"]].map(|pid| {
            let pages: usize = std::fs::read_to_string(format!("/proc/{pid}/statm"))
                .unwrap()
                .split(' ')
                .nth(1)
                .unwrap()
                .parse()
                .unwrap();
            (pages, count(&format!("/proc/{pid}/fd")))
        });
        (
            usage,
            project.shell("find $XDG_RUNTIME_DIR -type f | wc -l").out,
        )
    };
    let (early, late) = (after(500), after(scaled(2000)));
    println!(
        "(pages, descriptors) of the daemon and the worker, and files: {early:?}, then {late:?}"
    );
    assert_eq!(early.1, late.1);
    for (early, late) in early.0.into_iter().zip(late.0) {
        assert!(
            late.0 < early.0 + 500 && late.1 <= early.1 + 1,
            "{early:?}, then {late:?}"
        );
    }
}
