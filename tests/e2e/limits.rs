//! Memory, descriptors and disk stay within what is stated.

use crate::assert_has;
use crate::harness::*;

fn peak_megabytes(pid: i32) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    status
        .lines()
        .find_map(|line| {
            line.strip_prefix("VmHWM:")?
                .split_whitespace()
                .next()?
                .parse::<u64>()
                .ok()
        })
        .unwrap()
        / 1024
}

#[test]
fn a_huge_line_and_an_endless_loop() {
    let project = Project::new();
    let mut mcp = project.mcp_with(&["--max-output", "1MiB"]);
    let reply = mcp.exec("print('<' + 'x' * 50_000_000 + '>')");
    let kept = reply.full_output();
    assert!(
        reply.text.len() < 4500
            && kept.len() <= 1 << 20
            && kept.starts_with("<x")
            && kept.ends_with("x>\n")
    );

    let task =
        mcp.start("n = 0\nwhile True:\n    print(n, 'y' * 200); n += 1\n    if n == 50_000: open('busy', 'w')").task();
    project.await_file("busy");
    let stopped = mcp.cancel(&task);
    assert!(stopped.done() && stopped.full_output().len() <= 1 << 20);
    assert!(peak_megabytes(project.daemon_pid()) < 50);
}

#[test]
fn many_cells_under_few_descriptors() {
    let project = Project::new();
    let mut mcp = Mcp::spawn(
        project
            .program("bash")
            .args(["-c", "ulimit -n 256; exec repld bridge --keep-tasks 50"]),
    );
    mcp.initialize("test", json!({}));
    let first = mcp.exec("0");
    for number in 0..5000 {
        assert_eq!(mcp.ok(&format!("print({number})")), number.to_string());
    }
    let folder = std::path::Path::new(first.meta["spill_path"].as_str().unwrap())
        .parent()
        .unwrap();
    eventually("the old files' removal", || {
        folder.read_dir().unwrap().count() <= 50
    });
    assert_has!(
        mcp.call("get_task", json!({"task_id": first.task()})).text,
        "no longer kept"
    );
}

#[test]
fn input_past_the_limit_is_refused() {
    let project = Project::new();
    let reply = project
        .mcp_with(&["--max-input", "1KiB"])
        .exec(&"1".repeat(2000));
    assert!(reply.is_error);
    assert_has!(reply.text, "--max-input");
}

#[test]
fn a_session_past_its_memory_is_ended_with_the_reason() {
    let project = Project::new();
    let mut mcp = project.mcp_with(&["--max-memory", "200MB"]);
    let forks = "import multiprocessing, time\ndata = b'x' * 100_000_000\nmultiprocessing.Pool(3).map(time.sleep, [0.5] * 3);";
    mcp.ok(forks);
    let reply = mcp.exec("more = b'y' * 300_000_000\ntime.sleep(60)");
    assert!(reply.is_error);
    assert_has!(reply.text, "--max-memory", "state lost");
    assert_eq!(mcp.ok("1"), "1");
}

#[test]
fn a_message_past_the_limit_is_lost_aloud_and_holds_nothing_up() {
    let (_project, mut mcp) = session();
    assert_has!(
        mcp.ok("notify('x' * 70_000_000); 42"),
        "passed 64 MiB",
        "42"
    );
    let picture = mcp.exec(
        "import os, PIL.Image; PIL.Image.frombytes('RGB', (5000, 4000), os.urandom(60_000_000))",
    );
    assert!(
        picture.images[0].len() <= 3_700_000
            && image::load_from_memory(&picture.images[0]).unwrap().width() > 800
    );
    let odd =
        mcp.exec("display(*(PIL.Image.new(mode, (5000, 2)) for mode in ['RGB', 'CMYK', 'F']))");
    assert!(
        odd.images.len() == 2 && odd.text.contains("mode F"),
        "{}",
        odd.text
    );
}

#[test]
fn tens_of_thousands_of_variables_are_listed() {
    let (_project, mut mcp) = session();
    mcp.ok("globals().update({f'v{n}': n for n in range(30_000)})");
    assert_has!(
        mcp.action("vars", "main").text,
        "v29999: int = 29999",
        "29900 earlier"
    );
    mcp.ok("import time\nclass Slow:\n    def __repr__(self): time.sleep(0.4)\nglobals().update({f's{n}': Slow() for n in range(20)})");
    assert_has!(
        mcp.action("vars", "main").text,
        "s19: Slow = <not described in time>"
    );
    let assignments: String = (10_000..40_000)
        .map(|number| format!("v{number} <- {number}L\n"))
        .collect();
    assert!(mcp.exec_in("r", &format!("{{\n{assignments}}}")).done());
    assert_has!(
        mcp.action("vars", "r").text,
        "v39999: integer len 1 = 39999",
        "29900 earlier"
    );
}
