//! The programs in `examples/` do what their READMEs say.

use crate::assert_has;
use crate::harness::*;

pub fn example(name: &str) -> Project {
    let project = Project::new();
    for file in std::path::Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("examples")
        .join(name)
        .read_dir()
        .unwrap()
    {
        let path = file.unwrap().path();
        if path.is_file() {
            project.write(
                path.file_name().unwrap().to_str().unwrap(),
                std::fs::read(&path).unwrap(),
            );
        }
    }
    project
}

/// Each Python block of a Markdown page, with the text block that follows it.
pub fn cells(page: &str) -> Vec<(&str, &str)> {
    let block = |text, start| {
        str::split_once(text, start)
            .and_then(|(_, rest)| rest.split_once("```"))
            .map_or("", |(block, _)| block)
    };
    page.split("```python\n")
        .skip(1)
        .map(|part| {
            (
                part.split_once("```").unwrap().0,
                block(part, "```text\n").trim_end(),
            )
        })
        .collect()
}

#[test]
fn the_agent_calls_inspects_and_patches_a_live_app() {
    let project = example("shop");
    assert_eq!(
        project
            .shell("PORT=0 repld --init repl.py --no-display")
            .code,
        0
    );
    let mut mcp = project.mcp();
    let readme = project.read("README.md");
    assert_eq!(cells(&readme).len(), 3);
    for (code, output) in cells(&readme) {
        assert_eq!(mcp.ok(code), output);
    }
}

#[test]
fn an_overdue_invoice_wakes_the_agent_and_a_person_decides() {
    let project = example("invoices");
    let mut mcp = project.mcp_with(&["--init", "repl.py"]);
    assert_eq!(mcp.push("overdue").1["invoice_id"], "7");
    let task = mcp.start("await remind(7)").task();
    let (question, meta) = mcp.push("awaiting_human");
    assert_has!(question, "invoice 7");
    project.ok(&["gate", "answer", meta["gate_id"].as_str().unwrap(), "yes"]);
    assert_has!(mcp.wait(&task).text, "'sent'");
    assert_has!(project.read("outbox.txt"), "invoice 7");
}

#[test]
fn a_sites_traffic_becomes_a_gist_and_a_tool() {
    use std::io::BufRead;
    let project = example("learn_an_api");
    let mut site = Running(
        project
            .program(python())
            .args(["-u", "site_server.py"])
            .stdout(std::process::Stdio::piped())
            .spawn()
            .unwrap(),
    );
    let url = std::io::BufReader::new(site.0.stdout.take().unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap();
    let mut mcp = project.mcp_with(&["--chrome-port", "0"]);
    let readme = project.read("README.md");
    let [(browse, _), (call, output)] = cells(&readme)[..] else {
        panic!("the README has two cells")
    };
    mcp.ok(&format!("URL = '{url}'\n{browse}"));

    assert_has!(
        project.ok(&["gist", "shop", "--from-traffic", "*/api/*"]),
        "3 endpoint"
    );
    let gist = project.read("gists/shop.py");
    assert_has!(gist, "order_id: str | int", "total: float");
    for value in ["4711", "kettle", "hunter2", "Bearer", "tok-"] {
        assert!(!gist.contains(value), "{value} is in:\n{gist}");
    }
    let ruff = Ran::from(
        project
            .program(environments().join("lint/bin/ruff"))
            .args(["check", "--isolated", "gists"])
            .output()
            .unwrap(),
    );
    assert_eq!(ruff.code, 0, "{}", ruff.out);

    assert_has!(mcp.ok(call), output);
    mcp.message(|message| message["method"] == "notifications/tools/list_changed");
    let reply = mcp.call("shop_get_orders_by_id", json!({"order_id": 4712}));
    assert_has!(
        if reply.done() {
            reply
        } else {
            mcp.wait(&reply.task())
        }
        .text,
        r#""item": "mug""#
    );
}

#[test]
fn the_readme_transcript_is_true() {
    let transcript = include_str!("../../README.md")
        .split_once("```console")
        .unwrap()
        .1
        .split_once("```")
        .unwrap()
        .0;
    let project = Project::new();
    for step in transcript.split("\n$ ").skip(1) {
        let (command, expected) = step.split_once('\n').unwrap_or((step, ""));
        let said = project.shell(&format!("{command} 2>&1")).out;
        // The time taken differs from run to run.
        assert_has!(said, expected.trim().split(" after ").next().unwrap());
    }
}

#[test]
fn an_init_file_runs_from_an_accented_path_in_an_ascii_locale() {
    let project = Project::named("café folder");
    project.write(
        "my init.py",
        "\u{feff}import fractions\r\nword = 'café'\r\n",
    );
    let ran = project.shell(
        "LC_ALL=C PYTHONUTF8=0 PYTHONCOERCECLOCALE=0 repld --init 'my init.py' exec 'print(word)'",
    );
    assert_eq!(ran.out, "café\n", "{}", ran.err);
}

#[test]
fn completions_offer_commands_sessions_and_topics() {
    let project = Project::new();
    let offered = |line: &str| {
        let script = format!(
            "source <(repld completions bash); COMP_WORDS=(repld {line}); \
             COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); \
             $(complete -p repld | grep -o '_clap\\w*') repld ${{COMP_WORDS[-1]}}; echo $COMPREPLY"
        );
        project.shell(&script).out
    };
    assert_eq!(offered("roll"), "rollback\n");
    assert_eq!(offered("help checkp"), "checkpoints\n");
    assert_eq!(offered("stop an"), "\n");
    assert!(project.status()["pid"].is_null());
    project.ok(&["start", "analysis"]);
    for line in [
        "stop an",
        "exec -s an",
        "export x.py --session an",
        "fork b --from an",
    ] {
        assert_eq!(offered(line), "analysis\n", "{line}");
    }
}

#[test]
fn help_groups_the_commands_and_keeps_rare_flags_back() {
    let project = Project::new();
    let long = project.ok(&["--help"]);
    let first_screen = long.lines().take(24).collect::<Vec<_>>().join("\n");
    assert_has!(first_screen, "Run code:\n  exec", "Sessions:\n  start");
    assert_has!(long, "mcp-repl", "--keep-tasks");
    for short in [project.ok(&["-h"]), project.ok(&["exec", "-h"])] {
        assert_has!(short, "--python");
        assert!(!short.contains("--keep-tasks"), "{short}");
    }
}
