//! `repld help` and `repld completions`.

use anyhow::Result;
use clap::CommandFactory;
use repld_engine::api::Reply;

use super::arguments::{Arguments, usage_error};
use crate::manual;

/// A page of the manual, a command's help, or without a topic the list of both.
pub fn page(topic: Option<&str>) -> Reply {
    let mut grammar = Arguments::command();
    grammar.build();
    let Some(topic) = topic else {
        let commands = grammar.after_help(None::<&str>).render_help();
        return Reply::text(format!(
            "{commands}\nTopics, for `repld help TOPIC`:\n{}",
            manual::index()
        ));
    };
    match (manual::page(topic), grammar.find_subcommand_mut(topic)) {
        (Some(page), _) => Reply::text(page),
        (None, Some(command)) => Reply::text(command.render_long_help().to_string()),
        (None, None) => usage_error(&format!(
            "there is no topic {topic:?}. Topics:\n{}",
            manual::index()
        )),
    }
}

pub fn completions(shell: clap_complete::Shell) -> Result<Reply> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "repld", &mut script);
    Ok(Reply::text(String::from_utf8(script)?))
}
