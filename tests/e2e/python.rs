//! Cells behave as a script would.

use crate::harness::*;
use crate::{assert_has, assert_lacks};

#[test]
fn values_and_history() {
    let (_project, mut mcp) = session();
    assert_eq!(mcp.ok("x = 20"), "(no output)");
    assert_eq!(mcp.ok("x + 1"), "21");
    assert_eq!(mcp.ok("await asyncio.sleep(0)\nx + 2"), "22");
    assert_eq!(mcp.ok("'hidden';"), "(no output)");
    assert_eq!(mcp.ok("(_, __, _2)"), "(22, 21, 21)");
    assert_eq!(mcp.ok("for i in range(2):\n    print(i)"), "0\n1");
    assert_eq!(mcp.ok("    y = 1\n    y"), "1");
    assert_eq!(
        mcp.ok("from __main__ import notify as a\nfrom repld import notify as b\na is b"),
        "True"
    );
}

#[test]
fn what_a_script_keeps_between_lines_lasts_between_cells() {
    let (_project, mut mcp) = session();
    mcp.ok("from __future__ import annotations\nimport decimal, contextvars\ndecimal.getcontext().prec = 3");
    mcp.ok("def f(x: Unknown): pass\nvar = contextvars.ContextVar('v')");
    mcp.ok("await asyncio.sleep(0)\ntoken = var.set(7)");
    assert_eq!(
        mcp.ok("print(decimal.Decimal(1) / 3, var.get(), f.__annotations__)"),
        "0.333 7 {'x': 'Unknown'}"
    );
}

#[test]
fn tracebacks_show_source_and_no_worker_frames() {
    let (_project, mut mcp) = session();
    mcp.ok("def boom():\n    return 1 / 0\nclass Thing:\n    size = 3");
    for _ in 0..120 {
        mcp.ok("pass");
    }
    let reply = mcp.exec("boom()");
    assert!(reply.is_error);
    assert_has!(reply.text, "return 1 / 0", "ZeroDivisionError");
    assert_lacks!(reply.text, "repld");
    assert_has!(
        mcp.ok("import inspect\nprint(inspect.getsource(boom), inspect.getsource(Thing))"),
        "return 1 / 0",
        "size = 3"
    );
    assert_has!(mcp.exec("def (").text, "SyntaxError");
}

#[test]
fn exit_is_reported_and_keeps_variables() {
    let (_project, mut mcp) = session();
    assert_has!(
        mcp.exec("x = 1\nimport sys\nsys.exit(4)").text,
        "SystemExit: 4"
    );
    assert_has!(mcp.ok("await asyncio.sleep(0)\nexit()"), "SystemExit");
    let passed = mcp
        .ok("import unittest\nclass T(unittest.TestCase):\n    def test(_): pass\nunittest.main()");
    assert!(!passed.contains("Traceback"), "{passed}");
    assert!(mcp.exec("sys.exit('bad')").is_error);
    let child = "import os\nos.fork() or sys.exit(3)\nos.wait()[1] >> 8";
    assert_eq!(mcp.ok(child), "3");
    assert_eq!(mcp.ok("x"), "1");
}

#[test]
fn sqlite_and_signals_work_across_cells() {
    let (_project, mut mcp) = session();
    mcp.ok("import sqlite3, signal\ndb = sqlite3.connect(':memory:')\nsignal.signal(signal.SIGUSR1, lambda *a: print('got'));");
    assert_eq!(mcp.ok("db.execute('select 1').fetchone()"), "(1,)");
    assert_eq!(
        mcp.ok("await asyncio.sleep(0.01)\ndb.execute('select 2').fetchone()"),
        "(2,)"
    );
    assert_eq!(mcp.ok("signal.raise_signal(signal.SIGUSR1)"), "got");
}

#[test]
fn asyncio_works_from_plain_cells() {
    let (_project, mut mcp) = session();
    mcp.ok("async def late(value):\n    await asyncio.sleep(0.05)\n    return value");
    assert_eq!(mcp.ok("asyncio.run(late(1))"), "1");
    mcp.ok("a = asyncio.create_task(late(2))\nb = asyncio.gather(late(3))\nc = asyncio.ensure_future(late(4))");
    assert_eq!(mcp.ok("await a, await b, await c"), "(2, [3], 4)");
    let script = "import time\ntime.sleep(0.1)\nloop = asyncio.get_event_loop()\nv = loop.run_until_complete(late(5))\nloop.close()\nv";
    assert_eq!(mcp.ok(script), "5");
    assert_eq!(
        mcp.ok("task = asyncio.create_task(late(6))\nwhile not task.done(): time.sleep(0.01)\ntask.result()"),
        "6"
    );
}

#[test]
fn a_plain_cell_calls_the_sessions_own_server() {
    let project = Project::new();
    project.write(
        "repl.py",
        "import socket, sqlite3, fastapi, uvicorn
app, db = fastapi.FastAPI(), sqlite3.connect(':memory:')
@app.get('/')
async def home(): return db.execute('select 42').fetchone()
listener = socket.create_server(('127.0.0.1', 0))
server = uvicorn.Server(uvicorn.Config(app, log_level='warning'))
asyncio.create_task(server.serve([listener]))
",
    );
    let mut mcp = project.mcp_with(&["--init", "repl.py"]);
    let get = "import httpx\nhttpx.get(f'http://127.0.0.1:{listener.getsockname()[1]}', timeout=30).json()";
    assert_eq!(mcp.ok(get), "[42]");
    let task = mcp.start("open('busy', 'w')\nwhile True: pass").task();
    project.await_file("busy");
    assert_has!(mcp.cancel(&task).text, "stopped");
    assert_eq!(mcp.ok(get), "[42]");
}

#[test]
fn process_pools_find_functions_from_cells() {
    let (_project, mut mcp) = session();
    mcp.ok("import multiprocessing, concurrent.futures\ndef square(n): return n * n");
    // Left to the garbage collector, a pool can deadlock in its own thread, in a script too.
    let pool = "with multiprocessing.Pool(2) as pool: print(pool.map(square, [2, 3]))";
    assert_eq!(mcp.ok(pool), "[4, 9]");
    assert_eq!(mcp.ok("multiprocessing.active_children()"), "[]");
    let executor = "with concurrent.futures.ProcessPoolExecutor(2) as pool: print(list(pool.map(square, [4])))";
    assert_eq!(mcp.ok(executor), "[16]");
}

#[test]
fn the_project_imports_but_shadows_nothing() {
    let (project, mut mcp) = session();
    for name in ["json", "socket", "code", "select", "traceback"] {
        project.write(&format!("{name}.py"), "raise RuntimeError('shadowed')");
    }
    project.write("mine.py", "VALUE = 1");
    project.write("src/packaged/__init__.py", "VALUE = 2");
    assert_eq!(
        mcp.ok("import json, mine, packaged\nawait asyncio.sleep(0)\njson.dumps([mine.VALUE, packaged.VALUE])"),
        "'[1, 2]'"
    );
}

#[test]
fn a_missing_module_names_the_interpreter_and_the_command() {
    let (_project, mut mcp) = session();
    assert_has!(
        mcp.exec("import sklearn").text,
        python().to_str().unwrap(),
        "install",
        "scikit-learn"
    );
}

#[test]
fn figures_arrive_once_and_within_limits() {
    let (project, mut mcp) = session();
    mcp.ok("import pandas, matplotlib.pyplot as plt\ndf = pandas.DataFrame({'a': [1, 3]})");
    for (code, count) in [
        ("df.plot()\nplt.show()", 1),
        ("df.plot()", 1),
        ("1", 0),
        ("plt.savefig('f.png')", 0),
        ("plt.title('t')", 1),
    ] {
        assert_eq!(mcp.exec(code).images.len(), count, "{code}");
    }
    assert!(
        image::open(project.root.join("f.png"))
            .unwrap()
            .to_luma8()
            .pixels()
            .any(|pixel| pixel.0[0] < 128)
    );
    let reply = mcp.exec(
        "from PIL import Image\nfor n in range(6): display(Image.new('RGB', (3200, 100 + n)))",
    );
    assert_eq!(reply.images.len(), 4);
    assert_eq!(
        image::load_from_memory(&reply.images[0]).unwrap().width(),
        1600
    );
    assert_has!(reply.text, "2 earlier image");
}

#[test]
fn vars_and_parallel_look_at_a_running_job() {
    let (project, mut mcp) = session();
    mcp.ok(
        "import pandas\ndf = pandas.DataFrame({'a': [1, 2, 3], 'b': 0})\nitems = list(range(1000))",
    );
    mcp.ok("class Stuck:\n    def __repr__(self):\n        while True: pass\nstuck = Stuck()");
    let task = mcp
        .start(&format!(
            "step = 1\nopen('busy', 'w')\n{}",
            until_file("go")
        ))
        .task();
    project.await_file("busy");
    assert_has!(
        mcp.action("vars", "main").text,
        "df: DataFrame 3x2",
        "items: list len 1000",
        "step: int = 1",
        "not described in time"
    );
    assert_has!(
        mcp.call(
            "exec",
            json!({"code": "step + 1", "parallel": true, "timeout": 50})
        )
        .text,
        "2\n",
        task
    );
    assert_has!(
        mcp.call(
            "exec",
            json!({"code": "await asyncio.sleep(0, 5)", "parallel": true, "timeout": 50})
        )
        .text,
        "5\n"
    );
}

#[test]
fn named_sessions_are_independent() {
    let (_project, mut mcp) = session();
    mcp.ok("x = 1");
    assert_has!(
        mcp.exec_in("other", "x").text,
        "no session \"other\"",
        "start"
    );
    assert_has!(mcp.action("start", "other").text, "started");
    assert_has!(mcp.exec_in("other", "x").text, "NameError");
    assert_has!(mcp.action("stop", "other").text, "stopped");
    assert_eq!(mcp.ok("x"), "1");
}

#[test]
fn a_late_alarm_does_not_end_the_session() {
    let (_project, mut mcp) = session();
    mcp.ok("import signal\ndef late(*a): raise TimeoutError('alarm')\nsignal.signal(signal.SIGALRM, late)\nsignal.setitimer(0, 0.2);");
    assert_has!(mcp.push("bg_task_error").0, "TimeoutError: alarm");
    assert_has!(mcp.ok("late.__name__"), "'late'");
}

#[test]
fn a_users_underscore_and_each_cells_warnings_are_kept() {
    let (_project, mut mcp) = session();
    mcp.ok("import warnings\n_ = 'mine'");
    for _ in 0..2 {
        assert_has!(mcp.ok("warnings.warn('careful') or 3"), "careful");
    }
    assert_eq!(mcp.ok("_"), "'mine'");
}
