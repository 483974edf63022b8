//! How `--help` is laid out: commands in groups, and rare flags last.

use clap::{Arg, Command};

const GROUPS: [(&str, &[&str]); 6] = [
    (
        "Run code",
        &["exec", "run", "wait", "cancel", "task", "vars"],
    ),
    (
        "Sessions",
        &["start", "status", "restart", "stop", "screen", "attach"],
    ),
    (
        "Keep and copy state",
        &["checkpoint", "rollback", "fork", "export"],
    ),
    ("Watch and answer", &["dashboard", "log", "gate"]),
    ("Browser and tools", &["browser", "gist"]),
    ("Set up", &["init", "doctor", "completions", "link", "help"]),
];
/// It has every command that no group names.
const LAST_GROUP: &str = "Run by other programs";
/// Of the flags that every command takes, those that `-h` shows.
const COMMON_FLAGS: [&str; 5] = ["json", "preview", "project", "python", "sandbox"];

pub fn hide_if_rare(argument: Arg) -> Arg {
    let is_common = COMMON_FLAGS.contains(&argument.get_id().as_str());
    argument.hide_short_help(!is_common)
}

/// clap has one heading for all commands, so their list goes in its template as text.
pub fn with_groups(grammar: Command) -> Command {
    let is_grouped = |name: &&str| GROUPS.iter().any(|(_, names)| names.contains(name));
    let all = grammar.get_subcommands().map(Command::get_name);
    let others: Vec<&str> = all.filter(|name| !is_grouped(name)).collect();
    let heading = grammar.get_styles().get_header();
    let mut list = String::new();
    for (title, names) in GROUPS.into_iter().chain([(LAST_GROUP, &others[..])]) {
        list += &format!("{heading}{title}:{heading:#}\n");
        for command in names
            .iter()
            .filter_map(|name| grammar.find_subcommand(name))
        {
            let about = command
                .get_about()
                .map(ToString::to_string)
                .unwrap_or_default();
            list += &format!("  {:<13}{about}\n", command.get_name());
        }
        list.push('\n');
    }
    let usage = "repld [OPTIONS] [COMMAND]    With no command, it opens a console.";
    grammar
        .override_usage(usage)
        .help_template(format!(
            "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{list}{{all-args}}{{after-help}}"
        ))
        .mut_subcommands(|command| command.hide(true))
}
