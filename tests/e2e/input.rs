//! The order of inputs, and prompts.

use crate::harness::*;
use crate::{assert_has, assert_lacks};

#[test]
fn a_cell_waits_for_the_one_before() {
    let (project, mut mcp) = session();
    let slow = mcp
        .start(&format!("{}data = 'new'", until_file("go")))
        .task();
    let queued = mcp.start("print(data)");
    assert_has!(queued.text, format!("queued behind {slow}"));
    project.write("go", "");
    assert_has!(mcp.wait(&queued.task()).text, "new");
}

#[test]
fn pipelined_cells_keep_their_order() {
    let (_project, mut mcp) = session();
    mcp.begin("exec", json!({"code": "seen = []", "timeout": 50}));
    for number in 0..100 {
        mcp.begin("exec", json!({"code": format!("await asyncio.sleep(0); seen.append({number})"), "timeout": 50}));
    }
    assert_eq!(mcp.ok("seen == list(range(100))"), "True");
}

#[test]
fn a_failure_drops_only_what_its_connection_queued() {
    let (project, mut mcp) = session();
    let mut other = project.mcp();
    mcp.start(&format!("{}1 / 0", until_file("go")));
    let ours = mcp.start("ran = True").task();
    let theirs = other.start("'ran' in globals()").task();
    project.write("go", "");
    let dropped = mcp.wait(&ours);
    assert!(dropped.is_error);
    assert_has!(dropped.text, "did not run");
    assert_has!(other.wait(&theirs).text, "False");
}

#[test]
fn each_call_in_a_long_queue_gets_its_answer() {
    let (project, mut mcp) = session();
    mcp.start(&format!("{}n = 0", until_file("go")));
    let code = |number| if number == 1000 { "1 / 0" } else { "n += 1; n" };
    let calls: Vec<u64> = (1..=2000)
        .map(|n| mcp.begin("exec", json!({"code": code(n), "timeout": 50})))
        .collect();
    assert_has!(mcp.start("n = -1").text, "queued");
    project.write("go", "");
    for (number, call) in (1..).zip(calls) {
        let text = mcp.finish(call).text;
        match number {
            ..1000 => assert_eq!(text.lines().next(), Some(&*number.to_string())),
            1000 => assert_has!(text, "ZeroDivisionError"),
            _ => assert_has!(text, "did not run"),
        }
    }
    assert_eq!(mcp.ok("n").lines().next(), Some("999"));
}

#[test]
fn a_call_that_waits_in_the_queue_is_shown_a_prompt_ahead_of_it() {
    let (project, mut mcp) = session();
    mcp.start(&format!("{}input('Delete? ')", until_file("go")));
    let waiting = mcp.begin("exec", json!({"code": "1", "timeout": 50}));
    assert_has!(mcp.start("2").text, "queued");
    project.write("go", "");
    assert_has!(mcp.finish(waiting).text, "held", "Delete?");
}

#[test]
fn an_overdue_await_frees_the_queue() {
    let (_project, mut mcp) = session();
    mcp.ok("gate = asyncio.Event()");
    let task = mcp
        .start("await gate.wait()\nnotify('done', kind='migration')")
        .task();
    assert_has!(mcp.ok("1"), "1\n", format!("still running: {task}"));
    mcp.ok("gate.set()");
    assert_eq!(mcp.push("migration").0, "done");
    let (_, meta) = mcp.push("task_done");
    assert_eq!(
        (&meta["task_id"], &meta["error"]),
        (&json!(task), &json!("0"))
    );
}

#[test]
fn a_reply_names_async_code_that_blocks_the_loop() {
    let (_project, mut mcp) = session();
    let task = mcp
        .start("import time\nawait asyncio.sleep(0)\ntime.sleep(60)")
        .task();
    assert_has!(mcp.push("loop_blocked").0, "time.sleep(60)");
    assert_has!(
        mcp.start("1").text,
        format!("{task} blocks the event loop"),
        "time.sleep(60)"
    );
}

#[test]
fn input_pdb_and_help_take_answers() {
    let (_project, mut mcp) = session();
    let asked = mcp.exec("name = input('Name: ')\nprint('hi', name)");
    assert_has!(asked.text, "Name: ", "waiting for input");
    assert_eq!(mcp.exec("Ada").text, "hi Ada");

    assert_has!(
        mcp.exec("marker = 5\nbreakpoint()\nmarker += 1").text,
        "(Pdb)",
        "waiting for input"
    );
    assert_has!(mcp.exec("l").text, "marker += 1");
    while !mcp.exec("n").done() {}
    assert_eq!(mcp.ok("marker"), "6");

    assert_has!(mcp.exec("help()").text, "help> ");
    assert_has!(mcp.exec("len").text, "number of items");
    assert!(mcp.exec("q").done());
}

#[test]
fn input_from_before_a_prompt_stays_queued_and_later_input_is_refused() {
    let (project, mut mcp) = session();
    let asking = mcp
        .start(&format!("{}answer = input('Delete? ')", until_file("go")))
        .task();
    let queued = mcp.start("'queued'").task();
    project.write("go", "");
    assert_has!(mcp.push("awaiting_input").0, "Delete?");
    assert_has!(mcp.exec("'unaware'").text, "Not run", "Delete?", "yours");
    assert_eq!(mcp.exec("no").task(), asking);
    assert_has!(mcp.wait(&queued).text, "'queued'");
    assert_has!(mcp.ok("answer"), "'no'");
    assert_lacks!(project.ok(&["log"]), "unaware");
}

#[test]
fn a_password_is_in_no_log() {
    let (project, mut mcp) = session();
    mcp.exec("import getpass\nlen(getpass.getpass())");
    let reply = mcp.exec("hunter2");
    assert_eq!(reply.text, "7");
    assert_lacks!(reply.full_output() + &project.ok(&["log"]), "hunter2");
}

#[test]
fn cancel_ends_a_prompt() {
    let (_project, mut mcp) = session();
    let task = mcp.exec("input()").task();
    assert_has!(mcp.cancel(&task).text, "stopped");
    assert_eq!(mcp.ok("1"), "1");
}

#[test]
fn the_debugger_can_be_left_and_entered_again() {
    let (_project, mut mcp) = session();
    mcp.ok("def f():\n    breakpoint()\n    return 1");
    let task = mcp.exec("f()").task();
    assert_lacks!(mcp.exec("w").text, "repld");
    assert_has!(mcp.cancel(&task).text, "stopped");
    assert_has!(mcp.exec("f()").text, "(Pdb)");
    assert!(mcp.exec("q").done());
    assert_has!(mcp.exec("f()").text, "(Pdb)");
    assert_eq!(mcp.exec("c").text, "1");
}

#[test]
fn a_new_conversation_has_not_seen_the_old_ones_prompt() {
    let (project, mut mcp) = session();
    mcp.exec("input('Delete all? ')");
    drop(mcp);
    eventually("the disconnection", || project.status()["clients"] == 0);
    let mut next = project.mcp();
    for _ in 0..2 {
        assert_has!(
            next.exec("import os").text,
            "Not run",
            "Delete all?",
            "answer=true"
        );
    }
}
