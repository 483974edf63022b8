//! Cancel stops code, and says so only when it has.

use crate::harness::*;
use crate::{assert_has, assert_lacks};

#[test]
fn stops_every_kind_of_wait_and_keeps_variables() {
    let (project, mut mcp) = session();
    mcp.ok("import os, re, socket, subprocess, time\nn = 0\nclass Stuck:\n    def __repr__(self):\n        while True: pass");
    let blockers = [
        "while True: n += 1",
        "time.sleep(60)",
        "await asyncio.sleep(60)",
        "a, b = socket.socketpair(); a.recv(1)",
        "os.system('exec sleep 60')",
        "subprocess.run(['sleep', '60'])",
        "Stuck()",
        "re.match('(a+)+$', 'a' * 60 + 'b')",
        "await asyncio.sleep(0); time.sleep(60)",
        "asyncio.get_running_loop().call_soon(time.sleep, 0.2); await asyncio.sleep(0); time.sleep(60)",
        "await asyncio.sleep(0)\nwhile True: n += 1",
        "async def spin():\n    while True: pass\nawait asyncio.gather(spin())",
    ];
    for (index, code) in blockers.iter().enumerate() {
        let task = mcp
            .start(&format!("open('{index}', 'w').close()\n{code}"))
            .task();
        project.await_file(&index.to_string());
        let reply = mcp.cancel(&task);
        assert!(reply.done() && !reply.is_error, "{code}: {reply:?}");
        assert_has!(reply.text, "stopped");
        assert_eq!(
            mcp.ok("before = n; time.sleep(0.02); n == before"),
            "True",
            "{code}"
        );
    }
}

#[test]
fn stops_a_parallel_cell() {
    let (project, mut mcp) = session();
    for (index, code) in ["while True: pass", "import time; time.sleep(60)"]
        .iter()
        .enumerate()
    {
        let code = format!("open('{index}', 'w').close()\n{code}");
        let task = mcp
            .call(
                "exec",
                json!({"code": code, "parallel": true, "timeout": 0}),
            )
            .task();
        project.await_file(&index.to_string());
        assert_has!(mcp.cancel(&task).text, "stopped");
    }
}

#[test]
fn spares_the_children_of_earlier_cells() {
    let (project, mut mcp) = session();
    mcp.ok("import subprocess, time\nserver = subprocess.Popen(['sleep', '60'])");
    let task = mcp
        .start("child = subprocess.Popen(['sleep', '60']); open('busy', 'w'); time.sleep(60)")
        .task();
    project.await_file("busy");
    mcp.cancel(&task);
    assert_eq!(mcp.ok("child.wait(), server.poll()"), "(-2, None)");
}

#[test]
fn code_that_cannot_be_interrupted_needs_force() {
    let (project, mut mcp) = session();
    mcp.ok("x = 1");
    let task = mcp.start(STUCK).task();
    project.await_file("busy");
    assert_has!(mcp.action("list", "main").text, "busy", task);
    let reply = mcp.cancel(&task);
    assert_has!(reply.text, "did not stop", "force");
    assert_lacks!(reply.text, "stopped");
    assert_has!(
        mcp.call("cancel", json!({"session": "main", "force": true}))
            .text,
        "state lost"
    );
    assert_has!(mcp.exec("x").text, "NameError");
}

#[test]
fn a_task_that_has_not_started_or_has_ended() {
    let (_project, mut mcp) = session();
    let first = mcp.start("import time; time.sleep(60)").task();
    let queued = mcp.start("x = 1").task();
    assert_has!(mcp.cancel(&queued).text, "did not run");
    assert_has!(mcp.cancel(&first).text, "stopped");
    assert_has!(mcp.cancel(&first).text, "already ended");
    assert_has!(
        mcp.call("cancel", json!({"session": "main"})).text,
        "Nothing is running"
    );
}

#[test]
fn a_cell_that_is_cancelled_while_python_starts_never_runs() {
    let project = Project::new();
    let slow = format!(
        "#!/bin/sh\nuntil [ -e go ]; do sleep 0.01; done\nexec {:?} \"$@\"",
        python()
    );
    let slow = project.write("slow-python", slow);
    project.shell("chmod +x slow-python");
    let mut mcp = project.mcp_with(&["--python", slow.to_str().unwrap()]);
    let task = mcp.start("x = 1").task();
    assert_has!(mcp.cancel(&task).text, "stopped");
    project.write("go", "");
    assert_has!(mcp.exec("x").text, "NameError");
}

#[test]
fn an_interrupt_that_a_destructor_swallows_comes_again() {
    let (project, mut mcp) = session();
    mcp.ok("import time\nclass Slow:\n    def __del__(self):\n        open('busy', 'w').close(); time.sleep(60)");
    let task = mcp.start("Slow(); time.sleep(60)").task();
    project.await_file("busy");
    let reply = mcp.cancel(&task);
    assert_has!(reply.text, "stopped");
    assert_lacks!(reply.text, "ignored");
}

#[test]
fn await_still_works_after_a_cancel_in_the_first_import_of_asyncio() {
    let (project, mut mcp) = session();
    let pause = format!("open('busy', 'w').close()\n{}", until_file("go"));
    mcp.ok(&format!(
        "import sys\nclass Slow:\n    def find_spec(name, *rest):\n        if name.endswith('io.queues'): exec({pause:?}, {{}})\n\
         sys.meta_path.insert(0, Slow)"
    ));
    let task = mcp.start("await asyncio.sleep(60)").task();
    project.await_file("busy");
    mcp.cancel(&task);
    project.write("go", "");
    assert_has!(mcp.wait(&task).text, "stopped");
    assert_eq!(mcp.ok("await asyncio.sleep(0, 7)"), "7");
}

#[test]
fn a_line_that_was_just_typed_stops_and_the_next_is_whole() {
    let (_project, mut mcp) = session();
    mcp.launch("sh", "bash --norc");
    for _ in 0..20 {
        let task = mcp
            .call(
                "exec",
                json!({"session": "sh", "code": "sleep 60", "timeout": 0}),
            )
            .task();
        assert_has!(mcp.cancel(&task).text, "stopped");
        assert_eq!(
            mcp.exec_in("sh", "echo whole").text,
            "whole\n[exit status 0]"
        );
    }
}

#[test]
fn a_flood_that_has_just_begun_stops() {
    let (_project, mut mcp) = session();
    mcp.launch("sh", "bash --norc");
    let task = mcp
        .call(
            "exec",
            json!({"session": "sh", "code": "yes", "timeout": 0}),
        )
        .task();
    mcp.cancel(&task);
    assert_has!(mcp.wait(&task).text, "stopped");
}

#[test]
fn a_cancelled_request_interrupts_its_cell() {
    let (project, mut mcp) = session();
    let id = mcp.begin(
        "exec",
        json!({"code": "import time; open('busy', 'w'); time.sleep(60)", "timeout": 50}),
    );
    project.await_file("busy");
    mcp.notify("notifications/cancelled", json!({"requestId": id}));
    assert_has!(mcp.push("task_done").0, "stopped");
}

#[test]
fn background_jobs_end_and_survivors_are_named() {
    let (project, mut mcp) = session();
    let script = "sleep 60 & echo $! > job; trap : INT; touch busy; while :; do sleep 0.1; done";
    let task = mcp
        .start(&format!(
            "import subprocess, time\nsubprocess.Popen({script:?}, shell=True); time.sleep(60)"
        ))
        .task();
    project.await_file("busy");
    mcp.cancel(&task);
    assert_has!(mcp.push("processes_left").0, "outlived", "sh (pid");
    assert!(!is_alive(project.read("job").trim().parse().unwrap()));
}

#[test]
fn stopping_a_busy_session_lets_python_close_its_files() {
    let (project, mut mcp) = session();
    mcp.ok("import time\nclass Slow:\n    def __del__(self, sleep=time.sleep, file=open('kept', 'w')):\n        sleep(0.1); file.write('all'); file.close()\nslow = Slow()");
    mcp.start("open('busy', 'w'); time.sleep(60)");
    project.await_file("busy");
    mcp.action("stop", "main");
    assert_eq!(project.read("kept"), "all");
}
