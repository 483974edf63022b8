//! The daemon, the bridge and sessions start, die and come back.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
use std::path::PathBuf;

use crate::assert_has;
use crate::harness::*;

fn socket_of(project: &Project) -> PathBuf {
    let spill = project.mcp().exec("1").meta["spill_path"]
        .as_str()
        .map(PathBuf::from)
        .unwrap();
    let key = spill.parent().unwrap().file_name().unwrap().display();
    format!(
        "/tmp/repld-{}/{key}.sock",
        rustix::process::geteuid().as_raw()
    )
    .into()
}

#[test]
fn a_death_is_reported_with_its_last_output() {
    let (_project, mut mcp) = session();
    let deaths = [
        ("os._exit(3)", "status 3"),
        ("ctypes.string_at(0)", "SIGSEGV"),
        ("os.kill(os.getpid(), 9)", "SIGKILL"),
    ];
    for (code, cause) in deaths {
        let reply = mcp.exec(&format!(
            "import ctypes, os\nprint('a', end='', flush=True)\n{code}"
        ));
        assert!(reply.is_error && reply.text.starts_with("a\n"), "{reply:?}");
        assert_has!(reply.text, cause, "state lost");
        assert_eq!(mcp.ok("1"), "1");
    }
}

#[test]
fn a_death_between_calls_is_pushed_and_told() {
    let (_project, mut mcp) = session();
    kill(mcp.ok("import os; os.getpid()").parse().unwrap());
    assert_has!(mcp.push("session_exited").0, "SIGKILL");
    assert_has!(mcp.ok("1"), "1\n", "state lost");
}

#[test]
fn restart_ends_detached_children_and_flushes_files() {
    let (project, mut mcp) = session();
    mcp.ok("log = open('log.txt', 'w'); log.write('unflushed');");
    let child = mcp
        .ok("import subprocess\nint(subprocess.check_output('setsid sleep 60 >/dev/null 2>&1 & echo $!', shell=True))");
    assert_has!(mcp.action("restart", "main").text, "restarted");
    assert!(!is_alive(child.parse().unwrap()));
    assert_eq!(project.read("log.txt"), "unflushed");
}

#[test]
fn clients_that_start_together_share_one_daemon() {
    let project = Project::named(&format!("{0}/{0} é/{0}", "p".repeat(100)));
    let ran = project
        .shell("unset XDG_RUNTIME_DIR; for i in $(seq 8); do repld exec 'import os; os.getpid()' | cat & done; wait");
    let pids: Vec<_> = ran.out.lines().collect();
    assert!(
        pids.len() == 8 && pids.iter().all(|pid| *pid == pids[0]),
        "{ran:?}"
    );
}

#[test]
fn a_killed_daemon_leaves_no_orphan_and_the_bridge_goes_on() {
    let (project, mut mcp) = session();
    let pids = mcp
        .ok("import os, subprocess\nprint(os.getpid(), os.getppid(), subprocess.Popen(['setsid', 'sleep', '60']).pid)");
    let call = mcp.begin(
        "exec",
        json!({"code": "open('busy', 'w')\nwhile True: pass", "timeout": 50}),
    );
    project.await_file("busy");
    kill(project.daemon_pid());
    let reply = mcp.finish(call);
    assert!(reply.is_error);
    assert_has!(reply.text, "daemon has ended");
    eventually("the session's end", || {
        pids.split(' ').all(|pid| !is_alive(pid.parse().unwrap()))
    });
    assert_has!(mcp.ok("1"), "1\n", "main ended with the last daemon");
}

#[test]
fn the_daemon_exits_when_unused() {
    let project = Project::new();
    project.ok(&["exec", "1", "--idle-timeout", "1"]);
    let pid = project.daemon_pid();
    project.ok(&["stop", "main"]);
    eventually("the daemon's exit", || !is_alive(pid));
}

#[test]
fn cancel_works_however_the_daemon_was_started() {
    for starter in [
        "setsid -w repld exec 1",
        "nohup repld exec 1",
        "repld exec 1 & wait",
    ] {
        let project = Project::new();
        assert_eq!(project.shell(starter).out, "1\n");
        assert_eq!(
            project
                .run(&[
                    "exec",
                    "--timeout",
                    "0",
                    "import os; os.system('touch busy; exec sleep 60')"
                ])
                .code,
            124
        );
        project.await_file("busy");
        assert_has!(project.run(&["cancel"]).err, "stopped");
    }
}

#[test]
fn the_result_of_a_killed_bridge_reaches_the_next_client() {
    let (project, mut mcp) = session();
    mcp.begin("exec", json!({"code": format!("open('busy', 'w')\n{}'the result'", until_file("go")), "timeout": 50}));
    project.await_file("busy");
    drop(mcp);
    eventually("the disconnection", || project.status()["clients"] == 0);
    project.write("go", "");
    let mut next = project.mcp_as("another", &[]);
    assert_has!(next.push("task_done").0, "'the result'");
    assert_has!(next.call("wait", json!({})).text, "'the result'");
}

#[test]
fn a_slow_call_does_not_hold_up_another_session() {
    let (_project, mut mcp) = session();
    mcp.action("start", "other");
    let slow = mcp.begin("exec", json!({"code": until_file("go"), "timeout": 50}));
    assert!(mcp.exec_in("other", "open('go', 'w').close()").done());
    assert!(mcp.finish(slow).done());
}

#[test]
fn the_socket_is_private_and_another_version_is_named() {
    let project = Project::new();
    let socket = socket_of(&project);
    for path in [&socket, socket.parent().unwrap()] {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0);
    }
    project.ok(&["stop"]);
    let listener = UnixListener::bind(&socket).unwrap();
    let other = std::thread::spawn(move || {
        writeln!(
            listener.accept().unwrap().0,
            r#"{{"version": "0.0.1", "pid": 0}}"#
        )
    });
    assert_has!(project.run(&["exec", "1"]).err, "0.0.1", "repld stop");
    other.join().unwrap().unwrap();
    assert_eq!(
        project.ok(&["exec", "1"]),
        "1\n",
        "a stale socket is replaced"
    );
}

#[test]
fn init_runs_once_and_at_each_restart() {
    let project = Project::new();
    project.write(
        "repl.py",
        "\u{feff}with open('runs', 'a') as runs:\r\n    runs.write('é')\r\n",
    );
    project.ok(&["exec", "1"]);
    for _ in 0..2 {
        project.mcp_with(&["--init", "repl.py"]).ok("1");
    }
    assert_eq!(project.read("runs"), "é");
    project.ok(&["restart"]);
    assert_eq!(project.read("runs"), "éé");
    assert_has!(
        project.run(&["--init", "missing.py", "--no-display"]).err,
        "missing.py",
        "no such file"
    );
}

#[test]
fn the_interpreter_is_the_projects_own() {
    let project = Project::new();
    assert!(
        project
            .program(python())
            .args(["-m", "venv", "--without-pip", ".venv"])
            .status()
            .unwrap()
            .success()
    );
    assert_has!(
        project
            .shell("unset VIRTUAL_ENV; mkdir sub; cd sub; repld exec 'import sys, os; print(sys.prefix, os.getcwd())'")
            .out,
        format!("{0}/.venv {0}\n", project.root.display())
    );
    let other = python().display().to_string();
    assert_has!(
        project.mcp_with(&["--python", &other]).exec("1").text,
        "repld restart"
    );
    assert_has!(project.ok(&["restart", "--python", &other]), other);
    assert_has!(
        project.run(&["start", "broken", "--python", "false"]).err,
        "status 1"
    );
}

#[test]
fn a_session_takes_the_environment_of_the_client_that_starts_it() {
    let project = Project::new();
    let script = "COLOUR=red repld exec 1; mkdir sub; cd sub; COLOUR=blue repld start b; repld exec -s b 'import os; os.environ[\"COLOUR\"], os.getcwd()[-3:]'";
    assert_has!(project.shell(script).out, "('blue', 'sub')");
}

#[test]
fn a_stop_closes_compressed_files_as_the_end_of_a_script_does() {
    let (_project, mut mcp) = session();
    mcp.ok(
        "import gzip, lzma, zipfile; a, b = gzip.open('a', 'wt'), lzma.open('b', 'wt')\n\
            a.write('a'); b.write('b'); c = zipfile.ZipFile('c', 'w'); c.writestr('c', 'c')",
    );
    mcp.action("restart", "main");
    let read = "import gzip, lzma, zipfile\n\
                gzip.open('a').read(), lzma.open('b').read(), zipfile.ZipFile('c').read('c')";
    assert_eq!(mcp.ok(read), "(b'a', b'b', b'c')");
}

#[test]
fn damaged_or_outdated_bytecode_of_the_worker_is_not_run() {
    let (project, mut mcp) = session();
    mcp.ok("1");
    let cache = "${XDG_STATE_HOME:-~/.local/state}/repld/bytecode";
    for spoil in [
        "for f in *; do : >$f; done",
        "truncate -s 999 *",
        "cp repld.core.wire.* repld.core.cells.*",
    ] {
        mcp.action("stop", "main");
        let spoiled = project.shell(&format!("cd {cache} && {spoil}"));
        assert_eq!(spoiled.code, 0, "{spoiled:?}");
        assert_has!(mcp.ok("6 * 7"), "42");
    }
}
