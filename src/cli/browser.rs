//! `repld browser TOOL`: the grammar comes from the tools' schemas.

use anyhow::{Context, Result};
use clap::{Arg, ArgAction, ArgMatches, Command};
use repld_engine::api::Request;
use rmcp::model::JsonObject;
use serde_json::Value;

use crate::operations::{self, BROWSER_PREFIX, OPERATIONS, Operation};

/// Also says whether `--json` was given.
pub fn request(mut words: Vec<String>) -> Result<(Request, bool)> {
    if let Some(name) = words.first_mut() {
        *name = name.trim_start_matches(BROWSER_PREFIX).into();
    }
    let json = Arg::new("json")
        .long("json")
        .global(true)
        .action(ArgAction::SetTrue)
        .help("Print the result as JSON");
    let tools = OPERATIONS.iter().filter(|tool| tool.needs_browser());
    let matches = Command::new("repld browser")
        .bin_name("repld browser")
        .no_binary_name(true)
        .arg_required_else_help(true)
        .subcommand_required(true)
        .arg(json)
        .subcommands(tools.map(grammar))
        .get_matches_from(words);
    let (name, given) = matches.subcommand().context("name a tool")?;
    let tool = operations::find(&format!("{BROWSER_PREFIX}{name}")).context("name a tool")?;
    let request = tool
        .request(arguments(tool, given)?)
        .map_err(anyhow::Error::msg)?;
    Ok((request, given.get_flag("json")))
}

fn properties(schema: &JsonObject) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

/// What a tool requires goes in order, and the rest as flags.
fn grammar(tool: &Operation) -> Command {
    let schema = tool.schema();
    let required = schema.get("required").and_then(Value::as_array);
    let mut command =
        Command::new(tool.name.trim_start_matches(BROWSER_PREFIX)).about(tool.description);
    for (name, property) in properties(&schema) {
        let help = property["description"].as_str().unwrap_or_default();
        let argument = Arg::new(name.clone()).help(help.to_owned());
        let flag = name.replace('_', "-");
        command = command.arg(
            if required.is_some_and(|names| names.iter().any(|other| other == name)) {
                argument.required(true).allow_hyphen_values(true)
            } else if property["type"] == "boolean" {
                argument.long(flag).action(ArgAction::SetTrue)
            } else if property["type"] == "array" {
                argument.long(flag).num_args(1..).action(ArgAction::Append)
            } else if ["target", "pattern"].contains(&name.as_str()) {
                argument
            } else {
                argument.long(flag).allow_negative_numbers(true)
            },
        );
    }
    command
}

fn arguments(tool: &Operation, given: &ArgMatches) -> Result<JsonObject> {
    let mut arguments = JsonObject::new();
    for (name, property) in properties(&tool.schema()) {
        let Some(text) = given
            .get_raw(name)
            .and_then(|mut values| values.next()?.to_str())
        else {
            continue;
        };
        let kind = &property["type"];
        let value = match kind.as_str() {
            Some("boolean" | "integer" | "number" | "object") => serde_json::from_str(text)
                .with_context(|| format!("{name} must be a JSON {kind}"))?,
            Some("array") => given
                .get_many::<String>(name)
                .into_iter()
                .flatten()
                .cloned()
                .collect(),
            _ => text.into(),
        };
        arguments.insert(name.clone(), value);
    }
    Ok(arguments)
}
