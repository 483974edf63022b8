//! Replies answer the question that would come next.

use crate::harness::*;
use crate::{assert_has, assert_lacks};

#[test]
fn a_traceback_folds_libraries_and_gives_values() {
    let (_project, mut mcp) = session();
    mcp.ok("import pandas\ndf = pandas.DataFrame({'price': [1, 2]})\n\
            class Shop:\n    def __init__(self): self.rows = list(range(500)); self.frame = df\n\
            \x20   def total(self, column): return self.frame[column].sum() + len(self.rows)");
    let reply = mcp.exec("shop = Shop(); name = 'prise'\nshop.total(name)");
    assert_has!(
        reply.text,
        "name = 'prise'",
        "column = 'prise'",
        "self.frame = <DataFrame shape=(2, 1) columns=['price']>",
        "self.rows = (len 500) [0, 1, 2, 3, …]",
        "frames in pandas",
        "KeyError: 'prise'"
    );
    assert_lacks!(reply.text, "site-packages");
    assert!(reply.text.len() < 900, "{}", reply.text);
}

#[test]
fn a_tracebacks_values_run_no_code_and_hide_secrets() {
    let (_project, mut mcp) = session();
    mcp.ok(
        "ran = []\nclass Meta(type):\n    def __eq__(*_): ran.append(1)\n    __hash__ = \
        type.__hash__\n\
            class Query(metaclass=Meta):\n\
            \x20   def __repr__(self): ran.append(1)\n    __len__ = __getattr__ = __sizeof__ = \
            __repr__\n\
            \x20   __class__ = rows = property(__repr__)\n\
            class Text(str): __repr__ = __getitem__ = __len__ = Query.__repr__\n\
            query, text = Query(), Text('plain')\n\
            api_key, db_url = 'Zq9-key-1', 'postgres://me:Zq9-url@host/db'\n\
            headers = {'Authorization': 'Zq9-header', 'Accept': 'x'}\n\
            def send(value): return 1 / 0, value",
    );
    mcp.exec("import getpass; typed = getpass.getpass()");
    mcp.exec("Zq9'\"\\typed");
    mcp.ok("long = ['-' * 55 + typed, typed.encode()]");
    let reply = mcp
        .exec("send(api_key), query.rows, [text, query], db_url, headers, long")
        .text;
    assert_has!(
        reply,
        "query = <Query>",
        "text = 'plain'",
        "api_key = ***",
        "value = ***",
        "me:***@host",
        "'Accept': 'x'"
    );
    assert_lacks!(reply, "Zq");
    assert_eq!(mcp.ok("ran"), "[]");
}

#[test]
fn a_secret_is_masked_wherever_a_text_names_it() {
    let (_project, mut mcp) = session();
    for (text, shown) in [
        (
            "'https://h/x?api_key=Zq1&access_token=Zq2&n=1'",
            "api_key=***&access_token=***&n=1",
        ),
        ("b'https://h/#token=Zq'", "#token=***"),
        ("'https://h/?key=Zq&X-Amz-Signature=Zq'", "?key=***"),
        ("'/in?next=%2Fa%3Fapi_key%3DZq'", "api_key%3D***"),
        ("'https://ghp_Zq345678901234567890@h/r'", "//***@h/r"),
        ("'Authorization: token Zq'", "Authorization: ***"),
        (
            r#"'{"a":{"password": "Zq Zq", "n": 1}}'"#,
            r#""***", "n": 1"#,
        ),
    ] {
        mcp.ok(&format!("text = {text}"));
        let reply = mcp.exec("text + 1").text;
        assert_has!(reply, shown);
        assert_lacks!(reply, "Zq");
    }
}

#[test]
fn chains_groups_and_recursion_keep_their_shape() {
    let (_project, mut mcp) = session();
    let chained = mcp.exec(
        "import json\ntext = '{'\ntry: json.loads(text)\n\
        except ValueError as error: raise KeyError(1) from error",
    );
    assert_has!(
        chained.text,
        "text = '{'",
        "frames in json",
        "direct cause",
        "KeyError: 1"
    );
    let deep = mcp.exec("def down(n): return down(n + 1)\ndown(0)").text;
    assert_has!(deep, "Previous line repeated", "RecursionError");
    assert!(deep.lines().count() < 25, "{deep}");
    if mcp.ok("import sys; sys.version_info >= (3, 11)") == "True" {
        let group = "async def fail(n): 1 / n\n\
            async with asyncio.TaskGroup() as group: group.create_task(fail(0))";
        assert_has!(
            mcp.exec(group).text,
            "ExceptionGroup",
            "n = 0",
            "ZeroDivisionError"
        );
    }
}

#[test]
fn get_task_has_the_frames_that_a_reply_folded() {
    let (_project, mut mcp) = session();
    for printed in ["'before'", "'x' * 9000"] {
        let reply = mcp.exec(&format!(
            "import json; print({printed})\njson.loads('{{' * 2 + 'x' * 5000)"
        ));
        assert_lacks!(reply.text, "decoder.py");
        assert_has!(
            reply.text,
            format!("get_task(task_id=\"{}\")", reply.task())
        );
        let full = mcp.call("get_task", json!({"task_id": reply.task()})).text;
        assert_has!(full, "json/decoder.py", "JSONDecodeError");
    }
}

#[test]
fn a_reply_says_where_running_code_is() {
    let (project, mut mcp) = session();
    project.write(
        "jobs.py",
        "import queue\ndef work():\n    queue.Queue().get()\n",
    );
    mcp.ok("import jobs, re, time\nasync def fetch():\n    await asyncio.sleep(60)");
    for (code, is_parallel, place) in [
        (
            "x = 1\njobs.work()",
            false,
            "line 2 > jobs.py line 3 in work: queue.Queue().get() (in queue)",
        ),
        ("while True: pass", false, "line 1: while True: pass"),
        (
            "await fetch()",
            false,
            "line 3 in fetch: await asyncio.sleep(60)",
        ),
        ("asyncio.run(fetch())", false, "line 3 in fetch"),
        (
            "await asyncio.gather(fetch(), fetch())",
            false,
            "line 3 in fetch",
        ),
        (
            "await asyncio.wait([asyncio.ensure_future(fetch())])",
            false,
            "line 3 in fetch",
        ),
        ("time.sleep(60)", true, "line 1: time.sleep(60)"),
        (
            "x = 1\nre.match('(a+)+$', 'a' * 60 + 'b')",
            false,
            "line 2, in a call of C code",
        ),
    ] {
        let task = mcp
            .call(
                "exec",
                json!({"code": code, "parallel": is_parallel, "timeout": 0}),
            )
            .task();
        eventually(code, || {
            mcp.call("wait", json!({"task_id": task, "timeout": 0}))
                .text
                .contains(place)
        });
        assert_has!(mcp.cancel(&task).text, "stopped");
    }
}

#[test]
fn vars_and_status_give_memory() {
    let (project, mut mcp) = session();
    mcp.ok("import numpy, pandas\narray = numpy.ones(10 << 20)\n\
        frame = pandas.DataFrame({'a': numpy.ones(1 << 20)})\n\
            rows = [{'text': str(n).ljust(10_000)} for n in range(2000)]\n\
            same = [array[:1000].copy()] * 1000");
    let listing = mcp.action("vars", "main").text;
    assert_has!(
        listing,
        "ndarray 10485760, 80.0 MiB",
        "DataFrame 1048576x1, 8.0 MiB",
        "len 2000, 19."
    );
    assert_has!(listing, "same: list len 1000, 15.");
    mcp.ok("import io; stream = io.BytesIO(b'x' * (2 << 20))");
    assert_has!(mcp.action("vars", "main").text, "BytesIO, 2.0 MiB");
    mcp.ok("del stream; globals().update({f'v{n}': n for n in range(200)})");
    let listing = mcp.action("vars", "main").text;
    let names: Vec<_> = listing
        .lines()
        .filter_map(|line| line.split(':').next())
        .collect();
    assert_eq!(names[..5], ["array", "rows", "frame", "same", "v199"]);

    let bytes = || project.status()["sessions"][0]["bytes"].as_u64().unwrap();
    assert!((100 << 20..400 << 20).contains(&bytes()));
    let before = bytes();
    mcp.ok(
        "import subprocess, sys\nchild = subprocess.Popen([sys.executable, '-c', 'x = b\"x\" * \
        (99 << 20); print(); input()'], stdin=-1, stdout=-1); child.stdout.read(1)",
    );
    assert!(bytes() > before + (80 << 20));
    assert_has!(mcp.action("list", "main").text, " MiB");
}

#[test]
fn a_package_that_fails_to_import_runs_once_and_has_a_traceback() {
    let (project, mut mcp) = session();
    project.write(
        "shop/__init__.py",
        "print('lo' + 'aded')\nfrom .gone import x",
    );
    for code in [
        "import shop",
        "try: import shop\nexcept ImportError: raise ValueError",
    ] {
        let reply = mcp.exec(code).text;
        assert_has!(
            reply,
            "__init__.py\", line 2",
            "No module named 'shop.gone'"
        );
        assert_eq!(reply.matches("loaded").count(), 1, "{reply}");
    }
}
