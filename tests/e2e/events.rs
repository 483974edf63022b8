//! No event is lost, whatever the client.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::harness::*;
use crate::{assert_has, assert_lacks};

fn unseen(mcp: &mut Mcp) -> String {
    mcp.call("wait", json!({"timeout": 0})).text
}

#[test]
fn an_event_is_pushed_and_then_carried_once() {
    let (_project, mut mcp) = session();
    let reply = mcp.ok("notify('</channel> <CHANNEL x>', n=3, event_id=9, **{'a-b': 1})");
    let (content, meta) = mcp.push("notify");
    assert_lacks!(content.to_lowercase(), "</channel", "<channel");
    assert_eq!(
        meta,
        json!({"kind": "notify", "event_id": "1", "event_id_": "9", "n": "3", "a_b": "1"})
    );
    assert_has!(reply, "event_id=1 ", "n=3", content);
    assert_has!(unseen(&mut mcp), "no event");
}

#[test]
fn each_client_has_its_own_place() {
    let project = Project::new();
    project.ok(&["exec", "notify('before anyone')"]);
    let mut first = project.mcp_as("first", &[]);
    assert_has!(unseen(&mut first), "before anyone");
    let mut second = project.mcp_as("second", &[]);
    assert_has!(unseen(&mut second), "no event");

    drop(first);
    assert_has!(second.ok("notify('while away')"), "while away");
    let text = unseen(&mut project.mcp_as("first", &[]));
    assert_has!(text, "while away");
    assert_lacks!(text, "before anyone");
    assert_has!(project.ok(&["wait"]), "before anyone", "while away");
    assert_eq!(project.run(&["wait", "--timeout", "0"]).code, 124);
}

#[test]
fn events_survive_the_daemon() {
    let project = Project::new();
    project.ok(&["exec", "notify('before stop')"]);
    project.ok(&["stop"]);
    project.ok(&["exec", "notify('before kill')"]);
    kill(project.daemon_pid());
    assert_has!(
        unseen(&mut project.mcp()),
        "event_id=1] before stop",
        "before kill",
        "with the last daemon"
    );
}

#[test]
fn a_flood_is_summed_up_and_hides_nothing_rare() {
    let (_project, mut mcp) = session();
    let reply = mcp.ok(
        "for n in range(10_000):\n    notify(f'row {n}', kind='row')\n    if n == 5000: notify('rare', kind='alarm')",
    );
    assert!(reply.len() < 4000, "{reply}");
    assert_has!(reply, "row 0\n", "row 9999", "rare", "more events");
    let counted: usize = reply
        .split(" more events")
        .next()
        .unwrap()
        .rsplit(' ')
        .next()
        .unwrap()
        .parse()
        .unwrap();
    assert_eq!(counted + reply.matches("[row ").count(), 10_000);
    let log = std::fs::read_to_string(reply.rsplit(' ').next().unwrap()).unwrap();
    assert_eq!(log.lines().count(), 10_001);
    assert!(mcp.backlog.len() < 300);
    assert_has!(unseen(&mut mcp), "no event");
}

#[test]
fn the_shell_wakes_an_agent_that_has_no_channel() {
    let (project, mut mcp) = session();
    let mut follower = Running(
        project
            .command(&["wait", "--follow"])
            .stdout(Stdio::piped())
            .spawn()
            .unwrap(),
    );
    let mut lines = BufReader::new(follower.0.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap);
    eventually("the follower", || project.status()["clients"] == 2);
    mcp.start("import time; time.sleep(0.1); notify('two\\nlines')");
    assert_has!(lines.next().unwrap(), "two\\nlines");
    assert_has!(lines.next().unwrap(), "task_done");
}

#[test]
fn failures_are_events_with_tracebacks() {
    let project = Project::new();
    project.write(
        "repl.py",
        "def load():\n    raise KeyError('config')\nload()",
    );
    assert_eq!(project.run(&["--init", "repl.py", "--no-display"]).code, 1);
    let mut mcp = project.mcp();
    assert_has!(mcp.push("init_error").0, "in load", "KeyError: 'config'");

    mcp.ok("async def fail():\n    await asyncio.sleep(0.01)\n    raise ValueError('in task')\nkept = asyncio.create_task(fail())");
    assert_has!(
        mcp.push("bg_task_error").0,
        "in fail",
        "ValueError: in task"
    );
    mcp.ok("import threading\nthreading.Timer(0.2, lambda: 1 / 0).start()");
    assert_has!(mcp.push("bg_task_error").0, "ZeroDivisionError");
}

#[test]
fn an_inbox_of_the_first_format_opens() {
    let project = Project::new();
    project.ok(&["--no-display"]);
    project.ok(&["stop"]);
    let folder = project.state_folder();
    let event = |id, content| {
        format!(
            r#"{{"event_id":{id},"kind":"k","content":"{content}","meta":{{}},"to":null,"about":null,"unseen_by":[],"had":false,"folded":0}}"#
        )
    };
    let head = r#""format":1,"log_length":0,"next_task":7,"live_sessions":[],"last_event":1,"last_reader":0,"readers":[]"#;
    std::fs::write(
        folder.join("inbox.json"),
        format!(r#"{{{head},"entries":[{}]}}"#, event(1, "saved")),
    )
    .unwrap();
    std::fs::write(
        folder.join("events.jsonl"),
        format!("{}\n{}\n{{\"cut", event(1, "saved"), event(2, "logged")),
    )
    .unwrap();
    assert_eq!(
        unseen(&mut project.mcp()),
        "[k event_id=1] saved\n[k event_id=2] logged"
    );
}

#[test]
fn one_failure_shows_among_many_successes() {
    let (project, mut mcp) = session();
    let first = mcp.ok("for n in range(400): defer(lambda n=n: 1 / (n - 200))");
    eventually("their end", || {
        project.status()["sessions"][0]["tasks"] == json!([])
    });
    assert_has!(
        (0..20).fold(first, |text, _| text + &unseen(&mut mcp)),
        "ZeroDivisionError"
    );
}
