//! `repld export --check`.

use crate::harness::*;
use crate::{assert_has, assert_lacks};

fn check(project: &Project, flags: &[&str]) -> Ran {
    project.run(&[&["export", "s.ipynb", "--force", "--check"], flags].concat())
}

#[test]
fn it_names_the_first_cell_that_differs() {
    let (project, mut mcp) = session();
    mcp.ok("import os, warnings; warnings.warn('old'); object()");
    let alike = check(&project, &[]);
    assert_eq!(alike.code, 0, "{}", alike.out);
    assert_has!(alike.err, "side effects happen again");

    let import = "import os; ";
    for (code, sign) in [
        ("print('pid', os.getpid())", "in the session: pid"),
        ("os.getpid()", "in the export:"),
        ("os.mkdir('once')", "FileExistsError"),
        (
            "os.path.exists('again') and os._exit(3) or os.mkdir('again')",
            "status 3",
        ),
    ] {
        let first = mcp.exec(&format!("{import}{code}")).task();
        let second = mcp.exec("import os; os.getpid()").task();
        let differing = check(&project, &["--cells", &format!("{first},{second}")]);
        assert_eq!(differing.code, 1);
        assert_has!(differing.out, format!("{first} differs"), sign);
        assert_lacks!(differing.out, format!("{second} differs"));
    }
    assert_eq!(project.run(&["export", "s.md", "--check"]).code, 2);
}

#[test]
fn it_runs_the_modules_as_they_are_now() {
    let (project, mut mcp) = session();
    project.write("helper.py", "def rate(): return 1\n");
    let before = mcp.exec("import helper; helper.rate()").task();
    project.write("helper.py", "def rate(): return 22\n");
    assert_has!(mcp.ok("helper.rate()"), "22");
    let checked = check(&project, &[]);
    assert_has!(checked.err, "older code of helper");
    assert_has!(checked.out, format!("{before} differs"));
}

#[cfg(target_os = "linux")]
#[test]
fn it_is_confined_as_the_session_was() {
    let attempt = "import os\ntry: open('written', 'w')\nexcept OSError: print('denied')\n\
                   print(os.environ.get('SOME_API_KEY'))";
    let read_only = ["--sandbox", "read-only"];
    // One session of an open daemon, and a daemon whose sessions are all confined.
    for flags in [["-s", "box"], read_only] {
        let project = Project::new();
        let run = |arguments: &[&[&str]]| {
            let mut command = project.command(&arguments.concat());
            Ran::from(command.env("SOME_API_KEY", "made-up").output().unwrap())
        };
        if flags != read_only {
            run(&[&["start", "box"], &read_only]);
        }
        assert_eq!(run(&[&["exec", attempt], &flags]).out, "denied\nNone\n");
        let checked = run(&[&["export", "s.py", "--check"], &flags]);
        assert_eq!(checked.code, 0, "{}{}", checked.out, checked.err);
        assert!(!project.root.join("written").exists());
    }
}
