//! Whatever a cell does to asyncio, the session goes on, and stays quiet.

use crate::harness::*;
use crate::{assert_has, assert_lacks};

#[test]
fn playwrights_sync_api_leaves_the_session_working() {
    let (_project, mut mcp) = notebook_session();
    mcp.ok("await asyncio.sleep(0)");
    mcp.ok("from playwright.sync_api import sync_playwright\npw = sync_playwright().start()");
    assert_eq!(mcp.ok("1"), "1");
    assert_eq!(mcp.ok("await asyncio.sleep(0.01, 2)"), "2");
    assert_eq!(
        mcp.ok("pw.request.new_context().dispose(); pw.stop(); 3"),
        "3"
    );
    assert_eq!(mcp.ok("await asyncio.sleep(0.01, 4)"), "4");
}

#[test]
fn nest_asyncio_drives_the_loop_from_any_cell() {
    let (_project, mut mcp) = notebook_session();
    mcp.ok("import nest_asyncio, time\nawait asyncio.sleep(0)");
    mcp.ok("nest_asyncio.apply()");
    assert_eq!(
        mcp.ok("time.sleep(0.1); asyncio.run(asyncio.sleep(0.01, 1))"),
        "1"
    );
    assert_eq!(
        mcp.ok("await asyncio.sleep(0); asyncio.run(asyncio.sleep(0.01, 2))"),
        "2"
    );
}

#[test]
fn the_session_outlives_any_abuse_of_its_loop() {
    let (_project, mut mcp) = session();
    for abuse in [
        "loop.stop()",
        "loop.close()",
        "asyncio.SelectorEventLoop.close(loop)",
        "loop._selector.close()",
        "loop._run_once = lambda: 1 / 0",
        "loop.set_task_factory(lambda *_, **__: 1 / 0); loop.call_later(0, loop.close); \
         loop.close()",
        "asyncio.set_event_loop(None)",
        "asyncio.set_event_loop(asyncio.new_event_loop())",
        "defer(asyncio.sleep(60)); loop.call_soon(lambda: [t.cancel() for t in \
         asyncio.all_tasks()])",
        "loop.set_debug(True)",
        "asyncio._set_running_loop(asyncio.new_event_loop())",
    ] {
        mcp.ok("loop = asyncio.get_running_loop(); await asyncio.sleep(0)");
        mcp.exec(abuse);
        let next = mcp.ok("1");
        assert!(next.lines().any(|line| line == "1"), "{abuse}: {next}");
        eventually(abuse, || {
            mcp.exec("await asyncio.sleep(0.01, 2)")
                .text
                .lines()
                .any(|line| line == "2")
        });
    }
    let waited = mcp.call("wait", json!({"timeout": 0})).text;
    assert!(waited.matches("Traceback").count() < 10, "{waited}");
}

#[test]
fn a_callback_that_keeps_failing_is_counted() {
    let (_project, mut mcp) = session();
    mcp.ok("loop = asyncio.get_event_loop()\nfor n in range(1000): loop.call_soon(lambda: 1 / 0)");
    let events: Vec<_> = (0..9).map(|_| mcp.push("bg_task_error").0).collect();
    assert_has!(events[4], "Traceback");
    assert_has!(events[8], "1000 errors");
    assert_lacks!(events[8], "Traceback");
}

#[test]
fn a_rollback_to_before_the_loop_does_not_spin() {
    let (_project, mut mcp) = session();
    mcp.ok("x = 1");
    mcp.action("checkpoint", "main");
    mcp.ok("await asyncio.sleep(0)");
    mcp.action("rollback", "main");
    assert_eq!(mcp.ok("x"), "1");
}

#[test]
fn only_a_cells_own_call_gets_the_sessions_loop() {
    let (project, mut mcp) = session();
    project.write(
        "library.py",
        "import asyncio\ndef run(work):\n    try: return asyncio.create_task(work)\n    except \
         RuntimeError: return asyncio.run(work)",
    );
    mcp.ok("import library, threading\nmine = asyncio.create_task(asyncio.sleep(0, 1))");
    assert_eq!(mcp.ok("library.run(asyncio.sleep(0, 2))"), "2");
    assert_eq!(mcp.ok("await mine"), "1");
    let on_a_thread = "loop = asyncio.get_event_loop(); thread = \
        threading.Thread(target=loop.run_forever); thread.start()\n\
                       value = asyncio.run_coroutine_threadsafe(asyncio.sleep(0, 3), \
                       loop).result()\n\
                       loop.call_soon_threadsafe(loop.stop); thread.join(); loop.close(); value, \
                       loop.is_closed()";
    assert_eq!(mcp.ok(on_a_thread), "(3, True)");
}

#[test]
fn a_breakpoint_in_a_hosted_handler_opens_a_prompt() {
    let (_project, mut mcp) = session();
    mcp.ok(
        "import fastapi, httpx, socket, uvicorn\napp = fastapi.FastAPI()\n\
            @app.get('/a')\nasync def on_loop():\n    n = 41\n    breakpoint()\n    n += 1\n    \
            return n\n\
            @app.get('/b')\ndef on_thread():\n    n = 41\n    breakpoint()\n    n += 1\n    \
            return n\n\
            port = socket.create_server(('127.0.0.1', 0)); url = 'http://127.0.0.1:%d' % \
            port.getsockname()[1]\n\
            job = asyncio.create_task(uvicorn.Server(uvicorn.Config(app, \
            log_level='error')).serve([port]))",
    );
    for path in ["a", "b", "a"] {
        mcp.ok(&format!(
            "import subprocess; client = subprocess.Popen(f'read go; curl -s \
            {{url}}/{path}', shell=True, stdin=-1, stdout=-1)"
        ));
        mcp.ok("client.stdin.close()");
        let (prompt, meta) = mcp.push("awaiting_input");
        assert_has!(prompt, "(Pdb)");
        assert_has!(mcp.wait(meta["task_id"].as_str().unwrap()).text, "(Pdb)");
        assert_has!(mcp.exec("p n + 100").text, "141");
        assert_has!(mcp.exec("n").text, "(Pdb)");
        assert!(mcp.exec("c").done());
        assert_has!(mcp.ok("client.stdout.read()"), "b'42'");
    }
}

#[test]
fn a_cell_ends_when_our_own_imports_fail() {
    let (_project, mut mcp) = session();
    mcp.ok("import sys; sys.modules['asyncio'] = sys.modules['ctypes'] = None");
    assert_has!(
        mcp.exec("await nothing").text,
        "ModuleNotFoundError",
        "asyncio"
    );
    let beside = mcp.call(
        "exec",
        json!({"code": "1", "parallel": true, "timeout": 50}),
    );
    assert_has!(beside.text, "ModuleNotFoundError", "ctypes");
    assert_eq!(mcp.ok("del sys.modules['asyncio']; 2"), "2");
}
