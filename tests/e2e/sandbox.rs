//! Each promise of the sandbox, against files, sockets and servers that the test made.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};

use crate::harness::*;
use crate::{assert_has, assert_lacks};

pub const WRITE: &[&str] = &["--sandbox", "workspace-write"];

#[track_caller]
pub fn denied(mcp: &mut Mcp, code: &str) {
    let reply = mcp.exec(code);
    assert!(
        reply.is_error && reply.text.contains("sandbox denied"),
        "{code}: {reply:?}"
    );
}

/// Just after an input, the session may not have come to rest, so a save can be told as doubtful.
pub fn pass_over_doubt(mcp: &mut Mcp) {
    let reply = mcp.exec("1");
    assert!(
        !reply.is_error || reply.text.contains("may have written"),
        "{reply:?}"
    );
}

/// The flag that a denial's note ends with, as a shell would read it.
#[track_caller]
pub fn flags_named_in(reply: &str) -> Vec<String> {
    let (_, flags) = reply.rsplit_once("allow it, with ").expect(reply);
    shell_words::split(flags.trim_end().trim_end_matches(']')).unwrap()
}

/// Answers this many requests with the first line and the Host header of each.
fn web_server(requests: usize) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().take(requests).flatten() {
            let head: Vec<_> = BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            let _ = write!(
                stream,
                "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nserved {}",
                head.join("|")
            );
        }
    });
    port
}

#[test]
fn writes_go_only_where_they_are_allowed() {
    for project in Project::for_each_user() {
        for name in [
            ".git/config",
            ".mcp.json",
            ".claude/settings.json",
            "gists/a.py",
            ".Rprofile",
            "setup/repl.py",
            "../outside/a",
            "../added/a",
        ] {
            project.write(name, "");
        }
        let mut mcp = project.mcp_with(
            &[
                WRITE,
                &["--add-writable-root", "../added", "--init", "setup/repl.py"],
            ]
            .concat(),
        );
        mcp.ok("import os, tempfile\nfor path in ['new', 'setup/new', '../added/a', tempfile.mktemp()]: open(path, 'w').close()");
        for path in [
            ".git/config",
            ".git/new",
            ".mcp.json",
            ".claude/settings.json",
            "gists/a.py",
            ".Rprofile",
            "setup/repl.py",
            "../outside/a",
        ] {
            denied(&mut mcp, &format!("open('{path}', 'w')"));
        }
        for path in [".git", ".mcp.json", "setup"] {
            denied(&mut mcp, &format!("os.rename('{path}', 'moved')"));
        }
        assert!(project.root.join("new").exists());

        let mut mcp = project.mcp_with(&["--sandbox", "read-only"]);
        mcp.ok("import tempfile\nopen(tempfile.mktemp(), 'w'), open('../outside/a').read()");
        denied(&mut mcp, "open('new', 'w')");
        mcp.launch("sh", "bash");
        assert_has!(
            mcp.exec_in("sh", "touch other").text,
            "sandbox denied",
            "exit status 1"
        );
        assert_has!(
            mcp.exec_in("r", "writeLines('', 'other')").text,
            "sandbox denied"
        );

        let home = project.home.path().to_str().unwrap();
        denied(
            &mut project.mcp_with(&[WRITE, &["--project", home]].concat()),
            "open('new', 'w')",
        );
        project.ok(&["stop", "--all", "--project", home]);
    }
}

#[test]
fn credentials_and_other_sessions_output_are_unreadable() {
    for project in Project::for_each_user() {
        for name in ["../.ssh/key", "../.aws/key", "../.netrc"] {
            project.write(name, "secret");
        }
        let spill = project.mcp().exec("'private'").meta["spill_path"].to_string();
        let mut mcp = project.mcp_with(&[WRITE, &["--add-readable-root", "../.aws"]].concat());
        for path in ["'../.ssh/key'", "'../.netrc'", &spill] {
            denied(&mut mcp, &format!("open({path}).read()"));
        }
        assert_eq!(mcp.ok("open('../.aws/key').read()"), "'secret'");
        denied(&mut mcp, "watch('../.ssh/*')(print)");
        denied(&mut mcp, "webhook('x')(print)");
    }
}

#[test]
fn no_socket_or_process_outside_is_in_reach() {
    for project in Project::for_each_user() {
        let (stream, datagram) = (project.root.join("stream"), project.root.join("datagram"));
        let _sockets = (
            UnixListener::bind(&stream).unwrap(),
            UnixDatagram::bind(&datagram).unwrap(),
        );
        for path in [&stream, &datagram] {
            std::fs::set_permissions(path, PermissionsExt::from_mode(0o777)).unwrap();
        }
        let outsider = Running(project.program("sleep").arg("60").spawn().unwrap());
        let port = web_server(1);

        let mut mcp = project.mcp_with(WRITE);
        mcp.ok("import multiprocessing, os, socket\ndef square(n): return n * n");
        denied(&mut mcp, "socket.socket(socket.AF_UNIX).connect('stream')");
        denied(
            &mut mcp,
            "socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'', 'datagram')",
        );
        denied(
            &mut mcp,
            &format!("socket.create_connection(('127.0.0.1', {port}))"),
        );
        assert_has!(
            mcp.exec(&format!("os.kill({}, 0)", outsider.0.id())).text,
            "ProcessLookupError"
        );

        let echo =
            "server = await asyncio.start_server(lambda r, w: w.write(b'inside'), '127.0.0.1', 0)
reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
await reader.read(6)";
        assert_eq!(mcp.ok(echo), "b'inside'");
        assert_eq!(
            mcp.ok("multiprocessing.Pool(2).map(square, [3]), list(multiprocessing.Manager().list([1]))"),
            "([9], [1])"
        );
        let task = mcp.start("os.system('touch busy; exec sleep 60')").task();
        project.await_file("busy");
        assert_has!(mcp.cancel(&task).text, "stopped");

        let name = project.root.to_str().unwrap();
        let _abstract = UnixListener::bind_addr(&SocketAddr::from_abstract_name(name).unwrap());
        denied(
            &mut project.mcp_with(&[WRITE, &["--network"]].concat()),
            &format!("import socket; socket.socket(socket.AF_UNIX).connect('\\0{name}')"),
        );
        let get = format!(
            "import urllib.request\nurllib.request.urlopen('http://127.0.0.1:{port}').read(6)"
        );
        assert_eq!(
            project.mcp_with(&[WRITE, &["--network"]].concat()).ok(&get),
            "b'served'"
        );
    }
}

#[test]
fn only_allowed_domains_are_reached() {
    for project in Project::for_each_user() {
        let port = web_server(2);
        let mut mcp =
            project.mcp_with(&[WRITE, &["--add-allowed-domain", "*.good.localhost"]].concat());
        mcp.launch("sh", "dash");
        let mut curl = |arguments: &str| {
            mcp.exec_in(
                "sh",
                &format!("curl -sS {}", arguments.replace("PORT", &port.to_string())),
            )
            .text
        };
        let plain = curl("-H 'Host: bad.localhost' http://a.good.localhost:PORT/path");
        assert_has!(plain, "served GET /path", "Host: a.good.localhost");
        assert_lacks!(plain, "bad.localhost");
        for arguments in [
            "--noproxy '' http://bad.localhost:PORT",
            "--noproxy '' -p http://good.localhost:PORT",
            "--noproxy '*' http://a.good.localhost:PORT",
        ] {
            assert_lacks!(curl(arguments), "served");
        }
        assert_has!(curl("--noproxy '' http://127.0.0.1:PORT"), "sandbox denied");
        assert_has!(curl("-p http://a.good.localhost:PORT"), "served");
    }
}

#[test]
fn a_run_leaves_a_repository_clean() {
    let project = Project::new();
    project.write("mine.py", "");
    project.shell("git init -q && git add . && git -c user.name=t -c user.email=t@example.org commit -qm start");
    let mut mcp = project.mcp_with(WRITE);
    let plotted = mcp.exec("import mine, matplotlib.pyplot as plt\nplt.plot([1]);");
    assert_eq!(
        (
            plotted.images.len(),
            mcp.exec_in("r", "plot(1)").images.len()
        ),
        (1, 1)
    );
    assert_lacks!(plotted.text, "writable");
    assert_eq!(project.shell("git status --porcelain --ignored").out, "");
}

#[test]
fn each_policy_has_its_own_daemon_and_cannot_be_shed() {
    let project = Project::new();
    project.mcp_with(WRITE).ok("x = 'confined'");
    assert_has!(project.run(&["exec", "x = 'free'"]).err, "another daemon");
    assert_eq!(
        project.ok(&[&["exec", "x"], WRITE].concat()),
        "'confined'\n"
    );
    assert_has!(project.ok(&["status"]), "(--sandbox workspace-write)");

    project.ok(&["start", "one", "--sandbox", "read-only"]);
    let mut mcp = project.mcp();
    mcp.call(
        "session",
        json!({"action": "restart", "name": "one", "command": "dash"}),
    );
    assert_has!(mcp.exec_in("one", "touch new").text, "sandbox denied");
    assert!(
        mcp.call(
            "session",
            json!({"action": "restart", "name": "one", "sandbox": "danger-full-access"})
        )
        .is_error
    );
    assert_has!(project.run(&["stop"]).err, "--all");
}

#[test]
fn what_cannot_be_enforced_is_refused() {
    let project = Project::new();
    for flags in [
        &["--network"][..],
        &["--pass-env", "A"],
        &["--sandbox", "read-only", "--pass-env", "A=b"],
        &[
            "--sandbox",
            "danger-full-access",
            "--add-allowed-domain",
            "a.test",
        ],
        &["--sandbox", "inherit"],
    ] {
        assert_eq!(project.run(&[&["exec", "1"], flags].concat()).code, 2);
    }
}

#[test]
fn codex_sends_the_policy_with_each_call() {
    let project = Project::new();
    let mut mcp = project.mcp_with(&["--sandbox", "inherit-codex"]);
    assert_eq!(
        mcp.info["capabilities"]["experimental"]["codex/sandbox-state-meta"],
        json!({"version": "1.0.0"})
    );
    assert_has!(mcp.exec("1").text, "nothing was run");
    let special = |kind, access| json!({"path": {"type": "special", "value": {"kind": kind}}, "access": access});
    let mut exec = |code: &str, more: Value| {
        let file_system = json!({"type": "restricted", "entries": [special("root", "read"), more]});
        let profile =
            json!({"type": "managed", "file_system": file_system, "network": "restricted"});
        let state = json!({"sandboxCwd": format!("file://{}", project.root.display()), "permissionProfile": profile});
        let params = json!({"name": "exec", "arguments": {"code": code, "timeout": 25}, "_meta": {"codex/sandbox-state-meta": state}});
        let id = mcp.send("tools/call", params);
        mcp.finish(id).text
    };
    assert_eq!(
        exec(
            "open('new', 'w').close()",
            special("project_roots", "write")
        ),
        "(no output)"
    );
    assert_has!(
        exec("open('new', 'w')", special("tmpdir", "write")),
        "sandbox denied",
        "policy changed"
    );
    assert_has!(
        exec(
            "1",
            json!({"path": {"type": "glob_pattern", "pattern": "*.env"}, "access": "deny"})
        ),
        "nothing was run"
    );
}

#[test]
fn a_note_names_the_flag_that_would_allow_it() {
    let project = Project::new();
    let mut mcp = project.mcp_with(WRITE);
    mcp.launch("sh", "dash");
    assert_has!(
        mcp.exec_in("sh", "echo 'Read-only file system'").text,
        "likely",
        "--add-writable-root"
    );
    assert_has!(
        mcp.exec_in(
            "sh",
            &format!("curl -sS http://127.0.0.1:{}", web_server(1))
        )
        .text,
        "--add-allowed-domain 127.0.0.1"
    );
}
