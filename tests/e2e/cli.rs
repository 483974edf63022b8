//! The command line.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::assert_has;
use crate::harness::*;

#[test]
fn exit_codes_say_what_happened() {
    let project = Project::new();
    assert_eq!(
        project.run_with_input(&["exec", "-"], "x = 2\nx * 3\n").out,
        "6\n"
    );
    assert_eq!(project.run(&["exec", "1 / 0"]).code, 1);
    assert_eq!(project.run(&["exec", "--nonsense"]).code, 2);
    assert_eq!(project.run(&["task", "t99"]).code, 2);
    assert_eq!(project.ok(&["exec", "input('Name: ')"]), "Name: \n");
    assert_eq!(project.ok(&["exec", "Ada"]), "'Ada'\n");

    let slow = project.run(&[
        "exec",
        "--json",
        "--timeout",
        "0",
        &format!("{}print('a\\nb')", until_file("go")),
    ]);
    assert_eq!(slow.code, 124);
    let task: Value = serde_json::from_str(&slow.out).unwrap();
    let task = task["task_id"].as_str().unwrap();
    assert_eq!(project.run(&["wait", task, "--timeout", "0"]).code, 124);
    project.write("go", "");
    assert_eq!(project.ok(&["wait", task]), "a\nb\n");
    assert_eq!(project.ok(&["task", task, "--lines", "2:2"]), "b\n");
    assert_has!(project.ok(&["vars"]), "x: int = 2");
}

#[test]
fn a_failure_drops_the_command_that_was_sent_after_it() {
    let project = Project::new();
    project.run(&[
        "exec",
        "--timeout",
        "0",
        &format!("{}1 / 0", until_file("go")),
    ]);
    project.run(&["exec", "--timeout", "0", "open('written', 'w')"]);
    project.write("go", "");
    assert_has!(project.run(&["wait", "t2"]).err, "did not run");
}

#[test]
fn status_and_stop_start_no_daemon() {
    let project = Project::new();
    assert_has!(project.ok(&["stop"]), "No daemon");
    assert!(project.status()["pid"].is_null());
    project.ok(&["--no-display"]);
    assert_eq!(project.status()["sessions"][0]["state"], "idle");
    assert_has!(project.ok(&["stop"]), "main");
    assert!(project.status()["pid"].is_null());
}

#[test]
fn log_shows_the_past_and_follows() {
    let (project, mut mcp) = session();
    mcp.ok("'past'");
    assert_has!(project.ok(&["log"]), "by test", ">>> 'past'\n'past'");
    let mut follower = Running(
        project
            .command(&["log", "-f"])
            .stdout(Stdio::piped())
            .spawn()
            .unwrap(),
    );
    let mut lines = BufReader::new(follower.0.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap);
    assert!(lines.any(|line| line == "'past'"));
    mcp.ok("6 * 7");
    assert!(lines.any(|line| line == "42"));
}

#[test]
fn init_writes_the_bridge_with_its_flags() {
    let project = Project::new();
    let servers =
        || serde_json::from_str::<Value>(&project.read(".mcp.json")).unwrap()["mcpServers"].take();
    project.ok(&["init"]);
    assert_eq!(
        servers(),
        json!({"repld": {"type": "stdio", "command": "repld", "args": ["bridge"]}})
    );
    project.ok(&["init", "--local", "--init", "repl.py", "--no-browser"]);
    assert_eq!(
        servers()["repld"]["args"],
        json!([
            "run",
            "repld",
            "bridge",
            "--init",
            "repl.py",
            "--no-browser"
        ])
    );
    project.write(".mcp.json", "{broken");
    assert_eq!(
        (
            project.run(&["init"]).code,
            project.read(".mcp.json").as_str()
        ),
        (1, "{broken")
    );
}

#[test]
fn help_serves_every_page_of_the_manual() {
    let project = Project::new();
    for page in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        if page.extension().is_some_and(|extension| extension == "md") {
            let topic = page.file_stem().unwrap().to_str().unwrap();
            assert_eq!(
                project.ok(&["help", topic]),
                std::fs::read_to_string(&page).unwrap()
            );
            assert_has!(project.ok(&["help"]), topic);
        }
    }
    assert_eq!(project.run(&["help", "nonsense"]).code, 2);
}

#[test]
fn a_default_interpreter_does_not_turn_a_program_into_python() {
    let project = Project::new();
    let script = "export REPLD_PYTHON=python3; repld start db -- sqlite3; repld restart -s db; repld exec -s db 'select 6 * 7;'";
    assert!(project.shell(script).out.ends_with("42\n"));
}

#[test]
fn odd_input_is_taken_or_refused_by_name() {
    let project = Project::new();
    assert_eq!(project.ok(&["exec", "--timeout", "inf", "1"]), "1\n");
    for wrong in [
        "exec --timeout nan 1",
        "--project nowhere status",
        "--python nowhere exec 1",
        "export a.txt",
    ] {
        assert_eq!(project.shell(&format!("repld {wrong}")).code, 2, "{wrong}");
    }
    project.ok(&["start", "sh", "--", "bash", "--norc"]);
    assert_eq!(
        project
            .run_with_input(&["exec", "-s", "sh"], "\u{feff}echo a\r\necho b\r\n")
            .out,
        "a\nb\n"
    );
    project.write("wide.py", b"\xff\xfex\0");
    assert_has!(
        project.run(&["--init", "wide.py", "exec", "1"]).err,
        "wide.py is not UTF-8"
    );
    project.ok(&["stop"]);
    assert_eq!(project.mcp().ok("1"), "1");
}

#[test]
fn doctor_tries_the_command_that_a_client_would_run() {
    let project = Project::new();
    let verdict = || {
        let report = project.run(&["doctor"]);
        assert_eq!(
            report.code == 1,
            report.out.contains("fix  "),
            "{}",
            report.out
        );
        report
            .out
            .lines()
            .find(|line| line.contains("clients:"))
            .unwrap()
            .to_owned()
    };
    let register = |name: &str, arguments: Value| {
        project.write(
            ".mcp.json",
            json!({"mcpServers": {name: {"command": "repld", "args": arguments}}}).to_string(),
        )
    };
    register("other", json!([]));
    assert_has!(verdict(), "off", "repld init");
    register("repld", json!([]));
    assert_has!(verdict(), "fix", "`bridge`");
    register("repld", json!(["--project-git", "bridge"]));
    assert_has!(verdict(), "fix", "--project-git");
    register("repld", json!(["bridge", "--init", "gone.py"]));
    assert_has!(verdict(), "fix", "gone.py");
    project.write("repld/keep", "");
    register("repld", json!(["bridge", "--project", "repld"]));
    assert_has!(verdict(), "ok");
    project.write(
        ".mcp.json",
        r#"{"mcpServers": {"repld": {}, "repld": {"command": "repld", "args": ["bridge"]}}}"#,
    );
    assert_has!(verdict(), "fix", "appears twice");
    register("repld", json!(["bridge"]));
    project.write("repld_init.py", "");
    assert_has!(verdict(), "fix", "--init repld_init.py");
    project.write("my sub/é.py", "");
    project.shell("cd 'my sub'; repld init --init é.py; repld init --client codex --init é.py");
    assert_has!(project.read(".mcp.json"), "my sub/é.py");
    let report = project.run(&["doctor"]).out;
    assert_has!(report, "ok   clients: .mcp.json", "config.toml");
}

#[test]
fn an_init_error_that_no_one_saw_outlasts_the_daemon() {
    let project = Project::new();
    project.write("late.py", format!("{}\n1 / 0", until_file("go")));
    let mut first = project.mcp_with(&["--init", "late.py"]);
    first.start("1");
    let daemon = project.daemon_pid();
    drop(first);
    project.write("go", "");
    eventually("the event", || {
        project.shell("grep -rqs init_error ..").code == 0
    });
    project.shell(&format!("kill {daemon}"));
    eventually("the daemon's end", || !is_alive(daemon));
    assert_has!(project.mcp().ok("1"), "ZeroDivisionError");
}
