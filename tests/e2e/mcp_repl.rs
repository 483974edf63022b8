//! The stand-in for mcp-repl, as a strict client uses it.

use crate::assert_has;
use crate::harness::*;

fn connect(project: &Project, flags: &[&str]) -> Mcp {
    project.ok(&["link", "bin"]);
    let errors = std::fs::File::options()
        .append(true)
        .create(true)
        .open(project.home.path().join("stderr"))
        .unwrap();
    let mut command = project.program(project.root.join("bin/mcp-repl"));
    command
        .env_remove("XDG_RUNTIME_DIR")
        .args(["--sandbox=read-only", "--sandbox", "workspace-write"])
        .args(flags)
        .stderr(errors);
    let mut mcp = Mcp::spawn(&mut command);
    mcp.initialize("deputy", json!({}));
    mcp
}

/// The reply's blocks, joined by `|`. It must be the very next line.
fn repl_for(mcp: &mut Mcp, input: &str, timeout_ms: u64) -> String {
    let response = mcp.request(
        "tools/call",
        json!({"name": "repl", "arguments": {"input": input, "timeout_ms": timeout_ms}}),
    );
    assert_eq!(mcp.backlog, Vec::<Value>::new());
    let blocks = response["result"]["content"].as_array().unwrap();
    blocks
        .iter()
        .map(|block| block["text"].as_str().unwrap_or("IMAGE"))
        .collect::<Vec<_>>()
        .join("|")
}

fn repl(mcp: &mut Mcp, input: &str) -> String {
    repl_for(mcp, input, 25_000)
}

#[test]
fn r_speaks_as_mcp_repl_does() {
    let project = Project::new();
    let mut mcp = connect(&project, &[]);
    let tools = mcp.request("tools/list", json!({}))["result"]["tools"].take();
    let properties: Vec<_> = tools[0]["inputSchema"]["properties"]
        .as_object()
        .unwrap()
        .keys()
        .collect();
    assert_eq!(
        (tools.as_array().unwrap().len(), properties),
        (1, vec![&"input".into(), &"timeout_ms".into()])
    );
    for (input, reply) in [
        ("1+1", "[1] 2\n> "),
        ("f <- function() {", "+ "),
        ("1 }", "> "),
        ("", "<<repl status: idle>>|> "),
        ("browser()", "Called from: top level \nBrowse[1]> "),
        ("c", "> "),
        ("plot(1)", "IMAGE|> "),
        ("\u{4}", "[repl] new session started"),
        (
            "\u{4}exists('f')",
            "[repl] new session started\n|[1] FALSE\n> ",
        ),
        ("quit()", "[repl] session ended\n"),
        ("quit(status = 3)", "[repl] worker exited with status 3\n"),
    ] {
        assert_eq!(repl(&mut mcp, input), reply, "{input}");
    }
    assert_eq!(project.read("../stderr"), "");
}

#[test]
fn python_is_busy_interrupted_and_ended() {
    let project = Project::new();
    let mut mcp = connect(&project, &["--interpreter", "python"]);
    assert_eq!(repl(&mut mcp, "x = 1\nnotify('quiet');"), "[repl] quiet\n|");
    assert_has!(
        repl_for(&mut mcp, &format!("{}print('end')", until_file("go")), 50),
        "<<repl status: busy, write_stdin timeout reached; elapsed_ms="
    );
    assert_has!(
        repl(&mut mcp, "x = 2"),
        ">>|[repl] input discarded while worker busy"
    );
    project.write("go", "");
    assert_eq!(repl(&mut mcp, ""), "end\n");
    repl_for(&mut mcp, "time.sleep(60)", 50);
    assert!(repl(&mut mcp, "\u{3}x").ends_with("1\n"));
    for (input, reply) in [
        ("", "<<repl status: idle>>"),
        ("input('n? ')", "n? "),
        ("", "''\n"),
        ("quit()", "[repl] session ended\n"),
        (
            "import os; os._exit(3)",
            "[repl] worker exited with status 3\n",
        ),
        ("1+1", "2\n"),
    ] {
        assert_eq!(repl(&mut mcp, input), reply, "{input}");
    }
}

#[test]
fn long_output_goes_to_a_file_or_a_pager() {
    let project = Project::new();
    let code = "for n in range(1, 3001): print('line', n)";
    let mut files = connect(
        &project,
        &["--interpreter=python", "--oversized-output=files"],
    );
    let reply = repl(&mut files, code);
    assert_has!(
        reply,
        "line 1\n",
        "...[middle truncated; shown lines 1-",
        "-3000 of 3000 total; full output: ",
        "line 3000\n"
    );
    let path = reply
        .split_once("full output: ")
        .unwrap()
        .1
        .split_once("]...")
        .unwrap()
        .0;
    let whole = std::fs::read_to_string(path).unwrap();
    assert!(path.ends_with("/transcript.txt") && whole.lines().count() == 3000);

    let mut pager = connect(&project, &["--interpreter=python"]);
    let (mut page, mut pages) = (repl(&mut pager, code), String::new());
    while let Some((text, _)) = page.split_once("|--More-- (") {
        assert!(text.len() <= 3500);
        pages += text;
        page = repl(&mut pager, "");
    }
    assert!(pages + page.split_once("|(END, ").unwrap().0 == whole);
    repl(&mut pager, code);
    assert_has!(repl(&mut pager, ":/ne 250"), "[match] line 2500\n");
    assert_has!(repl(&mut pager, ":n"), "line 2501\n");
    assert_has!(repl(&mut pager, ":p"), "line 2500\n");
    assert_eq!(repl(&mut pager, "n"), "3000\n");
}

#[test]
fn connections_share_nothing_and_take_their_processes_with_them() {
    let project = Project::new();
    let mut connections = [0, 1].map(|_| connect(&project, &["--interpreter", "python"]));
    let marker = project.root.display().to_string();
    for mcp in &mut connections {
        assert_eq!(repl(mcp, "'child' in globals()"), "False\n");
        repl(
            mcp,
            &format!(
                "import subprocess\nchild = subprocess.Popen(['setsid', 'sh', '-c', 'sleep 60; : {marker}'])"
            ),
        );
    }
    let children = || {
        project
            .program("pgrep")
            .args(["-cf", &format!("^sh -c sleep 60; : {marker}")])
            .output()
            .unwrap()
            .stdout
    };
    eventually("their start", || children() == b"2\n");
    connections[0].input = None;
    connections[1].process.0.kill().unwrap();
    eventually("their end", || children() == b"0\n");
    assert_has!(
        project.run(&["mcp-repl", "--config", "no.such.key=1"]).err,
        "no.such.key"
    );
}

#[test]
fn an_idle_poll_returns_background_output() {
    let project = Project::new();
    let mut mcp = connect(&project, &["--interpreter", "python"]);
    let wait = until_file("go").replace('\n', "\n ");
    repl(
        &mut mcp,
        &format!(
            "import threading\ndef late():\n {wait}print('BG')\nthreading.Thread(target=late).start()"
        ),
    );
    project.write("go", "");
    eventually("the output", || repl(&mut mcp, "").contains("BG"));
    eventually("quiet", || repl(&mut mcp, "") == "<<repl status: idle>>");
}

#[test]
fn the_pager_shows_how_the_output_ends_and_outlasts_it() {
    let project = Project::new();
    let mut mcp = connect(&project, &[]);
    let long = "for (i in 1:3000) cat(i, '\\n')";
    assert_has!(
        repl(&mut mcp, &format!("{long}; stop('E')")),
        "Error: E",
        "--More--"
    );
    assert_has!(repl(&mut mcp, ":tail"), "(END");
    assert_has!(repl(&mut mcp, ":p"), "[pager]");
    assert_has!(repl(&mut mcp, ":seek 50%"), "--More--");
    assert_has!(
        repl(&mut mcp, &format!("{long}; readline('q? ')")),
        "q? ",
        "--More--"
    );
    assert_has!(repl(&mut mcp, ":q"), "q? ");
    assert_eq!(repl(&mut mcp, "a"), "[1] \"a\"\n> ");
}

#[test]
fn other_spellings_in_a_config_are_taken() {
    let project = Project::new();
    let flags = [
        "--interpreter=python",
        "--debug-dir=logs",
        "--config=sandbox_mode=\"read-only\"",
        "--config=features.use_linux_sandbox_bwrap=true",
    ];
    assert_has!(
        repl(&mut connect(&project, &flags), "open('made', 'w')"),
        "Read-only"
    );
    let mut mcp = connect(
        &project,
        &["--interpreter=python", "--add-writeable-root=../run"],
    );
    assert_eq!(repl(&mut mcp, "open('../run/made', 'w').write('a')"), "1\n");
}

#[test]
fn an_earlier_sandbox_mode_does_not_override_the_flag() {
    let project = Project::new();
    let flags = [
        "--interpreter=python",
        "--config=sandbox_mode=danger-full-access",
        "--sandbox=read-only",
    ];
    assert_has!(
        repl(&mut connect(&project, &flags), "open('made', 'w')"),
        "Read-only"
    );
}

#[test]
fn bad_arguments_are_an_error_that_the_model_reads() {
    let project = Project::new();
    let mut mcp = connect(&project, &[]);
    for (arguments, complaint) in [
        (json!({}), "input"),
        (json!({"input": "1", "timeout": 5}), "timeout"),
        (json!({"input": 1}), "string"),
    ] {
        let reply = mcp.call("repl", arguments);
        assert!(reply.is_error, "{reply:?}");
        assert_has!(reply.text, complaint);
    }
}
