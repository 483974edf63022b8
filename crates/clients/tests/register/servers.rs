//! The server's entry, and care for the files around it.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use repld_clients::{Change, Client, Error, Registration, register};
use serde_json::{Value, json};

use crate::{Project, init};

const JSON: &str = ".mcp.json";
const JSONC: &str = ".vscode/mcp.json";
const TOML: &str = ".codex/config.toml";
const TOML_ENTRY: &str = concat!(
    "[mcp_servers.repld]\ncommand = \"repld\"\nargs = [\"bridge\"]\n",
    r#"env_vars = ["XDG_RUNTIME_DIR", "VIRTUAL_ENV", "CONDA_PREFIX", "DISPLAY", "#,
    r#""WAYLAND_DISPLAY", "XAUTHORITY", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "CODEX_HOME", "#,
    "\"REPLD_CLIENT\"]\n",
);

fn owner(file: &str) -> Client {
    match file {
        TOML => Client::Codex,
        JSONC => Client::Vscode,
        _ => Client::Claude,
    }
}

fn merged(file: &str, before: &str) -> String {
    let project = Project::with(file, before);
    project.init(owner(file));
    project.read(file)
}

#[test]
fn each_client_gets_its_own_file_and_format() {
    let typed = json!({"repld": {"type": "stdio", "command": "repld", "args": ["bridge"]}});
    let untyped = json!({"repld": {"command": "repld", "args": ["bridge"]}});
    let project = Project::new();
    for (client, file, expected) in [
        (Client::Claude, JSON, json!({"mcpServers": typed})),
        (
            Client::Cursor,
            ".cursor/mcp.json",
            json!({"mcpServers": typed}),
        ),
        (
            Client::Vscode,
            ".vscode/mcp.json",
            json!({"servers": typed}),
        ),
        (
            Client::Gemini,
            ".gemini/settings.json",
            json!({"mcpServers": untyped}),
        ),
        (
            Client::Opencode,
            "opencode.json",
            json!({"mcp": {"repld": {"type": "local", "command": ["repld", "bridge"]}}}),
        ),
    ] {
        let outcome = project.register(&Registration {
            server_only: true,
            ..Registration::new(client)
        });
        assert_eq!(
            (outcome.path, outcome.config),
            (project.path(file), Change::Created)
        );
        assert_eq!(project.json(file), expected);
    }
    project.init(Client::Codex);
    assert_eq!(project.read(TOML), TOML_ENTRY);
}

#[test]
fn local_and_bridge_flags_shape_the_command() {
    let project = Project::new();
    let odd = "my \"dir\"\\é\n.py";
    let registration = Registration {
        local: true,
        bridge_args: vec![odd.into()],
        ..Registration::new(Client::Claude)
    };
    register(project.0.path(), &registration).unwrap();
    let entry = json!({"type": "stdio", "command": "uv", "args": ["run", "repld", "bridge", odd]});
    assert_eq!(project.json(JSON)["mcpServers"]["repld"], entry);
}

#[test]
fn json_keeps_comments_layout_other_servers_and_trailing_commas() {
    let head = "// ours\n{\n\t\"servers\": {\n\t\t\"other\": {\"command\":\"x\"}, // why\n";
    let tail = "\t},\n\t/* last */ \"n\": 1.50,\n}";
    let entry = "\t\t\"repld\": {\n\t\t\t\"type\": \"stdio\",\n\t\t\t\"command\": \"repld\",\n\
                 \t\t\t\"args\": [\"bridge\"],\n\t\t},\n";
    assert_eq!(
        merged(JSONC, &format!("{head}{tail}")),
        format!("{head}{entry}{tail}")
    );
}

#[test]
fn toml_keeps_comments_layout_and_other_servers() {
    let head = "# ours\nmodel='x'\n\n[mcp_servers.other] # why\ncommand = 'x'\n";
    let tail = "\n[tui]\na = 1\n";
    assert_eq!(
        merged(TOML, &format!("{head}{tail}")),
        format!("{head}\n{TOML_ENTRY}{tail}")
    );
    for before in ["# only a comment\n", "[tui]\n# theme = 'off'\n"] {
        assert_eq!(merged(TOML, before), format!("{before}\n{TOML_ENTRY}"));
    }
}

#[test]
fn toml_inline_and_dotted_tables_are_extended() {
    for before in [
        "mcp_servers = { a = { command = 'x' } }\n# end\n",
        "mcp_servers.a.command = 'x'\n# end\n",
    ] {
        let text = merged(TOML, before);
        let after: toml_edit::DocumentMut = text.parse().unwrap();
        assert_eq!(after["mcp_servers"]["a"]["command"].as_str(), Some("x"));
        assert_eq!(
            after["mcp_servers"]["repld"]["command"].as_str(),
            Some("repld")
        );
        assert!(text.contains("# end"));
    }
}

#[test]
fn an_old_entry_changes_only_where_it_differs() {
    let json = r#"{"servers": {"repld": {"env": {"A": "1"}, "type": "stdio",
        "command": "OLD" /* c */, "args": [ "bridge" /* d */ ]}}}"#;
    let toml = "[mcp_servers.repld]\n# b\ncommand  = \"OLD\" # c\n\
                args = [ 'bridge' ]\nenv_vars = ['A']\nenv.B = '1'\n";
    for (file, before) in [(JSONC, json), (TOML, toml)] {
        assert_eq!(merged(file, before), before.replace("OLD", "repld"));
    }
}

#[test]
fn bom_and_crlf_are_kept() {
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for (file, before) in [
        (JSON, "{\n  \"a\": 1\n}\n"),
        (TOML, "# c\na = 1\n"),
        (".gitignore", "a\n"),
    ] {
        assert_eq!(
            merged(file, &windows(before)),
            windows(&merged(file, before))
        );
    }
}

#[test]
fn empty_files_are_filled() {
    for blank in ["", " \n"] {
        assert!(
            serde_json::from_str::<Value>(&merged(JSON, blank)).unwrap()["mcpServers"]["repld"]
                .is_object()
        );
        assert_eq!(merged(TOML, blank).trim(), TOML_ENTRY.trim());
    }
    assert!(merged(JSONC, "// later").starts_with("// later\n{"));
}

#[test]
fn broken_files_are_refused_untouched_with_line_and_cause() {
    for (file, content, line, cause) in [
        (JSON, &b"{\n\"a\": 1 \"b\": 2}"[..], 2, "comma"),
        (JSON, b"{\n\n'a': 1}", 3, "quoted"),
        (JSON, b"{\"a\": 1", 1, "Unterminated"),
        (JSON, b"{\n// why\n}", 2, "Comments"),
        (JSON, b"{\n\"a\": 1,}", 2, "Trailing"),
        (
            ".claude/settings.json",
            b"{\"hooks\": {\n\"Stop\": {}}}",
            2,
            "must be an array",
        ),
        (JSON, b"\n[]", 2, "top level must be an object"),
        (
            JSON,
            b"{\n\n\"mcpServers\": []}",
            3,
            "\"mcpServers\" must be an object",
        ),
        (
            JSON,
            b"{\n\"mcpServers\": {\n\"repld\": null}}",
            3,
            "\"repld\" must be an object",
        ),
        (
            JSON,
            b"{\"mcpServers\": {},\n\"mcpServers\": {}}",
            2,
            "appears twice",
        ),
        (JSON, b"{\n\"\xff\": 1}", 2, "UTF-8"),
        (TOML, b"a = 1\n[mcp_servers\n", 2, "unclosed table"),
        (
            TOML,
            b"\n[[mcp_servers]]\n",
            2,
            "`mcp_servers` must be a table",
        ),
        (
            TOML,
            b"[mcp_servers]\n\nrepld = 1\n",
            3,
            "`repld` must be a table",
        ),
        (
            TOML,
            b"[mcp_servers.repld]\nurl = 'x'\n",
            2,
            "`url` is for a remote server",
        ),
        (".gitignore", b"\xff\xfea\0", 1, "UTF-8"),
    ] {
        let project = Project::with(file, content);
        let message = init(project.0.path(), owner(file)).unwrap_err().to_string();
        assert!(
            message.contains(&format!("{file}:{line}: ")) && message.contains(cause),
            "{message}"
        );
        assert_eq!(fs::read(project.path(file)).unwrap(), content);
        assert_eq!(fs::read_dir(&project.0).unwrap().count(), 1, "{message}");
    }
}

#[test]
fn mode_and_links_survive_and_the_file_is_replaced_whole() {
    let project = Project::with("shared/mcp.json", "{}");
    let (link, target) = (project.path(JSON), project.path("shared/mcp.json"));
    fs::set_permissions(&target, Permissions::from_mode(0o640)).unwrap();
    symlink("shared/mcp.json", &link).unwrap();
    let reader = fs::File::open(&target).unwrap();
    assert_eq!(project.init(Client::Claude).config, Change::Updated);
    assert!(link.is_symlink() && project.read("shared/mcp.json").contains("repld"));
    assert_eq!(
        fs::metadata(&target).unwrap().permissions().mode() & 0o777,
        0o640
    );
    assert_eq!(std::io::read_to_string(reader).unwrap(), "{}");
    assert_eq!(fs::read_dir(project.path("shared")).unwrap().count(), 1);
}

#[test]
fn a_dangling_link_gets_its_target_and_a_cycle_is_an_error() {
    let project = Project::new();
    symlink("real.json", project.path(JSON)).unwrap();
    project.init(Client::Claude);
    assert!(project.read("real.json").contains("repld"));
    fs::remove_file(project.path("real.json")).unwrap();
    symlink(JSON, project.path("real.json")).unwrap();
    assert!(matches!(
        init(project.0.path(), Client::Claude),
        Err(Error::Io { .. })
    ));
}

#[test]
fn bytecode_is_ignored_once() {
    for (before, after) in [
        ("", "__pycache__/\n"),
        ("a", "a\n__pycache__/\n"),
        ("# __pycache__/\n", "# __pycache__/\n__pycache__/\n"),
        ("/__pycache__/\n", "/__pycache__/\n__pycache__/\n"),
        ("**/__pycache__\n", "**/__pycache__\n"),
    ] {
        for project in [
            Project::with(".gitignore", before),
            Project::with(".gitignore", before).in_git(),
        ] {
            project.init(Client::Codex);
            assert_eq!(project.read(".gitignore"), after);
        }
    }
}

#[test]
fn a_rule_in_a_parent_folder_is_enough() {
    let repository = Project::with(".gitignore", "__*__/\n").in_git();
    fs::create_dir(repository.path("app")).unwrap();
    assert_eq!(
        init(&repository.path("app"), Client::Claude)
            .unwrap()
            .gitignore,
        Change::Unchanged
    );
    assert!(!repository.path("app/.gitignore").exists());
}

#[test]
fn the_report_says_what_changed_and_what_comes_next() {
    let project = Project::new().in_git();
    let first = project.init(Client::Codex).to_string();
    assert!(
        first.starts_with("Created")
            && first.contains(".gitignore")
            && first.contains("Next: start `codex`")
    );
    let again = project.init(Client::Codex).to_string();
    assert!(again.starts_with("Kept") && !again.contains(".gitignore"));
}
