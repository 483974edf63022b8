//! Checkpoints and rollbacks.

use crate::harness::*;
use crate::{assert_has, assert_lacks};

fn step(mcp: &mut Mcp, action: &str, label: &str) -> String {
    let reply = mcp.call("session", json!({"action": action, "label": label}));
    assert!(!reply.is_error, "{}", reply.text);
    reply.text
}

#[test]
fn the_whole_state_goes_back_any_number_of_times() {
    let (project, mut mcp) = session();
    project.write(
        "rows",
        (0..99_999).map(|n| format!("{n}\n")).collect::<String>(),
    );
    mcp.ok("import random, sqlite3, numpy as np, pandas as pd\n\
            frame = pd.DataFrame({'a': range(5)}); squares = (n * n for n in range(9)); next(squares)\n\
            db = sqlite3.connect(':memory:'); db.execute('create table t (n)')\n\
            rows = open('rows'); rows.readline(); ones = np.ones((400, 400)); ones @ ones; random.random()");
    step(&mut mcp, "checkpoint", "loaded");
    let look = "frame.a.sum(), next(squares), db.execute('select * from t').fetchall(), len(rows.readlines()), (ones @ ones)[0, 0], random.random()";
    let expected = mcp.ok(look);
    assert_has!(expected, "99998", "400.0");
    for _ in 0..3 {
        let spoiler =
            mcp.exec("frame.a *= 0; db.execute('insert into t values (1)'); open('out.txt', 'w').close()").task();
        assert_has!(
            step(&mut mcp, "rollback", "loaded"),
            &spoiler,
            "files written: out.txt"
        );
        assert_eq!(mcp.ok(look), expected);
    }
    mcp.ok("later = 1");
    step(&mut mcp, "checkpoint", "later");
    step(&mut mcp, "rollback", "loaded");
    assert_has!(mcp.exec("later").text, "NameError");
    step(&mut mcp, "rollback", "later");
    assert_eq!(mcp.ok("later"), "1");
}

#[test]
fn checkpoints_outlive_a_crash_a_forced_cancel_and_the_memory_limit() {
    for flags in [
        &["--max-memory", "300MB"][..],
        &["--max-memory", "300MB", "--sandbox", "workspace-write"],
    ] {
        let project = Project::new();
        let mut mcp = project.mcp_with(flags);
        mcp.ok("import ctypes, time; kept = 42");
        step(&mut mcp, "checkpoint", "safe");
        for (code, cause) in [
            ("ctypes.string_at(0)", "SIGSEGV"),
            ("big = b'x' * 400_000_000; time.sleep(60)", "--max-memory"),
            ("ctypes.string_at(0)", "SIGSEGV"),
        ] {
            let cell = mcp.exec("kept = 0").task();
            assert_has!(mcp.exec(code).text, cause, "rollback", "safe", &cell);
            assert_has!(mcp.exec("kept").text, "rollback");
            step(&mut mcp, "rollback", "safe");
            assert_eq!(mcp.ok("kept"), "42");
        }
        let stuck = mcp.start(STUCK).task();
        project.await_file("busy");
        assert_has!(
            mcp.call("cancel", json!({"task_id": stuck, "force": true}))
                .text,
            "rollback"
        );
        step(&mut mcp, "rollback", "safe");
        assert_eq!(mcp.ok("kept"), "42");
        mcp.exec("ctypes.string_at(0)");
        mcp.action("restart", "main");
        assert_has!(mcp.action("rollback", "main").text, "checkpoints: none");
    }
}

#[test]
fn servers_tickers_input_and_cancel_work_after_a_rollback() {
    let (project, mut mcp) = session();
    mcp.ok("import fastapi, httpx, os, socket, uvicorn\n\
            app, hits = fastapi.FastAPI(), []\n\
            @app.get('/')\ndef hit():\n    hits.append(1)\n    return len(hits)\n\
            port = socket.create_server(('127.0.0.1', 0)); url = 'http://127.0.0.1:%d' % port.getsockname()[1]\n\
            serving = asyncio.ensure_future(uvicorn.Server(uvicorn.Config(app, log_level='error')).serve([port]))\n\
            def told(name):\n    if os.path.exists(name):\n        os.remove(name)\n        return name\n\
            @every(0.01)\ndef plain(): return told('plain')\n\
            @every(0.01)\nasync def awaiting(): return told('awaiting')");
    let visit = "await asyncio.to_thread(lambda: httpx.get(url, timeout=50).json())";
    assert_eq!(mcp.ok(visit), "1");
    step(&mut mcp, "checkpoint", "serving");
    for _ in 0..2 {
        assert_eq!(mcp.ok(visit), "2");
        step(&mut mcp, "rollback", "serving");
    }
    for name in ["plain", "awaiting"] {
        project.write(name, "");
        assert_eq!(mcp.push("every").0, name);
    }
    assert_has!(mcp.exec("input('who? ')").text, "waiting for input");
    assert_has!(mcp.exec("me").text, "'me'");
    let task = mcp.start(&until_file("never")).task();
    assert_has!(mcp.cancel(&task).text, "stopped");
    mcp.ok("every.cancel_all()");
    eventually("the tickers' end", || {
        project.status()["sessions"][0]["tasks"] == json!([])
    });
}

#[test]
fn what_cannot_go_back_is_named_or_refused() {
    let (_project, mut mcp) = session();
    mcp.ok("import sqlite3; db = sqlite3.connect('a.db'); db.execute('create table t (n)'); db.execute('insert into t values (1)')");
    assert_has!(
        mcp.action("checkpoint", "main").text,
        "a.db is locked by SQLite"
    );
    mcp.ok("db.commit()");
    let task = mcp.start(&until_file("never")).task();
    assert_has!(
        mcp.action("checkpoint", "main").text,
        &format!("{task} is still running")
    );
    mcp.cancel(&task);
    mcp.ok("import subprocess; child = subprocess.Popen('cat', stdin=subprocess.PIPE)");
    assert_has!(step(&mut mcp, "checkpoint", "a"), "child processes", "cat");
    assert_eq!(mcp.ok("child.stdin.close(); child.wait()"), "0");
    mcp.ok("db.execute('insert into t values (2)'); db.commit()");
    mcp.start(&until_file("never"));
    assert_has!(
        step(&mut mcp, "rollback", "a"),
        "cat (pid",
        "files written: a.db"
    );
    assert_eq!(
        mcp.ok("db.execute('select count(*) from t').fetchone()"),
        "(2,)"
    );
}

#[test]
fn checkpoints_are_bounded_and_end_with_the_session() {
    let project = Project::new();
    let made =
        ["a", "b", "c"].map(|label| project.run(&["checkpoint", label, "--max-checkpoints", "2"]));
    assert_has!(made[2].err, "oldest checkpoint, a,");
    let status = project.ok(&["status"]);
    assert_has!(status, "checkpoint b: ", "checkpoint c: ", "iB");
    assert_lacks!(status, "checkpoint a");
    assert_has!(project.run(&["rollback", "a"]).err, "checkpoints: b, c");
    assert_has!(project.ok(&["rollback"]), "Rolled back to c");
    let copy = &project.status()["sessions"][0]["checkpoints"][0]["pid"];
    let copy = copy.as_i64().unwrap() as i32;
    project.ok(&["stop", "main"]);
    assert!(!is_alive(copy));
}

#[test]
fn nothing_is_silently_wrong_after_a_rollback() {
    let (project, mut mcp) = session();
    project.write("old.txt", "");
    mcp.ok("import concurrent.futures, matplotlib.pyplot as plt, mmap, os, subprocess\n\
            plt.plot([1, 2]); shared = mmap.mmap(-1, 10); listing = os.scandir('/usr/bin'); next(listing)\n\
            pool = concurrent.futures.ProcessPoolExecutor(1); pool.submit(int).result()\n\
            log = open('log', 'w'); print('before', file=log, flush=True); child = subprocess.Popen(['sleep', '99'])");
    step(&mut mcp, "checkpoint", "a");
    let entries =
        mcp.ok("print('after', file=log, flush=True); shared[0] = 1; os.remove('old.txt'); len(list(listing))");
    let calls = [0, 1].map(|_| mcp.begin("session", json!({"action": "rollback"})));
    let [first, second] = calls.map(|call| mcp.finish(call));
    assert_has!(
        first.text,
        "old.txt (gone)",
        "Closed, so open them again: files written since: log"
    );
    assert!(
        !second.is_error || second.text.contains("under way"),
        "{second:?}"
    );
    assert_eq!(mcp.ok("len(list(listing))"), entries);
    assert_has!(mcp.exec("child.wait()").text, "ChildProcessError");
    assert_eq!(mcp.ok("pool.submit(int).result(), shared[0]"), "(0, 0)");
    assert_has!(mcp.exec("print(1, file=log, flush=True)").text, "OSError");
    assert_eq!(project.read("log"), "before\nafter\n");
    assert_eq!(mcp.exec("plt.plot([2, 1]);").images.len(), 1);
}

#[test]
fn what_was_in_a_buffer_is_written_once() {
    let (project, mut mcp) = session();
    mcp.ok("log = open('log', 'a'); log.write('one '); out = open('out', 'w'); out.write('two ')");
    step(&mut mcp, "checkpoint", "a");
    mcp.ok("log.write('later '); log.flush()");
    step(&mut mcp, "rollback", "a");
    mcp.ok("log.write('last'); log.close(); out.write('three'); out.close()");
    assert_eq!(project.read("log"), "one later last");
    assert_eq!(project.read("out"), "two three");
}

#[test]
fn a_reply_warns_of_nothing_that_will_not_matter() {
    let (_project, mut mcp) = session();
    mcp.ok("import pandas, threading; x = 1\n\
            threading.Thread(target=threading.Event().wait, daemon=True).start()");
    assert_eq!(step(&mut mcp, "checkpoint", "a"), "Checkpoint a made.");
    mcp.ok("await asyncio.sleep(0)");
    assert_eq!(step(&mut mcp, "rollback", "a").lines().count(), 1);
    assert_eq!(mcp.ok("await asyncio.sleep(0.001, x)"), "1");
}

#[test]
fn a_rotated_log_goes_on_under_its_name_and_a_compressed_one_is_closed() {
    let (project, mut mcp) = session();
    mcp.ok("import gzip, os; log = open('log', 'a'); packed = gzip.open('log.gz', 'at')");
    step(&mut mcp, "checkpoint", "a");
    mcp.ok("os.rename('log', 'log.1'); packed.write('later'); packed.flush()");
    assert_has!(step(&mut mcp, "rollback", "a"), "since: log.gz");
    mcp.ok("log.write('after'); log.close()");
    assert_eq!(project.read("log"), "after");
}
