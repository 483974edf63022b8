//! `repld browser TOOL`: the grammar comes from the tools' schemas.

use anyhow::{Context, Result};
use clap::{Arg, ArgAction, Command};
use repld_engine::api::Request;
use serde_json::Value;

use crate::mcp::browser_tools::{self, BrowserTool, PREFIX};

/// What a tool requires goes in order, and the rest as flags.
fn grammar(tool: &BrowserTool) -> Command {
    let required = tool.schema.get("required").and_then(Value::as_array);
    let argument = |(name, property): (&String, &Value)| {
        let argument = Arg::new(name.clone()).help(
            property["description"]
                .as_str()
                .unwrap_or_default()
                .to_owned(),
        );
        match (
            required.is_some_and(|required| required.contains(&name.as_str().into())),
            property["type"] == "boolean",
        ) {
            (true, _) => argument.required(true).allow_hyphen_values(true),
            (false, true) => argument
                .long(name.replace('_', "-"))
                .action(ArgAction::SetTrue),
            (false, false) if ["target", "pattern"].contains(&name.as_str()) => argument,
            (false, false) => argument.long(name.replace('_', "-")),
        }
    };
    Command::new(tool.name.clone())
        .about(tool.description.clone())
        .args(
            tool.schema["properties"]
                .as_object()
                .into_iter()
                .flatten()
                .map(argument),
        )
}

/// Also says whether `--json` was given.
pub fn request(mut words: Vec<String>) -> Result<(Request, bool)> {
    words
        .first_mut()
        .into_iter()
        .for_each(|name| *name = name.trim_start_matches(PREFIX).into());
    let tools = browser_tools::all();
    let json = Arg::new("json")
        .long("json")
        .global(true)
        .action(ArgAction::SetTrue)
        .help("Print the result as JSON");
    let command = Command::new("repld browser")
        .bin_name("repld browser")
        .no_binary_name(true)
        .arg_required_else_help(true)
        .subcommand_required(true)
        .arg(json);
    let matches = command
        .subcommands(tools.iter().map(grammar))
        .get_matches_from(words);
    let (tool, given) = matches
        .subcommand()
        .and_then(|(name, given)| Some((tools.iter().find(|tool| tool.name == name)?, given)))
        .context("name a tool")?;
    let mut arguments = serde_json::Map::new();
    for (name, property) in tool.schema["properties"].as_object().into_iter().flatten() {
        let Some(text) = given
            .get_raw(name)
            .and_then(|mut values| values.next()?.to_str())
        else {
            continue;
        };
        let value = match property["type"].as_str() {
            Some("boolean" | "integer" | "object") => serde_json::from_str(text)
                .with_context(|| format!("{name} must be a JSON {}", property["type"]))?,
            _ => text.into(),
        };
        arguments.insert(name.clone(), value);
    }
    Ok((
        browser_tools::request(&tool.name, &arguments.into())?,
        given.get_flag("json"),
    ))
}
