//! Code that an export does not run may have changed more than small variables of the session.

use crate::export::{cancel_when_begun, run_script};
use crate::harness::*;
use crate::{assert_has, assert_lacks};

const PAUSE: &str = "import os, sys, time\nbegun = os.path.abspath('begun')\n\
                     def pause(): open(begun, 'w').close(); time.sleep(1000)";

/// The command must say so beforehand, and the export must then stop with that error.
#[track_caller]
fn assert_stops(project: &Project, session: &str, warning: &str, error: &str) {
    let file = if session == "r" { "t.R" } else { "t.py" };
    let checked = project.run(&["export", file, "-s", session, "--force", "--check"]);
    assert_has!(checked.err, warning);
    assert_has!(checked.out, error);
}

#[test]
fn one_changed_item_of_a_large_value_is_noticed() {
    let (project, mut mcp) = session();
    mcp.ok(PAUSE);
    mcp.ok("import array, collections, numpy\n\
            cells = numpy.zeros(3_000_000); items = list(range(70_000)); ids = set(items)\n\
            packed = array.array('q', items); words = ['word'] * 70_000\n\
            held = collections.UserList(items); same = numpy.ones(3_000_000)");
    let endless = "while True:\n    cells[1] = same[0]; items[1] = packed[1] = held[1] = 0\n    \
                   words[1] = 'ward'; ids.remove(1); ids.add(-1); pause()";
    cancel_when_begun(&project, &mut mcp, "main", endless);
    mcp.ok("print(same.sum())");
    assert_eq!(run_script(&project, &[]), "3000000.0\n");

    mcp.ok("print(cells[1], items[1], packed[1], held[1], words[1], min(ids))");
    let error = "t3 left cells, held, ids, items, packed, words in";
    assert_stops(&project, "main", "stops if t3 had changed cells", error);
}

#[test]
fn variables_of_modules_and_settings_of_libraries_are_put_back() {
    let (project, mut mcp) = session();
    let module = "counter = calls = 0\nrows = []\nLIMITS = [1]\nlarge = list(range(100_000))\n\
                  class Tally:\n    def __init__(self): self.seen = []\n\
                  tally = Tally()\n\
                  def add(x):\n    global calls\n    calls += LIMITS[0]; rows.append(x)\n    \
                  tally.seen.append(x)\n\
                  def spoil(): large[1] = 0\n";
    project.write("mymod.py", module);
    project.write("sub/empty", "");
    mcp.ok(PAUSE);
    mcp.ok("import calendar, matplotlib, mymod; os.environ['GONE'] = '1'");
    let endless = "for turn in range(9):\n    mymod.counter += 2; mymod.add(turn)\n    \
                   mymod.spoil()\n    \
                   os.environ['MODE'] = 'fast'; del os.environ['GONE']; os.chdir('sub')\n    \
                   sys.path.append('extra'); matplotlib.rcParams['lines.linewidth'] = 7\n    \
                   calendar.EPOCH = 5; pause()";
    cancel_when_begun(&project, &mut mcp, "main", endless);
    project.write("begun", "");
    let printed = mcp.ok(
        "print(os.getenv('MODE'), os.getenv('GONE'), os.path.basename(os.getcwd()), sys.path[-1], \
         matplotlib.rcParams['lines.linewidth'], calendar.EPOCH)",
    );
    assert_eq!(printed, "fast None sub extra 7.0 5");
    assert_eq!(run_script(&project, &[]).trim(), printed);

    project.write("mymod.py", module.replace("[1]\nlarge", "[4]\nlarge"));
    mcp.ok("print(mymod.counter, mymod.calls, mymod.rows, mymod.tally.seen, mymod.LIMITS)");
    assert_stops(&project, "main", "changed mymod.large", "left mymod.large");
    let script = project.read("t.py");
    let lines = script.lines().filter(|line| !line.starts_with("_expect("));
    project.write("t.py", lines.collect::<Vec<_>>().join("\n"));
    let ran = Ran::from(project.program(python()).arg("t.py").output().unwrap());
    assert_has!(ran.out, "\n2 1 [0] [0] [4]\n");
}

#[test]
fn it_stops_before_reading_a_file_that_is_not_as_it_was_left() {
    let (project, mut mcp) = session();
    project.write("input", "7");
    mcp.ok(PAUSE);
    mcp.ok("def size(name): return len(open(name).read())\n\
            for name in ('log.csv', 'again.csv'): print('head', file=open(name, 'w'))");
    let endless = "while True:\n    for stem in ('log', 'again', 'new'):\n        \
                   with open(stem + '.csv', 'a') as file: file.write('row')\n    pause()";
    cancel_when_begun(&project, &mut mcp, "main", endless);
    project.write("begun", "");
    mcp.ok("with open('again.csv', 'w') as file: file.write('fresh')");
    mcp.ok("print(open('input').read(), open('again.csv').read(), open('new.csv').read())");
    assert_eq!(run_script(&project, &[]), "7 fresh row\n");

    mcp.ok("print(size('log' + '.csv'))");
    assert_stops(&project, "main", "log.csv", "log.csv is not as t3 left");

    std::fs::remove_file(project.root.join("begun")).unwrap();
    mcp.exec_in("r", "cat('head\\n', file = 'r.csv')");
    let endless = "repeat { cat('row\\n', file = 'r.csv', append = TRUE); \
                   file.create('begun'); Sys.sleep(1000) }";
    cancel_when_begun(&project, &mut mcp, "r", endless);
    mcp.exec_in("r", "length(readLines('r.csv'))");
    assert_stops(&project, "r", "r.csv", "r.csv is not as");
}

#[test]
fn what_a_trigger_does_during_a_cell_is_put_back() {
    let (project, mut mcp) = session();
    mcp.ok("import time; ticks = []; inbox = []; wanted = 0");
    mcp.ok(
        "@every(0.01)\ndef tick():\n    if len(ticks) < wanted: ticks.append(1); inbox.append(2)\n\
            wanted = 1\nfor _turn in range(1000):\n    if not inbox: time.sleep(0.01)\n\
            first = len(inbox)",
    );
    mcp.ok(
        "wanted = 3\nfor _turn in range(1000):\n    if len(inbox) < 3: await asyncio.sleep(0.01)\n\
            total = sum(inbox)",
    );
    mcp.ok("print(first, total)");
    let exported = project.run(&["export", "s.py"]);
    assert_has!(exported.err, "cannot be repeated: t2, t4");
    assert_eq!(run_script(&project, &["--check"]), "1 6\n");
}

#[test]
fn it_stops_for_a_large_value_or_a_file_that_a_trigger_has_changed() {
    let (project, mut mcp) = session();
    mcp.ok("import numpy; cells = numpy.zeros(3_000_000); open('log', 'w').close()");
    mcp.ok("@every(1000, delay=0)\ndef tick():\n    cells[1] = 1\n    \
            with open('log', 'a') as file: file.write('row')\n    open('ticked', 'w').close()");
    project.await_file("ticked");
    mcp.ok("text = open('log').read()");
    assert_stops(&project, "main", "log", "log is not as t3 left");
    mcp.ok("total = cells.sum(); kept = total");
    mcp.ok("print(kept)");
    let checked = project.run(&["export", "u.py", "--cells", "t1,t2,t5,t6", "--check"]);
    assert_has!(checked.err, "later cells use cells");
    assert_has!(checked.out, "t3 left cells");
}

#[test]
fn a_secret_that_entered_the_environment_later_is_not_written() {
    let (project, mut mcp) = session();
    project.write("key", "made'up-0123456789");
    mcp.ok(PAUSE);
    mcp.ok("os.environ['MY_TOKEN'] = open('key').read()");
    let endless = "while True: found = [os.getenv('MY_TOKEN'), '\"']; pause()";
    cancel_when_begun(&project, &mut mcp, "main", endless);
    mcp.ok("print(len(found))");
    mcp.exec_in("r", "Sys.setenv(MY_TOKEN = readLines('key', warn = FALSE))");
    let endless =
        "repeat { found <- Sys.getenv('MY_TOKEN'); file.create('begun'); Sys.sleep(1000) }";
    cancel_when_begun(&project, &mut mcp, "r", endless);
    mcp.exec_in("r", "nchar(found)");
    for (file, session) in [("s.py", "main"), ("s.R", "r")] {
        assert_has!(project.run(&["export", file, "-s", session]).err, "found");
        assert_lacks!(project.read(file), "0123456789");
    }
}

#[test]
fn a_failure_that_an_edit_has_mended_neither_stops_nor_shows_a_login() {
    let (project, mut mcp) = session();
    let module = "import logging, random\nrng = random.Random(0)\n\
                  logging.basicConfig(filename='run.log')\n\
                  def draw(user, word): logging.error('drawn'); return rng.random() * scal\n";
    project.write("mymod.py", module);
    project.write("login", "bob marmalade42");
    mcp.ok("import mymod, pathlib; pair = pathlib.Path('login').read_text().split(); out = []");
    let calls = [
        "print(mymod.draw(*pair))",
        "for n in range(2): out.append(n); out.append(mymod.added())",
    ];
    for call in calls {
        assert!(mcp.exec(call).is_error);
    }
    project.write(
        "mymod.py",
        module.replace(" * scal", "\ndef added(): return 7"),
    );
    mcp.ok(calls[1]);
    let printed = mcp.ok("print(mymod.draw(*pair), out)");
    assert_has!(printed, "[0, 0, 7, 1, 7]");
    assert_eq!(run_script(&project, &[]).trim(), printed);
    assert_lacks!(project.read("s.py"), "marmalade");
}
