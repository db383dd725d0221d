//! A policy and all that it includes, written as one file that means the same.

use std::{fmt, path::Path};

use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::Value;
use serde_saphyr::Spanned;

use super::{Mistake, PolicyError, Sources, groups, include, yaml};

/// The keys that hold a path. `*` is each item of a list.
const PATHS: [&[&str]; 5] = [
    &["manifests", "*"],
    &["manifests", "*", "file"],
    &["identity", "issuers", "*", "jwks_file"],
    &["identity", "issuers", "*", "hmac_secret_file"],
    &["console", "sign_in", "client_secret_file"],
];
const NUMBER_KEYS: [&str; 5] = ["version", "calls", "max", "others", "max_pending"];
const CONTENT_KEYS: [&str; 6] = ["shell", "argv", "sql", "reads", "writes", "urls"];

/// YAML whose keys keep their order.
#[derive(Serialize)]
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
        let written: Spanned<Written> = yaml::parse(&part.text, "").map_err(|mistake| part.mistake(mistake))?;
        let mut file = Node::of(written, "", &part.text);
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
                let names_any = |node: &Node| !matches!(node, Node::List(items) if items.is_empty());
                if !CONTENT_KEYS.iter().any(|key| new.get(*key).is_some_and(names_any)) {
                    new.extend(old.drain(..).filter(|(key, _)| CONTENT_KEYS.contains(&key.as_str())));
                }
                *old = new;
            }
            (_, value) => drop(earlier.insert(key, value)),
        }
    }
}

impl Node {
    /// A name may look like a number, as `007` does, so a number is kept as text unless it would be written the same.
    fn of(written: Spanned<Written>, key: &str, source: &str) -> Self {
        match written.value {
            Written::Map(entries) => {
                Self::Map(entries.into_iter().map(|(key, one)| (key.clone(), Self::of(one, &key, source))).collect())
            }
            Written::List(items) => Self::List(items.into_iter().map(|one| Self::of(one, "", source)).collect()),
            Written::Scalar(value) => Self::Scalar(value),
            Written::Number(number) if NUMBER_KEYS.contains(&key) => Self::Scalar(number),
            Written::Number(_) => {
                let span = written.defined.span();
                let bytes = span
                    .byte_offset()
                    .zip(span.byte_len())
                    .map(|(start, length)| start as usize..(start + length) as usize);
                let text = bytes.and_then(|bytes| source.get(bytes)).unwrap_or_default();
                let is_the_same = |number: &Value| serde_json::to_string(number).is_ok_and(|again| again == text);
                let number = text.parse().ok().filter(is_the_same);
                Self::Scalar(number.unwrap_or_else(|| text.into()))
            }
        }
    }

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

/// YAML with the place of each value.
enum Written {
    Map(Vec<(String, Spanned<Written>)>),
    List(Vec<Spanned<Written>>),
    Number(Value),
    Scalar(Value),
}

impl<'de> Deserialize<'de> for Written {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyYaml)
    }
}

struct AnyYaml;

macro_rules! numbers {
    ($($method:ident $kind:ty),*) => {$(
        fn $method<E>(self, number: $kind) -> Result<Written, E> {
            Ok(Written::Number(serde_json::to_value(number).unwrap_or_default()))
        }
    )*};
}

impl<'de> de::Visitor<'de> for AnyYaml {
    type Value = Written;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    numbers!(visit_i64 i64, visit_u64 u64, visit_i128 i128, visit_u128 u128, visit_f64 f64);

    fn visit_bool<E>(self, value: bool) -> Result<Written, E> {
        Ok(Written::Scalar(value.into()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Written, E> {
        Ok(Written::Scalar(text.into()))
    }

    fn visit_unit<E>(self) -> Result<Written, E> {
        Ok(Written::Scalar(Value::Null))
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut items: A) -> Result<Written, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Written::List)
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut entries: A) -> Result<Written, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose()).collect::<Result<_, _>>().map(Written::Map)
    }
}
