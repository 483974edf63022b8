//! Programs that are hard to read, and too large to install for each test run, as recorded.

use crate::harness::*;
use crate::programs::Then::{self, *};
use crate::programs::converse;

#[track_caller]
fn replay(name: &str, steps: &[(&str, Then)]) {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/recordings");
    let words = [
        python().display().to_string(),
        format!("{folder}/play.py"),
        format!("{folder}/{name}.jsonl"),
    ];
    let (_project, mut mcp) = session();
    mcp.launch("p", &shell_words::join(words));
    converse(&mut mcp, steps);
}

#[test]
fn duckdb_gets_its_answer_and_shows_no_prompts() {
    let steps = [
        (".mode list", Prints("")),
        ("select 6 * 7 as a;", Prints("a\n42")),
        ("select\n  1 as b,\n  2 as c;", Prints("b|c\n1|2")),
    ];
    replay("duckdb", &steps);
}

#[test]
fn deno_continues_without_a_prompt() {
    let steps = [
        ("function f(x) {", Asks("continuation")),
        ("  return x * 2\n}\nf(21)", Prints("undefined\n42")),
    ];
    replay("deno", &steps);
}

#[test]
fn jshells_error_is_no_prompt() {
    let error = "|  Error:\n|  cannot find symbol\n|    symbol:   variable nope\n|  nope\n|  ^--^";
    let steps = [
        ("nope", Shows(error)),
        (
            "int f(int x) {\n  return x * 2;\n}\nf(21)",
            Prints("|  created method f(int)\n\n$2 ==> 42"),
        ),
    ];
    replay("jshell", &steps);
}

#[test]
fn erlangs_label_is_no_question() {
    let steps = [
        (
            r#"io:format("a: "), timer:sleep(1500), 42."#,
            Prints("a: 42"),
        ),
        ("lists:sum([1,", Asks("continuation")),
        ("2]).", Prints("3")),
    ];
    replay("erl", &steps);
}

#[test]
fn php_shows_no_prompts() {
    let code = "function f($x) {\n  echo $x * 2, \"\\n\";\n}\nf(21);";
    replay("php", &[(code, Prints("42"))]);
}

#[test]
fn prys_second_drawing_of_a_line_is_echo() {
    let steps = [
        ("puts 6 * 7", Prints("42\n=> nil")),
        ("def f(x)\n  x\nend", Prints("=> :f")),
    ];
    replay("pry", &steps);
}

#[test]
fn calcs_continuation_is_not_output_before_its_prompt() {
    replay("calc", &[("if (1) {\nprint 42;\n}", Prints("42"))]);
}
