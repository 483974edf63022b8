//! `repld help`.

use repld_engine::api::Reply;

use super::arguments::{Arguments, usage_error};
use crate::manual;

/// A page of the manual, a command's help, or without a topic the list of both.
pub fn page(topic: Option<&str>) -> Reply {
    let mut grammar = Arguments::grammar_for(None);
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
