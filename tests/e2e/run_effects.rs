//! A warm run never sees the effect of an import that it has not made.

use crate::assert_has;
use crate::harness::*;
use crate::run::Bench;

/// Each keeps something for another library, behind a function or in C.
const PLUGIN: &str =
    "import abc, codecs, collections.abc, copyreg, logging, mimetypes, base, sqlite3
codecs.register(lambda name: codecs.lookup('ascii') if name == 'ours' else None)
copyreg.pickle(range, id)
mimetypes.add_type('text/ours', '.ours')
logging.addLevelName(5, 'OURS')
sqlite3.register_adapter(complex, str)
collections.abc.Sized.register(float)
base.show.register(int, hex)
class Kind(base.Kind): pass";
const BASE: &str = "import codecs, collections.abc, copyreg, functools, logging, mimetypes, sqlite3
class Kind: pass
show = functools.singledispatch(lambda value: None)
def effects():
    try: codec = codecs.lookup('ours')
    except LookupError: codec = None
    return sum(map(bool, [codec, range in copyreg.dispatch_table, mimetypes.guess_type('a.ours')[0],
        logging.getLevelName(5) == 'OURS', complex in dict(list(sqlite3.adapters)),
        issubclass(float, collections.abc.Sized), show(1), Kind.__subclasses__()]))";

fn with_plugin() -> Bench {
    let bench = Bench::new();
    bench.install("base.py", BASE);
    bench.install("plugin.py", PLUGIN);
    bench
}

#[test]
fn a_script_sees_an_imports_effects_only_after_that_import() {
    let bench = with_plugin();
    let show = "print(base.effects(), heavy.is_warm())";
    bench.learn(&format!("import heavy, base, plugin\n{show}"));
    assert_eq!(bench.run(&["main.py"]).out, "8 True\n");
    for (code, output) in [
        ("import heavy, base\n", "0"),
        (
            "import heavy, base\nprint(base.effects())\nimport plugin\n",
            "0\n8",
        ),
        (
            "import heavy, base\nN = base.effects()\nimport plugin\nprint(N)\n",
            "0\n8",
        ),
    ] {
        bench.project.write("main.py", format!("{code}{show}"));
        // The templates that these runs teach must not show it either.
        let is_warm = || {
            bench.await_template();
            let out = bench.run(&["main.py"]).out;
            assert!(out.starts_with(&format!("{output} ")), "{code}: {out}");
            out.contains("True")
        };
        assert!(is_warm() | is_warm() | is_warm(), "{code}");
    }
}

#[test]
fn an_edit_to_a_function_is_warm_unless_that_runs_before_an_import() {
    let bench = with_plugin();
    let write = |early: &str, late: &str| {
        let text = format!("import base\ndef early(): {early}\ndef late(): {late}\nearly()");
        bench.project.write("mine.py", text);
    };
    write("pass", "pass");
    bench.learn("import heavy, mine, plugin\nprint(mine.late(), heavy.is_warm())");
    write("pass", "return 1\n\ndef added(): pass");
    assert_eq!(bench.run(&["main.py"]).out, "1 True\n");
    write("'a'.encode('ours')", "return 1");
    assert_has!(bench.run(&["main.py"]).err, "unknown encoding: ours");
}

#[test]
fn an_edit_to_a_method_that_a_library_calls_early_is_noticed() {
    let bench = with_plugin();
    let write = |method: &str| {
        let text = format!("import base\nclass C:\n    {method}\nlen([repr(C())])");
        bench.project.write("mine.py", text);
    };
    write("def __repr__(self): return ''");
    bench.learn("import heavy, mine, plugin");
    write("def __repr__(self): return str('a'.encode('ours'))");
    assert_has!(bench.run(&["main.py"]).err, "unknown encoding: ours");
}

#[test]
fn an_effect_is_not_seen_too_soon_wherever_early_code_keeps_it() {
    for (keep, read) in [
        ("f = (lambda n: lambda: n)(base.effects())", "f()"),
        ("def f(n=base.effects()): return n", "f()"),
        ("f = functools.partial(int, base.effects())", "f()"),
        ("t = string.Template(str(base.effects()))", "t.template"),
    ] {
        let bench = with_plugin();
        let imports = "import string, functools, heavy, base";
        bench.learn(&format!("{imports}\n{keep}\nimport plugin\nprint({read})"));
        let ran = bench.run(&["main.py"]);
        assert_eq!(ran.out, "0\n", "{keep}: {}", ran.err);
    }
}

#[test]
fn a_run_that_skips_an_import_unforeseen_starts_again_or_fails() {
    for (ending, is_harmless) in [
        ("print(base.effects())", true),
        ("raise SystemExit(base.effects())", true),
        ("os.write(1, b'x')", false),
        ("os._exit(0)", false),
    ] {
        let bench = with_plugin();
        bench.project.write("flag", "");
        let code = format!("import base, os\nif os.path.exists('flag'): import plugin\n{ending}");
        bench.learn(&code);
        std::fs::remove_file(bench.project.root.join("flag")).unwrap();
        if !is_harmless {
            let ran = bench.run(&["main.py"]);
            assert_ne!(ran.code, 0);
            assert_has!(ran.err, "Run it again");
        }
        bench.as_plain(&code);
    }
}

#[test]
fn a_test_sees_only_the_effects_of_what_has_been_imported() {
    let bench = with_plugin();
    let pytest = environments().join("agents/bin/pytest");
    let run = |words: &[&str]| {
        let ran = bench.run(&[&[pytest.to_str().unwrap(), "-qs"], words].concat());
        bench.await_template();
        ran.out
    };
    let test = "import base, heavy\ndef test_a(): print(base.effects(), heavy.is_warm())\n";
    bench.project.write("test_a.py", test);
    bench.project.write("test_b.py", "import plugin");
    assert_has!(run(&[]), "8 False");
    assert_has!(run(&["-k", "test_a"]), "8 True");
    assert_has!(run(&["--ignore=test_b.py"]), "0 False");
    let moved = "def test_b(): import plugin";
    bench.project.write("test_b.py", moved);
    assert_has!(run(&[]), "0 False");
    assert_has!(run(&[]), "0 True");
}
