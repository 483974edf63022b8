//! A session runs the project's current code, or says that it does not.

use crate::harness::*;
use crate::{assert_has, assert_lacks};

const STALE: &str = "still runs its old code";

/// What a cell printed, without our notes.
pub fn value(mcp: &mut Mcp, code: &str) -> String {
    let reply = mcp.ok(code);
    assert_lacks!(reply, "old code");
    reply.split("\n[").next().unwrap().into()
}

pub fn edit(project: &Project, name: &str, old: &str, new: &str) {
    let text = project.read(name);
    assert_has!(text, old);
    project.write(name, text.replace(old, new));
}

const LIBRARY: &str = r#"import functools
open('ran', 'a').write('x')
LIMIT = 1
DOUBLE = LIMIT * 2
SEEN = []
def traced(function):
    @functools.wraps(function)
    def wrapper(*arguments): return function(*arguments)
    return wrapper
def f(n=LIMIT): return n + 10
@traced
def decorated(): return 10
def helper(): return 10
@functools.lru_cache(None)
def cached(): return helper()
def adder(n): return lambda: n + 10
def gone(): pass
class Base:
    def name(self): return 'base'
class C(Base):
    size = 10
    LIMIT = LIMIT
    def __init__(self): self.__own = 5
    def m(self): return 10
    def name(self): return 'c'
    @property
    def p(self): return 10
    @functools.cached_property
    def slow(self): return helper()
    @classmethod
    def k(cls): return 10
"#;

#[test]
fn an_edit_reaches_all_that_holds_the_old_code() {
    let (project, mut mcp) = session();
    project.write("lib.py", LIBRARY);
    project.write("user.py", "from lib import *\nTRIPLE = LIMIT * 3");
    mcp.ok(
        "import lib, user\nfrom lib import f, C, LIMIT, DOUBLE as D, decorated, cached, gone\n\
         c = C(); held = [f, c.m, lib.adder(1)]; one = 1; lib.SEEN.append(1)",
    );
    let all = "f(), [g() for g in held], c.p, c.slow, c.k(), c.size, decorated(), cached()";
    assert_eq!(
        value(&mut mcp, all),
        "(11, [11, 10, 11], 10, 10, 10, 10, 10, 10)"
    );

    edit(&project, "lib.py", "10", "20");
    assert_has!(mcp.ok("pass"), "[reloaded lib (");
    assert_eq!(mcp.ok(all), "(21, [21, 20, 21], 20, 20, 20, 20, 20, 20)");

    edit(&project, "lib.py", "LIMIT = 1", "LIMIT = 2");
    edit(&project, "lib.py", "def gone(): pass", "NEW = 7");
    let methods = "return super().name() + 'c'\n    def own(self): return self.__own";
    edit(&project, "lib.py", "return 'c'", methods);
    assert_eq!(
        value(
            &mut mcp,
            "LIMIT, D, one, held[0](), user.TRIPLE, user.NEW, c.name(), c.own()"
        ),
        "(2, 4, 1, 22, 6, 7, 'basec', 5)"
    );
    assert_eq!(mcp.ok("c.LIMIT"), "2");
    let rest = "'gone' in [*dir(), *dir(lib), *dir(user)], lib.SEEN, isinstance(c, lib.C)";
    assert_eq!(mcp.ok(rest), "(False, [1], True)");
    assert_eq!(project.read("ran"), "x");
}

#[test]
fn a_dataclass_takes_new_fields() {
    let (project, mut mcp) = session();
    let start = "from dataclasses import *\n@dataclass\nclass P:\n    x: int = 1\n";
    project.write("lib.py", start);
    mcp.ok("from lib import P\np = P()");
    project.write(
        "lib.py",
        format!("{start}    y: list = field(default_factory=list)\n"),
    );
    assert_eq!(
        value(&mut mcp, "p, P(2, [3]), p == P()"),
        "(P(x=1, y=[]), P(x=2, y=[3]), True)"
    );
}

#[test]
fn a_method_that_the_class_was_built_without_takes_effect_or_is_named() {
    let (project, mut mcp) = session();
    let text = "from dataclasses import dataclass\nVERBS = ('get', 'post')\nclass View:\n    \
                def __init_subclass__(cls): cls.has = [v for v in VERBS if hasattr(cls, v)]\n\
                class Page(View):\n    pass  # page\n@dataclass\nclass P:\n    x: int = 1\n    # p";
    project.write("lib.py", text);
    mcp.ok("from lib import *");
    edit(
        &project,
        "lib.py",
        "pass  # page",
        "def own(self): return 2",
    );
    edit(
        &project,
        "lib.py",
        "# p",
        "def __post_init__(self): self.x = 9",
    );
    assert_eq!(value(&mut mcp, "Page().own(), P()"), "(2, P(x=9))");
    edit(&project, "lib.py", "def own", "def post");
    assert_has!(mcp.ok("1"), STALE, "`post`");
}

#[test]
fn a_function_that_lost_its_name_is_named_while_it_is_held() {
    let (project, mut mcp) = session();
    project.write(
        "lib.py",
        "def add(f): return lambda: f() + 1\ndef f(): return 1",
    );
    mcp.ok("from lib import f\nheld = [f]");
    edit(&project, "lib.py", "def f", "@add\ndef f");
    assert_has!(mcp.ok("f(), held[0]()"), "(2, 1)", "f began or was made");
    assert_eq!(mcp.ok("held.clear(); f()"), "2");
}

#[test]
fn exports_conditional_functions_and_the_caches_of_cells_follow() {
    let (project, mut mcp) = session();
    let text = "__all__ = ['f', 'a']\na = b = 1\nif True:\n    def f(): return 1\n\
                else:\n    def f(): return 2";
    project.write("lib.py", text);
    project.write("user.py", "from lib import *");
    mcp.ok("import functools, user\nfrom lib import *\nheld = [f]\n\
         @functools.cache\ndef mine(): return f()\nmine()");
    project.write("lib.py", text.replace("True", "0").replace("'a'", "'b'"));
    let all = "held[0](), mine(), b, user.b, hasattr(user, 'a')";
    assert_eq!(value(&mut mcp, all), "(2, 2, 1, 1, False)");
}

#[test]
fn pytest_in_a_session_fails_a_test_that_now_fails() {
    let project = Project::new();
    let python = environments().join("agents/bin/python");
    let mut mcp = project.mcp_with(&["--python", python.to_str().unwrap()]);
    project.write(
        "test_it.py",
        "def test_it():\n    x = 1\n    assert x == 1\n",
    );
    let run = "import pytest; pytest.main(['-q', '-p', 'no:cacheprovider'])";
    assert_has!(mcp.ok(run), "1 passed");
    edit(&project, "test_it.py", "== 1", "== 0");
    assert_has!(mcp.ok(run), "1 failed", "assert 1 == 0", "reloaded test_it");
}

#[test]
fn what_cannot_be_applied_is_told_to_all_until_it_is_resolved() {
    let (project, mut mcp) = session();
    let mut other = project.mcp_as("other", &[]);
    let text = "import enum\nclass A: pass\nclass C(A): pass\nclass E(enum.Enum):\n    a = 1\n\
                def f():\n    return 1 // 0\ndef start(): return open('log', 'a')\nLOG = start()\n";
    project.write("lib.py", text);
    mcp.ok("import lib");
    for (old, new, cause) in [
        ("C(A)", "C(dict)", "bases"),
        ("pass\nclass C", "(\nclass C", "syntax error"),
        ("a = 1", "a = 2", "class `E`"),
        (
            "def f",
            "@start\ndef g(): pass\ndef f",
            "before it is defined",
        ),
        ("'log'", "'other'", "`LOG = start()`"),
        (
            "LOG =",
            "X = 1\nimport missing\nLOG =",
            "No module named 'missing'",
        ),
    ] {
        project.write("lib.py", text.replace(old, new).replace("1 // 0", "5"));
        let failure = mcp.exec("lib.f()").text;
        assert_has!(failure, "return 1 // 0", "before the edit", STALE, cause);
        assert_has!(other.ok("hasattr(lib, 'X')"), "False", STALE, cause);
    }
    assert_has!(project.run(&["exec", "1"]).err, STALE);
    assert_has!(mcp.action("vars", "main").text, STALE);
    project.write("lib.py", text.replace("1 // 0", "5"));
    assert_eq!(value(&mut mcp, "lib.f()"), "5");
    assert_eq!(other.ok("1"), "1");
}

#[test]
fn a_module_that_used_an_old_value_is_stale_until_that_is_back() {
    let (project, mut mcp) = session();
    project.write("settings.py", "NAME = 'a'");
    project.write("app.py", "import settings\nlog = open(settings.NAME, 'a')");
    mcp.ok("import app");
    project.write("settings.py", "NAME = 'b'");
    assert_has!(mcp.ok("app.log.name"), "'a'", "app.py", "settings.NAME");
    project.write("settings.py", "NAME = 'a'");
    assert_eq!(value(&mut mcp, "app.settings.NAME"), "'a'");
}

#[test]
fn a_generator_that_has_begun_is_named_while_it_lasts() {
    let (project, mut mcp) = session();
    project.write("lib.py", "def count():\n    yield 1\n    yield 1 // 0\n");
    mcp.ok("import lib\ng = lib.count(); next(g)");
    project.write("lib.py", "def count():\n    yield 1\n    yield 2\n");
    assert_has!(mcp.ok("list(lib.count())"), "[1, 2]", "count began");
    let last = mcp.exec("next(g)").text;
    assert_has!(last, "yield 1 // 0");
    assert_lacks!(last, "count began");
}

#[test]
fn a_hosted_server_gets_the_new_handler_with_no_cell() {
    let (project, mut mcp) = session();
    project.write(
        "web.py",
        "from http.server import *\nclass Handler(BaseHTTPRequestHandler):\n    \
         def do_GET(self): self.wfile.write(b'HTTP/1.0 200 OK\\r\\n\\r\\nold')\n",
    );
    let port = mcp.ok(
        "import threading, web\nserver = web.HTTPServer(('127.0.0.1', 0), web.Handler)\n\
         threading.Thread(target=server.serve_forever, daemon=True).start(); server.server_port",
    );
    let get = || project.shell(&format!("curl -s 127.0.0.1:{port}")).out;
    assert_eq!(get(), "old");
    edit(&project, "web.py", "old", "new");
    assert_eq!(get(), "new");
    assert_has!(mcp.ok("1"), "reloaded web (Handler.do_GET)");
}

#[test]
fn any_server_gives_a_new_connection_the_new_code() {
    let (project, mut mcp) = session();
    project.write("web.py", "def answer(): return b'old'");
    mcp.ok("import socket, threading, web
listener = socket.create_server(('127.0.0.1', 0))
def serve():
    while True:
        with listener.accept()[0] as client: client.sendall(web.answer())
threading.Thread(target=serve, daemon=True).start()");
    let port = mcp.ok("listener.getsockname()[1]");
    edit(&project, "web.py", "old", "new");
    let connection = std::net::TcpStream::connect(format!("127.0.0.1:{port}")).unwrap();
    assert_eq!(std::io::read_to_string(connection).unwrap(), "new");
}

#[test]
fn objects_that_an_old_constructor_made_are_named() {
    let (project, mut mcp) = session();
    let class = |name| format!("class {name}:\n    def __init__(self): self.size = 1\n");
    project.write("shop.py", class("Cart") + &class("Unused"));
    mcp.ok("import shop; cart = shop.Cart()");
    edit(&project, "shop.py", "= 1", "= 2");
    assert_has!(mcp.ok("1"), "; existing Cart objects keep their old");
}

#[test]
fn a_server_that_is_a_cell_gives_the_next_request_the_new_code() {
    let (project, mut mcp) = session();
    project.write(
        "web.py",
        "import fastapi\napp = fastapi.FastAPI()\n@app.get('/')\ndef home(): return 'old'\n",
    );
    let code = "import os, socket, uvicorn, web\ns = socket.create_server(('127.0.0.1', 0))\n\
        with open('draft', 'w') as file: file.write(str(s.getsockname()[1]))\n\
        os.rename('draft', 'port'); uvicorn.Server(uvicorn.Config(web.app)).run([s])";
    mcp.call("exec", json!({"code": code, "timeout": 0}));
    project.await_file("port");
    let get = || project.shell("curl -s 127.0.0.1:$(cat port)").out;
    assert_eq!(get(), "\"old\"");
    edit(&project, "web.py", "old", "new");
    assert_eq!(get(), "\"new\"");
}

#[test]
fn a_removed_subclass_is_gone_or_named() {
    let (project, mut mcp) = session();
    project.write(
        "kinds.py",
        "class Base: pass\nclass A(Base): pass\nclass B(Base): pass\n",
    );
    mcp.ok("from kinds import *; b = B()");
    let count = "len(Base.__subclasses__())";
    edit(&project, "kinds.py", "class A(Base): pass\n", "");
    assert_eq!(value(&mut mcp, count), "1");
    edit(&project, "kinds.py", "class B(Base): pass\n", "");
    assert_has!(mcp.ok(count), "the removed class B is still held");
    mcp.ok("import gc; del b; gc.collect()");
    assert_eq!(mcp.ok(count), "0");
}

#[test]
fn no_edit_is_missed_among_many_modules_nor_by_a_checkpoint() {
    let (project, mut mcp) = session();
    for number in 0..40 {
        project.write(&format!("pack/m{number}.py"), "V = 0");
    }
    let outside = project.write("../my-packages/far.py", "V = 0");
    mcp.ok(
        "import sys; sys.path.append('../my-packages'); import far, pack\n\
         for n in range(40): __import__(f'pack.m{n}')",
    );
    mcp.action("checkpoint", "main");
    for number in 1..10 {
        project.write("pack/m7.py", format!("V = {number}"));
        assert_eq!(value(&mut mcp, "pack.m7.V"), number.to_string());
    }
    std::fs::rename(project.write("saved", "V = 5"), outside).unwrap();
    assert_eq!(value(&mut mcp, "far.V"), "5");
    project.shell("cp -r pack new && echo 'V = 3' > new/m1.py && mv pack old && mv new pack");
    assert_eq!(value(&mut mcp, "pack.m1.V"), "3");
    mcp.action("rollback", "main");
    assert_eq!(value(&mut mcp, "pack.m1.V, pack.m7.V, far.V"), "(3, 9, 5)");
}

#[test]
fn a_loader_of_its_own_is_followed_or_named() {
    let (project, mut mcp) = session();
    project.write("a.py", "def f(): return 'ONE'");
    project.write("b.py", "def f(): return 'ONE'");
    mcp.ok(r#"import importlib.machinery, importlib.util, os
class Compiles(importlib.machinery.SourceFileLoader):
    def source_to_code(self, text, path, *_): return compile(text.lower(), path, 'exec')
class Runs:
    def __init__(self, name, path): self.path = path
    def create_module(self, spec): pass
    def exec_module(self, module): exec(compile(open(self.path).read().lower(), self.path, 'exec'), vars(module))
def load(name, kind):
    path = os.path.abspath(name + '.py')
    spec = importlib.util.spec_from_file_location(name, path, loader=kind(name, path))
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module
a, b = load('a', Compiles), load('b', Runs)"#);
    edit(&project, "a.py", "ONE", "TWO");
    edit(&project, "b.py", "ONE", "TWO");
    assert_has!(
        mcp.ok("a.f(), b.f()"),
        "('two', 'one')",
        "b.py still",
        "its loader"
    );
}

#[test]
fn an_extension_module_that_is_built_again_is_named() {
    let (project, mut mcp) = session();
    mcp.ok("import glob, importlib, numpy, shutil\n\
         shutil.copy(glob.glob(numpy.__path__[0] + '/*/_operand_flag_tests*.so')[0], 'built')\n\
         shutil.copy('built', '_operand_flag_tests.so')\n\
         importlib.invalidate_caches(); import _operand_flag_tests");
    assert_eq!(mcp.ok("1"), "1");
    project.shell("mv built _operand_flag_tests.so");
    assert_has!(mcp.ok("1"), STALE, "extension module");
}

#[test]
fn reloading_can_be_turned_off() {
    let project = Project::new();
    let mut mcp = project.mcp_with(&["--no-reload"]);
    project.write("mine.py", "VALUE = 1");
    mcp.ok("import mine");
    project.write("mine.py", "VALUE = 2");
    for _ in 0..2 {
        assert_has!(mcp.ok("mine.VALUE"), "1\n", STALE, "mine.py");
    }
    assert_eq!(
        mcp.ok("import importlib\nimportlib.reload(mine).VALUE"),
        "2"
    );
    project.write("mine.py", "VALUE = 3");
    assert_eq!(value(&mut mcp, "%autoreload 2\nmine.VALUE"), "3");
    project.write("mine.py", "VALUE = 4");
    assert_eq!(value(&mut mcp, "mine.VALUE"), "4");
}

#[test]
fn an_edit_gives_what_a_new_process_would_or_is_told() {
    let registry = "R = []\ndef add(f): R.append(f.__name__); return f\n@add\ndef a(): pass\n";
    let table = "import functools\ndef g(): return 1\nT = {'g': g}\n\
                 @functools.cache\ndef f(k): return T[k]()\n";
    let dependency = "import fastapi\napp = fastapi.FastAPI()\ndef dep(n=1): return n\n\
                      @app.get('/')\ndef f(n=fastapi.Depends(dep)): return n\n";
    let variable = "import os\nos.environ['M'] = 'dev'\nM = os.getenv('M')\n";
    let default = "import os\nos.environ.setdefault('N', 'dev')\nN = os.environ['N']\n";
    let in_class = "import os\nclass C:\n    s = os.sep\n";
    let in_call = "import os\ndef f(): return os.sep\nS = f()\n";
    let [in_class_first, in_call_first] =
        [in_class, in_call].map(|text| text.replace("import os\n", "") + "import os\n");
    // The text, an edit, a look at the module, and its result: none if the edit must be refused.
    let cases = [
        (
            "L = [1]\nN = len(L)\n",
            ("N =", "L.append(2)\nN ="),
            "m.L, m.N",
            Some("([1, 2], 2)"),
        ),
        (
            "L = [1]\n",
            ("[1]\n", "[1]\nL.append(2)\n1 / 0\n"),
            "m.L",
            None,
        ),
        (
            "A = 1\nB = A\nA = 2\n",
            ("B = A\nA = 2", "A = 2\nB = A"),
            "m.B",
            Some("2"),
        ),
        (
            "A = 1\nA = 2\nB = A\n",
            ("A = 2\nB = A", "B = A\nA = 2"),
            "m.A, m.B",
            Some("(2, 1)"),
        ),
        (
            "C = []\n",
            ("C =", "C: list ="),
            "m.C.append(1) or m.C",
            Some("[1, 1]"),
        ),
        (
            "a = open('ran', 'a').write('x')\n",
            ("a =", "b ="),
            "open('ran').read()",
            None,
        ),
        (
            "def b(): pass\n",
            ("def", "def a(): pass\ndef"),
            "list(vars(m))[-1]",
            Some("'b'"),
        ),
        (
            "import os\nS = os.sep\n",
            ("import os\nS = os.sep", "S = os.sep\nimport os"),
            "m.S",
            None,
        ),
        (in_class, (in_class, &in_class_first), "m.C.s", None),
        (in_call, (in_call, &in_call_first), "m.S", None),
        (registry, ("@add", "@add\ndef b(): pass\n@add"), "m.R", None),
        (table, ("return 1", "return 2"), "m.f('g')", Some("2")),
        (dependency, ("n=1", "n=2"), "m.dep()", None),
        (variable, ("dev", "prod"), "m.M", Some("'prod'")),
        (default, ("dev", "prod"), "m.N", None),
    ];
    let (project, mut mcp) = session();
    for (number, (text, (old, new), look, expected)) in cases.into_iter().enumerate() {
        let file = format!("m{number}.py");
        project.write(&file, text);
        let before = value(&mut mcp, &format!("import m{number} as m; {look}"));
        edit(&project, &file, old, new);
        match expected {
            Some(expected) => assert_eq!(value(&mut mcp, look), expected, "{text}"),
            None => {
                assert_has!(mcp.ok(look), &format!("{before}\n["), STALE);
                project.write(&file, text);
            }
        }
    }
}

#[test]
fn a_reload_keeps_no_object_alive() {
    let (project, mut mcp) = session();
    project.write("shop.py", "def total(): return 1");
    mcp.ok("import gc, shop, weakref; gc.disable()
class Large: pass
large = Large(); watch = weakref.ref(large)");
    project.write("shop.py", "def total(): return 22");
    assert_has!(mcp.ok("shop.total()"), "22");
    assert_eq!(mcp.ok("del large; watch() is None"), "True");
}

#[test]
fn mocks_that_are_left_on_neither_mislead_a_reload_nor_block_the_session() {
    let (project, mut mcp) = session();
    project.write("shop.py", "def total(): return 1");
    mcp.ok("import shop; from unittest import mock
mock.patch('builtins.open', mock.mock_open(read_data=b'def total(): return 9')).start();");
    project.write("shop.py", "def total(): return 22");
    assert_eq!(value(&mut mcp, "shop.total()"), "22");
    mcp.ok(
        "for name in 'os.write', 'os.read', 'os.getpid', 'select.select', 'builtins.eval':
    mock.patch(name).start()",
    );
    assert_eq!(value(&mut mcp, "shop.total()"), "22");
    mcp.exec("mock.patch('os.path.abspath', side_effect=TypeError).start();");
    project.write("shop.py", "def total(): return 333");
    assert_has!(mcp.ok("mock.patch.stopall()"), "could not look for edits");
    assert_eq!(value(&mut mcp, "shop.total()"), "333");
}
