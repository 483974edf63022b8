//! `repld export`: what it writes gives what the session gave.

use crate::harness::*;
use crate::{assert_has, assert_lacks};

/// Exports a script and runs it, with no session and no input.
#[track_caller]
pub fn run_script(project: &Project, flags: &[&str]) -> String {
    project.ok(&[&["export", "s.py", "--force"], flags].concat());
    let ran = Ran::from(project.program(python()).arg("s.py").output().unwrap());
    assert_eq!(ran.code, 0, "{}\n{}", ran.err, project.read("s.py"));
    ran.out
}

#[track_caller]
fn notebook(project: &Project) -> Vec<Value> {
    project.ok(&["export", "s.ipynb", "--force"]);
    let book: Value = serde_json::from_str(&project.read("s.ipynb")).unwrap();
    book["cells"].as_array().unwrap().clone()
}

pub fn cancel_when_begun(project: &Project, mcp: &mut Mcp, session: &str, code: &str) {
    let call = json!({"session": session, "code": code, "timeout": 0});
    let task = mcp.call("exec", call).task();
    project.await_file("begun");
    mcp.cancel(&task);
    mcp.wait(&task);
    std::fs::remove_file(project.root.join("begun")).unwrap();
}

#[test]
fn a_python_session_becomes_each_format() {
    let (project, mut mcp) = session();
    mcp.ok("# # Totals\n# Of *all* kinds.");
    mcp.ok(&format!("total = len('{}')", "x".repeat(9000)));
    mcp.exec("1 / 0");
    mcp.action("checkpoint", "main");
    mcp.ok("total = 'undone'");
    mcp.action("rollback", "main");
    mcp.call(
        "exec",
        json!({"code": "total = 'undone'", "scratch": true, "timeout": 30}),
    );
    mcp.ok("  total += await asyncio.sleep(0, len(\"\"\"\\n\"\"\"))");
    mcp.ok("from __future__ import annotations\nsize: Unknown\nprint('```', total)");
    for file in ["s.ipynb", "s.py", "s.md", "s.qmd"] {
        project.ok(&["export", file]);
        assert_lacks!(project.read(file), "undone");
    }
    assert_eq!(run_script(&project, &[]), "``` 9001\n");
    let validate = "import nbformat; book = nbformat.read('s.ipynb', 4); nbformat.validate(book)\n\
                    [cell.source for cell in book.cells if cell.cell_type == 'markdown']";
    assert_eq!(mcp.ok(validate), r"['# Totals\nOf *all* kinds.']");
    assert_has!(
        project.read("s.md"),
        "````text\n``` 9001",
        "ZeroDivisionError"
    );
    assert_has!(
        project.read("s.qmd"),
        "jupyter: python3",
        "\n# Totals\n",
        "````{python}\nfrom"
    );
    assert_lacks!(project.read("s.qmd"), "1 / 0");
    assert_has!(project.run(&["export", "s.py"]).err, "--force");
    assert_has!(
        project.run(&["export", "s.R"]).err,
        ".ipynb, .qmd, .py or .md"
    );

    project.ok(&["exec", "--keep-tasks", "2", "1"]);
    let export = ["export", "s.py", "--force"];
    assert_has!(project.run(&export).err, "earliest cells are missing");
    project.ok(&["restart"]);
    assert_eq!(project.run(&export).err, "");
}

#[test]
fn a_failed_cell_keeps_what_it_changed_and_no_more() {
    let (project, mut mcp) = session();
    mcp.ok("x = 1; xs = []\ndef fill(): xs.append('f'); 1 / 0\ndef pure(): return 1 / 0");
    for failing in [
        "x = 42; x.typo",
        "é = 'é'; y = '\\d'; z = absent; y = 'never'; z = 0",
        "for n in (2, 1, 0):\n    xs.append('''a\n''' * (2 // n))\nx = 'never'",
        "fill()",
        "%time xs.append('t')\nxs.pop(0).typo",
        "w = await asyncio.sleep(0, 7); absent",
        "import sys; x += 1; sys.exit(); x = 'never'",
        "import random; random.seed(1); random.random().typo",
        "def draw(): return random.random() / 0",
        "draw()",
        "xs.append(dropped)",
        "str(x).upper().dropped",
        "pure() + dropped",
        "for dropped_too in xs: print(dropped_too.typo)",
        "import dropped",
        "dropped = (",
    ] {
        mcp.exec(failing);
    }
    let printed = mcp.ok("print(x, y, w, xs, round(random.random(), 2))");
    assert_eq!(printed, r"43 \d 7 ['a\na\n', 'f', 't'] 0.76");
    assert_eq!(run_script(&project, &["--check"]).trim(), printed);
    assert_lacks!(project.read("s.py"), "dropped");
}

#[test]
fn cancelled_cells_and_looks_do_not_run_again() {
    let (project, mut mcp) = session();
    mcp.ok("import time; stop = False; notify('begun'); display([1])");
    let endless = "found = []\nfor turn in range(10**9):\n    found[:] = [turn]\n    \
                   open('begun', 'w') if turn == 0 else 0; time.sleep(1000)";
    cancel_when_begun(&project, &mut mcp, "main", endless);
    let parallel = |code| json!({"code": code, "parallel": true, "timeout": 30});
    let steered = "open('begun', 'w')\nwhile not stop: time.sleep(0.01)";
    let task = mcp.start(steered).task();
    project.await_file("begun");
    mcp.call("exec", parallel("for looked in found: print(looked)"));
    mcp.call("exec", parallel("import threading; threading.stack_size()"));
    mcp.call("exec", parallel("stop = True"));
    mcp.wait(&task);
    mcp.ok("time.sleep?");
    mcp.ok("print(turn, found, stop)");
    mcp.start("kept = 1\nawait asyncio.sleep(1000)");
    mcp.ok("print(kept)");

    assert_eq!(run_script(&project, &["--check"]), "[1]\n0 [0] True\n1\n");
    assert_has!(project.read("s.py"), "was cancelled here", "# for turn");
    assert_lacks!(project.read("s.py"), "looked", "sleep?", "stack_size");
}

#[test]
fn what_only_a_session_offers_has_stand_ins() {
    let (project, mut mcp) = session();
    project.write(
        "src/helper.py",
        "from repld import notify\ndef tell(): notify('told'); return 5",
    );
    mcp.call("session", json!({"action": "start", "name": "other"}));
    mcp.exec_in(
        "other",
        "import fractions; third = fractions.Fraction(1, 3)",
    );
    for code in [
        "import helper; helper.tell()",
        "_ * 2",
        "print(_, __, _1)",
        "%env SHADE=red\nname = 'n'\nlines = !echo $SHADE {name}\nif lines:\n    %matplotlib inline",
        "%%time\n%time print(lines)\n%timeit -n 2 -r 1 lines.append(0)\nprint(len(lines))",
        "@every(1000)\ndef tick(): pass\ntick.cancel()",
        "print(pull('other', 'third'), pull('other', '[1, 2]'))",
        "job = asyncio.create_task(asyncio.sleep(0, 'job'))",
        "print(await job)",
    ] {
        mcp.ok(code);
    }
    let deferred =
        mcp.ok("import time; done = []\ndefer(lambda: time.sleep(0.2) or done.append(1))");
    mcp.wait(deferred.trim_matches('\''));
    mcp.ok("print(done)");
    let expected = "10 5 5\n['red n']\n3\n1/3 [1, 2]\njob\n[1]\n";
    assert_eq!(run_script(&project, &["--check"]), expected);
    assert_has!(project.run(&["export", "t.py"]).err, "triggers");
}

#[test]
fn answers_are_given_again_but_no_secret_and_no_approval() {
    let (project, mut mcp) = session();
    for (code, answer) in [
        ("name = input('Who? ')", "Zebedee"),
        ("n = int(input())", "1000"),
    ] {
        mcp.exec(code);
        mcp.exec(answer);
    }
    mcp.ok("print(name, n * 2)");
    assert_eq!(run_script(&project, &["--check"]), "Who? \nZebedee 2000\n");

    let secrets = [
        ("import getpass; a = getpass.getpass()", "hunter<2>"),
        ("b = input('API token: ')", "73915"),
        ("pin = input()", "80417"),
        ("c = input('Say: ')", "sesame"),
    ];
    for (code, answer) in secrets {
        mcp.exec(code);
        mcp.exec(answer);
    }
    mcp.ok("import html\nclass Page: _repr_html_ = lambda self: html.escape(a)\nPage()");
    for file in ["all.py", "all.ipynb"] {
        assert_has!(project.run(&["export", file]).err, "ask again");
        assert_lacks!(project.read(file), "hunter", "sesame");
        assert_lacks!(project.read(file), "73915", "80417");
    }

    let task = mcp.start("if confirm('Pay?'): open('paid', 'w')").task();
    let gate = mcp.push("awaiting_human").1["gate_id"].clone();
    project.ok(&["gate", "answer", gate.as_str().unwrap(), "yes"]);
    mcp.wait(&task);
    std::fs::remove_file(project.root.join("paid")).unwrap();
    let checked = project.run(&["export", "gate.py", "--cells", &task, "--check"]);
    assert_has!(checked.out, "only a person can answer");
    assert!(!project.root.join("paid").exists());
}

#[test]
fn cells_can_be_chosen_and_a_fork_has_its_parents() {
    let (project, mut mcp) = session();
    let ids = ["x = 1", "print('a')", "print(x)", "print('b')"].map(|code| mcp.exec(code).task());
    project.ok(&["fork", "child"]);
    mcp.ok("print('parent')");
    mcp.exec_in("child", "print(x + 1)");
    assert_eq!(
        run_script(&project, &["-s", "child", "--check"]),
        "a\n1\nb\n2\n"
    );

    let list = format!("{},{}-{}", ids[0], ids[2], ids[3]);
    assert_eq!(run_script(&project, &["--cells", &list]), "1\nb\n");
    let choosing = |list| project.run(&["export", "t.py", "--force", "--cells", list]);
    assert_has!(choosing(&ids[2]).err, format!("x ({})", ids[0]));
    for (list, complaint) in [
        ("t999", "no cell t999"),
        ("t3-t1", "not a task"),
        ("", "not a task"),
    ] {
        let refused = choosing(list);
        assert_eq!(refused.code, 2);
        assert_has!(refused.err, complaint);
    }
}

#[test]
fn a_notebook_has_each_value_at_its_place() {
    let (project, mut mcp) = session();
    mcp.ok(
        "class Rich:\n    def __repr__(self): return 'two\\nlines'\n    \
            def _repr_html_(self): return '<b>rich</b>'",
    );
    mcp.ok("print('a', end=''); display(Rich()); print('b'); Rich()");
    mcp.ok("print('line\\n' * 100_000); display(Rich()); print('end')");
    let cells = notebook(&project);
    let rich = json!({"text/plain": "two\nlines", "text/html": "<b>rich</b>"});
    let parts = |cell: &Value| -> Vec<Value> {
        let outputs = cell["outputs"].as_array().unwrap().iter();
        outputs
            .map(|output| output.get("text").unwrap_or(&output["data"]).clone())
            .collect()
    };
    assert_eq!(
        parts(&cells[1]),
        [json!("a\n"), rich.clone(), json!("b\n"), rich.clone()]
    );
    assert!(parts(&cells[2]).ends_with(&[rich, json!("end\n")]));
    project.ok(&["export", "s.py", "--check"]);
}

/// Each saved picture is made again, byte for byte, by the script and by the notebook.
#[test]
fn figures_are_saved_as_the_session_saved_them() {
    let project = Project::new();
    let jupyter = environments().join("jupyter/bin");
    let python = jupyter.join("python");
    let mut mcp = project.mcp_with(&["--python", python.to_str().unwrap()]);
    let cells = [
        "import matplotlib.pyplot as plt; plt.rc('figure', dpi=20); plt.plot([1, 2]);",
        "plt.title('first'); plt.savefig('0.png')",
        "n = 3; plt.bar([0], [n]); plt.savefig('1.png')",
        "plt.plot([5, 1]); plt.show(); plt.title('late')",
        "plt.gca().set_xlabel('x'); plt.savefig('2.png')",
        "plt.plot([7, 9]); plt.savefig('3.png')",
        "async def two(): return 2\nassert asyncio.run(two()) == 2",
    ];
    let tasks = cells.map(|code| mcp.exec(code));
    assert!(tasks.iter().all(|reply| !reply.is_error), "{tasks:?}");
    let take_pictures = || {
        (0..4)
            .map(|number| {
                let path = project.root.join(format!("{number}.png"));
                let picture = std::fs::read(&path).unwrap();
                std::fs::remove_file(path).unwrap();
                picture
            })
            .collect::<Vec<_>>()
    };
    let saved = take_pictures();
    project.write("books/README", "");
    project.ok(&["export", "books/s.ipynb"]);
    project.ok(&["export", "s.py"]);
    for (program, arguments) in [
        ("python", &["s.py"][..]),
        ("jupyter", &["execute", "books/s.ipynb"]),
    ] {
        let ran = Ran::from(
            project
                .program(jupyter.join(program))
                .args(arguments)
                .output()
                .unwrap(),
        );
        assert_eq!(ran.code, 0, "{}", ran.err);
        assert!(take_pictures() == saved, "{program} saved other pictures");
    }
}

#[test]
fn an_r_session_becomes_a_script_and_quarto() {
    let (project, mut mcp) = session();
    for code in [
        "# Counting",
        "x <- 20",
        "stop('dropped')",
        "x <- x + 1; stop('no')\nx <- 'never'",
        "y <- c(1,\n2)\nfor (i in 1:3)\n  y <- c(y, if (i < 3) i else stop('no'))",
        "z <- 1; z z",
        "f <- function(a) {",
        "a * 2 }",
        "n <- as.integer(readline('n? '))",
        "4",
    ] {
        mcp.exec_in("r", code);
    }
    let endless = "w <- 9\nrepeat { y[1] = 1; file.create('begun'); Sys.sleep(100) }\nw <- 'never'";
    cancel_when_begun(&project, &mut mcp, "r", endless);
    let printed = mcp.exec_in("r", "cat(f(x), y, z, n, w)").text;
    assert_eq!(printed, "42 1 2 1 2 1 4 9");
    project.ok(&["export", "s.R", "-s", "r", "--check"]);
    assert_eq!(project.shell("Rscript s.R").out, format!("n? \n{printed}"));
    project.ok(&["export", "s.qmd", "-s", "r"]);
    assert_has!(
        project.read("s.qmd"),
        "\nCounting\n",
        "```{r}\nx <- 20\n```"
    );
    assert_lacks!(project.read("s.qmd"), "dropped");

    let task = mcp.exec_in("r", "Sys.getpid()").task();
    let checked = project.run(&["export", "t.R", "-s", "r", "--check"]);
    assert_has!(checked.out, format!("{task} differs"));
}

#[test]
fn a_cell_that_awaits_lets_later_cells_run() {
    let project = Project::new();
    let jupyter = environments().join("jupyter/bin");
    let python = jupyter.join("python");
    let mut mcp = project.mcp_with(&["--python", python.to_str().unwrap()]);
    mcp.ok("import random; random.seed(1); queue = asyncio.Queue(); got = []; stop = False");
    let consumer =
        "while item := await queue.get():\n    got.append(item); print('got', item)\nlen(got)";
    let consumer = mcp.start(consumer).task();
    mcp.ok("queue.put_nowait('a')");
    mcp.ok("got.append('between')");
    let poller = mcp
        .start("while not stop: await asyncio.sleep(0.01)\ngot.append('stopped')")
        .task();
    mcp.ok("queue.put_nowait('b'); queue.put_nowait(None)");
    mcp.wait(&consumer);
    mcp.ok("stop = True");
    mcp.wait(&poller);
    mcp.ok(
        "async def greet(reader, writer): writer.write(b'hello'); writer.close()\n\
         server = await asyncio.start_server(greet, '127.0.0.1')",
    );
    mcp.ok(
        "import socket\nwith socket.create_connection(server.sockets[0].getsockname(), 60) as s:\n    \
         got.append(s.recv(9).decode())",
    );
    mcp.ok("def peek(): return random.random()");
    let look = json!({"code": "print(round(peek(), 2))", "parallel": true, "timeout": 30});
    mcp.call("exec", look);
    mcp.ok("with open('got', 'w') as file: print(*got, round(random.random(), 2), file=file)");
    let take = || {
        let text = project.read("got");
        std::fs::remove_file(project.root.join("got")).unwrap();
        text
    };
    let expected = take();
    assert_has!(expected, "b stopped hello 0.85");

    project.ok(&["export", "s.py", "--check"]);
    assert_eq!(take(), expected);
    project.ok(&["export", "s.ipynb"]);
    let mut execute = project.program(jupyter.join("jupyter"));
    let ran = Ran::from(execute.args(["execute", "s.ipynb"]).output().unwrap());
    assert_eq!(ran.code, 0, "{}", ran.err);
    assert_eq!(take(), expected);
}

#[test]
fn a_failed_r_statement_keeps_its_effects() {
    let (project, mut mcp) = session();
    for code in [
        "set.seed(1); draw <- function() runif(1) + absent",
        "runif(1) + absent",
        "a <- mean(rnorm(2) * absent)",
        "draw()",
        "sum(k <- 3, absent)",
        "toupper(sub('\\d', '', 'dropped'))",
        "d <- na.omit(read.csv('dropped.csv'))",
        "mean(c(1, dropped))",
        "?dropped",
        "k * 2",
        ".Last.value + 1",
        "twice <- function(a) { browser(); a * 2 }; b <- twice(2)",
        "c",
    ] {
        mcp.exec_in("r", code);
    }
    let printed = mcp.exec_in("r", "cat(k, b, runif(1))").text;
    project.ok(&["export", "s.R", "-s", "r"]);
    assert_lacks!(project.read("s.R"), "dropped");
    assert_eq!(
        project.shell("Rscript s.R").out,
        format!("[1] 6\n[1] 7\n{printed}")
    );
    let checked = project.run(&["export", "t.R", "-s", "r", "--check"]);
    assert_eq!(checked.code, 0, "{}", checked.out);
}

#[test]
fn a_hosted_server_answers_plain_cells() {
    let (project, mut mcp) = session();
    for code in [
        "import asyncio, fastapi, socket, urllib.request, uvicorn\n\
         app = fastapi.FastAPI(); app.get('/')(lambda: 7); ready = asyncio.Event()\n\
         door = socket.create_server(('127.0.0.1', 0))\n\
         server = uvicorn.Server(uvicorn.Config(app, log_level='error'))",
        "serving = asyncio.create_task(server.serve([door]))",
        "url = 'http://%s:%d' % door.getsockname()\n\
         print(urllib.request.urlopen(url, timeout=30).read())",
        "import time; server.should_exit = True\nwhile not serving.done(): time.sleep(0.01)",
        "asyncio.get_running_loop().call_soon(ready.set); await ready.wait(); await serving",
    ] {
        mcp.ok(code);
    }
    assert_eq!(run_script(&project, &[]), "b'7'\n");
}
