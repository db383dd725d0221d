//! Manifests: tools exported from decorators, or an MCP server's tool list.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Map, Value, value::RawValue};

use super::{
    catalog::Tool,
    error::{Mistake, PolicyError, key_of},
    yaml,
};
use crate::{
    call::{Level, Role},
    content::ContentArguments,
    text::{likely_fix, read_text},
};

pub const FILE_LIMIT: u64 = 32 << 20;

/// `{"tools": [...]}`, alone or as the `result` of a JSON-RPC response.
#[derive(Deserialize)]
#[serde(expecting = "an object with a list of tools")]
struct Document {
    tools: Option<Vec<Listed>>,
    result: Option<Box<Document>>,
}

#[derive(Deserialize)]
#[serde(try_from = "Entry")]
pub struct Listed {
    pub name: String,
    pub tool: Tool,
    /// The names of its arguments, where its schema lists them all.
    pub arguments: Option<Vec<String>>,
    /// The line of its name.
    pub line: u64,
}

#[derive(Deserialize)]
#[serde(expecting = "a tool")]
struct Entry {
    name: String,
    level: Option<Level>,
    reason: Option<String>,
    role: Option<Role>,
    annotations: Option<Hints>,
    #[serde(rename = "inputSchema")]
    input_schema: Option<Value>,
    #[serde(flatten)]
    others: Map<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Hints {
    read_only_hint: Option<bool>,
    destructive_hint: Option<bool>,
}

impl TryFrom<Entry> for Listed {
    type Error = String;

    fn try_from(entry: Entry) -> Result<Self, String> {
        const OWN_KEYS: [&str; 12] = [
            "name",
            "level",
            "reason",
            "role",
            "shell",
            "argv",
            "sql",
            "reads",
            "writes",
            "urls",
            "description",
            "inputSchema",
        ];
        // MCP may add keys, but not in our own format, where a misspelt `role` would loosen the tool.
        let misspelt =
            |key: &str| ["level", "role"].iter().any(|own| strsim::osa_distance(own, &key.to_lowercase()) < 2);
        let unknown = |key: &&String| !OWN_KEYS.contains(&key.as_str()) && (entry.level.is_some() || misspelt(key));
        if let Some(key) = entry.others.keys().find(unknown) {
            return Err(format!("`{}` has the unknown key `{key}`; {}", entry.name, likely_fix(key, &OWN_KEYS)));
        }
        let hints = entry.annotations.unwrap_or_default();
        let level = entry.level.unwrap_or(Level::from_hints(hints.read_only_hint, hints.destructive_hint));
        // In an MCP server's list, keys of these names are that server's own.
        let content = match entry.level {
            Some(_) => serde_path_to_error::deserialize(Value::Object(entry.others))
                .map_err(|error| format!("`{}`: {error}", entry.name))?,
            None => ContentArguments::default(),
        };
        let tool = Tool::new(&entry.name, level, entry.reason.unwrap_or_default(), entry.role, None, content)?;
        Ok(Self { name: entry.name, tool, arguments: entry.input_schema.as_ref().and_then(arguments), line: 0 })
    }
}

fn arguments(schema: &Value) -> Option<Vec<String>> {
    let may_have_others =
        ["allOf", "anyOf", "oneOf", "patternProperties", "$ref"].iter().any(|key| schema.get(key).is_some())
            || schema.get("additionalProperties").is_some_and(|others| *others != false);
    Some(schema["properties"].as_object().filter(|_| !may_have_others)?.keys().cloned().collect())
}

/// Where in `text` each tool's name stands.
fn places(text: &str) -> Option<Vec<usize>> {
    #[derive(Deserialize)]
    struct Named<'a> {
        #[serde(borrow)]
        name: &'a RawValue,
    }
    #[derive(Deserialize)]
    struct Outline<'a> {
        #[serde(borrow)]
        tools: Option<Vec<Named<'a>>>,
        result: Option<Box<Outline<'a>>>,
    }
    let in_object = || {
        let outline: Outline = serde_json::from_str(text).ok()?;
        outline.tools.or_else(|| outline.result?.tools)
    };
    let tools: Vec<Named> = serde_json::from_str(text).ok().or_else(in_object)?;
    Some(tools.iter().map(|tool| tool.name.get().as_ptr().addr() - text.as_ptr().addr()).collect())
}

pub fn read(path: &Path) -> Result<Vec<Listed>, PolicyError> {
    read_text(path, FILE_LIMIT)
        .map_err(Mistake::whole)
        .and_then(|text| parse(&text))
        .map_err(|mistake| mistake.in_file(path))
}

pub fn parse(text: &str) -> Result<Vec<Listed>, Mistake> {
    let text = yaml::without_empty_documents(text);
    let mut tools: Vec<Listed> = if text.trim_start().starts_with('[') {
        from_json(text)?
    } else {
        let document: Document = from_json(text)?;
        let tools = document.tools.or_else(|| document.result?.tools);
        tools.ok_or_else(|| Mistake::whole(r#"no tools here; expected {"tools": [...]} or an MCP tool list"#))?
    };
    let mut line = 1;
    let mut counted = 0;
    for (tool, place) in tools.iter_mut().zip(places(text).unwrap_or_default()) {
        line += text[counted..place].matches('\n').count() as u64;
        tool.line = line;
        counted = place;
    }
    Ok(tools)
}

fn from_json<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, Mistake> {
    let mistake = |error: &serde_json::Error, key| {
        let place = format!(" at line {} column {}", error.line(), error.column());
        let problem = error.to_string().replace(&place, "");
        let problem = if error.is_data() { problem } else { format!("not valid JSON: {problem}") };
        Mistake { line: error.line() as u64, key, problem }
    };
    let mut json = serde_json::Deserializer::from_str(text);
    let value = serde_path_to_error::deserialize(&mut json).map_err(|e| mistake(e.inner(), key_of(e.path())))?;
    json.end().map_err(|error| mistake(&error, String::new()))?;
    Ok(value)
}
