//! Real programs work with nothing told about them.

use crate::harness::*;
use crate::{assert_has, assert_lacks};

/// What a step must give: exactly this text and an end, or a wait for input with this in the reply.
#[derive(Clone, Copy)]
pub enum Then<'a> {
    Prints(&'a str),
    Shows(&'a str),
    Asks(&'a str),
}
use Then::*;

#[track_caller]
pub fn converse(mcp: &mut Mcp, steps: &[(&str, Then)]) {
    for (input, then) in steps {
        let reply = mcp.call(
            "exec",
            json!({"session": "p", "code": input, "timeout": 20}),
        );
        let context = format!(
            "after {:?}: {reply:?}",
            &input[..input.floor_char_boundary(80)]
        );
        assert_eq!(reply.done(), !matches!(then, Asks(_)), "{context}");
        assert!(!reply.text.contains("guess"), "{context}");
        match then {
            Prints(text) => assert_eq!(
                reply.text,
                if text.is_empty() { "(no output)" } else { text },
                "{context}"
            ),
            Shows(text) => assert!(reply.text.contains(text), "{context}"),
            Asks(text) => assert!(
                reply.text.contains(text) && reply.text.contains("waiting for input"),
                "{context}"
            ),
        }
    }
}

/// Also interrupts `forever`, which must make the file `busy` or take long, and runs the first step
/// again.
#[track_caller]
fn check(project: &Project, command: &str, steps: &[(&str, Then)], forever: &str) {
    let mut mcp = project.mcp();
    mcp.launch("p", command);
    converse(&mut mcp, steps);
    if !forever.is_empty() {
        let reply = mcp.call(
            "exec",
            json!({"session": "p", "code": forever, "timeout": 0.7}),
        );
        assert!(!reply.done(), "{reply:?}");
        let cancelled = mcp.cancel(&reply.task());
        assert!(
            cancelled.done() || mcp.wait(&reply.task()).text.contains("stopped"),
            "{cancelled:?}"
        );
        mcp.call("wait", json!({"timeout": 0}));
        converse(&mut mcp, &steps[..1]);
    }
}

fn in_environment(name: &str, program: &str) -> String {
    environments()
        .join(name)
        .join("bin")
        .join(program)
        .display()
        .to_string()
}

#[test]
fn sqlite() {
    let long = format!("select length('{}');", "é".repeat(3000));
    let steps = [
        ("select 1;", Prints("1")),
        ("select 'sqlite> hi';", Prints("sqlite> hi")),
        ("select 2", Asks("continuation")),
        (";", Prints("2")),
        ("select 3;\nselect\n\t4;", Prints("3\n4")),
        (&long, Prints("3000")),
        ("", Prints("")),
    ];
    check(
        &Project::new(),
        "sqlite3",
        &steps,
        "with recursive c(x) as (select 1 union all select x from c) select count(*) from c;",
    );
}

#[test]
fn gdb() {
    let project = Project::new();
    let source = "#include <stdio.h>\n#include <unistd.h>\nint n;\nvoid hit() {}\n\
                  int main() { printf(\"n? \"); scanf(\"%d\", &n); usleep(400000); hit(); for (;;) pause(); }";
    project.write("a.c", source);
    assert_eq!(project.shell("cc -g a.c").code, 0);
    let steps = [
        ("output 6 * 7", Prints("42")),
        (
            "python for n in range(200): print(n)",
            Shows("48\n49\n50\n51\n"),
        ),
        (
            "break hit\ncommands\noutput n + 1\nend",
            Shows("Breakpoint 1"),
        ),
        ("run", Asks("n? ")),
        ("776", Shows("777")),
        ("delete", Asks("(y or n)")),
        ("y", Prints("")),
    ];
    check(&project, "gdb -q ./a.out", &steps, "continue");
}

#[test]
fn pdb() {
    let project = Project::new();
    project.write("a.py", "x = 41\ny = 0\n");
    let steps = [
        ("p 1 + 1", Prints("2")),
        ("n", Shows("y = 0")),
        ("p x + 1", Prints("42")),
    ];
    check(
        &project,
        &format!("{} -m pdb a.py", python().display()),
        &steps,
        "",
    );
}

fn python_steps(command: &str) {
    let steps = [
        ("print(1 + 1)", Prints("2")),
        (
            "def f(x):\n    if x:\n        return 'a'\n    return 'b'",
            Prints(""),
        ),
        ("print(f(0))\nprint(f(1))", Prints("b\na")),
        ("for i in range(2):\n\tprint(i)", Prints("0\n1")),
        ("for i in 'ab':", Asks("continuation")),
        ("    if i == 'a':", Asks("continuation")),
        ("        print(1)", Asks("continuation")),
        ("    print(2)", Asks("continuation")),
        ("", Prints("1\n2\n2")),
        ("print(1,", Asks("continuation")),
        ("2)", Prints("1 2")),
        (
            "import time; print('>>> ', end='', flush=True); time.sleep(0.4); print('late')",
            Prints(">>> late"),
        ),
        ("print(input('Name: '))", Asks("Name: ")),
        ("Ada", Prints("Ada")),
    ];
    check(&Project::new(), command, &steps, "time.sleep(60)");
}

#[test]
fn python_3_11() {
    python_steps(&in_environment("repl-3.11", "python"));
}

#[test]
fn python_3_13() {
    python_steps(&in_environment("repl-3.13", "python"));
    check(
        &Project::new(),
        &in_environment("repl-3.13", "python"),
        &[
            ("r'a\tb', '\t'", Prints(r"('a\tb', '\t')")),
            ("if 1:\n\tprint(len('''\n\t'''))", Prints("2")),
            ("[n for n in dir() if n[0] != '_']", Prints("[]")),
        ],
        "",
    );
}

#[test]
fn the_python_under_test() {
    python_steps(python().to_str().unwrap());
    let steps = [
        ("len('a\tb')", Prints("3")),
        ("help()", Shows("help")),
        ("len", Shows("number of items")),
    ];
    check(&Project::new(), python().to_str().unwrap(), &steps, "");
}

#[test]
fn ipython() {
    python_steps(&in_environment("repl-3.13", "ipython"));
}

#[test]
fn node() {
    let long = format!("'{}'.length", "x".repeat(1000));
    let steps = [
        ("1 + 1", Prints("2")),
        (
            "await new Promise(done => setTimeout(done, 500, 'late'))",
            Prints("'late'"),
        ),
        ("function f() {\n  return 5\n}\nf()", Prints("undefined\n5")),
        ("[1,", Asks("continuation")),
        ("2]", Prints("[ 1, 2 ]")),
        (&long, Prints("1000")),
    ];
    check(&Project::new(), "node", &steps, "while (true) {}");
}

#[test]
fn psql() {
    let project = Project::new();
    // The server refuses to run as root, and listens only on a socket in a folder of its own.
    let folder = tempfile::tempdir().unwrap();
    let setup = format!(
        "cd {0}; bin=$(ls -d /usr/lib/postgresql/*/bin | tail -1); as=''; [ $EUID = 0 ] && chown nobody . && as='setpriv --reuid nobody --regid nogroup --clear-groups'
         $as $bin/initdb -N -U me -A trust data >/dev/null && exec $as $bin/postgres -D data -k {0} -h '' 2>log",
        folder.path().display()
    );
    let _server = Running(
        project
            .program("bash")
            .args(["-c", &setup])
            .spawn()
            .unwrap(),
    );
    let command = format!("psql -h {} -U me -At postgres", folder.path().display());
    eventually("the server", || {
        project.shell(&format!("{command} -c 'select 1'")).code == 0
    });
    let steps = [
        ("select 1;", Prints("1")),
        ("select (2", Asks("continuation")),
        (");", Prints("2")),
        ("select generate_series(1, 500);", Shows("499\n500")),
        ("begin;", Shows("BEGIN")),
        ("rollback;", Prints("ROLLBACK")),
        ("\\password", Asks("a password")),
        ("one", Asks("again")),
        ("two", Prints("Passwords didn't match.")),
    ];
    check(&project, &command, &steps, "select pg_sleep(60);");
}

fn shell_steps(command: &str, status: &str) {
    let with_status = |text: &str| format!("{text}{status}");
    let (long, wide) = (
        format!("echo {} | wc -c", "x".repeat(5000)),
        format!("echo {}", "word ".repeat(40)),
    );
    let outputs = [
        "hi",
        "working... done",
        "5001",
        wide[5..].trim_end(),
        "no newline",
        "a\n\tb!c",
        "got it",
        "1\n2",
        "back",
    ]
    .map(with_status);
    let steps = [
        ("echo hi", Prints(&outputs[0])),
        (
            "printf 'working... '; sleep 1; echo done",
            Prints(&outputs[1]),
        ),
        (&long, Prints(&outputs[2])),
        (&wide, Prints(&outputs[3])),
        ("printf 'no newline'", Prints(&outputs[4])),
        ("cat <<E\na\n\tb!c\nE", Prints(&outputs[5])),
        ("read answer; echo got $answer", Asks("")),
        ("it", Prints(&outputs[6])),
        ("for n in 1 2; do", Asks("continuation")),
        ("echo $n\ndone", Prints(&outputs[7])),
        ("sqlite3", Shows("sqlite> ")),
        ("select 5;", Prints("5")),
        (".quit\necho back", Prints(&outputs[8])),
    ];
    check(&Project::new(), command, &steps, "sleep 60");
}

#[test]
fn bash() {
    shell_steps("bash", "\n[exit status 0]");
}

#[test]
fn zsh() {
    shell_steps("zsh", "\n[exit status 0]");
}

#[test]
fn dash() {
    shell_steps("dash", "");
}

#[test]
fn irb() {
    let steps = [
        ("1 + 1", Prints("=> 2")),
        ("def f\n  5\nend\nputs f", Prints("=> :f\n5\n=> nil")),
        ("[1,", Asks("continuation")),
        ("2].sum", Prints("=> 3")),
        ("sleep 0.4; 7", Prints("=> 7")),
    ];
    check(&Project::new(), "irb", &steps, "sleep 60");
}

#[test]
fn lua() {
    let steps = [
        ("1 + 1", Prints("2")),
        ("for i = 1, 2 do", Asks("continuation")),
        ("print(i) end", Prints("1\n2")),
        ("io.write('x');", Prints("x")),
    ];
    check(&Project::new(), "lua5.4", &steps, "while true do end");
}

#[test]
fn bc() {
    let steps = [
        ("1 + 1", Prints("2")),
        ("x = 5", Prints("")),
        ("define f(n) {\nreturn n * x\n}\nf(2)", Prints("10")),
        ("1", Prints("1")),
    ];
    check(&Project::new(), "bc -q", &steps, "");
}

#[test]
fn behind_a_relay() {
    let (_project, mut mcp) = session();
    mcp.launch("p", "script -qc sqlite3 /dev/null");
    converse(
        &mut mcp,
        &[
            ("select 1;", Prints("1")),
            ("select 2", Asks("continuation")),
            (";", Prints("2")),
        ],
    );
    mcp.action("stop", "p");

    mcp.launch("p", "script -qc 'env PS1=remote% dash' /dev/null");
    assert_has!(
        mcp.exec_in("p", "printf 'so far: '; sleep 1; echo rest")
            .text,
        "so far",
        "guess"
    );
    mcp.action("stop", "p");

    let command = "script -qc 'env PS1=remote% dash' /dev/null";
    let started = mcp.call(
        "session",
        json!({"action": "start", "name": "p", "command": command, "prompt": "remote%"}),
    );
    assert_lacks!(started.text, "guess");
    converse(
        &mut mcp,
        &[
            ("printf 'a> '; sleep 1; echo b", Prints("a> b")),
            ("printf c", Prints("c")),
        ],
    );
}

#[test]
fn fish() {
    let steps = [
        ("echo hi", Prints("hi")),
        ("printf abc", Prints("abc")),
        ("for i in 1 2\necho $i\nend", Prints("1\n2")),
        ("if true", Asks("continuation")),
        ("echo yes\nend", Prints("yes")),
    ];
    check(&Project::new(), "fish", &steps, "");
}

#[test]
fn zsh_behind_a_relay() {
    let steps = [
        ("printf abc", Prints("abc")),
        ("echo a", Prints("a")),
        ("true", Prints("")),
    ];
    check(&Project::new(), "script -qc 'zsh -f' /dev/null", &steps, "");
}

#[test]
fn dc() {
    check(
        &Project::new(),
        "dc",
        &[
            ("[x>]P", Prints("x>")),
            ("1 2+p", Prints("3")),
            ("4p", Prints("4")),
        ],
        "",
    );
}

#[test]
fn a_python_block_goes_line_by_line() {
    let steps = [
        ("def f():", Asks("continuation")),
        ("    x = 1", Asks("continuation")),
        ("    return x", Asks("continuation")),
        ("", Prints("")),
        ("f()", Prints("1")),
    ];
    check(
        &Project::new(),
        &in_environment("repl-3.11", "python"),
        &steps,
        "",
    );
}

#[test]
fn no_line_is_sent_on_a_guess() {
    for text in ["Checking: ", "Checking> "] {
        let (project, mut mcp) = session();
        mcp.launch("p", "script -qc bash /dev/null");
        let code = format!(
            "printf '{text}'; until [ -e k ]; do sleep 0.01; done; rm -i k\nyes=1; echo second"
        );
        assert_has!(mcp.exec_in("p", &code).text, "guess", "1 more line");
        project.write("k", "");
        let task = mcp.push("awaiting_input").1["task_id"]
            .as_str()
            .unwrap()
            .to_owned();
        assert_has!(mcp.wait(&task).text, "remove");
        assert_has!(mcp.exec_in("p", "n").text, "second");
        assert!(project.root.join("k").exists());
    }
}

#[test]
fn input_after_a_wrong_guess_shows_no_prompt_or_echo() {
    for shell in ["bash", "zsh -f", "dash"] {
        let (project, mut mcp) = session();
        mcp.launch("p", &format!("script -qc '{shell}' /dev/null"));
        assert_has!(
            mcp.exec_in(
                "p",
                "printf 'working: '; until [ -e go ]; do sleep 0.01; done; echo done"
            )
            .text,
            "guess"
        );
        let call = mcp.begin(
            "exec",
            json!({"session": "p", "code": "echo two", "timeout": 20}),
        );
        eventually("its echo", || {
            project.ok(&["screen", "p"]).contains("echo two")
        });
        project.write("go", "");
        assert_eq!(mcp.finish(call).text, "done\ntwo", "{shell}");
    }
}

#[test]
fn with_the_prompt_given_a_label_is_no_question() {
    let (_project, mut mcp) = session();
    let command = format!(
        "script -qc '{} -q' /dev/null",
        in_environment("repl-3.11", "python")
    );
    mcp.call(
        "session",
        json!({"action": "start", "name": "p", "command": command, "prompt": ">>> "}),
    );
    let slow = "import time; print('Result: ', end='', flush=True); time.sleep(1); print(1)";
    converse(&mut mcp, &[(slow, Prints("Result: 1")), ("2", Prints("2"))]);
}
