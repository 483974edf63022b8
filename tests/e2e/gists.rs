//! Gists as modules and as tools.

use crate::harness::*;
use crate::{assert_has, assert_lacks};

/// Waits out a slow start.
fn call(mcp: &mut Mcp, tool: &str, arguments: Value) -> (bool, String) {
    mcp.ok("pass");
    let reply = mcp.call(tool, arguments);
    (reply.is_error, reply.text)
}

#[test]
fn an_import_gives_the_latest_good_code() {
    let (project, mut mcp) = session();
    project.write("../.repld/gists/mine.py", "VALUE = 'global'");
    assert_has!(mcp.exec("mine.VALUE").text, "import mine");
    assert_eq!(mcp.ok("import mine; mine.VALUE"), "'global'");
    project.write("gists/mine.py", "");
    let edits = "for n in range(3):\n    with open('gists/mine.py', 'w') as f: f.write(f'VALUE = {n}')\n    from mine import VALUE\n    print(VALUE)";
    assert_eq!(mcp.ok(edits), "0\n1\n2");
    assert_eq!(
        mcp.ok("import mine\nbefore = mine\nimport mine\nmine is before"),
        "True"
    );
    for broken in ["VALUE = (", "VALUE = 9\n1 / 0"] {
        project.write("gists/mine.py", broken);
        assert!(mcp.exec("import mine").is_error);
        // The watcher's note on the broken file may come with any reply.
        let reply = mcp.ok("import sys; mine.VALUE, sys.modules['mine'] is mine");
        assert_eq!(reply.lines().next(), Some("(2, True)"));
    }

    project.write("gists/mine.py", "VALUE = 1");
    project.write(
        "gists/pack/__init__.py",
        "from .part import total\nfrom __main__ import browser",
    );
    project.write("gists/pack/part.py", "import mine\ntotal = mine.VALUE + 10");
    assert_eq!(mcp.ok("import pack; pack.total"), "11");
    project.write("gists/mine.py", "VALUE = 2");
    assert_eq!(mcp.ok("from pack.part import total; total"), "12");
}

#[test]
fn a_gist_never_shadows_silently() {
    let (project, mut mcp) = session();
    project.write(
        "gists/wave.py",
        "def _tool_ripple(): return 'from the gist'",
    );
    assert_has!(
        mcp.ok("import wave; wave.Error.__name__"),
        "'Error'",
        "gist wave is hidden"
    );
    assert_eq!(call(&mut mcp, "ripple", json!({})).1, "from the gist");
    assert_has!(project.run(&["gist", "--list"]).err, "wave is hidden");
    assert_has!(project.run(&["gist", "json"]).err, "another module");
}

#[test]
fn discovery_runs_no_code() {
    let project = Project::new();
    let text = "\u{feff}\"\"\"Talks to the café.\r\n\r\nMore.\"\"\"\r\nopen('ran', 'w')\r\nclass Api:\r\n    async def get(self,\r\n        n: int = 1) -> str:\r\n        'Gets one.'\r\n";
    project.write("gists/cafe.py", text);
    let mut mcp = project.mcp();
    assert_has!(mcp.info["instructions"], "cafe: Talks to the café.");
    assert_has!(
        mcp.request("resources/read", json!({"uri": "repld://gists/cafe"})),
        "async def get(self, n: int = 1) -> str",
        "Gets one."
    );
    assert_eq!(
        project.ok(&["gist", "--list"]),
        "cafe: Talks to the café.\n"
    );
    assert!(!project.root.join("ran").exists());

    (0..200)
        .for_each(|number| drop(project.write(&format!("gists/gist_{number}.py"), "'A gist.'")));
    assert!(project.mcp().info["instructions"].as_str().unwrap().len() < 2048);
}

#[test]
fn tools_of_both_forms_are_checked_and_run() {
    let (project, mut mcp) = session();
    project.write(
        "gists/kit.py",
        r#"from typing import Annotated, Literal, Optional
NUMBER = {"type": "integer", "minimum": 1}
__repld_tools__ = [{"name": "old", "description": "Old form.", "inputSchema": {"type": "object", "properties": {"n": NUMBER}, "required": ["n"]}}]
async def _tool_old(args: dict): return f"n is {args['n']}"
def _tool_typed(a: Annotated[int, "A count"], mode: Literal["x", "y"] = "x", tags: Optional[list[str]] = None):
    """Typed form.

    tags: Labels
    """
    return {"share": 1 / a, "mode": mode, "tags": tags}
def _tool_exec(): pass
def _tool_slow():
    import time; time.sleep(60)
"#,
    );
    mcp.message(|message| message["method"] == "notifications/tools/list_changed");
    assert_has!(mcp.ok("1"), "exec is a built-in tool");
    let tools = mcp.request("tools/list", json!({}))["result"]["tools"].take();
    let typed = &tools
        .as_array()
        .unwrap()
        .iter()
        .find(|tool| tool["name"] == "typed")
        .unwrap()["inputSchema"];
    assert_eq!(
        typed["properties"]["a"],
        json!({"type": "integer", "description": "A count"})
    );
    assert_eq!(
        (
            &typed["required"],
            &typed["properties"]["tags"]["description"]
        ),
        (&json!(["a"]), &json!("Labels"))
    );

    assert_eq!(
        call(&mut mcp, "old", json!({"n": 2})),
        (false, "n is 2".into())
    );
    assert_eq!(
        call(&mut mcp, "typed", json!({"a": 2, "tags": ["é"]})).1,
        r#"{"share": 0.5, "mode": "x", "tags": ["é"]}"#
    );
    for (tool, arguments, cause) in [
        ("old", json!({"n": 0}), "`n` is less than the minimum of 1"),
        ("typed", json!({}), "`a` is required"),
        ("typed", json!({"a": 1, "mode": "z"}), "one of"),
        ("typed", json!({"a": 1, "tags": [1]}), "tags[0]"),
        ("typed", json!({"a": 1, "b": 1}), "no `b`"),
        ("typed", json!({"a": 0}), "ZeroDivisionError"),
    ] {
        let (is_error, text) = call(&mut mcp, tool, arguments);
        assert!(is_error && text.contains(cause), "{text}");
    }
    let task = mcp.call("slow", json!({})).task();
    assert_has!(mcp.cancel(&task).text, "stopped");

    project.write("gists/kit.py", "def (");
    mcp.message(|message| message["method"] == "notifications/tools/list_changed");
    assert_has!(mcp.ok("1"), "kit.py: SyntaxError on line 1");
    assert_lacks!(mcp.request("tools/list", json!({})), "Typed form");
}

#[test]
fn a_scaffold_works_and_overwrites_nothing() {
    let project = Project::new();
    project.ok(&["gist", "fresh"]);
    let mut mcp = project.mcp();
    assert_eq!(
        call(&mut mcp, "fresh_greet", json!({"name": "Ada"})).1,
        "Hello, Ada!"
    );
    project.write("gists/fresh.py", "mine");
    assert_eq!(
        (
            project.run(&["gist", "fresh"]).code,
            project.read("gists/fresh.py").as_str()
        ),
        (1, "mine")
    );
    assert_eq!(project.run(&["gist", "../up"]).code, 2);
}

#[test]
fn arguments_and_results_are_converted() {
    let (project, mut mcp) = session();
    project.write(
        "gists/kit.py",
        r#"from __future__ import annotations
import enum
from datetime import date
from pathlib import Path
class C(enum.Enum): A = "a"
def _tool_take(p: Path | None, s: set[int], t: tuple[int, str], c: C, d: date): return repr((p.name, s, t, c, d))
def _tool_pos(a: int, /, b: int = 2): return a + b
def _tool_give(): return {date(2020, 1, 2): float("nan"), C.A: (c for c in C)}
async def _tool_stream(): yield 1
"#,
    );
    assert_eq!(
        call(
            &mut mcp,
            "take",
            json!({"p": "a/b", "s": [1], "t": [1, "x"], "c": "a", "d": "2020-01-02"})
        )
        .1,
        "('b', {1}, (1, 'x'), <C.A: 'a'>, datetime.date(2020, 1, 2))"
    );
    assert_eq!(call(&mut mcp, "pos", json!({"a": 1.0})).1, "3");
    assert_has!(call(&mut mcp, "pos", json!({"a": 1e25})).1, "64 bits");
    assert_eq!(
        call(&mut mcp, "give", json!({})).1,
        r#"{"2020-01-02": null, "a": ["a"]}"#
    );
    assert_eq!(call(&mut mcp, "stream", json!({})).1, "[1]");
}

#[test]
fn all_of_a_schema_is_enforced() {
    let project = Project::new();
    project.write(
        "gists/kit.py",
        r##"__repld_tools__ = [{"name": "order", "inputSchema": {
    "$defs": {"Line": {"properties": {"count": {"type": "integer", "multipleOf": 2}}}},
    "properties": {
        "lines": {"items": {"$ref": "#/$defs/Line"}, "uniqueItems": True},
        "code": {"type": "string", "pattern": "^(?!test)", "required": True},
        "note": {"anyOf": [{"type": "string"}, {"type": "null"}]},
    },
}}]
def _tool_order(args): return repr(args)
"##,
    );
    let mut mcp = project.mcp();
    for (arguments, reply) in [
        (json!({"lines": [{"count": 2.0}]}), "[{'count': 2}]"),
        (json!({"lines": [{"count": 3}]}), "`lines[0].count` is not"),
        (json!({"lines": [{}, {}]}), "`lines` has non-unique"),
        (json!({"code": "test1"}), "`code` does not match"),
        (json!({"code": null, "note": null}), "{'note': None}"),
        (json!({"note": 1}), "\"string\"; or else `note`"),
    ] {
        assert_has!(call(&mut mcp, "order", arguments).1, reply);
    }
}

#[test]
fn what_cannot_work_is_reported() {
    let project = Project::new();
    project.write(
        "gists/kit/__init__.py",
        r#"from .sub import _tool_sub
if True:
    def _tool_maybe(): pass
_tool_short = lambda: 1
__repld_tools__ = [
    {"name": "a", "inputSchema": {"properties": {"x": {"type": "str"}}}},
    {"name": "b", "inputSchema": {"properties": {"x": {"pattern": "(a"}}}},
]
__repld_tools__.append({"name": "c"})
def _tool_a(args): pass
def _tool_b(args): pass
"#,
    );
    std::fs::write(
        project.root.join("gists/old.py"),
        b"# coding: latin-1\n'\xe9'",
    )
    .unwrap();
    let problems = project.run(&["gist", "--list"]).err;
    assert_has!(
        problems,
        "_tool_sub",
        "_tool_maybe",
        "_tool_short",
        "one list",
        "not a JSON type",
        "\"pattern\" is not valid",
        "as UTF-8"
    );
    assert_has!(
        project.mcp().request("tools/call", json!({"name": "c"})),
        "and 4 more"
    );
    assert_has!(project.run(&["gist", "repld"]).err, "another module");
    assert_has!(project.run(&["gist", "café"]).err, "ASCII");
}

#[test]
fn a_replaced_module_can_be_reloaded() {
    let (project, mut mcp) = session();
    project.write("gists/e.py", "V = 1");
    mcp.ok("import e, importlib");
    project.write("gists/e.py", "V = 2");
    assert_eq!(
        mcp.ok("from e import V\nimportlib.reload(e).V, e.V"),
        "(2, 2)"
    );
}

#[test]
fn a_tool_is_the_one_that_python_imports_and_takes_members_of_an_enum() {
    let project = Project::new();
    project.write("gists/paint.py", "def _tool_stale(): pass");
    let code = "import enum, typing\nclass Color(enum.Enum):\n    RED = 'red'\ndef _tool_mix(color: typing.Literal[Color.RED]): return color.name";
    project.write("gists/paint/__init__.py", code);
    assert_lacks!(project.ok(&["gist", "list", "--json"]), "stale");
    assert_eq!(
        call(&mut project.mcp(), "mix", json!({"color": "red"})),
        (false, "RED".into())
    );
    assert_has!(
        call(&mut project.mcp(), "mix", json!({"color": "blue"})).1,
        "`color`",
        "one of ['red']"
    );
}
