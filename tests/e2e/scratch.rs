//! Cells in a copy that ends with them.

use crate::harness::*;
use crate::{assert_has, assert_lacks};

fn scratch(mcp: &mut Mcp, code: &str) -> Reply {
    mcp.call(
        "exec",
        json!({"code": code, "scratch": true, "timeout": 30}),
    )
}

#[test]
fn a_scratch_cell_leaves_the_session_as_it_was() {
    let (project, mut mcp) = session();
    mcp.ok("import ctypes, os, subprocess, matplotlib.pyplot as plt; rows = [1]");
    let reply = scratch(
        &mut mcp,
        "rows.clear(); os.system('echo said'); plt.plot([1, 2]); rows",
    );
    assert_has!(reply.text, "said", "[]");
    assert_eq!(reply.images.len(), 1);
    let crash = scratch(&mut mcp, "print('last words'); ctypes.string_at(0)").text;
    assert_has!(crash, "last words", "SIGSEGV", "the session is as it was");
    assert_has!(scratch(&mut mcp, "defer(int)").text, "use a fork");
    let code = "out = open('out', 'w'); out.write('kept'); subprocess.Popen(['sleep', '99']).pid";
    let child = scratch(&mut mcp, code).text.parse().unwrap();
    eventually("its child's end", || !is_alive(child));
    assert_eq!(project.read("out"), "kept");
    assert_has!(
        scratch(&mut mcp, "input('who? ')").text,
        "waiting for input"
    );
    assert_has!(mcp.exec("me").text, "'me'");

    let stuck = json!({"code": STUCK, "scratch": true, "timeout": 0});
    let stuck = mcp.call("exec", stuck).task();
    project.await_file("busy");
    assert_has!(mcp.ok("rows, plt.get_fignums()"), "([1], [])");
    assert_has!(mcp.cancel(&stuck).text, "state kept");
    project.ok(&["export", "cells.py"]);
    assert_lacks!(project.read("cells.py"), "rows.clear");
    assert_eq!(project.ok(&["exec", "--scratch", "rows"]), "[1]\n");
}

#[test]
fn a_scratch_cell_runs_at_once_and_the_running_cell_only_once() {
    for job in [
        "while not os.path.exists('go'): note(); print('.')",
        "while not os.path.exists('go'): note(); await asyncio.sleep(0.001)",
        "await asyncio.sleep(0)\nwhile not os.path.exists('go'): note(); time.sleep(0.001)",
        "async def job():\n    while not os.path.exists('go'): note(); time.sleep(0.001)\nasyncio.run(job())",
    ] {
        let (project, mut mcp) = session();
        mcp.ok("import os, time; pids = set()\n\
                def note(): pids.add(os.getpid()); open('busy', 'w').close()");
        let task = mcp.start(job).task();
        project.await_file("busy");
        let look = "await asyncio.sleep(0.03); print('seen', len(pids), os.getpid() in pids)";
        assert_has!(scratch(&mut mcp, look).text, "seen 1 False");
        project.write("go", "");
        assert!(!mcp.wait(&task).is_error, "{job}");
    }
}
