//! An input of any length runs as at R's own prompt, and every page that it draws comes back.

use crate::harness::*;
use crate::{assert_has, assert_lacks};

#[test]
fn nothing_differs_in_a_long_input() {
    let (_project, mut mcp) = session();
    mcp.exec_in("r", "library(data.table); d <- data.table(a = 1)");
    let many_statements = "x <- 0\n".repeat(400);
    let gap = "\n".repeat(400);
    let wide = format!("'{}'", "é\\u00e9".repeat(2000));
    for (code, printed) in [
        (format!("{many_statements}d[, b := 2]\n7"), "[1] 7"),
        (format!("{many_statements}8\n.Last.value"), "[1] 8\n[1] 8"),
        (format!("d[, b :={gap}3]\nd$b"), "[1] 3"),
        (format!("c(9{gap})\n.Last.value"), "[1] 9\n[1] 9"),
        (format!("invisible(1{gap})\n.Last.value"), "[1] 1"),
        (format!("6\nc(.Last.value{gap})"), "[1] 6\n[1] 6"),
        (format!("c(sys.nframe(){gap})"), "[1] 0"),
        (format!("nchar({wide})\n.Last.value"), "[1] 4000\n[1] 4000"),
    ] {
        assert_eq!(mcp.exec_in("r", &code).text, printed, "{code:.40}");
    }
    let failed = mcp.exec_in("r", &format!("cat(1)\n{{{gap}stop('x')}}\ncat(2)"));
    assert!(failed.is_error);
    assert_has!(failed.text, "1Error: x", "did not run");
    let unparsed = mcp.exec_in("r", &format!("cat(1)\n{{{gap}1 +* 2}}"));
    assert_has!(unparsed.text, "1Error: unexpected '*'");
}

#[test]
fn a_handled_interrupt_leaves_no_trace() {
    let (project, mut mcp) = session();
    let code = "tryCatch({ file.create('busy'); repeat {} }, \
                interrupt = function(condition) cat('interrupt received\\n'))";
    let arguments = json!({"session": "r", "code": code, "timeout": 0});
    let task = mcp.call("exec", arguments).task();
    project.await_file("busy");
    mcp.cancel(&task);
    assert_eq!(mcp.wait(&task).full_output(), "interrupt received\n");
}

#[test]
fn a_call_ends_without_a_prompt() {
    let (_project, mut mcp) = session();
    for code in [
        "options(echo = FALSE)",
        "options(prompt = 'mine: ')",
        "options(echo = FALSE); stop('x')",
        "removeTaskCallback('repld'); options(echo = FALSE)",
    ] {
        let reply = mcp.exec_in("r", code);
        assert!(reply.done(), "{code}: {reply:?}");
        assert_eq!(mcp.exec_in("r", "1").text, "[1] 1", "{code}");
    }
}

#[test]
fn a_log_with_prompts_has_only_rs_own() {
    let (project, mut mcp) = session();
    project.write("a.R", "c(1,\n2)\n");
    mcp.exec_in("r", "sink('log'); source('a.R', echo = TRUE); sink()");
    assert_eq!(project.read("log"), "\n> c(1,\n+ 2)\n[1] 1 2\n");
}

#[test]
fn no_page_is_lost() {
    let (_project, mut mcp) = session();
    for (code, count) in [
        ("for (i in 1:3) { dev.new(); plot(i) }", 3),
        ("graphics.off()", 0),
        ("plot(1); invisible(dev.off())", 1),
        ("plot(1); kept <- recordPlot(); plot(2); kept", 3),
        ("unlink(tempdir(), recursive = TRUE); plot(3)", 1),
        ("dev.control('inhibit'); plot(1); plot(2)", 2),
        ("plot(3); dev.control('enable')", 1),
        ("plot(4); stop('x')", 1),
        ("plot(5); quit()", 1),
    ] {
        let reply = mcp.exec_in("r", code);
        assert_eq!(reply.images.len(), count, "{code}: {}", reply.text);
        assert_lacks!(reply.text, "repld\"", "Warning", "could not");
    }
}

#[test]
fn the_next_line_answers_a_question_however_it_is_worded() {
    let (_project, mut mcp) = session();
    for question in ["Name: ", "Name? ", "Go on (y/n) "] {
        let reply = mcp.exec_in(
            "r",
            &format!("n <- readline('{question}')\nbob\ntoupper(n)"),
        );
        assert!(reply.text.contains("[1] \"BOB\""), "{reply:?}");
    }
}
