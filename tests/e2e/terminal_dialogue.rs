//! Echo, prompts and questions are told apart from output, and each line goes where it was meant to.

use crate::harness::*;
use crate::programs::Then::*;
use crate::programs::converse;
use crate::{assert_has, assert_lacks};

#[test]
fn a_long_line_comes_back_whole() {
    let (_project, mut mcp) = session();
    mcp.launch("p", "cat");
    let counting: String = (0..1200).map(|n| format!("{n:04} ")).collect();
    for line in ["x".repeat(6000), "é".repeat(3001), counting + "end"] {
        assert_eq!(mcp.exec_in("p", &line).full_output().trim_end(), line);
    }
}

#[test]
fn gdbs_question_is_answered_by_the_next_line() {
    let (project, mut mcp) = session();
    mcp.launch("p", "gdb -q /bin/true");
    project.ok(&["exec", "-s", "p", "starti"]);
    let reply = mcp.exec_in("p", "run AAA\ny");
    assert!(reply.done(), "{reply:?}");
    assert_has!(reply.text, "(y or n) \n", "true AAA\n", "exited normally");
}

#[test]
fn each_line_answers_one_of_gits_questions() {
    let (project, mut mcp) = session();
    let rows = |changed: &[u32]| -> String {
        let sign = |n| if changed.contains(&n) { "new" } else { "old" };
        (0..60).map(|n| format!("{} {n}\n", sign(n))).collect()
    };
    project.write("a", rows(&[]));
    assert_eq!(project.shell("git init -q && git add a").code, 0);
    project.write("a", rows(&[5, 30, 33]));
    mcp.launch("p", "bash --norc");
    converse(
        &mut mcp,
        &[
            ("git add -p", Asks("Stage this hunk")),
            ("y\ns\nn\ny", Shows("exit status 0")),
        ],
    );
    assert_eq!(project.shell("git show :a").out, rows(&[5, 33]));
}

#[test]
fn node_inspect_returns_at_the_stop() {
    let (project, mut mcp) = session();
    let script = "let x = 1\nsetTimeout(() => {\n  x = 42\n  debugger\n}, 400)\n";
    project.write("a.js", script);
    let command = "node inspect --port=0 a.js";
    assert_has!(mcp.launch("p", command).text, "> 1 let x");
    converse(
        &mut mcp,
        &[("c", Shows("> 4   debugger")), ("exec x", Prints("42"))],
    );
}

#[test]
fn perls_debugger_shows_no_prompts() {
    let (_project, mut mcp) = session();
    mcp.launch("p", "perl -de0");
    let reply = mcp.exec_in("p", "$x = 6;\np $x\np $x * 7");
    assert!(reply.done(), "{reply:?}");
    assert_eq!(reply.text.split_whitespace().collect::<String>(), "642");
}

#[test]
fn a_call_ends_where_no_prompt_appears() {
    for shell in ["bash --norc", "dash"] {
        let (project, mut mcp) = session();
        mcp.launch("p", shell);
        for code in ["exec >log 2>&1", "echo logged"] {
            let reply = mcp.exec_in("p", code);
            assert!(reply.done(), "{shell}: {reply:?}");
        }
        assert_has!(project.read("log"), "logged\n");
        assert_lacks!(project.read("log"), "\x07");
    }
}

#[test]
fn a_query_is_answered_and_a_printed_one_is_not() {
    let (project, mut mcp) = session();
    let asker = r"
import os, termios, tty
modes = termios.tcgetattr(0)
tty.setcbreak(0)
for query, end in [(']11;?\a', b'\a'), ('[18t', b't'), ('[?2004$p', b'y'), ('[>c', b'c')]:
    os.write(1, b'\x1b' + query.encode())
    answer = b''
    while not answer.endswith(end):
        answer += os.read(0, 1)
    print(answer[1:].decode().strip('\a'))
termios.tcsetattr(0, termios.TCSANOW, modes)
";
    project.write("ask.py", asker);
    mcp.launch("p", "dash");
    let answers = "]11;rgb:0000/0000/0000\n[8;50;200t\n[?2004;2$y\n[>0;95;0c";
    converse(
        &mut mcp,
        &[
            (&format!("{} ask.py", python().display()), Prints(answers)),
            (r"printf 'a\033[6nb\n'", Prints("ab")),
            ("echo c", Prints("c")),
        ],
    );
}

#[test]
fn output_that_looks_like_the_input_is_kept() {
    let (_project, mut mcp) = session();
    mcp.launch("p", "dash");
    mcp.exec_in("p", "stty -echo");
    let reply = mcp.exec_in("p", "echo echo echo");
    assert_eq!(reply.text, "echo echo");
    assert_lacks!(mcp.exec_in("p", "stty echo").text, "stty");
}

#[test]
fn behind_rlwrap_the_program_is_the_one_that_waits() {
    let (project, mut mcp) = session();
    let repl = "import time
while True:
    code = input('calc> ')
    while code.count('(') > code.count(')'):
        code += input()
    exec(code)
";
    project.write("repl.py", repl);
    mcp.launch("p", &format!("rlwrap {} repl.py", python().display()));
    let slow = "print('a: ', end='', flush=True); time.sleep(0.4); print(1)";
    converse(
        &mut mcp,
        &[
            (slow, Prints("a: 1")),
            ("print(1,", Asks("continuation")),
            ("2)", Prints("1 2")),
        ],
    );
}

#[test]
fn a_program_that_wants_ctrl_c_as_a_key_gets_it() {
    let (project, mut mcp) = session();
    mcp.launch("p", "dash");
    let code = "stty -icanon -echo intr undef; printf 'key? '; head -c1 >key; stty sane";
    let task = mcp.exec_in("p", code).task();
    mcp.cancel(&task);
    mcp.wait(&task);
    assert_eq!(project.read("key"), "\x03");
}
