//! The daemon when its disk, its log, its folders or its own process are in trouble.

use std::collections::HashMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use rustix::process::Signal;

use crate::harness::*;
use crate::{assert_has, assert_lacks};

fn peak_megabytes(pid: u32) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let peak = status.split_once("VmHWM:").unwrap().1;
    let kilobytes: u64 = peak.split_whitespace().next().unwrap().parse().unwrap();
    kilobytes / 1024
}

/// The absolute paths that a reply names.
fn paths_in(text: &str) -> Vec<PathBuf> {
    let words = text.split([' ', '\n', ']', ',', ';']);
    let paths = words.filter(|word| word.starts_with('/'));
    paths
        .map(|path| path.trim_end_matches('.').into())
        .collect()
}

/// The numbers that the contents of a log's events start with.
fn event_numbers(log: &Path) -> Vec<usize> {
    let number = |line: &str| {
        line.split_once(r#""content":""#)?
            .1
            .split_once(' ')?
            .0
            .parse()
            .ok()
    };
    std::fs::read_to_string(log)
        .unwrap()
        .lines()
        .filter_map(number)
        .collect()
}

#[test]
fn a_full_state_folder_is_told_and_sessions_live_on() {
    let project = Project::new();
    let mut mcp = project.mcp_on_small_disk("test", ".local");
    mcp.ok("kept = 42");
    let filler = "open(os.path.expanduser('~/.local/filler'), 'wb', 0).write(bytes(2 << 20))";
    mcp.ok(&format!("import os; {filler}"));
    let reply = mcp.ok("notify('first', padding='x' * 10_000); notify('second')");
    let heard = reply + &mcp.call("wait", json!({"timeout": 0})).text;
    assert_has!(heard, "cannot be saved", "No space left", "first", "second");
    assert_has!(mcp.ok("notify('still here'); kept"), "42", "still here");

    mcp.ok("os.remove(os.path.expanduser('~/.local/filler')); notify('saved again')");
    let search = "grep -rl 'saved again' ~/.local";
    eventually("the event on disk", || {
        let found = mcp.ok(&format!("os.system({search:?})"));
        found.contains("events.jsonl")
    });
}

#[test]
fn a_state_folder_that_is_deleted_is_made_again() {
    let (project, mut mcp) = session();
    mcp.ok("notify('before')");
    let folder = project.state_folder();
    std::fs::remove_dir_all(&folder).unwrap();
    let reply = mcp.ok("notify('long ' * 5000 + 'end')");
    let [log] = &paths_in(&reply)[..] else {
        panic!("{reply}");
    };
    assert_has!(std::fs::read_to_string(log).unwrap(), "long end");
}

#[test]
fn a_reply_names_only_files_that_exist() {
    let (project, mut mcp) = session();
    let task = mcp.exec("for n in range(50_000): print(n)").task();
    std::fs::remove_dir_all(project.home.path().join("run/repld")).unwrap();
    let later = mcp.call("get_task", json!({"task_id": task}));
    assert_has!(later.text, "49999", "deleted");
    assert!(paths_in(&later.text).iter().all(|path| path.exists()));
    assert_has!(later.full_output(), "49999", "deleted");

    let again = mcp.exec("for n in range(50_000): print(n)");
    assert_eq!(again.full_output().lines().count(), 50_000);
}

#[test]
fn events_past_the_logs_size_are_said_to_be_gone() {
    let project = Project::new();
    let flood = "for n in range(150): notify(f'{n} ' + 'x' * 1_000_000)";
    project.ok(&["exec", flood]);
    let mut mcp = project.mcp();
    let replies: Vec<String> = (0..150)
        .map(|_| mcp.call("wait", json!({"timeout": 0})).text)
        .collect();
    assert_has!(replies[0], "no longer kept");
    let named = |reply: &str| paths_in(reply).pop();
    assert!(named(&replies[149]).is_some());
    let mut logs = HashMap::new();
    for (number, reply) in replies.iter().enumerate() {
        let Some(path) = named(reply) else { continue };
        let log = logs
            .entry(path)
            .or_insert_with_key(|path| event_numbers(path));
        assert!(log.contains(&number), "event {number} is not there");
    }
}

#[test]
fn a_suspended_daemon_is_named_and_can_be_stopped() {
    let (project, mut mcp) = session();
    mcp.ok("kept = 42");
    let daemon = project.daemon_pid();
    signal(daemon, Signal::STOP);
    let advice = format!("kill -CONT {daemon}");
    assert_has!(mcp.exec("kept").text, "is suspended", advice);
    assert_has!(project.run(&["exec", "kept"]).err, "is suspended", advice);
    assert_has!(project.mcp().exec("kept").text, "is suspended", advice);
    signal(daemon, Signal::CONT);
    eventually("an answer", || mcp.exec("kept").text.starts_with("42"));

    signal(daemon, Signal::STOP);
    project.ok(&["stop"]);
    eventually("the daemon's exit", || !is_alive(daemon));
}

#[test]
fn a_huge_request_is_refused_without_being_held_whole() {
    let project = Project::new();
    let mut mcp = project.mcp_with(&["--max-input", "1MiB"]);
    mcp.ok("kept = 42");
    let input = mcp.input.as_mut().unwrap();
    let start = r#"{"jsonrpc":"2.0","id":"big","method":"tools/call","params":{"name":"exec","#;
    write!(input, r#"{start}"arguments":{{"code":""#).unwrap();
    for _ in 0..100 {
        input.write_all(&vec![b'1'; 1 << 20]).unwrap();
    }
    mcp.write_line(r#""}}}"#);
    assert_has!(mcp.message(|reply| reply["id"] == "big"), "--max-input");
    assert!(peak_megabytes(mcp.process.0.id()) < 60);
    assert_eq!(mcp.ok("kept"), "42");

    let endless = project.shell("yes 1 | repld exec -");
    assert_eq!(endless.code, 2);
    assert_has!(endless.err, "--max-input");
}

#[test]
fn stop_all_finds_the_daemon_of_a_moved_project() {
    let (mut project, bystander) = (Project::new(), Project::new());
    for project in [&project, &bystander] {
        project.ok(&["exec", "1"]);
    }
    let daemon = project.daemon_pid();
    let moved = project.root.with_file_name("moved");
    std::fs::rename(&project.root, &moved).unwrap();
    project.root = moved;
    assert_has!(project.run(&["exec", "1"]).err, "was moved", "stop --all");
    project.ok(&["stop", "--all"]);
    eventually("the daemon's exit", || !is_alive(daemon));
    assert!(is_alive(bystander.daemon_pid()));
}

#[test]
fn the_log_is_quiet_unless_asked_and_bounded() {
    let quiet = Project::new();
    quiet.ok(&["exec", "1"]);
    let log = |project: &Project| project.state_folder().join("daemon.log");
    assert_eq!(std::fs::read_to_string(log(&quiet)).unwrap(), "");

    let project = Project::new();
    project.shell("REPLD_LOG=debug repld exec 'token = \"private text\"'");
    let written = std::fs::read_to_string(log(&project)).unwrap();
    assert_has!(written, "DEBUG", "Exec");
    assert_lacks!(written, "private text");

    let mut file = std::fs::File::options().append(true).open(log(&project));
    file.as_mut().unwrap().write_all(&[b'.'; 5 << 20]).unwrap();
    project.ok(&["exec", "1"]);
    assert!(log(&project).metadata().unwrap().len() < 1 << 20);
    assert!(log(&project).with_extension("old.log").exists());
}

#[test]
fn a_terminal_that_is_stopping_takes_no_input() {
    let (project, mut mcp) = session();
    let program = "bash -c 'echo start >> starts; bash --norc; \
        touch stopping; for n in $(seq 20); do echo $n; sleep 0.05; done > goodbye'";
    mcp.launch("sh", program);
    let stop = mcp.begin("session", json!({"action": "stop", "name": "sh"}));
    project.await_file("stopping");
    let refused = mcp.exec_in("sh", "touch ran");
    assert!(refused.is_error, "{refused:?}");
    assert_lacks!(mcp.finish(stop).text, "killed");
    assert_eq!(project.read("goodbye").lines().count(), 20);
    assert_eq!(project.read("starts"), "start\n");
    assert!(!project.root.join("ran").exists());
}

#[test]
fn a_program_that_has_to_be_killed_is_reported() {
    let (_project, mut mcp) = session();
    for action in ["restart", "stop"] {
        mcp.ok("import atexit, time; atexit.register(time.sleep, 600)");
        assert_has!(mcp.action(action, "main").text, "so it was killed");
    }
    mcp.ok("import atexit, time; atexit.register(time.sleep, 600); f = open('f', 'w')");
    assert_has!(mcp.action("stop", "main").text, "may be incomplete");
    assert_has!(mcp.action("stop", "mian").text, "Nothing was stopped");
}

#[test]
fn a_shell_command_prints_all_the_output() {
    let project = Project::new();
    let cell = "'for i in range(5000): print(i)'";
    let count = |command: &str| project.shell(&format!("{command} | wc -l")).out;
    assert_eq!(count(&format!("repld exec {cell}")), "5000\n");
    assert_eq!(count("repld task t1"), "5000\n");
    let preview = project.shell(&format!("repld exec --preview {cell}")).out;
    assert!(preview.len() < 5000);
    assert_has!(preview, "0\n1\n", "4999\n");
}

#[test]
fn output_after_a_tasks_end_counts_towards_what_is_kept() {
    let project = Project::new();
    let mut mcp = project.mcp_with(&["--keep-output", "2MB"]);
    mcp.ok("import threading\ngo = threading.Event()\n\
         def later(): go.wait(); print(('x' * 99 + '\\n') * 10_000)\nthreads = []");
    for _ in 0..8 {
        mcp.ok("threads.append(threading.Thread(target=later)); threads[-1].start()");
    }
    mcp.ok("go.set()\nfor thread in threads: thread.join()");
    eventually("the old output's removal", || {
        mcp.ok("1");
        let used = project.shell("du -sb $XDG_RUNTIME_DIR | cut -f1").out;
        used.trim().parse::<u64>().unwrap() < 4_000_000
    });
}
