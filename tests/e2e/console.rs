//! A person shares the agent's session.

use crate::harness::*;
use crate::{assert_has, assert_lacks};

#[test]
fn the_person_and_the_agent_share_a_namespace() {
    let (project, mut mcp) = session();
    let person = Tmux::run(&project, "repld");
    person.ends_with(">>>");
    person.keys(&["-l", "total = inv"]);
    mcp.ok("invoices = [1, 2]\nif True: print('loaded')");
    person.ends_with("loaded\n>>> total = inv");
    assert_has!(person.coloured(), "by test", "\x1b[35mif");

    person.keys(&["Tab"]);
    person.ends_with("total = invoices");
    person.line("[1] * 21");
    person.ends_with("* 21\n>>>");
    assert_has!(
        mcp.ok("total"),
        "42\n",
        "the person ran",
        "total = invoices[1] * 21"
    );
    assert_eq!(mcp.ok("total"), "42");

    person.keys(&[
        "-l",
        "def twice(x):\r    return x * 2\r\rtwice(int(input('n? ')))\r",
    ]);
    person.ends_with("\nn?");
    person.line("8");
    person.ends_with("n? 8\n16\n>>>");

    person.line("import time; print('sleeping'); time.sleep(60)");
    person.ends_with("\nsleeping");
    person.keys(&["C-c"]);
    person.sees("cancelled");
    person.ends_with(">>>");
    person.keys(&["C-d"]);
    person.sees("exited 0");
    assert_has!(mcp.ok("twice(2)"), "4\n");
}

#[test]
fn history_lasts_and_no_color_is_respected() {
    let project = Project::new();
    let person = Tmux::run(&project, "repld; echo again; NO_COLOR=1 repld");
    person.ends_with(">>>");
    person.line("40 + 2");
    person.ends_with("42\n>>>");
    person.keys(&["C-d"]);
    person.sees("already running");
    person.ends_with(">>>");
    project.ok(&["exec", "print('from the shell')"]);
    person.keys(&["Up"]);
    person.ends_with("from the shell\n>>> 40 + 2");
    assert_lacks!(
        person.coloured().split_once("already running").unwrap().1,
        "\x1b["
    );
}

#[test]
fn gates_are_answered_in_turn_and_never_by_a_line_begun_earlier() {
    let (project, mut mcp) = session();
    let person = Tmux::run(&project, "repld");
    person.ends_with(">>>");
    mcp.ok("y = 'a variable'");
    person.keys(&["y"]);
    person.ends_with(">>> y");
    let task =
        mcp.start("await asyncio.gather(confirm('Drop?'), choose('Where?', ['dev', 'prod']), ask('Why?'))").task();
    person.sees("Why? (text)");
    person.keys(&["Enter"]);
    person.sees("\n'a variable'");
    for answer in ["n", "2", "because"] {
        person.ends_with("???");
        person.line(answer);
        person.sees(&format!("??? {answer}\n"));
    }
    assert_has!(mcp.wait(&task).text, "[False, 'prod', 'because']");

    person.ends_with(">>>");
    person.line("confirm('Own?')");
    person.ends_with("???");
    person.line("y");
    person.sees("\nTrue");
}

#[test]
fn a_bar_is_redrawn_in_place_and_the_person_can_answer_the_agents_prompt() {
    let (project, mut mcp) = session();
    let person = Tmux::run(&project, "repld");
    person.ends_with(">>>");
    let task = mcp
        .start(&format!(
            "print('step', 1, end='')\n{}print('\\rstep', 2)\ninput('Name? ')",
            until_file("go")
        ))
        .task();
    person.sees("step 1");
    project.write("go", "");
    assert_lacks!(person.sees("your next line"), "step 1");
    person.line("Ada");
    person.sees("'Ada'");
    assert_has!(mcp.wait(&task).text, "'Ada'");
}

#[test]
fn lines_typed_behind_the_agents_gate_keep_their_order() {
    let (project, mut mcp) = session();
    let person = Tmux::run(&project, "repld");
    person.ends_with(">>>");
    mcp.start("order = []; confirm('Go?'); order.append('agent')");
    for number in 1..=3 {
        person.ends_with("???");
        person.line(&format!("order.append({number})"));
        eventually("its place", || {
            project.status()["sessions"][0]["tasks"]
                .as_array()
                .unwrap()
                .len()
                == 1 + number
        });
    }
    person.ends_with("???");
    person.line("y");
    assert_has!(mcp.ok("order"), "['agent', 1, 2, 3]");
}
