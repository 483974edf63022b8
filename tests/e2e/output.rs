//! Output is complete, ordered, attributed and clean.

use crate::harness::*;
use crate::{assert_has, assert_lacks};

#[test]
fn python_c_and_children_stay_in_order() {
    let (_project, mut mcp) = session();
    mcp.ok("import ctypes, os, sys\nlibc = ctypes.CDLL(None)");
    let code = "print(1); os.write(1, b'2\\n'); os.system('echo 3'); libc.printf(b'4\\n'); print(5, file=sys.stderr); print(6)";
    for _ in 0..50 {
        assert_eq!(mcp.ok(code), "1\n2\n3\n4\n5\n6");
    }
}

#[test]
fn background_prints_arrive_once_under_their_own_task() {
    let (_project, mut mcp) = session();
    mcp.ok("import threading\ngo, done = threading.Event(), threading.Event()");
    let thread = mcp
        .exec("def talk(): go.wait(); print('from thread'); done.set()\nthreading.Thread(target=talk).start()")
        .task();
    assert_eq!(
        mcp.ok("go.set(); done.wait(); print('front')"),
        format!("front\n[output of {thread}]\nfrom thread")
    );
    let task = mcp.exec("ready = asyncio.Event()\nasync def chat(): await ready.wait(); print('from task')\njob = asyncio.create_task(chat())").task();
    assert_eq!(
        mcp.ok("ready.set(); await job"),
        format!("(no output)\n[output of {task}]\nfrom task")
    );
    assert_eq!(mcp.ok("1"), "1");
}

#[test]
fn streams_can_be_used_replaced_and_closed() {
    let (_project, mut mcp) = session();
    assert_eq!(
        mcp.ok("import io, os, sys\nsys.stdout.buffer.write(b'raw\\n')\nsys.stdout.encoding, sys.stdout.fileno()"),
        "raw\n('utf-8', 1)"
    );
    assert_eq!(
        mcp.ok("sys.stdout = io.TextIOWrapper(sys.stdout.buffer)\nprint('wrapped')"),
        "wrapped"
    );
    assert_eq!(
        mcp.ok("sys.stdout = io.StringIO()\nprint('kept')\nsys.stdout.getvalue()"),
        "'kept\\n'"
    );
    mcp.ok("sys.stdout = sys.__stdout__");
    for closing in ["os.close(1)", "sys.stdout.close()"] {
        assert_eq!(mcp.ok(&format!("{closing}\n7")), "7");
        assert_eq!(mcp.ok("print('after')"), "after");
    }
}

#[test]
fn any_bytes_become_clean_text() {
    let (_project, mut mcp) = session();
    let text = mcp
        .ok("import os\nos.write(1, b'a\\xff\\x00b\\n')\nprint('\\ud800', '\\x1b[31mred\\x1b[0m')");
    assert_eq!(text, "a\u{fffd}b\n\\ud800 red");
    let bar = mcp.ok("import tqdm\nfor _ in tqdm.tqdm(range(50), mininterval=0): pass");
    assert_eq!(bar.matches("/50").count(), 1, "{bar}");
    assert_has!(bar, "50/50");
}

#[test]
fn long_output_is_previewed_and_can_be_read() {
    let (_project, mut mcp) = session();
    let reply = mcp.exec("for n in range(1, 5001): print('line', n)\nraise ValueError('the end')");
    assert!(reply.is_error && reply.text.len() < 4500);
    assert_has!(
        reply.text,
        "line 1\n",
        "left out",
        reply.meta["spill_path"].as_str().unwrap(),
        "ValueError: the end"
    );
    assert_eq!(
        reply
            .full_output()
            .lines()
            .filter(|line| line.starts_with("line "))
            .count(),
        5000
    );
    let part = mcp.call(
        "get_task",
        json!({"task_id": reply.task(), "lines": "120:122"}),
    );
    assert_eq!(part.text, "line 120\nline 121\nline 122");
    let found = mcp.call(
        "get_task",
        json!({"task_id": reply.task(), "grep": "^line 2500$"}),
    );
    assert_eq!(found.text, "2500: line 2500");
    assert!(
        mcp.call("get_task", json!({"task_id": reply.task(), "grep": "("}))
            .is_error
    );
}

#[test]
fn waiting_on_a_running_task_does_not_repeat_its_output() {
    let (project, mut mcp) = session();
    let task = mcp
        .start(&format!(
            "print('early')\nopen('busy', 'w')\n{}",
            until_file("go")
        ))
        .task();
    project.await_file("busy");
    let mut said = String::new();
    eventually("the output", || {
        said += &mcp
            .call("wait", json!({"task_id": task, "timeout": 0}))
            .text;
        said.contains("early")
    });
    assert_lacks!(
        mcp.call("wait", json!({"task_id": task, "timeout": 0}))
            .text,
        "early"
    );
}
