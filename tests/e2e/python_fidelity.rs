//! The worker does not show through: code does in a session what it does in `python`.

use crate::harness::*;
use crate::{assert_has, assert_lacks};

/// The names of the standard things that are not Python's own just now. Some are spelled in two
/// parts, as code that mentions them gets their patches.
const PATCHED: &str = r#"
import asyncio, builtins, concurrent.futures, importlib, io, signal, sqlite3, sys, threading, time
def patched():
    things = dict(
        print=print, open=open, sleep=time.sleep, importer=vars(builtins)['__im' 'port__'],
        loader=vars(importlib)['import_' 'module'], start=threading.Thread.start,
        submit=concurrent.futures.ThreadPoolExecutor.submit, excepthook=threading.excepthook,
        connect=sqlite3.connect, execute=sqlite3.Connection.execute, write=sys.stdout.buffer.write,
        unraisable=sys.unraisablehook, sigint=signal.getsignal(2),
        spawn=vars(asyncio)['create' '_task'],
    )
    def is_ours(thing):
        file = getattr(getattr(thing, '__code__', None), 'co_filename', '')
        return file.startswith('<repld') or type(thing).__name__.startswith('_')
    return [name for name, thing in things.items() if is_ours(thing)]
"#;

fn parallel(mcp: &mut Mcp, code: &str) -> Reply {
    mcp.call(
        "exec",
        json!({"code": code, "parallel": true, "timeout": 50}),
    )
}

#[test]
fn patches_last_only_as_long_as_background_work() {
    let (project, mut mcp) = session();
    project.write("gists/tool.py", "V = 1");
    mcp.ok(PATCHED);
    mcp.ok("import tool\nawait asyncio.sleep(0)\n\
        thread = threading.Thread(); thread.start(); thread.join()");
    assert_eq!(mcp.ok("patched()"), "[]");
    assert_eq!(
        mcp.ok(
            "type(sys.stdout) is io.TextIOWrapper, sys.stdout.line_buffering, '__getattr__' in \
            globals()"
        ),
        "(True, True, False)"
    );
    let task = mcp.ok("print(defer(lambda: time.sleep(60)))");
    eventually("the patches", || mcp.ok("patched()").contains("'sleep'"));
    mcp.cancel(&task);
    assert_eq!(mcp.ok("patched()").lines().next(), Some("[]"));
    assert_eq!(mcp.ok("class A: log = print\nA().log('x')"), "x");
}

#[test]
fn unfinished_lines_and_redirections_stay_with_their_task() {
    let (project, mut mcp) = session();
    let code = format!(
        "print('half', end=''); open('busy', 'w')\n{}print(' whole')",
        until_file("go")
    );
    let main = mcp.start(&code).task();
    project.await_file("busy");
    assert!(
        parallel(&mut mcp, "print('aside', end='')")
            .text
            .starts_with("aside\n")
    );
    project.write("go", "");
    mcp.wait(&main);
    assert_eq!(
        mcp.call("get_task", json!({"task_id": main, "lines": "1:"}))
            .text,
        "half whole"
    );

    mcp.ok("import os\n@every(60)\ndef idle(): pass");
    let redirect = "saved = os.dup(1); os.dup2(os.open('log', os.O_WRONLY | os.O_CREAT), 1)\n\
                    await asyncio.sleep(0); print('moved'); os.dup2(saved, 1);";
    assert_lacks!(mcp.ok(redirect), "moved");
    assert_eq!(project.read("log"), "moved\n");
}

#[test]
fn a_suspended_cell_keeps_its_output_when_the_next_begins() {
    let (_project, mut mcp) = session();
    let talker = mcp
        .start("while True:\n    print('talk'); await asyncio.sleep(0.0005)")
        .task();
    for _ in 0..20 {
        let reply = mcp.exec("print('mine')");
        assert_eq!(reply.text.split('[').next(), Some("mine\n"));
    }
    mcp.cancel(&talker);
}

#[test]
fn the_cells_own_sigint_handler_gets_the_cancel_first() {
    let (project, mut mcp) = session();
    mcp.ok(
        "import signal, socket, time, fastapi, uvicorn, contextlib\n\
            @contextlib.asynccontextmanager\nasync def lifespan(app):\n\
            \x20   open(name, 'w'); yield; print('shut', 'down')\n\
            app = fastapi.FastAPI(lifespan=lifespan)\n\
            def server(): return uvicorn.Server(uvicorn.Config(app, port=0, log_level='error'))\n\
            async def tidy():\n    try: open(name, 'w'); await asyncio.sleep(60)\n\
            \x20   finally: await asyncio.sleep(0); print('shut', 'down')",
    );
    let cells = [
        "stop = []; signal.signal(signal.SIGINT, lambda *_: stop.append(1)); open(name, 'w')\n\
         while not stop: time.sleep(0.01)\n\
         signal.signal(signal.SIGINT, signal.default_int_handler); print('shut', 'down')",
        "uvicorn.run(app, port=0, log_level='error')",
        "await server().serve()",
        "asyncio.run(tidy())",
    ];
    for (index, code) in cells.iter().enumerate() {
        let task = mcp.start(&format!("name = '{index}'\n{code}")).task();
        project.await_file(&index.to_string());
        // uvicorn 0.39 and older skip their shutdown if the signal comes during their start-up.
        eventually("its start", || {
            let has_started =
                "import gc; all(o.started for o in gc.get_objects() if type(o) is uvicorn.Server)";
            parallel(&mut mcp, has_started).text.starts_with("True")
        });
        mcp.cancel(&task);
        mcp.wait(&task);
        assert_has!(
            mcp.call("get_task", json!({"task_id": task})).text,
            "shut down"
        );
    }

    let deaf = mcp
        .start(
            "signal.signal(signal.SIGINT, lambda *_: open('heard', 'w')); \
        open('deaf', 'w'); time.sleep(60)",
        )
        .task();
    project.await_file("deaf");
    assert_has!(mcp.cancel(&deaf).text, "a second cancel");
    project.await_file("heard");
    assert_has!(mcp.cancel(&deaf).text, "stopped");

    mcp.ok("signal.signal(signal.SIGINT, signal.default_int_handler)\n\
        async def spin():\n    open(name, 'w')\n    while True: pass");
    let hosting = "name = 'hosted'; hosted = server(); job = asyncio.create_task(hosted.serve())\n\
        await asyncio.sleep(60)";
    for (file, code) in [
        ("spin", "name = 'spin'; asyncio.run(spin())"),
        ("hosted", hosting),
        ("later", "open('later', 'w'); time.sleep(60)"),
    ] {
        let task = mcp.start(code).task();
        project.await_file(file);
        assert_has!(mcp.cancel(&task).text, "stopped");
    }
    assert_eq!(mcp.ok("hosted.should_exit"), "False");
}

#[test]
fn sqlite_refuses_the_users_threads_and_admits_ours() {
    let (_project, mut mcp) = session();
    mcp.ok(
        "import sqlite3, concurrent.futures\ndb = sqlite3.connect(':memory:')\n\
            def ask(): return [n for n, in db.cursor().execute('select 7')]\n\
            def from_pool():\n    with concurrent.futures.ThreadPoolExecutor() as pool: return \
            pool.submit(ask).result()",
    );
    assert_has!(mcp.exec("from_pool()").text, "ProgrammingError");
    mcp.ok("@every(60)\ndef tick(): return ask()");
    assert_eq!(mcp.push("every").0, "[7]");
    assert_has!(mcp.exec("from_pool()").text, "ProgrammingError");
    assert_has!(mcp.ok("ask()"), "[7]");
    mcp.ok("tick.cancel()");
    assert!(!parallel(&mut mcp, "aside = sqlite3.connect(':memory:')").is_error);
    for _ in 0..2 {
        assert_has!(
            mcp.ok("aside.execute('select 8').fetchone(), ask()"),
            "((8,), [7])"
        );
        assert_has!(mcp.exec("from_pool()").text, "ProgrammingError");
    }
}

#[test]
fn warnings_are_those_of_a_script() {
    let (project, mut mcp) = session();
    project.write("gists/tool.py", "V = 1");
    project.write(
        "old.py",
        "import warnings\nwarnings.warn('is old', DeprecationWarning, stacklevel=2)",
    );
    mcp.ok("import tool");
    let warned = mcp.ok("import tool, old");
    assert_has!(warned, "<cell t2>:1: DeprecationWarning: is old");
    mcp.ok(
        "import os, threading, warnings; await asyncio.sleep(0); filters = list(warnings.filters)\n\
            def fork():\n    pid = os.fork()\n    os.waitpid(pid, 0) if pid else os._exit(0)",
    );
    assert_eq!(mcp.ok("fork()"), "(no output)");
    assert_eq!(mcp.ok("filters == warnings.filters"), "True");
    let with_a_thread = "threading.Thread(target=threading.Event().wait, daemon=True).start(); \
        fork()\n\
                         import sys; sys.version_info < (3, 12) and 'multi-threaded'";
    assert_has!(mcp.ok(with_a_thread), "multi-threaded");
}

#[test]
fn pickles_load_where_there_is_no_session() {
    let (project, mut mcp) = session();
    mcp.ok("import time");
    mcp.action("checkpoint", "main");
    mcp.ok(
        "import cloudpickle, getpass, os, sqlite3\n@every(60)\ndef tick(): time.sleep(0)\n\
        asyncio.get_event_loop()",
    );
    mcp.ok(
        "things = [print, open, os.remove, time.sleep, getpass.getpass, sqlite3.connect, \
        asyncio.get_event_loop, tick]\n\
            with open('things', 'wb') as file: cloudpickle.dump(things, file)",
    );
    let load = "import pickle; print(len(pickle.load(open('things', 'rb'))))";
    assert_eq!(
        project.shell(&format!("{:?} -c {load:?}", python())).out,
        "8\n"
    );
}

#[test]
fn a_spawned_pool_refuses_a_cells_function_at_once() {
    let (_project, mut mcp) = session();
    mcp.ok(
        "import multiprocessing, concurrent.futures\nspawn = multiprocessing.get_context('spawn')\n\
            def square(n): return n * n\npool = spawn.Pool(1)",
    );
    for code in [
        "pool.map(square, [2])",
        "spawn.Pool(1, initializer=square)",
        "spawn.Process(target=square).start()",
        "concurrent.futures.ProcessPoolExecutor(1, spawn).submit(square, 2).result()",
    ] {
        assert_has!(
            mcp.exec(code).text,
            "square was defined in a cell",
            "get_context(\"fork\")"
        );
    }
    assert_has!(
        mcp.ok("pool.map(abs, [-2]), multiprocessing.Pool(1).map(square, [3])"),
        "([2], [9])"
    );
}

#[test]
fn imports_find_the_starting_folder_and_name_a_shadowed_source() {
    let project = Project::new();
    project.write("sub/local_file.py", "V = 1");
    project.write("src/tqdm/__init__.py", "");
    project.shell(&format!(
        "cd sub && {REPLD} start inner --python {:?}",
        python()
    ));
    let mut mcp = project.mcp();
    assert_eq!(
        mcp.exec_in("inner", "import local_file; local_file.V").text,
        "1"
    );
    assert_has!(
        mcp.exec_in("inner", "import tqdm").text,
        "site-packages/tqdm",
        "not from the project's src/"
    );
}

#[test]
fn another_kind_of_python_is_refused() {
    let project = Project::new();
    project.write(
        "site/sitecustomize.py",
        "import sys; sys.implementation.name = 'pypy'",
    );
    let other = format!("#!/bin/sh\nPYTHONPATH=site exec {:?} \"$@\"", python());
    let other = project.write("other-python", other);
    project.shell("chmod +x other-python");
    let mut mcp = project.mcp_with(&["--python", other.to_str().unwrap()]);
    assert_has!(mcp.exec("1").text, "needs CPython; this is pypy");
}

#[test]
fn a_blocked_signal_waits_for_the_cell() {
    let (_project, mut mcp) = session();
    mcp.ok("import os, signal, subprocess, sys, time\n\
        def awaited(number):\n\
        \x20   signal.pthread_sigmask(signal.SIG_BLOCK, [number]); os.kill(os.getpid(), number)\n\
        \x20   time.sleep(0.05); got = signal.sigwait([number])\n\
        \x20   signal.pthread_sigmask(signal.SIG_UNBLOCK, [number]); return got == number\n\
        def childs_mask():\n\
        \x20   code = 'import signal; print(signal.pthread_sigmask(0, []))'\n\
        \x20   return subprocess.check_output([sys.executable, '-Sc', code], text=True).strip()");
    assert_eq!(mcp.ok("awaited(signal.SIGTERM)"), "True");
    mcp.ok("async def on_loop(): return childs_mask()\nloop = asyncio.get_event_loop()");
    let both = "awaited(signal.SIGUSR1), awaited(signal.SIGTERM)";
    assert_eq!(mcp.ok(both), "(True, True)");
    let on_standby = "asyncio.run_coroutine_threadsafe(on_loop(), loop).result()";
    assert_eq!(mcp.ok(on_standby), "'set()'");
    assert_has!(parallel(&mut mcp, "childs_mask()").text, "'set()'");
}

#[test]
fn the_loop_sets_signal_handlers_during_a_plain_cell() {
    let (_project, mut mcp) = session();
    mcp.ok("import fastapi, os, signal, time, uvicorn\n\
        server = uvicorn.Server(uvicorn.Config(fastapi.FastAPI(), port=0, log_level='error'))\n\
        serving = asyncio.create_task(server.serve())\n\
        while not server.started: await asyncio.sleep(0.01)");
    let stop = "server.should_exit = True\nwhile not serving.done(): time.sleep(0.01)\n\
        serving.exception(), signal.getsignal(signal.SIGTERM) == signal.SIG_DFL";
    assert_eq!(mcp.ok(stop), "(None, True)");
    let listen = "async def listen():\n\
        \x20   heard = asyncio.Event()\n\
        \x20   asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, heard.set)\n\
        \x20   os.kill(os.getpid(), signal.SIGUSR1); return await heard.wait()\n\
        asyncio.run_coroutine_threadsafe(listen(), serving.get_loop()).result()";
    assert_eq!(mcp.ok(listen), "True");
}

#[test]
fn warnings_and_the_users_excepthook_see_no_frame_of_ours() {
    let (_project, mut mcp) = session();
    mcp.ok("import sys, traceback, warnings");
    for level in 2..6 {
        let warn = format!("warnings.warn('level {level}', stacklevel={level})");
        let said = mcp.ok(&warn);
        assert_has!(said, "UserWarning");
        assert_lacks!(said, "repld");
        assert_lacks!(parallel(&mut mcp, &warn).text, "<repld");
    }
    mcp.ok("sys.excepthook = lambda kind, _, trace: \
        print('hook', kind, len(traceback.extract_tb(trace)))");
    assert_has!(
        mcp.exec("1 / 0").text,
        "hook <class 'ZeroDivisionError'> 1",
        "Traceback"
    );
}

#[test]
fn a_debugger_steps_over_what_our_import_hooks_call() {
    let (project, mut mcp) = session();
    project.write("stepped.py", "x = 1");
    let code = "import bdb\nfiles = set()\n\
        class Stepper(bdb.Bdb):\n\
        \x20   def user_line(self, frame): files.add(frame.f_code.co_filename.split('/')[-1])\n\
        Stepper(skip=['importlib*', '_frozen*', 'zipimport', '_distutils*', '_virtualenv'])\
        .run('import stepped')\nsorted(files)";
    assert_eq!(mcp.ok(code), "['<string>', 'stepped.py']");
}

#[test]
fn a_file_loads_by_hand_with_no_finders() {
    let (project, mut mcp) = session();
    project.write("by_hand.py", "x = 7");
    let code = "import importlib.util as util, sys\nfrom unittest import mock\n\
        with mock.patch.object(sys, 'meta_path', []):\n\
        \x20   spec = util.spec_from_file_location('by_hand', 'by_hand.py')\n\
        \x20   module = util.module_from_spec(spec); spec.loader.exec_module(module)\n\
        module.x";
    assert_eq!(mcp.ok(code), "7");
    let code = "with mock.patch.object(sys, 'meta_path', []):\n\
        \x20   import time; print('slow', end=''); time.sleep(0.3); input()";
    assert_lacks!(mcp.exec(code).text, "Error");
    assert_lacks!(mcp.ok("answer"), "Error");
}
