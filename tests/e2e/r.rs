//! R behaves as at its own prompt.

use crate::harness::*;
use crate::{assert_has, assert_lacks};

#[test]
fn values_errors_and_warnings() {
    let (project, mut mcp) = session();
    project.write(".Rprofile", "greeting <- 'hi'; options(prompt = 'mine> ')");
    assert_eq!(mcp.exec_in("r", "greeting").text, "[1] \"hi\"");
    assert_eq!(
        mcp.exec_in(
            "r",
            "f <- function(x) {\n  x + 1\n}\ncat('a'); f(1)\ncat('> ')"
        )
        .text,
        "a[1] 2\n> "
    );
    let failed = mcp.exec_in(
        "r",
        "for (i in 1:5000) print(i)\nstop('x')\ngreeting <- 'changed'",
    );
    assert!(failed.is_error);
    assert_has!(failed.text, "Error: x", "did not run");
    assert!(mcp.exec_in("r", "1 +* 2").is_error);
    let warned = mcp.exec_in("r", "try(stop('caught')); warning('careful'); greeting");
    assert!(!warned.is_error);
    assert_has!(warned.text, "careful", "\"hi\"");
    for letter in ["x", "é"] {
        assert_eq!(
            mcp.exec_in("r", &format!("nchar(\"{}\")", letter.repeat(10_000)))
                .text,
            "[1] 10000"
        );
    }
    assert_has!(mcp.exec_in("r", "?lm").text, "Fitting Linear Models");
    mcp.exec_in("r", "df <- data.frame(a = 1:3, b = 0); 7");
    assert_has!(
        mcp.action("vars", "r").text,
        "df: data.frame 3x2 = names: a, b",
        "f: function"
    );
    assert_eq!(mcp.exec_in("r", ".Last.value").text, "[1] 7");
}

#[test]
fn prompts_wait_and_go_on() {
    let (_project, mut mcp) = session();
    for (code, prompt, answer, result) in [
        ("menu(c('a', 'b'))", "Selection: ", "2", "[1] 2"),
        ("readline('> ')", "> ", "text", "[1] \"text\""),
        (
            "(function(x) { browser(); x })(3)",
            "Browse[1]> ",
            "c",
            "[1] 3",
        ),
        ("sum(1,", "continuation", "2)", "[1] 3"),
    ] {
        assert_has!(mcp.exec_in("r", code).text, prompt, "waiting for input");
        assert_eq!(mcp.exec_in("r", answer).text, result);
    }
}

#[test]
fn an_interrupt_keeps_state_and_a_crash_is_a_death() {
    let (project, mut mcp) = session();
    let task = mcp
        .call(
            "exec",
            json!({"session": "r", "code": "x <- 1; file.create('busy'); repeat {}", "timeout": 0}),
        )
        .task();
    project.await_file("busy");
    assert_has!(mcp.cancel(&task).text, "stopped");
    assert_eq!(mcp.exec_in("r", "x").text, "[1] 1");
    assert_has!(
        mcp.exec_in("r", "tools::pskill(Sys.getpid(), 11)").text,
        "SIGSEGV",
        "state lost"
    );
    assert_eq!(mcp.exec_in("r", "exists('x')").text, "[1] FALSE");
}

#[test]
fn each_page_is_an_image() {
    let (project, mut mcp) = session();
    for (code, count) in [
        ("plot(1:3)\nlines(1:3)", 1),
        ("abline(h = 2)", 1),
        ("1", 0),
        ("for (i in 1:3) plot(i)", 3),
        ("par(mfrow = c(1, 2))", 0),
        ("plot(1); plot(2)", 1),
        (
            "library(ggplot2); ggplot(mtcars, aes(wt, mpg)) + geom_point()",
            1,
        ),
        ("pdf(tempfile()); plot(1); invisible(dev.off())", 0),
    ] {
        let reply = mcp.exec_in("r", code);
        assert_eq!(reply.images.len(), count, "{code}: {}", reply.text);
        assert_lacks!(reply.text, "repld\"", "Warning");
    }
    let sized = mcp.exec_in(
        "r",
        "options(console.plot.width = 4, console.plot.height = 3, console.plot.dpi = 100); plot(1)",
    );
    assert_eq!(
        image::load_from_memory(&sized.images[0])
            .unwrap()
            .into_luma8()
            .dimensions(),
        (400, 300)
    );
    assert!(!project.root.join("Rplots.pdf").exists());
}

#[test]
fn without_r_the_message_says_how_to_get_it() {
    let project = Project::new();
    assert_has!(
        project.shell("R_HOME=/nowhere repld exec -s r 1").err,
        "Install R"
    );
    assert_has!(
        project.shell("R_HOME=/nowhere repld doctor").out,
        "off  R:",
        "ok   python",
        "ok   sandbox",
        "repld init"
    );
}

#[test]
fn an_editor_is_a_screen_and_the_debugger_plots() {
    let (_project, mut mcp) = session();
    assert_has!(
        mcp.exec_in("r", "file.edit('a.R', editor = 'vim')").text,
        "full-screen",
        "screen("
    );
    mcp.call("screen", json!({"session": "r", "keys": [":q", "Enter"]}));
    assert_has!(
        mcp.exec_in("r", "(function() { browser(); 1 })()").text,
        "Browse[1]> "
    );
    for (code, count) in [("plot(1)", 1), ("2", 0), ("plot(2)", 1), ("Q", 0)] {
        let reply = mcp.exec_in("r", code);
        assert_eq!(reply.images.len(), count, "{code}: {}", reply.text);
        assert_lacks!(reply.text, "repld\"");
    }
}
