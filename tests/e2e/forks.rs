//! Forks, and `pull`.

use crate::harness::*;
use crate::{assert_has, assert_lacks};

fn pid_of(project: &Project, name: &str) -> i32 {
    let status = project.status();
    let mut sessions = status["sessions"].as_array().unwrap().iter();
    let session = sessions.find(|session| session["name"] == name).unwrap();
    session["pid"].as_i64().unwrap() as i32
}

#[test]
fn a_fork_is_a_session_of_its_own_and_outlives_its_parent() {
    for sandbox in [&[][..], &["--sandbox", "workspace-write"]] {
        let project = Project::new();
        let flags = [sandbox, &["--max-memory", "300MB"]].concat();
        let cli = |arguments: &[&str]| project.run(&[arguments, &flags].concat());
        let mut mcp = project.mcp_with(&flags);
        mcp.ok("import ctypes, os, tempfile, time; x = 1; mounts = os.readlink('/proc/self/ns/mnt')\n\
                folder = tempfile.TemporaryDirectory(dir='.'); file = tempfile.NamedTemporaryFile(dir='.')");
        assert_has!(cli(&["fork", "a"]).out, "a is a fork of main", "random");
        assert_has!(cli(&["fork", "b", "--from", "a"]).out, "b is a fork of a");
        assert_has!(mcp.action("fork", "a").text, "a session a already");
        mcp.action("fork", "brief");
        mcp.action("stop", "brief");
        assert_eq!(
            mcp.ok("os.path.isdir(folder.name), os.path.isfile(file.name)"),
            "(True, True)"
        );

        mcp.exec_in("a", "x = 2; os.system('echo from a')");
        let greedy = mcp.exec_in("a", "big = b'x' * 400_000_000; time.sleep(60)");
        assert_has!(greedy.text, "--max-memory");
        assert_eq!(mcp.exec("x").text.lines().next(), Some("1"));
        mcp.action("stop", "main");
        mcp.call(
            "session",
            json!({"action": "checkpoint", "name": "b", "label": "c"}),
        );
        assert_has!(mcp.exec_in("b", "ctypes.string_at(0)").text, "SIGSEGV");
        mcp.call(
            "session",
            json!({"action": "fork", "name": "d", "from": "b", "label": "c"}),
        );
        assert_eq!(mcp.exec_in("d", "x").text, "1");
        assert_eq!(
            mcp.exec_in("d", "os.readlink('/proc/self/ns/mnt') == mounts")
                .text,
            "True"
        );
    }
}

#[test]
fn stopping_a_session_ends_its_own_processes_and_no_others() {
    let (project, mut mcp) = session();
    mcp.ok("import subprocess\n\
            def orphan(): return int(subprocess.check_output('sleep 99 >&- & echo $!', shell=True))");
    mcp.action("fork", "a");
    mcp.action("fork", "b");
    let mut processes_of = |name| {
        let orphan: i32 = mcp.exec_in(name, "orphan()").text.parse().unwrap();
        [pid_of(&project, name), orphan]
    };
    let [main, a, b] = ["main", "a", "b"].map(&mut processes_of);
    let are_alive = || [main, a, b].map(|pids| pids.map(is_alive));
    mcp.action("stop", "a");
    assert_eq!(are_alive(), [[true; 2], [false; 2], [true; 2]]);
    mcp.action("stop", "main");
    assert_eq!(are_alive(), [[false; 2], [false; 2], [true; 2]]);
    kill(project.daemon_pid());
    eventually("the fork's end", || are_alive() == [[false; 2]; 3]);
}

#[test]
fn work_ports_and_open_files_stay_with_the_parent() {
    let (project, mut mcp) = session();
    mcp.ok("import os, socket, time\n\
            server = socket.create_server(('127.0.0.1', 0)); out = open('out', 'w'); pids = set()\n\
            @every(0.001)\ndef tick(): pids.add(os.getpid())\n\
            def on_thread():\n    try:\n        while True: pids.add(os.getpid()); time.sleep(0.001)\n    finally: open('ended', 'w')\n\
            async def on_loop():\n    try:\n        while True: pids.add(os.getpid()); await asyncio.sleep(0.001)\n    finally: open('ended', 'w')\n\
            defer(on_thread), defer(on_loop())");
    let said = mcp.action("fork", "a").text;
    assert_has!(
        said,
        "stay with the parent",
        "running tasks: t",
        "triggers: tick"
    );
    assert_has!(
        said,
        "listening ports: 127.0.0.1:",
        "files open for writing: out"
    );
    let look = "await asyncio.sleep(0.05); os.getpid() in pids, every.list()";
    assert_eq!(mcp.exec_in("a", look).text, "(False, [])");
    assert_has!(
        mcp.exec_in("a", "out.write('x'); out.flush()").text,
        "OSError"
    );
    assert_lacks!(mcp.action("stop", "a").text, "killed");
    assert!(!project.root.join("ended").exists());
    mcp.ok("socket.create_connection(server.getsockname()); server.accept()");
}

#[test]
fn a_fork_that_cannot_be_right_leaves_no_session() {
    let (project, mut mcp) = session();
    mcp.ok("import sqlite3; db = sqlite3.connect('a.db'); db.execute('pragma journal_mode=wal').fetchall()\n\
            db.execute('create table t (n)'); db.execute('insert into t values (1)')");
    let refused = mcp.action("fork", "a");
    assert!(refused.is_error);
    assert_has!(refused.text, "no fork was made", "is locked");
    assert_has!(mcp.exec_in("a", "1").text, "no session \"a\"");

    mcp.ok("db.commit()");
    mcp.action("fork", "a");
    mcp.exec_in("a", "db.execute('insert into t values (2)'); db.commit()");
    assert_eq!(
        mcp.ok("db.execute('select sum(n) from t').fetchone()"),
        "(3,)"
    );
    assert_has!(project.ok(&["export", "-s", "a", "a.py"]), "a.py");
    assert_has!(project.read("a.py"), "create table", "values (2)");

    let task = mcp.start(&until_file("never")).task();
    assert_has!(
        mcp.action("fork", "b").text,
        &format!("{task} is still running")
    );
    mcp.cancel(&task);
}

#[test]
fn pull_brings_a_value_from_another_session() {
    let (project, mut mcp) = session();
    mcp.ok("import numpy\nclass Score: pass");
    mcp.action("fork", "a");
    mcp.exec_in("a", "big = numpy.arange(10_000_000); score = Score()");
    let code = "big = pull('a', 'big'); big += 1; int(big[-1]), type(pull('a', 'score')) is Score";
    assert_eq!(mcp.ok(code), "(10000000, True)");
    for (call, complaint) in [
        ("pull('a', 'nope')", "in session a: NameError"),
        ("pull('a', '(n for n in [])')", "cannot pickle"),
        (
            "pull('a', 'pull(\"main\", \"1\")')",
            "could wait for the other",
        ),
        ("pull('main', '1')", "this is session main"),
        ("pull('b', '1')", "no session \"b\""),
        (
            "pull('a', '__import__(\"os\")._exit(0)')",
            "before it had given",
        ),
    ] {
        assert_has!(mcp.exec(call).text, complaint);
    }
    project.ok(&["start", "boxed", "--sandbox", "read-only"]);
    assert_has!(mcp.exec("pull('boxed', '1')").text, "PermissionError");
    assert_has!(
        mcp.exec_in("boxed", "pull('main', '1')").text,
        "PermissionError"
    );
}

#[test]
fn a_copy_never_finalizes_what_its_parent_uses() {
    let (project, mut mcp) = session();
    mcp.ok("import dbm.dumb, lzma, os, sqlite3\n\
            class Lock:\n    def __del__(self, remove=os.remove): remove('lock')\n\
            open('lock', 'w').close(); holder = {'locks': [Lock()]}; os.deep = Lock()\n\
            store = dbm.dumb.open('store'); store['a'] = '1'; empty = sqlite3.connect('new.db')\n\
            packed = lzma.open('packed.xz', 'at'); packed.write('a')");
    let forget = "holder = packed = None";
    mcp.call(
        "exec",
        json!({"code": forget, "scratch": true, "timeout": 30}),
    );
    assert_has!(mcp.action("fork", "a").text, "packed.xz");
    mcp.call(
        "session",
        json!({"action": "fork", "name": "b", "from": "a"}),
    );
    assert!(
        !mcp.exec_in("b", "empty.execute('create table t (n)')")
            .is_error
    );
    mcp.exec_in(
        "a",
        &format!("{forget}; own = lzma.open('own.xz', 'wt'); own.write('own')"),
    );
    mcp.ok("store['b'] = '2'; store.close(); packed.write('b'); packed.close()");
    mcp.action("stop", "a");
    mcp.action("stop", "b");
    let look = "len(dbm.dumb.open('store', 'r')), [lzma.open(name).read() for name in ('packed.xz', 'own.xz')]";
    assert_eq!(mcp.ok(look), "(2, [b'ab', b'own'])");
    assert!(project.root.join("lock").exists());
}

#[test]
fn what_both_sessions_now_do_or_hold_is_named() {
    let (_project, mut mcp) = session();
    mcp.ok("import sqlite3, threading, time\n\
            def log():\n    while True: print(1, file=open('log', 'a'), flush=True); time.sleep(0.002)\n\
            threading.Thread(target=log, name='logger', daemon=True).start()\n\
            threading.Thread(target=lambda: threading.Event().wait(), name='idle', daemon=True).start()\n\
            db = sqlite3.connect('a.db'); db.executescript('create table t as values (1), (2), (3)')\n\
            rows = db.execute('select * from t'); child = await asyncio.create_subprocess_exec('sleep', '99')");
    let said = mcp.action("fork", "a").text;
    assert_has!(said, "threads at work: logger;", "keep writers out: a.db");
    assert_has!(
        mcp.exec_in("a", "await child.wait()").text,
        "ChildProcessError"
    );
    let code = "import os\nsize = os.path.getsize('log')\nwhile os.path.getsize('log') < size + 99: time.sleep(0.01)";
    let reply = mcp.call(
        "exec",
        json!({"code": code, "scratch": true, "timeout": 30}),
    );
    assert_has!(reply.text, "wrote twice: threads: logger");
}
