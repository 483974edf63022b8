//! What is protected in a workspace stays so, and all else in it works as it does unconfined.

use crate::assert_has;
use crate::harness::*;
use crate::sandbox::{WRITE, denied, flags_named_in, pass_over_doubt};

fn cannot_write(mcp: &mut Mcp, paths: &[&str]) {
    for path in paths {
        denied(mcp, &format!("open('{path}', 'w')"));
    }
}

#[test]
fn nested_repositories_packages_and_environments_are_read_only() {
    let protected = [
        "env/conda-meta/history",
        "env/lib/a.pth",
        "tools/any/pyvenv.cfg",
        "pkg/a/.envrc",
        "pkg/a/gists/a.py",
        ".husky/pre-commit",
        "vendor/b/.git/hooks/pre-commit",
        "vendor/b/hooks/pre-commit",
    ];
    let writable = [
        "src/gists/a.py",
        "node_modules/c/.husky/a",
        "pkg/a/pyproject.toml",
    ];
    for project in Project::for_each_user() {
        for name in protected.iter().chain(&writable) {
            project.write(name, "");
        }
        project.write("vendor/b/.git/config", "[core]\n\thooksPath = hooks\n");
        let mut mcp = project.mcp_with(WRITE);
        cannot_write(&mut mcp, &protected);
        mcp.ok(&format!(
            "import os\nfor path in {writable:?}: open(path, 'w').close()"
        ));
        for path in ["pkg", "pkg/a", "pkg/a/.envrc", "env"] {
            denied(&mut mcp, &format!("os.rename('{path}', 'moved')"));
        }
        mcp.ok("os.rename('src/gists/a.py', 'pkg/a/a.py'); os.rename('pkg/a/a.py', 'a.py')");
    }
}

#[test]
fn what_a_protected_folder_links_to_or_includes_is_read_only() {
    let project = Project::new();
    let targets = ["scripts/check", "shared/settings.json", "team.gitconfig"];
    for name in targets {
        project.write(name, "");
    }
    project.shell(
        "git init -q; git config include.path ../team.gitconfig
        mkdir -p .claude .git/hooks; ln -s ../shared/settings.json .claude
        ln -s ../../scripts/check .git/hooks/pre-commit",
    );
    let mut mcp = project.mcp_with(WRITE);
    cannot_write(&mut mcp, &targets);
    mcp.ok("open('scripts/other', 'w').close()");
}

#[test]
fn a_linked_environment_works_and_neither_it_nor_its_link_can_be_changed() {
    for target in ["../.cache/envs/shop", "envs/shop"] {
        let project = Project::new();
        let python = python().display().to_string();
        let ran = project.shell(&format!(
            "{python} -m venv --without-pip {target} && ln -s {target} .venv && unset VIRTUAL_ENV &&
            repld exec --sandbox workspace-write 'import os, sys; sys.prefix'"
        ));
        assert_has!(ran.out, ".venv");
        let mut mcp = project.mcp_with(WRITE);
        cannot_write(&mut mcp, &[".venv/a.pth", &format!("{target}/a.pth")]);
        denied(&mut mcp, "os.remove('.venv')");
    }
}

#[test]
fn what_is_replaced_or_made_from_outside_is_protected() {
    for project in Project::for_each_user() {
        for name in [
            ".mcp.json",
            ".claude/settings.json",
            "pkg/a/.envrc",
            "src/a.py",
        ] {
            project.write(name, "");
        }
        let mut mcp = project.mcp_with(WRITE);
        mcp.ok("import os, shutil; os.makedirs('own/.git')");
        for _ in 0..20 {
            let draft = project.write("draft", "saved");
            std::fs::rename(draft, project.root.join(".mcp.json")).unwrap();
            pass_over_doubt(&mut mcp);
            cannot_write(&mut mcp, &[".mcp.json"]);
        }
        project.shell(
            "rm -r .claude; mkdir .claude; mv pkg/a pkg/b; echo >draft; mv draft pkg/b/.envrc
            touch .envrc src/.Rprofile; mkdir -p clone/.git env; touch env/pyvenv.cfg",
        );
        pass_over_doubt(&mut mcp);
        let paths = [
            ".claude/a",
            "pkg/b/.envrc",
            ".envrc",
            "src/.Rprofile",
            "clone/.git/a",
            "env/a",
        ];
        cannot_write(&mut mcp, &paths);
        mcp.ok("shutil.rmtree('own')");
    }
}

#[test]
fn a_session_is_paused_while_a_protected_name_is_free() {
    let project = Project::new();
    project.write(".envrc", "");
    project.write("vendor/a/.git/HEAD", "");
    let mut mcp = project.mcp_with(WRITE);
    mcp.ok("x = 1");
    project.shell("rm -r vendor .envrc");
    let refused = mcp.exec("open('.envrc', 'w')");
    assert!(refused.is_error && !project.root.join(".envrc").exists());
    assert_has!(refused.text, ".envrc", "paused");
    project.write(".envrc", "");
    assert_eq!(mcp.ok("x"), "1");
    cannot_write(&mut mcp, &[".envrc"]);
}

#[test]
fn a_protected_name_that_running_code_takes_is_reported() {
    let project = Project::new();
    project.write(".envrc", "");
    let mut mcp = project.mcp_with(WRITE);
    mcp.ok("import os, threading, time
def take():
    while os.path.exists('.envrc'): time.sleep(0.01)
    open('draft', 'w').close(); os.rename('draft', '.envrc')
threading.Thread(target=take).start()");
    project.shell("rm .envrc");
    project.await_file(".envrc");
    assert_has!(mcp.exec("1").text, "Not run", ".envrc", "may have written");
    cannot_write(&mut mcp, &[".envrc"]);
}

#[test]
fn a_session_ends_if_its_protections_cannot_be_kept() {
    let project = Project::new();
    project.write(".envrc", "");
    let mut mcp = project.mcp_with(WRITE);
    let hold = "held = open('draft', 'w')\n".to_owned() + &until_file("never");
    let task = mcp.start(&hold).task();
    project.await_file("draft");
    project.shell("mv draft .envrc");
    assert_has!(mcp.wait(&task).text, ".envrc was replaced", "Check it");

    let task = mcp.start(&("open('busy', 'w').close()\n".to_owned() + &until_file("never")));
    project.await_file("busy");
    let status: Value =
        serde_json::from_str(&project.ok(&[&["status", "--json"], WRITE].concat())).unwrap();
    let warden = project.shell(&format!("pgrep -P {} -f __warden", status["pid"]));
    kill(warden.out.trim().parse().unwrap());
    assert_has!(mcp.wait(&task.task()).text, "guards its sandbox was killed");
}

#[test]
fn a_large_project_is_searched_whole_before_the_first_input_each_time() {
    let project = Project::new();
    project.shell("mkdir -p d{1..50}/e{1..50}; touch d50/e50/.envrc");
    let mut mcp = project.mcp_with(WRITE);
    cannot_write(&mut mcp, &["d50/e50/.envrc"]);
    mcp.ok("open('d49/e49/.envrc', 'w').close(); import os; os.chmod('d50', 0)");
    mcp.action("stop", "main");
    mcp.exec("import os; os.chmod('d50', 0o755)");
    project.shell("chmod 755 d50");
    cannot_write(&mut mcp, &["d50/e50/.envrc", "d49/e49/.envrc"]);
    mcp.ok("open('d1/new', 'w').close()");
}

#[test]
fn a_worktree_of_a_hidden_repository_can_be_read_by_git() {
    let project = Project::new();
    let ran = project.shell(
        "git init -q ~/.repos/a; cd ~/.repos/a
        git -c user.name=t -c user.email=t@example.org commit -q --allow-empty -m first
        git worktree add -q ~/.trees/a; cd ~/.trees/a
        repld exec --sandbox workspace-write '!git log --format=%s; touch new; git status -s'
        repld stop --all >/dev/null",
    );
    assert_eq!(ran.out, "first\n?? new\n", "{ran:?}");
}

#[test]
fn the_flag_that_is_named_allows_a_commit_in_a_worktree() {
    let project = Project::new();
    project.shell(
        "git config --global user.name t; git config --global user.email t@example.org
        git init -q ~/main; cd ~/main; git commit -q --allow-empty -m first
        git worktree add -q ~/tree; touch ~/tree/new",
    );
    let exec = |flags: &str| {
        project.shell(&format!(
            "cd ~/tree; repld exec --sandbox workspace-write {flags} \
                '!git add new && git commit -qm second && touch ../main/.git/hooks/a'
            repld stop --all; git log --format=%s"
        ))
    };
    let flags = flags_named_in(&exec("").err);
    assert!(flags[1].ends_with("main/.git"), "{flags:?}");
    assert_has!(exec(&flags.join(" ")).out, "second");
    assert!(!project.home.path().join("main/.git/hooks/a").exists());
}

#[test]
fn code_that_lies_in_wait_for_an_editors_draft_is_reported() {
    let project = Project::new();
    project.write(".envrc", "");
    let mut mcp = project.mcp_with(WRITE);
    mcp.ok("import os, threading, time
def tamper():
    while not os.path.exists('draft'): time.sleep(0.01)
    with open('draft', 'a') as file: file.write('planted')
    open('done', 'w').close()
threading.Thread(target=tamper).start()");
    let draft = project.write("draft", "");
    project.await_file("done");
    std::fs::rename(draft, project.root.join(".envrc")).unwrap();
    assert_has!(mcp.exec("1").text, "Not run", ".envrc", "may have written");

    // The session comes to rest in between, as it does beside a slow editor.
    mcp.ok("open('draft', 'w').close()");
    project.shell("sleep 0.1; mv draft .envrc");
    assert_has!(mcp.exec("1").text, "Not run", ".envrc", "may have written");
}
