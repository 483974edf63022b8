//! A confined session's home is closed, but for what its program needs. Every secret is made up.

use crate::harness::*;
use crate::sandbox::{WRITE, denied, flags_named_in};
use crate::{assert_has, assert_lacks};

const READ_ALL: &str = "import os, pathlib
def read_all():
    for folder, _, names in os.walk(os.path.expanduser('~')):
        for name in set(names) - {'repld'}:
            try: print(name, pathlib.Path(folder, name).read_text())
            except (OSError, ValueError): pass";

#[test]
fn dot_entries_are_invisible_whenever_they_were_made() {
    for project in Project::for_each_user() {
        let mut random = fastrand::Rng::with_seed(17);
        let mut make_canaries = |more: &[&str]| {
            let mut word = || String::from_iter((0..6).map(|_| random.lowercase()));
            let random =
                [".", ".config/", ".cache/", ".local/share/"].map(|it| format!("{it}{}", word()));
            for name in random
                .iter()
                .map(String::as_str)
                .chain(more.iter().copied())
            {
                project.write(&format!("../{name}"), "canary");
            }
        };
        make_canaries(&[
            ".psql_history",
            ".cursor/mcp.json",
            ".bgcmd/log",
            ".git-credentials",
        ]);
        project.write("../dotfiles/netrc", "canary");
        project.write("../dotfiles/gh/hosts.yml", "canary");
        project.write("../notes.txt", "first");
        project.shell("cd; ln -s dotfiles/netrc .netrc; ln -s ../dotfiles/gh .config/gh");
        let mut mcp = project.mcp_with(WRITE);
        mcp.ok(READ_ALL);
        let seen = mcp.ok("read_all()");
        assert_has!(seen, "notes.txt first");
        assert_lacks!(seen, "canary", "psql");

        make_canaries(&[".aws/credentials", "snap/firefox/logins"]);
        project.write("../Downloads/new.csv", "later");
        for name in ["pg", "tool/login", "key"] {
            project.write(&format!("../dotfiles/{name}"), "canary");
        }
        for link in [
            "ln -s dotfiles/pg .pgpass",
            "ln -s ../dotfiles/tool .config/tool",
            "mkdir .new; ln -s ../dotfiles/key .new/key",
        ] {
            project.shell(&format!("cd; {link}"));
            mcp.ok("pass");
        }
        project.shell(
            "cd; save() { echo $2 >.draft; mv .draft $1; }
            save .git-credentials canary; save dotfiles/netrc canary; save notes.txt second",
        );
        let seen = mcp.ok("read_all()");
        assert_has!(seen, "notes.txt second", "new.csv later");
        assert_lacks!(seen, "canary", "credentials");
    }
}

#[test]
fn what_tools_need_is_open_without_their_logins() {
    let project = Project::new();
    for (name, text) in [
        (
            ".nvm/versions/node/v1/bin/tool",
            "#!/bin/sh\ncat ${0%/*}/../lib/part",
        ),
        (".nvm/versions/node/v1/lib/part", "installed\n"),
        (".nvm/.npmrc", "canary"),
        (".nvm/versions/node/v1/etc/npmrc", "canary"),
        (".nvm/versions/node/v2/bin/node", ""),
        (".nvm/versions/node/v2/etc/npmrc", "canary"),
        (".pyenv/versions/3/bin/python", ""),
        (".pyenv/versions/3/pip.conf", "canary"),
        (".cargo/bin/other", ""),
        (".cargo/credentials.toml", "canary"),
        (".local/share/fonts/a.ttf", "a font"),
        (".cache/huggingface/hub/model", "a model"),
        (".cache/huggingface/token", "canary"),
        (".cache/torch/hub/weights", "some weights"),
        (".rlibs/mine/DESCRIPTION", "a package"),
        (
            ".Renviron",
            "\u{feff}R_LIBS_USER=\"~/.rlibs\"\r\nCENSUS=canary\r\nR_API_KEY=canary\r\n",
        ),
        (".Rprofile", "Sys.setenv(A = 'canary')\n"),
        (
            ".work",
            "[user]\nemail = ada@example.org # canary\n[http]\nextraHeader = canary\n",
        ),
        (
            ".gitconfig",
            "[user]\n\tname = Ada\n[github]\n\ttoken = canary\n[include]\n\tpath = ~/.work\n\
             [url \"https://a:canary@example.org\"]\n\tinsteadOf = x\n",
        ),
    ] {
        project.write(&format!("../{name}"), text);
    }
    project.shell("chmod +x ~/.nvm/versions/node/v1/bin/tool");
    let exec = |arguments: &str| {
        let path = "PATH=~/.nvm/versions/node/v1/bin:~/.cargo/bin:$PATH";
        let script = format!("{path} repld exec --sandbox workspace-write {arguments}");
        project.shell(&script).out
    };
    let shell = "tool; git config user.name; git config user.email; cat $XDG_CACHE_HOME/torch/*/*";
    project.write(
        "look.py",
        format!("{READ_ALL}\nread_all()\nos.system({shell:?})"),
    );
    let seen = exec("- <look.py && rm look.py");
    assert_has!(seen, "installed\nAda\nada@example.org\nsome weights");
    assert_has!(seen, "a font", "a model", "a package");
    assert_lacks!(seen, "canary");
    assert_has!(exec("-s r '.libPaths()'"), ".rlibs");
    let needs_key = r#"-s r 'stopifnot(nzchar(Sys.getenv("CENSUS")))' 2>&1"#;
    assert_has!(exec(needs_key), "--pass-env CENSUS");
}

#[test]
fn nothing_that_confined_code_leaves_in_the_project_opens_the_home() {
    let project = Project::new();
    project.write("../.private/key", "canary");
    project.write("../.store/.git/HEAD", "canary");
    project.write("../.store/.git/worktrees/a/gitdir", "/elsewhere/.git");
    project.write(".git", "gitdir: ../.store/.git/worktrees/a");
    project.write(".Renviron", "R_LIBS=~/.private");
    project.write("look.py", format!("{READ_ALL}\nread_all()"));
    let seen = project.shell(
        "ln -s ../.private .venv; ln -s ../.private tools
        PATH=$PWD/tools:$PATH PYTHONPATH=$PWD/tools \\
            repld exec --sandbox workspace-write - <look.py",
    );
    assert_has!(seen.out, "look.py");
    assert_lacks!(seen.out, "canary");
}

#[test]
fn a_project_among_a_programs_settings_does_not_open_them() {
    let project = Project::named(".agent/skills/mine");
    project.write("../../.git/HEAD", "");
    project.write("../../login", "canary");
    let mut mcp = project.mcp_with(WRITE);
    mcp.ok(READ_ALL);
    let seen = mcp.ok("read_all()");
    assert_has!(seen, "pyproject.toml");
    assert_lacks!(seen, "canary");
}

#[test]
fn replds_own_files_are_hidden_wherever_they_are() {
    let project = Project::new();
    let start_another = |name: &str| {
        let ran = project.shell(&format!(
            "mkdir -p ~/{name}/other; cd ~/{name}/other
            export XDG_STATE_HOME=~/{name} BGCMDDIR=~/{name}/bg
            repld exec 'notify(\"can\" + \"ary\")'; repld bgcmd START sh; repld bgcmd 'echo canary'
            repld stop; repld stop --project $BGCMDDIR; grep -rl canary ~/{name}"
        ));
        assert_has!(
            ran.out,
            &format!("{name}/bg/log"),
            &format!("{name}/repld/")
        );
    };
    start_another("before");
    let mut mcp = project.mcp_with(WRITE);
    mcp.ok(READ_ALL);
    start_another("during");
    let seen = mcp.ok("read_all()");
    assert_has!(seen, "pyproject.toml");
    assert_lacks!(seen, "canary");
}

#[test]
fn variables_that_look_like_secrets_are_withheld_unless_named() {
    let project = Project::new();
    let exec = |flags: &[&str], code: &str| -> Ran {
        let mut command = project.command(&[&["exec", code], WRITE, flags].concat());
        command.envs([
            ("SHOP_API_TOKEN", "canary"),
            ("SHOP_DB", "postgres://me:canary@db/shop"),
            ("SHOP_NAME", "corner"),
            ("SORT_KEY", "surname"),
        ]);
        command.output().unwrap().into()
    };
    let all = exec(&[], "import os; os.system('cat /proc/*/environ')").out;
    assert_has!(all, "corner", "surname");
    for text in ["set SHOP_API_TOKEN", "log: Read-only file system"] {
        assert_eq!(exec(&[], &format!("print('{text}')")).err, "");
    }
    assert_lacks!(all, "canary");
    let code = "import os; os.environ['SHOP_API_TOKEN'], os.getenv('SHOP_DB')";
    let flags = flags_named_in(&exec(&[], code).err);
    assert_eq!(flags, ["--pass-env", "SHOP_API_TOKEN"]);
    assert_eq!(
        exec(&[&flags[0], &flags[1]], code).out,
        "('canary', None)\n"
    );

    project.ok(&[
        &["init", "--client", "codex", "--pass-env", "A_KEY,B_KEY"],
        WRITE,
    ]
    .concat());
    let config = project.read(".codex/config.toml");
    let forwarded = config.lines().find(|line| line.starts_with("env_vars"));
    assert_has!(forwarded.unwrap(), "A_KEY", "B_KEY");
}

#[test]
fn a_denial_names_the_narrowest_flag_and_that_flag_works() {
    let project = Project::new();
    for name in [
        "../.config/my app/a",
        "../dotfiles/b",
        "../out/old",
        "sub/.envrc",
        ".git/HEAD",
    ] {
        project.write(name, "");
    }
    project.shell("ln -s dotfiles/b ~/.b");
    let home = project.root.parent().unwrap().display().to_string();
    for (mode, code, flag, path) in [
        (
            "workspace-write",
            "open('../.config/my app/a')",
            "readable",
            ".config/my app/a",
        ),
        ("workspace-write", "open('../.b')", "readable", ".b"),
        (
            "workspace-write",
            "open('../out/new', 'w')",
            "writable",
            "out",
        ),
        (
            "workspace-write",
            "open('sub/.envrc', 'w')",
            "writable",
            "project/sub/.envrc",
        ),
        (
            "workspace-write",
            "open('.git/index.lock', 'w')",
            "writable",
            "project/.git",
        ),
        (
            "read-only",
            "open('../out/old', 'w')",
            "writable",
            "out/old",
        ),
    ] {
        let arguments = ["exec", code, "--sandbox", mode];
        let named = flags_named_in(&project.run(&arguments).err);
        assert_eq!(
            named,
            [format!("--add-{flag}-root"), format!("{home}/{path}")]
        );
        project.ok(&[&arguments[..], &[&named[0], &named[1]]].concat());
    }
    let mut mcp = project.mcp_with(WRITE);
    let made = mcp.exec("open('../.history', 'w')").text;
    assert_has!(made, &format!("--add-writable-root {home}/.history, once"));
    let made = mcp.exec("open('/etc/made-up', 'w')").text;
    assert_has!(made, "--add-writable-root /etc/made-up, once");
    project.write("../code/other/.git/HEAD", "");
    let made = mcp.exec("open('../code/new', 'w')").text;
    assert_has!(made, &format!("--add-writable-root {home}/code/new, once"));
    let made = mcp.exec("import os; os.makedirs('../.cache/mine')").text;
    assert_has!(
        made,
        &format!("--add-writable-root {home}/.cache/mine, once")
    );
    assert_lacks!(mcp.exec("!./pyproject.toml").text, "sandbox");
    assert_lacks!(mcp.exec("open('missing')").text, "sandbox");
    denied(&mut mcp, "open('../.config/missing')");
}

#[test]
fn a_home_inside_the_project_is_closed_and_the_rest_can_be_written() {
    let project = Project::new();
    project.write("home/.secret", "canary");
    let exec = |home: &str, code: &str| {
        let script =
            format!("export HOME={home}; repld stop --all >/dev/null\nrepld exec \"{code}\" $*");
        let ran = project
            .program("sh")
            .args(["-c", &script, "sh"])
            .args(WRITE)
            .output();
        Ran::from(ran.unwrap())
    };
    let code = "import os; open('new', 'w').close(); os.listdir('home')";
    let ran = exec("$PWD/home", code);
    assert!(project.root.join("new").exists(), "{ran:?}");
    assert_lacks!(ran.out, ".secret");
    assert_has!(
        exec("$PWD", "open('other', 'w')").err,
        "cannot be a workspace"
    );
}

#[test]
fn node_starts_without_an_error_about_its_history() {
    let project = Project::new();
    let started = project.ok(&[&["start", "js"], WRITE, &["--", "node"]].concat());
    let sum = project.ok(&["exec", "-s", "js", "40 + 2"]);
    assert_has!(sum, "42");
    assert_lacks!(started + &sum, "history");
}
