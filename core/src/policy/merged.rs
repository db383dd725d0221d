//! A policy and all that it includes, written as one file that means the same.

use std::path::Path;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Mistake, PolicyError, Sources, groups, include, yaml};

/// The keys that hold a path. `*` is each item of a list.
const PATHS: [&[&str]; 5] = [
    &["manifests", "*"],
    &["manifests", "*", "file"],
    &["identity", "issuers", "*", "jwks_file"],
    &["identity", "issuers", "*", "hmac_secret_file"],
    &["console", "sign_in", "client_secret_file"],
];
const CONTENT_KEYS: [&str; 6] = ["shell", "argv", "sql", "reads", "writes", "urls"];

/// YAML whose keys keep their order.
#[derive(Clone, Deserialize, Serialize)]
#[serde(untagged)]
enum Node {
    Map(IndexMap<String, Node>),
    List(Vec<Node>),
    Scalar(Value),
}

/// Paths in it are relative to the policy's own file. It has no comments, and its groups are written out.
pub fn merged(path: &Path) -> Result<String, PolicyError> {
    let mut sources = Sources::default();
    let parts = include::parts(path, &mut sources)?;
    let mut whole = IndexMap::new();
    for part in &parts {
        let mut file: Node = yaml::parse(&part.text, "").map_err(|mistake| part.mistake(mistake))?;
        PATHS.iter().for_each(|keys| file.rebase(keys, &part.name.with_file_name("")));
        if let Node::Map(sections) = file {
            add(&mut whole, "", sections);
        }
    }
    whole.shift_remove("include");
    if let Some(written) = whole.get_mut("groups") {
        let names = |members: Vec<_>| Node::List(members.into_iter().map(Node::Scalar).collect());
        let groups = groups::load(&parts, &mut sources)?.into_iter();
        let groups = groups
            .map(|(name, members)| (name.to_string(), names(members.iter().map(|one| one.as_str().into()).collect())));
        *written = Node::Map(groups.collect());
    }
    serde_saphyr::to_string(&whole).map_err(|error| Mistake::whole(error).in_file(path))
}

/// `section` is the key under which both maps stand.
fn add(earlier: &mut IndexMap<String, Node>, section: &str, later: IndexMap<String, Node>) {
    for (key, value) in later {
        match (earlier.get_mut(&key), value) {
            (Some(Node::List(old)), Node::List(new)) => old.extend(new),
            (Some(Node::Map(old)), Node::Map(new)) if section.is_empty() && key != "console" => add(old, &key, new),
            (Some(Node::Map(old)), Node::Map(mut new)) if section == "tools" => {
                if !CONTENT_KEYS.iter().any(|key| new.contains_key(*key)) {
                    new.extend(old.drain(..).filter(|(key, _)| CONTENT_KEYS.contains(&key.as_str())));
                }
                *old = new;
            }
            (_, value) => drop(earlier.insert(key, value)),
        }
    }
}

impl Node {
    fn rebase(&mut self, keys: &[&str], folder: &Path) {
        match (self, keys) {
            (Self::Scalar(Value::String(path)), []) => *path = folder.join(&*path).display().to_string(),
            (Self::List(items), ["*", rest @ ..]) => items.iter_mut().for_each(|item| item.rebase(rest, folder)),
            (Self::Map(map), [key, rest @ ..]) => {
                map.get_mut(*key).into_iter().for_each(|one| one.rebase(rest, folder))
            }
            _ => {}
        }
    }
}
