//! What comes with the server: hooks, the skill and Codex's approval.

use std::os::unix::fs::symlink;
use std::time::Duration;

use repld_clients::{Client, Entry, Error, FORWARDED, Hooks, Registration};
use serde_json::{Value, json};

use crate::{Project, init};

const SETTINGS: &str = ".claude/settings.json";
const SKILL: &str = ".claude/skills/repld/SKILL.md";
const TOML: &str = ".codex/config.toml";
const APPROVAL: &str = "default_tools_approval_mode = \"approve\"";

fn codex(project: &Project, flags: &[&str]) -> String {
    let outcome = project.register(&Registration {
        bridge_args: flags.iter().map(|flag| flag.to_string()).collect(),
        ..Registration::new(Client::Codex)
    });
    outcome.to_string()
}

fn hooks(project: &Project, folder: &str) -> Hooks {
    Hooks::read(project.0.path(), &project.path(folder), Client::Claude).unwrap()
}

#[test]
fn the_plugin_is_what_init_writes() {
    let read = |text| serde_json::from_str::<Value>(text).unwrap();
    let manifest = read(include_str!(
        "../../../../plugin/.claude-plugin/plugin.json"
    ));
    let hooks = read(include_str!("../../../../plugin/hooks/hooks.json"));
    let project = Project::new();
    project.init(Client::Claude);
    assert_eq!(project.json(SETTINGS), hooks);
    assert_eq!(
        project.json(".mcp.json")["mcpServers"],
        manifest["mcpServers"]
    );
    assert_eq!(manifest["version"], env!("CARGO_PKG_VERSION"));
}

#[test]
fn every_file_is_listed_and_server_only_writes_the_server() {
    let project = Project::new().in_git();
    let only = Registration {
        server_only: true,
        ..Registration::new(Client::Claude)
    };
    project.register(&only);
    assert!(!project.path(".claude").exists());
    assert_eq!(hooks(&project, ""), Hooks::Absent);
    let report = project.init(Client::Claude).to_string();
    for line in [
        "Kept .mcp.json",
        "Created .claude/settings.json",
        "Created .claude/skills",
    ] {
        assert!(report.contains(line), "{report}");
    }
    assert_eq!(hooks(&project, ""), Hooks::Whole);
}

#[test]
fn a_subfolder_has_the_hooks_only_in_a_repository() {
    let project = Project::new();
    project.init(Client::Claude);
    assert_eq!(hooks(&project, "src"), Hooks::Absent);
    let project = project.in_git();
    project.init(Client::Claude);
    assert_eq!(hooks(&project, "src"), Hooks::Whole);
    assert!(project.read(".gitignore").contains("settings.local.json"));
}

#[test]
fn a_command_that_does_more_than_run_our_hook_is_the_user_s() {
    for command in [
        "./lint.sh && repld hook claude",
        "repld hook claude; ./notify.sh",
        "repld hook claude --wait | tee log",
        "REPLD_CLIENT=me repld hook claude || true",
    ] {
        let theirs = json!({"hooks": [{"type": "command", "command": command}]});
        let project = Project::with(SETTINGS, json!({"hooks": {"Stop": [theirs]}}).to_string());
        project.init(Client::Claude);
        assert_eq!(project.json(SETTINGS)["hooks"]["Stop"][0], theirs);
        assert_eq!(hooks(&project, ""), Hooks::Whole);
    }
}

#[test]
fn a_spoiled_hook_is_found_and_put_right_in_place() {
    for key in ["asyncRewake", "timeout"] {
        let project = Project::new();
        project.init(Client::Claude);
        let mut settings = project.json(SETTINGS);
        let waiter = &mut settings["hooks"]["Stop"][0]["hooks"][0];
        waiter["statusMessage"] = "mine".into();
        let whole = waiter.clone();
        waiter.as_object_mut().unwrap().remove(key);
        std::fs::write(project.path(SETTINGS), settings.to_string()).unwrap();
        assert_eq!(hooks(&project, ""), Hooks::Flawed(vec!["Stop"]));
        project.init(Client::Claude);
        let groups = &project.json(SETTINGS)["hooks"]["Stop"];
        assert_eq!(*groups, json!([{"hooks": [whole]}]));
    }
}

#[test]
fn the_user_s_hooks_stay_and_our_older_ones_go() {
    let theirs = json!({"type": "command", "command": "make lint"});
    let older = json!({"type": "command", "command": "uv run repld hook claude --old"});
    let before = json!({
        "permissions": {"allow": ["Bash(ls)"]},
        "hooks": {"Stop": [{"hooks": [older, theirs]}, {"hooks": [older]}], "Setup": []},
    });
    let project = Project::with(SETTINGS, before.to_string());
    project.init(Client::Claude);
    let after = project.json(SETTINGS);
    assert_eq!(after["permissions"], before["permissions"]);
    assert_eq!(after["hooks"]["Setup"], json!([]));
    let groups = after["hooks"]["Stop"].as_array().unwrap();
    assert_eq!(groups.len(), 2);
    assert_eq!(groups[0], json!({"hooks": [theirs]}));
    assert!(!project.read(SETTINGS).contains("--old"));
}

#[test]
fn gemini_s_one_file_gets_the_server_and_the_hook() {
    let project = Project::with(".gemini/settings.json", "\u{feff}// mine\n{}");
    assert!(
        Entry::read(project.0.path(), Client::Gemini).is_err(),
        "it rejects a BOM"
    );
    project.init(Client::Gemini);
    let text = project.read(".gemini/settings.json");
    assert!(text.starts_with("// mine") && text.contains("bridge") && text.contains("repld hook"));
}

#[test]
fn opencode_s_commented_file_is_used_if_there_is_one() {
    let project = Project::with("opencode.jsonc", "{/* mine */}");
    project.init(Client::Opencode);
    assert!(project.read("opencode.jsonc").contains("bridge"));
    assert!(!project.path("opencode.json").exists());
}

#[test]
fn an_edited_skill_is_kept() {
    let project = Project::new();
    project.init(Client::Claude);
    let edited = project.read(SKILL).replace("Run code", "Run my code");
    std::fs::write(project.path(SKILL), &edited).unwrap();
    assert!(
        project
            .init(Client::Claude)
            .to_string()
            .contains("you have edited it")
    );
    assert_eq!(project.read(SKILL), edited);
}

#[test]
fn nothing_is_written_through_a_link_out_of_the_project() {
    for (link, target) in [(".claude", ""), (".mcp.json", "new.json")] {
        let project = Project::new();
        let home = Project::new();
        symlink(home.path(target), project.path(link)).unwrap();
        let result = init(project.0.path(), Client::Claude);
        assert!(matches!(result, Err(Error::Outside { .. })));
        assert_eq!(std::fs::read_dir(&home.0).unwrap().count(), 0);
        assert_eq!(std::fs::read_dir(&project.0).unwrap().count(), 1);
    }
}

#[test]
fn approval_comes_and_goes_with_the_sandbox() {
    let project = Project::new();
    for unconfined in [&[][..], &["--sandbox", "danger-full-access"]] {
        assert!(codex(&project, &["--sandbox", "read-only"]).contains("need no approval"));
        assert!(project.read(TOML).contains(APPROVAL));
        assert!(codex(&project, unconfined).contains("need approval again"));
        assert!(!project.read(TOML).contains(APPROVAL));
    }
    let own = format!("[mcp_servers.repld]\ncommand = 'repld'\n{APPROVAL}\n");
    let project = Project::with(TOML, own);
    codex(&project, &[]);
    assert!(project.read(TOML).contains(APPROVAL));
}

#[test]
fn the_first_release_s_list_of_variables_is_extended() {
    let names = r#"["XDG_RUNTIME_DIR", "VIRTUAL_ENV", "CONDA_PREFIX", "MINE"]"#;
    let project = Project::with(TOML, format!("[mcp_servers.repld]\nenv_vars = {names}\n"));
    codex(&project, &[]);
    let entry = Entry::read(project.0.path(), Client::Codex)
        .unwrap()
        .unwrap();
    assert_eq!(entry.forwarded.len(), FORWARDED.len() + 1);
}

#[test]
fn codex_s_command_line_overrides_its_config() {
    let project = Project::with(TOML, "[mcp_servers.repld]\ntool_timeout_sec = 9\n");
    let limit =
        |words: &[String]| Entry::in_effect(project.0.path(), Client::Codex, words).call_limit;
    assert_eq!(limit(&[]), Some(Duration::from_secs(9)));
    let words = [
        "codex",
        "-c",
        "mcp_servers.repld.tool_timeout_sec=2.5",
        "go",
    ]
    .map(String::from);
    assert_eq!(limit(&words), Some(Duration::from_millis(2500)));
}
