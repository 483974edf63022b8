//! Servers and other long jobs: `until`, and ports.

use crate::harness::*;
use crate::{assert_has, assert_lacks};

const LISTEN: &str = "import socket, time; s = socket.create_server(('127.0.0.1', 0)); \
                      open('port', 'w').write(str(s.getsockname()[1]))";
/// Prints each file that the test hands it, and ends at one that says `exit`.
const PRINTER: &str = "import os, time
while True:
    if os.path.exists('next'):
        text = open('next').read()
        os.remove('next')
        if text == 'exit':
            break
        print(text, end='', flush=True)
    time.sleep(0.005)
";

fn print(project: &Project, text: &str) {
    std::fs::rename(project.write("draft", text), project.root.join("next")).unwrap();
    eventually("the printer", || !project.root.join("next").exists());
}

fn until(mcp: &mut Mcp, session: &str, pattern: &str, timeout: f64) -> Reply {
    let arguments = json!({"session": session, "until": pattern, "timeout": timeout});
    mcp.call("wait", arguments)
}

/// Runs the printer as a terminal program, and as a Python cell.
fn with_each_printer(check: impl Fn(&Project, &mut Mcp, &str)) {
    let (project, mut mcp) = session();
    project.write("printer.py", format!("print('up')\n{PRINTER}"));
    let command = format!("{} printer.py", python().display());
    let arguments = json!({"action": "start", "name": "job", "command": command, "until": "^up$"});
    let started = mcp.call("session", arguments);
    assert_eq!(
        started.text,
        "up\n[line 1 of t1 matches; it is still running]"
    );
    check(&project, &mut mcp, "job");

    let (project, mut mcp) = session();
    mcp.start(PRINTER);
    check(&project, &mut mcp, "main");
}

#[test]
fn no_line_is_missed_or_repeated() {
    with_each_printer(|project, mcp, name| {
        print(project, "one\nhit 1\ntwo\nhit 2\nthree\n");
        let first = until(mcp, name, r"hit \d", 20.0);
        assert!(first.text.starts_with("one\nhit 1\n["), "{first:?}");
        let second = until(mcp, name, r"hit \d", 20.0);
        assert!(second.text.starts_with("two\nhit 2\n["), "{second:?}");

        let numbers = |range: std::ops::Range<u32>| range.map(|n| format!("{n}\n"));
        let flood: String = numbers(0..30_000).collect();
        print(project, &format!("{flood}last\n"));
        let cut = until(mcp, name, "last", 20.0);
        assert_has!(cut.text, "three\n0\n", "left out", "29999\nlast\n[");
        let hidden = until(mcp, name, "^(1|15000|29999)$", 20.0);
        assert_has!(hidden.text, "14999\n15000\n[", "an earlier reply left out");

        print(project, "exit");
        let ended = until(mcp, name, "^(1|15000|29999|hit.*)$", 20.0);
        assert!(ended.is_error, "{ended:?}");
        assert_has!(ended.text, "no new line matched");
    });
}

#[test]
fn a_wait_that_times_out_leaves_one_watch() {
    with_each_printer(|project, mcp, name| {
        assert_has!(until(mcp, name, "old", 0.0).text, "will be an event");
        assert_has!(until(mcp, name, "built", 0.0).text, "/old/ is no longer");
        assert_lacks!(until(mcp, name, "built", 0.0).text, "no longer");
        print(project, "old\nbuilt 1\nbuilt 2\n");
        assert_has!(mcp.push("output_matched").0, "built 1");
        // The event was only pushed, so the call has the line, in its place.
        let again = until(mcp, name, "built", 20.0);
        assert!(again.text.starts_with("old\nbuilt 1\n["), "{again:?}");
        assert_lacks!(again.text, "output_matched");
        assert_has!(until(mcp, name, "built", 20.0).text, "built 2");

        until(mcp, name, "built", 0.0);
        print(project, "built 3\n");
        let events = mcp.call("wait", json!({"timeout": 20})).text;
        assert_has!(events, "output_matched", "built 3");
        assert_lacks!(events, "built 1", "built 2");
        let told = until(mcp, name, "built", 0.0).text;
        assert_has!(told, "built 3", "an event has reported it", "no new line");
    });
}

#[test]
fn a_line_matches_unfinished_or_in_colour() {
    with_each_printer(|project, mcp, name| {
        print(project, "\x1b[32mcompiling\x1b[0m... ");
        assert_has!(until(mcp, name, r"compiling\.", 20.0).text, "matches");
        print(project, "done\n");
        assert_has!(until(mcp, name, "compiling.*done$", 20.0).text, "done\n[");
    });
}

#[test]
fn a_job_in_the_background_is_followed_and_an_old_one_is_not() {
    let (project, mut mcp) = session();
    mcp.launch("sh", "bash");
    let code = "until [ -e go ]; do sleep 0.01; done; echo OK 1";
    mcp.call("exec", json!({"session": "sh", "code": code, "timeout": 0}));
    project.write("go", "");
    assert_has!(mcp.call("wait", json!({"timeout": 20})).text, "OK 1");
    assert_has!(
        mcp.call("wait", json!({"session": "sh"})).text,
        "running nothing"
    );
    mcp.exec_in(
        "sh",
        "( (until [ -e on ]; do sleep 0.01; done; echo OK 2) & )",
    );
    let call = mcp.begin("wait", json!({"session": "sh", "until": "OK"}));
    project.write("on", "");
    let reply = mcp.finish(call);
    assert_has!(reply.text, "OK 2", "matches");
    assert_lacks!(reply.text, "OK 1");
}

#[test]
fn a_server_is_up_once_it_listens_and_status_has_its_ports() {
    let project = Project::new();
    let code = format!("{LISTEN}; time.sleep(60)");
    let interpreter = python().display().to_string();
    let started = project.run(&[
        "start",
        "web",
        "--timeout",
        "25",
        "--",
        &interpreter,
        "-c",
        &code,
    ]);
    let port: u16 = project.read("port").parse().unwrap();
    let address = format!("listening on 127.0.0.1:{port}");
    assert_eq!(started.code, 0, "{started:?}");
    assert_has!(
        started.err,
        "is running",
        address,
        "repld wait -s web --until"
    );
    assert_has!(project.ok(&["status"]), address);

    project.ok(&["exec", LISTEN]);
    let other: u16 = project.read("port").parse().unwrap();
    let sessions = project.status()["sessions"].take();
    assert_eq!(sessions[0]["ports"], json!([other]));
    assert_eq!(sessions[1]["ports"], json!([port]));
}

#[test]
fn a_server_is_stopped_by_ctrl_c() {
    let project = Project::new();
    let code =
        format!("{LISTEN}\ntry: time.sleep(60)\nexcept KeyboardInterrupt: open('saved', 'w')");
    let interpreter = python().display().to_string();
    project.ok(&["start", "web", "--", &interpreter, "-c", &code]);
    assert_lacks!(project.run(&["stop", "web"]).err, "killed");
    assert!(project.root.join("saved").exists());
}

#[test]
fn the_exit_code_says_whether_a_line_matched() {
    let project = Project::new();
    let start = |name, options: &[&str], script| {
        project.run(&[&["start", name], options, &["--", "sh", "-c", script]].concat())
    };
    let ready = "echo ready; sleep 60";
    assert_eq!(start("a", &["--until", "ready"], ready).code, 0);
    assert_eq!(start("a", &["--until", "ready"], ready).code, 0);
    assert_eq!(project.ok(&["restart", "a", "--until", "ready"]), "ready\n");
    let again = project.run(&["wait", "-s", "a", "--until", "ready", "--timeout", "0"]);
    assert_eq!(again.code, 124);
    let quit = start("b", &["--until", "ready"], "echo port in use");
    assert_eq!((quit.code, quit.out.as_str()), (1, "port in use\n"));
    let asking = start("c", &["--until", "ready"], "printf 'Go on? (y/n) '; read a");
    assert_eq!(asking.code, 124);
    assert_has!(asking.err, "Go on?");
    assert_eq!(start("d", &["--until", "sqlite> "], "sqlite3").code, 0);

    let bad = start("e", &["--until", "("], "touch ran");
    assert_eq!(bad.code, 2);
    assert_has!(bad.err, "regular expression");
    assert!(!project.root.join("ran").exists());
    assert_eq!(project.run(&["wait", "-s", "nope"]).code, 2);
}

#[test]
fn a_server_that_takes_keys_runs_on_and_is_stopped_by_ctrl_c() {
    let project = Project::new();
    let code = format!(
        "{LISTEN}; import select; print('ready')
try:
    while True:
        if 0 in select.select([0, s], [], [])[0]: print('got', input())
except KeyboardInterrupt: open('saved', 'w')"
    );
    let interpreter = python().display().to_string();
    project.ok(&[
        "start",
        "web",
        "--until",
        "ready",
        "--",
        &interpreter,
        "-c",
        &code,
    ]);
    let waited = project.run(&["wait", "-s", "web", "--timeout", "1"]);
    assert_eq!(waited.code, 124, "{waited:?}");
    assert_lacks!(waited.err, "guess");
    project.ok(&["screen", "web", "r", "Enter"]);
    project.ok(&["wait", "-s", "web", "--until", "got r"]);
    project.ok(&["stop", "web"]);
    assert!(project.root.join("saved").exists());
}

#[test]
fn a_repeated_start_says_that_it_started_nothing() {
    let project = Project::new();
    let script = "echo up; seq 5; sleep 60";
    let start = || project.run(&["start", "job", "--until", "up", "--", "sh", "-c", script]);
    assert_lacks!(start().err, "already");
    project.ok(&["wait", "-s", "job", "--until", "5"]);
    let again = start();
    assert_eq!(again.code, 0);
    assert_has!(again.err, "session job is already running");
    assert_lacks!(again.err, "more line");
}

#[test]
fn until_sees_a_full_screen_or_says_that_it_does_not() {
    let project = Project::new();
    let start = |name, rest| {
        let script = format!(r"printf '\033[?1049hstarting\n'; {rest}");
        project.run(&[
            "start",
            name,
            "--until",
            "Listening",
            "--",
            "sh",
            "-c",
            &script,
        ])
    };
    let drawn = start("a", "echo Listening; sleep 60");
    assert_eq!(
        (drawn.code, drawn.out.as_str()),
        (0, "starting\nListening\n")
    );
    assert_has!(start("b", "read key").err, "does not follow a full-screen");
}

#[test]
fn an_event_says_when_an_end_is_a_guess() {
    let (project, mut mcp) = session();
    project.write(
        "keys.py",
        "import select; print('ready'); select.select([0], [], [], 60)",
    );
    let command = format!("{} keys.py", python().display());
    let arguments = json!({"action": "start", "name": "job", "command": command, "until": "ready"});
    mcp.call("session", arguments);
    assert_has!(mcp.push("task_done").0, "is a guess");
}

#[test]
fn a_line_that_is_drawn_over_at_once_still_matches_and_only_once() {
    let (project, mut mcp) = session();
    mcp.call("exec", json!({"code": PRINTER, "timeout": 0}));
    for (text, line) in [
        ("built 1\r.......\n", "built 1"),
        ("built 2\x1b[2K\ridle\n", "built 2"),
        ("a\nbuilt 3\n\x1b[2A\x1b[Jidle\n", "built 3"),
    ] {
        print(&project, text);
        assert_has!(until(&mut mcp, "main", "built", 30.0).text, line, "matches");
    }
    print(&project, "seen");
    assert_has!(until(&mut mcp, "main", "seen", 30.0).text, "matches");
    print(&project, "\rover\nlast\n");
    assert_has!(until(&mut mcp, "main", "last", 30.0).text, "matches");
    assert_has!(
        until(&mut mcp, "main", "built|seen", 0.0).text,
        "no new line"
    );
}
