//! usage: public-items CRATE.json[:ITEM,...]...
//!
//! Prints the public items of crates with their signatures, from rustdoc's JSON. That does not look
//! into what a crate re-exports from another, so such items are named after the other's file.

#![forbid(unsafe_code)]

use std::collections::HashSet;
use std::{env, fs};

use anyhow::{Context, Result};
use public_api::tokens::Token;
use public_api::{Builder, PublicItem};
use serde_json::Value;

/// Programs rely on these without naming them. Other traits that the compiler adds come and go with it.
const AUTOMATIC: [&str; 2] = ["Send", "Sync"];

/// The item without the modules of the types that it mentions, which are free to move.
fn signature(item: &PublicItem) -> String {
    let (mut text, mut tokens) = (String::new(), item.tokens().peekable());
    let mut is_own_path = !item.to_string().starts_with("impl");
    while let Some(token) = tokens.next() {
        is_own_path &= !matches!(token, Token::Type(_) | Token::Function(_)) && token.text() != ":";
        let is_module = matches!(token, Token::Identifier(_)) && !is_own_path;
        if !is_module || tokens.next_if(|next| next.text() == "::").is_none() {
            text += token.text();
        }
    }
    text
}

/// What public-api leaves out, although programs rely on it.
fn details(inner: &Value, outer: &Value) -> String {
    if let Some(rules) = inner["macro"].as_str() {
        return rules
            .split_whitespace()
            .flat_map(|word| [" ", word])
            .collect();
    } else if outer["trait"].is_object() && inner["function"]["has_body"] == true {
        return " { ... }".into();
    }
    let kinds = inner
        .as_object()
        .into_iter()
        .flat_map(|kinds| kinds.values());
    let parameters = kinds.filter_map(|kind| kind["generics"]["params"].as_array());
    let default = |it: &Value| {
        let path = it["kind"]["type"]["default"]["resolved_path"]["path"].as_str()?;
        Some(format!(", by default {path}"))
    };
    parameters.flatten().filter_map(default).collect()
}

fn print(file: &str, only: Option<&str>) -> Result<()> {
    let json: Value = serde_json::from_slice(&fs::read(file)?)?;
    let builder = Builder::from_rustdoc_json(file).omit_blanket_impls(true);
    let api = builder.build().with_context(|| {
        let version = &json["format_version"];
        format!(
            "xtask/Cargo.toml must name a public-api that reads version {version} of the format"
        )
    })?;
    let entry = |id: u32| &json["index"][id.to_string()];
    // An item comes after the one that it belongs to.
    let mut printed = HashSet::new();
    for item in api.items() {
        let (id, parent) = (item.id().0, item.parent_id().map(|parent| parent.0));
        let (name, inner) = (&entry(id)["name"], &entry(id)["inner"]);
        let outer = parent.map_or(&Value::Null, |parent| &entry(parent)["inner"]);
        let is_wanted = match only {
            Some(names) if outer["module"].is_object() => names.split(',').any(|it| name == it),
            _ => parent.map_or(only.is_none(), |parent| printed.contains(&parent)),
        };
        let of_trait = &inner["impl"]["trait"]["path"];
        let is_noise = inner["impl"]["is_synthetic"] == true && AUTOMATIC.iter().all(|it| of_trait != it)
            || of_trait == "StructuralPartialEq"
            // The trait lays down its signature.
            || outer["impl"]["trait"].is_object() && inner["function"].is_object();
        if is_wanted && !is_noise {
            printed.insert(id);
            println!("{}{}", signature(item), details(inner, outer));
        }
    }
    Ok(())
}

fn main() -> Result<()> {
    env::args().skip(1).try_for_each(|argument| {
        let (file, only) = argument.rsplit_once(".json:").unzip();
        let file = file.map_or(argument.clone(), |stem| format!("{stem}.json"));
        print(&file, only).context(file)
    })
}
