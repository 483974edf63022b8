//! What old code has left in a cache is dropped, or named until it has gone.

use crate::harness::*;
use crate::reload::{edit, value};
use crate::{assert_has, assert_lacks};

const CACHED: &str = "what the old code computed is still cached in ";
const START: &str = "import contextlib, functools, weakref\ndef work(k=0): return 10\n\
                     def other(): return 1\n";

#[test]
fn a_cache_that_is_written_by_hand_is_named_until_the_edit_is_undone() {
    let table = |body: &str| format!("T = {{}}\ndef f(k=0):\n{body}");
    let method = |body: &str| format!("class C:\n    _x = None\n{body}\nc = C()\nf = c.f");
    let cases = [
        table("    if k not in T: T[k] = work(k)\n    return T[k]"),
        table("    if k in T: return T[k]\n    v = work(k)\n    T[k] = v\n    return v"),
        table("    v = T.get(k)\n    if v is None: v = T[k] = work(k)\n    return v"),
        table("    try: return T[k]\n    except KeyError: T[k] = work(k)\n    return T[k]"),
        table(
            "    with contextlib.suppress(KeyError): return T[k]\n    T[k] = work()\n    return T[k]",
        ),
        table("    return T.setdefault(k, work(k))"),
        table(
            "    global D\n    if not D:\n        D = True; T[0] = work()\n    return T[0]\nD = False",
        ),
        "X = None\ndef f():\n    global X\n    X = X or work()\n    return X".into(),
        "def f(k=0, memo={}):\n    if k not in memo: memo[k] = work()\n    return memo[k]".into(),
        "def memoize(g):\n    seen = {}\n    def call(*a):\n        if a not in seen: \
         seen[a] = g(*a)\n        return seen[a]\n    return call\n@memoize\ndef f(): return work()"
            .into(),
        "T = {}\ndef once(k, make):\n    if k not in T: T[k] = make()\n    return T[k]\n\
         def f(): return once(0, work)"
            .into(),
        method(
            "    def f(self):\n        if self._x is None: self._x = work()\n        return self._x",
        ),
        method(
            "    __y = None\n    def f(self):\n        if not self.__y: self.__y = work()\n        \
             return self.__y",
        ),
        method(
            "    @classmethod\n    def f(cls):\n        if not cls._x: cls._x = work()\n        \
             return cls._x",
        ),
        method(
            "    def __getattr__(self, name):\n        setattr(self, name, work())\n        \
             return getattr(self, name)\n    def f(self): return self.any",
        ),
        table("    if not T: T.update({0: work()})\n    return T[0]"),
        table("    if not D: load()\n    return T[0]\nD = False\ndef load():\n    global D\n    D = True; T[0] = work()"),
        "class S:\n    one = None\n    def __init__(self): self.v = work()\n    @classmethod\n    \
         def get(cls):\n        if cls.one is None: cls.one = cls()\n        return cls.one\n\
         def f(): return S.get().v"
            .into(),
        "class Memo:\n    def __init__(self, g): self.g = g; self.t = {}\n    def __call__(self):\n        \
         if 0 not in self.t: self.t[0] = self.g()\n        return self.t[0]\nf = Memo(work)"
            .into(),
        "class T(dict):\n    def __missing__(self, k):\n        self[k] = work()\n        \
         return self[k]\nt = T()\ndef f(): return t[0]"
            .into(),
    ];
    let (project, mut mcp) = session();
    for (number, text) in cases.iter().enumerate() {
        let file = format!("m{number}.py");
        project.write(&file, format!("{START}{text}"));
        assert_eq!(
            value(&mut mcp, &format!("import m{number} as m; m.f()")),
            "10"
        );
        edit(&project, &file, "return 1\n", "return 2\n");
        assert_eq!(value(&mut mcp, "m.f()"), "10", "{text}");
        edit(&project, &file, "10", "20");
        let reply = mcp.ok("m.f()");
        assert!(reply.contains(CACHED), "{text}\n{reply}");
        edit(&project, &file, "20", "10");
        assert_eq!(value(&mut mcp, "m.f()"), "10", "{text}");
        // Each case has a function of the same name.
        mcp.ok("for name in [n for n in vars(m) if n[:2] != '__']: delattr(m, name)");
    }
}

#[test]
fn a_result_of_an_edit_that_was_undone_is_named_until_the_cache_is_emptied() {
    let (project, mut mcp) = session();
    let cache = "T = {}\ndef inner(k):\n    if k not in T: T[k] = work(k) + 0\n    return T[k]\n\
                 @functools.cache\ndef f(k): return inner(k)";
    project.write("lib.py", format!("{START}{cache}"));
    mcp.ok("import lib");
    edit(&project, "lib.py", "+ 0", "+ 1");
    assert_eq!(value(&mut mcp, "lib.f(1)"), "11");
    edit(&project, "lib.py", "+ 1", "+ 0");
    for _ in 0..2 {
        assert_has!(mcp.ok("lib.f(1)"), &format!("{CACHED}`lib.T`; empty that"));
    }
    assert_lacks!(mcp.ok("lib.T.clear()"), CACHED);
    assert_eq!(value(&mut mcp, "lib.f(1)"), "10");

    edit(
        &project,
        "lib.py",
        "k=0): return",
        "k=0): print(end=''); return",
    );
    assert_eq!(value(&mut mcp, "lib.f(1)"), "10");
    edit(&project, "lib.py", "10", "20");
    assert_has!(mcp.ok("1"), CACHED);
    assert_has!(mcp.ok("%autoreload 2"), CACHED);
    assert_lacks!(mcp.ok("%autoreload"), CACHED);
    assert_eq!(value(&mut mcp, "lib.T"), "{1: 10}");
}

#[test]
fn state_is_not_taken_for_a_cache_and_a_property_of_any_make_is_emptied() {
    let (project, mut mcp) = session();
    let text = "import os\nN = 0\nLOG = {}\nclass lazy:\n    def __init__(self, g): self.g = g\n    \
                def __get__(self, it, kind):\n        it.__dict__[self.g.__name__] = v = self.g(it)\n        \
                return v\nclass C:\n    closed = False\n    @lazy\n    def p(self): return work()\n    \
                def close(self):\n        if not self.closed: self.closed = True; work()\n\
                def f(k, n=5):\n    global N\n    if not n: n = work()\n    if N: N = work()\n    \
                os.environ.setdefault('K', str(work()))\n    LOG[k] = work()";
    project.write("lib.py", format!("{START}{text}"));
    mcp.ok("import lib; c = lib.C(); c.close(); lib.N = 1; lib.f(1); c.p");
    edit(&project, "lib.py", "10", "20");
    assert_eq!(value(&mut mcp, "c.p, lib.LOG"), "(20, {1: 10})");
}

#[test]
fn the_search_for_caches_runs_none_of_the_users_code() {
    let (project, mut mcp) = session();
    let text = "class Lazy:\n    @property\n    def __class__(self): raise SystemExit\n\
                class Key:\n    lazy = Lazy()\n    def __hash__(self): return 5 // other()\n\
                T = {}\ndef f(k):\n    if k not in T: T[k] = work(), Key.lazy\n    return T[k][0]";
    project.write("lib.py", format!("{START}{text}"));
    mcp.ok("import lib; lib.f(lib.Key())");
    edit(&project, "lib.py", "return 1\n", "return 0\n");
    edit(&project, "lib.py", "10", "20");
    assert_has!(mcp.ok("lib.work()"), "20", CACHED);
}
