//! `repld run` and the `run` tool give what the plain command gives.

use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use rustix::process::Signal;

use crate::harness::*;
use crate::{assert_has, assert_lacks};

/// A library that tells whether it was imported by another process.
const HEAVY: &str = "import os\nPID = os.getpid()\ndef is_warm(): return PID != os.getpid()\n\
                     class Client:\n    def __del__(self, write=os.write): write(1, b'sent')\n";

/// With a folder of libraries, which a test can install into.
pub struct Bench {
    pub project: Project,
    flags: Vec<&'static str>,
}

impl Bench {
    pub fn new() -> Self {
        let bench = Self {
            project: Project::new(),
            flags: Vec::new(),
        };
        bench.install("heavy.py", HEAVY);
        bench
    }

    pub fn install(&self, name: &str, text: &str) {
        self.project.write(&format!("site-packages/{name}"), text);
    }

    fn command(&self, words: &[&str]) -> std::process::Command {
        let mut command = self.project.command(&["run"]);
        command.args(&self.flags).args(words);
        command.env("PYTHONPATH", self.project.root.join("site-packages"));
        command
    }

    pub fn run(&self, words: &[&str]) -> Ran {
        self.command(words).output().unwrap().into()
    }

    pub fn await_template(&self) {
        let status = [&["status", "--json"], &self.flags[..]].concat();
        eventually("the template", || {
            let status = self.project.ok(&status);
            status.contains(r#""ready":true"#) && !status.contains(r#""ready":false"#)
        });
    }

    /// Leaves `main.py` with a template that has the libraries which this code imports.
    pub fn learn(&self, code: &str) {
        self.project.write("main.py", code);
        self.run(&["main.py"]);
        self.await_template();
    }

    /// Runs this as `main.py`, and compares all that shows with a cold run's.
    #[track_caller]
    pub fn as_plain(&self, code: &str) -> String {
        self.project.write("main.py", code);
        let [warm, cold] = [&["main.py"][..], &["--cold", "main.py"]].map(|words| {
            let output = self.command(words).output().unwrap();
            (output.status, format!("{:?}", Ran::from(output)))
        });
        assert_eq!(warm, cold, "{code}");
        warm.1
    }
}

#[test]
fn a_warm_run_is_the_command_itself() {
    let bench = Bench::new();
    bench.project.write("mine.py", "V = 1");
    let code = "import heavy, mine\nprint(heavy.is_warm(), mine.V)";
    bench.learn(code);
    for number in 2..5 {
        bench.project.write("mine.py", format!("V = {number}"));
        assert_eq!(bench.run(&["main.py"]).out, format!("True {number}\n"));
    }
    assert_eq!(bench.run(&["--cold", "main.py"]).out, "False 4\n");
    assert_eq!(bench.run(&["main.py", "other"]).out, "True 4\n");
    for code in [
        "import sys, os\nprint(sys.argv, sys.path, __file__, sorted(globals()), os.getcwd())\n\
         print(sorted(os.environ), sys.stdout, len(sys.meta_path), os.listdir('/proc/self/fd'))\n\
         print([name for name in sys.modules if name.startswith(('repld', '_json'))])\n\
         print(vars(sys.stdout), sys.gettrace(), sys.getprofile())",
        "def f(): raise KeyError(1)\nf()",
        "import atexit\natexit.register(print, 'bye')\nraise SystemExit(7)",
        "class A:\n    def __del__(self): print('gone')\nA.one = A()",
        "def g():\n    try: yield\n    finally: print('gone')\nl = [g()]; l.append(l); next(l[0])",
        "heavy.one = heavy.Client()",
        "raise KeyboardInterrupt",
        "import os\nos.abort()",
    ] {
        bench.as_plain(&format!("import heavy, mine\n{code}"));
    }
    bench.project.write(
        "main.py",
        "import heavy, mine\nheavy.f = open('kept', 'w')\nheavy.f.write('x')",
    );
    bench.run(&["main.py"]);
    assert_eq!(bench.project.read("kept"), "x");
    bench.as_plain("def (");

    bench.project.write(
        "main.py",
        "import os, sys\nprint(input(), open(sys.argv[1]).read(), os.umask(0))",
    );
    let script = "umask 77; echo in | repld run main.py <(printf file); repld run nothing; echo $?";
    assert_eq!(bench.project.shell(script).out, "in file 63\n127\n");
}

#[test]
fn a_library_is_preloaded_only_where_that_changes_nothing() {
    let bench = Bench::new();
    for (name, text) in [
        ("mode", "import os\nMODE = os.environ.get('MODE')"),
        ("sets", "import os\nos.environ['SET'] = '1'"),
        ("warns", "import warnings\nwarnings.warn('old')"),
        ("prints", "print('hello')"),
        (
            "optional",
            "try: import extra\nexcept ImportError: extra = None",
        ),
        ("clock", "from time import time"),
        (
            "patches",
            "import heavy\ndef more(): pass\nheavy.more = more",
        ),
        ("config", "TEXT = open('config.txt').read()"),
        ("pack/__init__", "KINDS = {}"),
        ("pack/enable", "import pack\nsetattr(pack, 'flag', 1)"),
        ("plugin", "import pack\npack.KINDS['k'] = lambda: 1"),
        ("pack/part", ""),
        (
            "threads",
            "import threading, time\nT = threading.Thread(target=time.sleep, args=[99], \
             daemon=True)\nT.start()",
        ),
    ] {
        bench.install(&format!("{name}.py"), text);
    }
    bench.project.write("config.txt", "a");
    // What is read as data is no edit, so the template is tried.
    let code = "exec(open('first.txt').read(), {})\n\
                import heavy, mode, sets, optional, clock, patches, config, pack.part, pack.enable\n\
                import plugin, threads, json, decimal, os, prints, warns\n\
                print(mode.MODE, threads.T.is_alive(), heavy.more.__name__, os.getenv('SET'))\n\
                print(list(pack.KINDS), pack.flag, clock.time.__name__, optional.extra)\n\
                print(config.TEXT, decimal.Decimal.__doc__)\n";
    let first = |text: &str| bench.project.write("first.txt", text);
    first("");
    bench.learn(code);
    assert_has!(bench.project.ok(&["status"]), "prints, which prints");
    bench
        .project
        .write("main.py", format!("{code}print(heavy.is_warm())"));
    assert_has!(
        bench.run(&["main.py"]).out,
        "hello\nNone True more 1\n",
        "\nTrue\n"
    );
    for text in [
        "",
        "import os, heavy, pack\nassert not (os.getenv('SET') or hasattr(heavy, 'more'))\n\
         assert not (pack.KINDS or hasattr(pack, 'flag') or hasattr(pack, 'part'))",
        "import os\nos.environ['MODE'] = 'b'",
        "import time\ntime.time = lambda: 5",
        "import sys\nsys.modules['_decimal'] = None",
    ] {
        first(text);
        bench.as_plain(code);
        bench.await_template();
    }
    bench.project.write("extra.py", "");
    assert_has!(bench.as_plain(code), "extra.py");
    bench.await_template();
    bench.project.write("config.txt", "changed");
    assert_has!(bench.as_plain(code), "changed");
    bench.await_template();
    bench.install("config.py", "TEXT = 'upgraded'");
    assert_has!(bench.as_plain(code), "upgraded");
}

#[test]
fn a_warning_or_a_hidden_library_is_as_in_the_plain_command() {
    let bench = Bench::new();
    bench.install("warns.py", "import warnings\nwarnings.warn('old')");
    let code = "exec(open('first.txt').read(), {})\nimport heavy, warns\nprint(heavy.__file__)";
    bench.project.write("first.txt", "");
    bench.learn(code);
    assert_has!(bench.as_plain(code), "UserWarning: old");
    let errors = "import warnings\nwarnings.simplefilter('error')";
    bench.project.write("first.txt", errors);
    assert_has!(bench.as_plain(code), "Traceback");
    bench.await_template();
    bench.project.write("first.txt", "");
    bench.project.write("heavy.py", "");
    assert_lacks!(bench.as_plain(code), "site-packages/heavy.py");
}

#[test]
fn the_hash_seed_changes_every_few_runs() {
    let bench = Bench::new();
    bench.learn("import heavy\nprint(hash('a'), heavy.is_warm())");
    let [first, .., last] = [0; 4].map(|_| {
        bench.await_template();
        bench.run(&["main.py"]).out
    });
    assert_has!(last, "True");
    assert_ne!(first, last);
}

#[test]
fn seeds_and_the_settings_of_c_code_are_each_runs_own() {
    let bench = Bench::new();
    bench.install("own.py", "import random, extends\nR = random.Random()");
    // A patch to a class whose metaclass is in C cannot be taken back.
    bench.install("shape.py", "import ctypes\nclass S(ctypes.Structure): 0");
    bench.install("extends.py", "import shape\nshape.S.extra = 1");
    bench.project.write("first.txt", "");
    let imports = "exec(open('first.txt').read(), {})\nimport heavy, own, random, numpy.random\n";
    let draw = "print(heavy.is_warm(), random.random(), own.R.random(), numpy.random.rand())";
    bench.learn(&format!("{imports}{draw}"));
    let [first, second] = [0, 1].map(|_| bench.run(&["main.py"]).out);
    assert_has!(first, "True");
    for (one, other) in first.split(' ').zip(second.split(' ')).skip(1) {
        assert_ne!(one, other);
    }
    let code = "import os\nos.environ['NPY_DISABLE_CPU_FEATURES'] = 'NONESUCH'\n\
                import warnings\nwarnings.simplefilter('always')";
    bench.project.write("first.txt", code);
    assert_has!(bench.as_plain(imports), "NONESUCH");
}

#[test]
fn signals_reach_the_command_and_it_goes_with_its_caller() {
    let bench = Bench::new();
    bench.project.write(
        "main.py",
        "import os, signal, sys, time\nsignal.signal(signal.SIGTERM, lambda *_: sys.exit(9))\n\
         print(os.getpid(), flush=True)\nwhile 1: time.sleep(0.05)",
    );
    for (sent, code, fatal) in [
        (Signal::TERM, Some(9), None),
        (Signal::INT, None, Some(2)),
        (Signal::KILL, None, Some(9)),
    ] {
        let mut command = bench.command(&["main.py"]);
        command.stdout(Stdio::piped()).stderr(Stdio::null());
        let mut caller = Running(command.spawn().unwrap());
        let mut lines = BufReader::new(caller.0.stdout.take().unwrap()).lines();
        let pid: i32 = lines.next().unwrap().unwrap().parse().unwrap();
        assert_ne!(pid as u32, caller.0.id());
        signal(caller.0.id() as i32, sent);
        let status = caller.0.wait().unwrap();
        assert_eq!((status.code(), status.signal()), (code, fatal));
        eventually("its end", || !is_alive(pid));
    }
}

#[test]
fn the_tool_runs_pytest_as_a_task() {
    let project = Project::new();
    let python = environments().join("agents/bin/python");
    let mut mcp = project.mcp_with(&["--python", python.to_str().unwrap()]);
    let mut run = |command: &str| mcp.call("run", json!({"command": command}));
    project.write("test_it.py", "def test_it(): assert 1 == 1");
    assert_has!(run("pytest -q -W error").text, "1 passed", "exit status 0");
    eventually("the template", || {
        project.status()["templates"][0]["ready"] == true
    });
    project.write("test_it.py", "def test_it(): assert 1 == 0");
    let failed = run("pytest -q -W error");
    assert!(failed.is_error);
    assert_has!(failed.text, "assert 1 == 0", "exit status 1");
    assert_has!(
        run("A=5 python -c 'import os; print(os.environ[\"A\"])'").text,
        "5\n"
    );
    assert_has!(run("pytest -q | tail -1").text, "1 failed");
    assert_has!(run("nothing").text, "no such program");

    project.write(
        "slow.py",
        "import time\nopen('began', 'w')\nwhile 1: time.sleep(0.05)",
    );
    let task = mcp
        .call("run", json!({"command": "slow.py", "timeout": 0}))
        .task();
    project.await_file("began");
    mcp.cancel(&task);
    let end = mcp.wait(&task).text + &mcp.call("get_task", json!({"task_id": task})).text;
    assert_has!(end, "KeyboardInterrupt", "exit status 130");
    eventually("its session's end", || {
        project.status()["sessions"] == json!([])
    });
    assert_lacks!(mcp.ok("1"), "run");
}

#[test]
fn templates_are_few_and_end_when_idle() {
    let bench = Bench::new();
    for number in 0..6 {
        let name = format!("s{number}.py");
        bench
            .project
            .write(&name, "import heavy, os\nprint(os.getppid())");
        bench.run(&[&name]);
    }
    bench.await_template();
    assert_eq!(
        bench.project.status()["templates"]
            .as_array()
            .unwrap()
            .len(),
        4
    );
    let template: i32 = bench.run(&["s5.py"]).out.trim().parse().unwrap();
    bench.project.ok(&["stop"]);
    assert!(!is_alive(template));

    let ran = bench.run(&["--idle-timeout", "0", "s5.py"]);
    assert_eq!(ran.code, 0);
    eventually("the end", || {
        // One that meets the daemon on its way out fails.
        let status = bench.project.run(&["status", "--json"]);
        status.code == 0 && serde_json::from_str::<Value>(&status.out).unwrap()["pid"].is_null()
    });
}

#[test]
fn a_sandbox_confines_warm_and_cold_runs() {
    let mut bench = Bench::new();
    bench.flags = vec!["--sandbox", "read-only"];
    bench.learn("import heavy\nprint(heavy.is_warm())\nopen('made', 'w')");
    for (words, said) in [
        (&["main.py"][..], "True\n"),
        (&["--cold", "main.py"], "False\n"),
    ] {
        let ran = bench.run(words);
        assert_eq!((ran.code, &*ran.out), (1, said), "{ran:?}");
    }
    let project = &bench.project;
    project.ok(&["start", "main", "--sandbox", "read-only"]);
    let command = json!({"command": "python -c 'open(\"made\", \"w\")'"});
    assert_has!(project.mcp().call("run", command).text, "Read-only");
    assert!(!project.root.join("made").exists());
}

#[test]
fn a_run_that_has_had_effects_never_goes_on_with_a_doubtful_library() {
    let bench = Bench::new();
    bench.learn("import heavy\nimport decimal");
    let code = "import heavy\nimport sys\nprint('begun', flush=True)\nsys.modules['_decimal'] = None\n\
                import decimal\nprint(hasattr(decimal.Decimal(1), '_int'))";
    bench.project.write("main.py", code);
    let first = bench.run(&["main.py"]);
    assert_has!(first.out + &first.err, "Run it again");
    assert_eq!(bench.run(&["main.py"]).out, "begun\nTrue\n");
}

#[test]
fn tests_that_meet_a_doubtful_library_start_again_after_their_teardown() {
    let project = Project::new();
    let python = environments().join("agents/bin/python");
    let mut mcp = project.mcp_with(&["--python", python.to_str().unwrap()]);
    let mut run = || mcp.call("run", json!({"command": "pytest -q"}));
    project.write("test_it.py", "def test_it(): import sqlite3");
    run();
    eventually("the template", || {
        project.status()["templates"][0]["ready"] == true
    });
    project.write(
        "test_it.py",
        "import pytest, sys
@pytest.fixture
def log():
    with open('log', 'a') as file: file.write('(')
    yield
    with open('log', 'a') as file: file.write(')')
def test_it(log):
    sys.modules['_sqlite3'] = None
    with pytest.raises(ImportError): import sqlite3",
    );
    assert_has!(run().text, "start again", "1 passed", "exit status 0");
    assert_eq!(project.read("log"), "()()");
}
