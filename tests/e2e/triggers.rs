//! `defer`, `@every`, `@watch` and `@webhook`.

use std::io::{Read, Write};

use crate::harness::*;
use crate::{assert_has, assert_lacks};

fn post(url: &str, body: &str) -> String {
    let (host, path) = url
        .strip_prefix("http://")
        .unwrap()
        .split_once('/')
        .unwrap();
    let mut stream = std::net::TcpStream::connect(host).unwrap();
    let head = format!(
        "POST /{path}?a=1 HTTP/1.1\r\nHost: {host}\r\nX-Id: 7\r\nConnection: close\r\nContent-Length: {}",
        body.len()
    );
    stream
        .write_all(format!("{head}\r\n\r\n{body}").as_bytes())
        .unwrap();
    let mut status = [0; 12];
    stream.read_exact(&mut status).unwrap();
    String::from_utf8_lossy(&status[9..]).into()
}

#[test]
fn deferred_work_is_a_task() {
    let (_project, mut mcp) = session();
    mcp.ok("import time\nasync def job():\n    print('working')\n    return 5");
    for (code, result, error) in [
        ("job()", "working\n5", "0"),
        ("job", "5", "0"),
        ("lambda: 1 / 0", "ZeroDivision", "1"),
        ("input", "EOFError", "1"),
    ] {
        let reply = mcp.ok(&format!("print(defer({code}, label='mine'))"));
        let task = reply.lines().next().unwrap();
        let (_, meta) = mcp.push("task_done");
        assert_eq!(
            (&meta["task_id"], &meta["label"], &meta["error"]),
            (&json!(task), &json!("mine"), &json!(error))
        );
        assert_has!(mcp.wait(task).text, result);
    }
    for code in ["asyncio.sleep(60)", "lambda: time.sleep(60)"] {
        let task = mcp.ok(&format!("print(defer({code}))"));
        assert_has!(mcp.action("list", "main").text, format!("{task} running"));
        assert_has!(mcp.cancel(&task).text, "stopped");
    }
}

#[test]
fn tickers_tick_at_once_and_can_be_stopped() {
    let (_project, mut mcp) = session();
    mcp.ok("@every(300)\nasync def check():\n    for n in [7]: notify('late', kind='overdue', invoice_id=n)");
    assert_eq!(mcp.push("overdue").1["invoice_id"], "7");
    mcp.ok("@every(300, label='plain')\ndef tick(): return 'tock'");
    let (content, meta) = mcp.push("every");
    assert_eq!(
        (content.as_str(), &meta["label"]),
        ("tock", &json!("plain"))
    );
    assert_has!(
        mcp.action("list", "main").text,
        "@every(300) check",
        "@every(300) plain"
    );
    assert_has!(
        mcp.cancel(meta["task_id"].as_str().unwrap()).text,
        "stopped"
    );
    assert_eq!(mcp.ok("[t.label for t in every.list()]"), "['check']");
    assert_eq!(mcp.ok("check.cancel(); every.list()"), "[]");
    eventually("their end", || {
        !mcp.action("list", "main").text.contains("@every")
    });
}

#[test]
fn defining_a_ticker_again_replaces_it_but_a_loop_makes_many() {
    let (_project, mut mcp) = session();
    for keyword in ["def", "async def", "def"] {
        mcp.ok(&format!("@every(0.01)\n{keyword} tick(): pass"));
    }
    assert_eq!(mcp.ok("len(every.list())"), "1");
    eventually("the old ones' end", || {
        mcp.action("list", "main").text.matches("@every").count() == 1
    });
    assert_eq!(
        mcp.ok("for n in range(3):\n    @every(9)\n    def other(n=n): pass\nlen(every.list())"),
        "4"
    );
    assert_eq!(mcp.ok("every.cancel_all(); every.list()"), "[]");
}

#[test]
fn a_bad_ticker_neither_piles_up_nor_floods() {
    let (_project, mut mcp) = session();
    mcp.ok("import time\ncalls = []\n@every(0.001)\ndef stuck():\n    calls.append(1)\n    time.sleep(60)");
    mcp.ok("@every(0.005)\ndef broken(): raise OSError('down')");
    assert_has!(mcp.push("bg_task_error").0, "Traceback", "OSError: down");
    for count in ["3 times", "10 times"] {
        let (content, _) = mcp.push("bg_task_error");
        assert_has!(content, count);
        assert_lacks!(content, "Traceback");
    }
    assert_has!(mcp.ok("calls"), "[1]");
}

#[test]
fn a_watch_reports_a_save_once_and_skips_tools_folders() {
    let (project, mut mcp) = session();
    for name in ["app/a.py", ".git/x.py", "env/pyvenv.cfg", "env/lib/x.py"] {
        project.write(name, "");
    }
    mcp.ok("import os\n@watch('**/*.py')\ndef changed(paths):\n    return [os.path.relpath(p) for p in paths if open(p).read()]");
    let save = "echo 1 >.git/x.py; echo 1 >env/lib/x.py; echo 1 >notes.txt; python3 -c \"import os; os.rename('app/a.py', 'app/a.py~'); open('app/a.py', 'w').write('1'); os.chmod('app/a.py', 0o644); os.remove('app/a.py~')\"";
    project.shell(save);
    assert_eq!(mcp.push("file_changed").0, "['app/a.py']");
    project.write("new/deep/b.py", "1");
    assert_eq!(mcp.push("file_changed").0, "['new/deep/b.py']");

    mcp.ok("@watch('new/**')\ndef changed(paths): return [os.path.relpath(p) for p in paths]");
    project.shell("mv new/deep gone");
    assert_has!(mcp.push("file_changed").0, "new/deep/b.py");

    mcp.ok("@watch('later/*.csv')\nasync def arrived(): return 'arrived'");
    project.write("later/a.csv", "1");
    assert_eq!(mcp.push("file_changed").0, "arrived");
    assert_has!(mcp.exec("watch('[')(print)").text, "ValueError");
}

#[test]
fn a_webhook_takes_requests_at_a_secret_address() {
    let project = Project::new();
    let mut mcp = project.mcp_with(&["--max-input", "1KiB"]);
    let define = |keyword| {
        format!(
            "@webhook('ci')\n{keyword} hook(r): return r.json(), r.headers['x-ID'], r.query, r.body[:1]\nprint(hook.url)"
        )
    };
    let url = mcp.ok(&define("def"));
    assert!(url.starts_with("http://127.0.0.1:"));
    assert_eq!(post(&url, r#"{"ok": true}"#), "200");
    assert_eq!(
        mcp.push("webhook").0,
        "({'ok': True}, '7', {'a': '1'}, b'{')"
    );
    assert_eq!(
        post(&format!("{}/ci", url.rsplitn(3, '/').last().unwrap()), ""),
        "404"
    );
    assert_eq!(post(&url, &"1".repeat(2000)), "413");

    assert_has!(mcp.ok(&define("async def")), url);
    assert_eq!(post(&url, "2"), "200");
    assert_has!(mcp.push("webhook").0, "(2,");
    mcp.ok("hook.cancel()");
    eventually("its end", || post(&url, "3") == "404");
}

#[test]
fn a_request_that_was_accepted_is_handled_or_kept() {
    let slow = "import time\n@webhook('ci')\ndef hook(r):\n    open('begun', 'w')\n    \
        while not os.path.exists('go'): time.sleep(0.005)\n    return r.json()\nprint(hook.url)";
    for is_restarted in [false, true] {
        let (project, mut mcp) = session();
        mcp.ok("import os");
        let url = mcp.ok(slow);
        for number in 0..8 {
            assert_eq!(post(&url, &format!("\"request {number}\"")), "200");
        }
        project.await_file("begun");
        let mut heard = if is_restarted {
            mcp.action("restart", "main").text
        } else {
            mcp.ok("@webhook('ci')\ndef hook(r): return r.json()")
        };
        project.write("go", "");
        for number in 0..8 {
            eventually("each request", || {
                heard += &mcp.call("wait", json!({"timeout": 0.1})).text;
                heard.contains(&format!("request {number}"))
            });
        }
    }
}

#[test]
fn a_request_whose_call_is_cut_short_is_kept() {
    for (keyword, wait) in [
        ("def", "time.sleep(60)"),
        ("async def", "await asyncio.sleep(60)"),
    ] {
        let (project, mut mcp) = session();
        let made = mcp.ok(&format!(
            "import time\n@webhook('ci')\n{keyword} hook(r):\n    if r.json() == 'raises': 1 / 0\n    \
             open('begun', 'w'); {wait}\nprint(hook.url, hook.task_id)"
        ));
        let (url, task) = made.split_once(' ').unwrap();
        for body in ["\"raises\"", "\"cut short\""] {
            assert_eq!(post(url, body), "200");
        }
        project.await_file("begun");
        let mut heard = mcp.cancel(task).text;
        eventually("the kept request", || {
            heard += &mcp.call("wait", json!({"timeout": 0.1})).text;
            heard.contains("cut short")
        });
        assert_lacks!(heard, "\"raises\"");
    }
}
