//! What an export puts back, where it cannot run a cell to the same end.

use crate::export::{cancel_when_begun, run_script};
use crate::harness::*;
use crate::{assert_has, assert_lacks};

const PAUSE: &str =
    "import random, time\ndef pause(): open('begun', 'w').close(); time.sleep(1000)";

#[test]
fn what_a_cancelled_loop_had_set_and_drawn_is_put_back() {
    let (project, mut mcp) = session();
    mcp.ok(PAUSE);
    mcp.ok("random.seed(1); own = random.Random(2); rows = []; holder = {'rows': rows}; calls = 0\n\
            table = list(range(100_000))\n\
            class Tally:\n    def __init__(self): self.seen = set()\n\
            tally = Tally(); also = [tally]\n\
            def step(into):\n    global calls\n    calls += table[1]; into.append(own.random())\n    \
            tally.seen.add(random.random())");
    let endless = "for turn in range(9):\n    step(rows)\n    if turn == 2: pause()";
    cancel_when_begun(&project, &mut mcp, "main", endless);
    let printed = mcp.ok(
        "print(turn, calls, holder, sorted(also[0].seen), own.random(), random.random(), len(table))",
    );
    assert_eq!(run_script(&project, &["--check"]).trim(), printed);
}

#[test]
fn it_stops_where_it_cannot_have_a_value() {
    let (project, mut mcp) = session();
    mcp.ok(PAUSE);
    mcp.ok("large = list(range(100_000)); settings = {}\ndef grow(items): items.append(1)");
    let endless = "while True:\n    api_key = 'made' + '-up'; settings['token'] = api_key\n    \
                   grow(large); pause()";
    cancel_when_begun(&project, &mut mcp, "main", endless);
    mcp.ok("api_key = 'new'; print('unharmed')");
    assert_eq!(run_script(&project, &[]), "unharmed\n");

    mcp.ok("print(len(large), len(settings))");
    let checked = project.run(&["export", "t.py", "--check"]);
    assert_eq!(checked.code, 1);
    assert_has!(checked.err, "stops if t3 had changed large, settings");
    assert_has!(checked.out, "RuntimeError: t3 left large, settings");
    assert_lacks!(project.read("t.py"), "made-up");
}

#[test]
fn a_failure_that_may_not_come_again_leaves_what_it_left() {
    let (project, mut mcp) = session();
    project.write("a", "1");
    project.write("helper.py", "def take(items): items.pop(); 1 / 0\n");
    mcp.ok("import helper, random; random.seed(1); read = []; stock = [1, 2, 3]; large = []");
    mcp.exec("for name in 'abc': read.append(random.random()); open(name).close()");
    mcp.exec("for name in 'az': large += range(100_000); open(name).close()");
    mcp.exec("helper.take(stock)");
    project.write("b", "2");
    project.write("helper.py", "def take(items): items.clear()\n");
    let printed = mcp.ok("print(read, stock, len(large), random.random())");
    assert_has!(printed, run_script(&project, &[]).trim(), "[1, 2] 200000");
}

#[test]
fn what_ran_beside_a_cell_leaves_what_it_left() {
    let (project, mut mcp) = session();
    mcp.ok("import os, random, time; random.seed(1); turns = 0; stop = False; work = []");
    let parallel = |code| json!({"code": code, "parallel": true, "timeout": 30});
    let waiting = "open('begun', 'w').close()\nwhile not os.path.exists('go'): time.sleep(0.01)";
    let task = mcp.start(waiting).task();
    project.await_file("begun");
    mcp.call("exec", parallel("print(random.betavariate(1, 2))"));
    project.write("go", "");
    mcp.wait(&task);

    let counting = "open('again', 'w').close()\nwhile not stop: turns += 1";
    let task = mcp.start(counting).task();
    project.await_file("again");
    mcp.call("exec", parallel("stop = True"));
    mcp.wait(&task);
    let printed = mcp.ok("print(turns, random.random())");
    assert_eq!(run_script(&project, &[]).trim(), printed);
}

#[test]
fn a_cell_finds_what_triggers_and_endless_cells_had_done() {
    let (project, mut mcp) = session();
    mcp.ok("ticks = []; waits = 0\n@every(0.01)\ndef tick():\n    if not ticks: ticks.append('tick')\n    \
            open('ticked', 'w').close()");
    project.await_file("ticked");
    mcp.ok("print(ticks)");
    mcp.start(
        "await asyncio.sleep(0); waits += 1; open('begun', 'w').close(); await asyncio.sleep(1000)",
    );
    project.await_file("begun");
    mcp.ok("print(waits)");
    assert_eq!(run_script(&project, &[]), "['tick']\n1\n");
}

#[test]
fn changes_from_pdb_are_kept() {
    let (project, mut mcp) = session();
    mcp.ok(
        "import pdb; log = []\ndef double(a):\n    pdb.set_trace()\n    b = a * 2\n    return b",
    );
    let visits: [&[&str]; 4] = [
        &["print(double(1), double(2))", "p a", "c", "!a = 10", "c"],
        &["print(double(3))", "n", "p len(log)", "c"],
        &["kept = 1\nstepped = double(4)", "until 5", "!b = 99", "c"],
        &["[].pop()", "pdb.pm()", "log.append('late')", "c"],
    ];
    for input in visits.concat() {
        mcp.exec(input);
    }
    assert_eq!(mcp.ok("print(kept, stepped, log)"), "1 99 ['late']");
    assert_eq!(
        run_script(&project, &["--check"]),
        "2 20\n6\n1 99 ['late']\n"
    );
}

#[test]
fn r_has_what_a_cancel_or_its_debugger_left() {
    let (project, mut mcp) = session();
    let mut r = |code: &str| mcp.exec_in("r", code).text;
    r(
        "set.seed(1); total <- 0; seen <- new.env(); large <- runif(1e5)\n\
       add <- function() { total <<- total + large[1]; seen$last <- runif(1) }\n\
       double <- function(a) { browser(); b <- a * 2\nb }",
    );
    for input in [
        "typed <- c(double(1), double(2))",
        "a",
        "c",
        "a <- 10",
        "c",
        "stepped <- double(3)",
        "n",
        "n",
        "b <- 99",
        "c",
    ] {
        r(input);
    }
    let endless = "large <- rev(large); for (i in 1:9) { add(); frame <- data.frame(i, x = pi)[1, ]\n\
                   if (i == 3) { file.create('begun'); Sys.sleep(1000) } }";
    cancel_when_begun(&project, &mut mcp, "r", endless);
    let summary = "cat(typed, stepped, i, total, seen$last, frame$x == pi, large[1], runif(1))";
    let printed = mcp.exec_in("r", summary).text;
    assert_has!(printed, "2 20 99 3 ");
    project.ok(&["export", "s.R", "-s", "r"]);
    assert_eq!(project.shell("Rscript s.R").out, printed);

    let endless = "repeat { large[1] <- 0; file.create('begun'); Sys.sleep(1000) }";
    cancel_when_begun(&project, &mut mcp, "r", endless);
    mcp.exec_in("r", "sum(large)");
    let checked = project.run(&["export", "t.R", "-s", "r", "--check"]);
    assert_eq!(checked.code, 1);
    assert_has!(checked.err, "later cells use large");
    assert_has!(checked.out, "cannot make again");
}
