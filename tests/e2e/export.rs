//! `repld export`.

use crate::harness::*;
use crate::{assert_has, assert_lacks};

#[test]
fn a_python_session_becomes_a_notebook_a_script_and_markdown() {
    let (project, mut mcp) = session();
    mcp.ok(&format!("total = len('{}')", "x".repeat(9000)));
    mcp.exec("1 / 0");
    mcp.action("checkpoint", "main");
    mcp.ok("total = 'undone'");
    mcp.action("rollback", "main");
    mcp.ok("total += await asyncio.sleep(0, len(\"\"\"\\n\"\"\"))");
    mcp.ok("import matplotlib.pyplot as plt; plt.plot([1, 2]); print('```', total)");
    for file in ["s.ipynb", "s.py", "s.md"] {
        project.ok(&["export", file]);
        assert_lacks!(project.read(file), "undone");
    }
    let validate = "import nbformat; book = nbformat.read('s.ipynb', 4); nbformat.validate(book)\n\
                    len(book.cells), list(book.cells[-1].outputs[-1].data)";
    assert_eq!(mcp.ok(validate), "(4, ['image/png'])");
    let ran = Ran::from(project.program(python()).arg("s.py").output().unwrap());
    assert_eq!(ran.out, "``` 9001\n", "{}", ran.err);
    assert_has!(
        project.read("s.md"),
        "````text\n``` 9001",
        "ZeroDivisionError",
        "data:image/png"
    );
    assert_has!(project.run(&["export", "s.py"]).err, "--force");
    assert_has!(project.run(&["export", "s.R"]).err, ".ipynb, .py or .md");

    project.ok(&["exec", "--keep-tasks", "2", "1"]);
    assert_has!(
        project.run(&["export", "s.py", "--force"]).err,
        "earliest cells are missing"
    );
    project.ok(&["restart"]);
    assert_eq!(project.run(&["export", "s.py", "--force"]).err, "");
}

#[test]
fn an_r_session_becomes_a_script() {
    let (project, mut mcp) = session();
    for code in ["x <- 20", "stop('no')", "cat(x + 1)"] {
        mcp.exec_in("r", code);
    }
    project.ok(&["export", "s.R", "-s", "r"]);
    assert_eq!(project.shell("Rscript s.R").out, "21");
}
