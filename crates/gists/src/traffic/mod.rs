//! Writes a typed client from captured requests. It holds the programmer's words, and none of the
//! user's data. What every client needs is in the Python module `repld.sites`.

mod endpoints;
mod fields;
mod graphql;
mod headers;
mod method;
mod paths;
mod python;
mod sample;
mod shape;
mod words;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use endpoints::Endpoint;
use method::{Class, Method};
use paths::Evidence;
use python::{bracket, dict, inert, literal};
use sample::Exchange;
pub use sample::Sample;
use serde_json::Value;

/// Each tool costs every conversation tokens.
const MAX_TOOLS: usize = 10;
/// In the docstring of each method that it applies to.
pub const NO_FILES: &str = "The site may upload files here, but this sends text fields only.";
/// The attributes of `SiteClient`, which no method may take the name of.
const INHERITED: [&str; 4] = ["tab", "origin", "common_headers", "copied_headers"];

/// The text of the gist, and how many endpoints it has.
///
/// `site` is the origin of the tab. `samples` are the latest first. `context` is other traffic of
/// the site, which gets no methods, but may show what is a name.
pub fn client(name: &str, site: &str, samples: &[Sample], context: &[Sample]) -> (String, usize) {
    let [chosen, context] = [samples, context].map(|samples| {
        let all = samples.iter().filter_map(Exchange::of);
        Vec::from_iter(all.filter(|exchange| !exchange.is_static_file()))
    });
    let evidence = Evidence::gather(chosen.iter().chain(&context));
    // A site that is written to with forms is read by its pages.
    let works_by_pages = chosen.iter().any(Exchange::is_form_of_a_page);
    let is_wanted = |exchange: &&Exchange<'_>| {
        let is_read = works_by_pages && exchange.sample.status == 200;
        !exchange.is_login_page() && (is_read || !exchange.is_page())
    };
    let chosen: Vec<_> = chosen.iter().filter(is_wanted).collect();
    let endpoints = endpoints::group(&chosen, &evidence);

    let class = Class {
        origin: site,
        headers: &common_headers(&endpoints),
        copied: &copied_headers(&chosen),
        values: evidence.values(),
    };
    let mut taken = INHERITED.map(String::from).into();
    let methods: Vec<_> = endpoints
        .iter()
        .map(|endpoint| Method::new(&class, endpoint, &mut taken))
        .collect();
    let mut body = class_head(&class);
    body.extend(methods.iter().map(Method::definition));
    body += &connect(site);
    body += &tools(name, &endpoints, &methods);
    let constants: String = methods.iter().map(Method::constant).collect();
    if !constants.is_empty() {
        body += &format!("\n{constants}");
    }
    (file_head(name, site, &body) + &body, endpoints.len())
}

/// The written headers that every endpoint has.
fn common_headers(endpoints: &[Endpoint]) -> BTreeMap<String, String> {
    let mut all = endpoints
        .iter()
        .map(|endpoint| &endpoint.seen.headers.written);
    let mut common = all.next().cloned().unwrap_or_default();
    for written in all {
        common.retain(|name, value| written.get(name) == Some(value));
    }
    common.remove("content-type");
    common
}

/// Those that hold for every endpoint: credentials, and what all requests had, with one value.
fn copied_headers(exchanges: &[&Exchange<'_>]) -> BTreeSet<String> {
    let mut copied = BTreeSet::new();
    for exchange in exchanges {
        copied.extend(
            exchange
                .headers
                .keys()
                .filter(|name| headers::is_shared(name))
                .cloned(),
        );
    }
    if let [first, others @ ..] = exchanges
        && !others.is_empty()
    {
        let mut own = headers::Own::default();
        own.note(&first.headers);
        let is_in_all = |name: &String| {
            others
                .iter()
                .all(|other| other.headers.get(name) == first.headers.get(name))
        };
        copied.extend(own.copied.into_iter().filter(is_in_all));
    }
    copied
}

fn file_head(name: &str, site: &str, body: &str) -> String {
    let names = ["CSRF", "NEW_KEY", "OMIT", "SiteClient"];
    let used: Vec<_> = names
        .into_iter()
        .filter(|name| body.contains(name))
        .collect();
    let class_var = if body.contains(": ClassVar") {
        ", ClassVar"
    } else {
        ""
    };
    let tool = if body.contains("@tool") {
        "from repld import tool\n"
    } else {
        ""
    };
    format!(
        "\"\"\"Client for {}, written from its traffic.\"\"\"\n\n\
         from __future__ import annotations\n\n\
         from typing import Any{class_var}\n\n\
         {tool}from repld.sites import {}\n\n\
         __repld_usage__ = \"import {name}; api = await {name}.connect()\"\n\n\n",
        inert(site),
        used.join(", ")
    )
}

fn class_head(class: &Class<'_>) -> String {
    let mut text = format!(
        "class Client(SiteClient):\n    origin = {}\n",
        literal(class.origin)
    );
    if !class.headers.is_empty() {
        text += &format!(
            "    {}\n",
            bracket(4, "common_headers: ClassVar = {", &dict(class.headers), "}")
        );
    }
    if !class.copied.is_empty() {
        let names: Vec<_> = class.copied.iter().map(|name| literal(name)).collect();
        text += "    # Taken at each call from the latest captured request that has them.\n";
        text += &format!(
            "    {}\n",
            bracket(4, "copied_headers: ClassVar = [", &names, "]")
        );
    }
    text
}

fn connect(site: &str) -> String {
    format!(
        "\n\nasync def connect() -> Client:\n    \
         \"\"\"Finds the tab in which the person is logged in.\"\"\"\n    \
         return await Client._in_tab({})\n",
        literal(&format!("{site}/*"))
    )
}

/// Those that give lists of records come first, then those that the site used most.
fn tools(gist: &str, endpoints: &[Endpoint], methods: &[Method<'_>]) -> String {
    let mut ranked: Vec<_> = endpoints
        .iter()
        .zip(methods)
        .filter(|(endpoint, _)| endpoint.carries_data())
        .collect();
    ranked.sort_by_key(|(endpoint, _)| {
        Reverse((
            endpoint.seen.response.as_ref().is_some_and(has_records),
            endpoint.seen.samples,
        ))
    });
    ranked
        .iter()
        .filter_map(|(_, method)| method.tool(gist))
        .take(MAX_TOOLS)
        .collect()
}

fn has_records(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(Value::is_object),
        Value::Object(fields) => fields.values().any(has_records),
        _ => false,
    }
}
