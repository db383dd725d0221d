//! Manifests: tools exported from decorators, or an MCP server's tool list.

use std::collections::BTreeMap;

use serde::{Deserialize, de::IgnoredAny};

use super::{
    catalog::Tool,
    error::{Mistake, key_of},
};
use crate::{
    call::{Level, Role},
    parsed::likely_fix,
};

/// `{"tools": [...]}`, alone or as the `result` of a JSON-RPC response.
#[derive(Deserialize)]
#[serde(expecting = "an object with a list of tools")]
struct Document {
    tools: Option<Vec<Listed>>,
    result: Option<Box<Document>>,
}

#[derive(Deserialize)]
#[serde(try_from = "Entry")]
struct Listed(String, Tool);

#[derive(Deserialize)]
#[serde(expecting = "a tool")]
struct Entry {
    name: String,
    level: Option<Level>,
    reason: Option<String>,
    role: Option<Role>,
    annotations: Option<Hints>,
    #[serde(flatten)]
    others: BTreeMap<String, IgnoredAny>,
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
        const OWN_KEYS: [&str; 6] = ["name", "level", "reason", "role", "description", "inputSchema"];
        // MCP may add keys, but not in our own format, where a misspelt `role` would loosen the tool.
        let misspelt =
            |key: &str| ["level", "role"].iter().any(|own| strsim::osa_distance(own, &key.to_lowercase()) < 2);
        let unknown = |key: &&String| !OWN_KEYS.contains(&key.as_str()) && (entry.level.is_some() || misspelt(key));
        if let Some(key) = entry.others.keys().find(unknown) {
            return Err(format!("`{}` has the unknown key `{key}`; {}", entry.name, likely_fix(key, &OWN_KEYS)));
        }
        let hints = entry.annotations.unwrap_or_default();
        let level = entry.level.unwrap_or(match (hints.read_only_hint, hints.destructive_hint) {
            (Some(true), _) => Level::Read,
            (_, Some(false)) => Level::Confirm,
            _ => Level::Destructive,
        });
        let tool = Tool::new(&entry.name, level, entry.reason.unwrap_or_default(), entry.role, None)?;
        Ok(Self(entry.name, tool))
    }
}

/// The manifest's tools, by name.
pub fn parse(text: &str) -> Result<impl Iterator<Item = (String, Tool)> + use<>, Mistake> {
    let tools = if text.trim_start().starts_with('[') {
        from_json(text)?
    } else {
        let document: Document = from_json(text)?;
        let tools = document.tools.or_else(|| document.result?.tools);
        tools.ok_or_else(|| Mistake::whole(r#"no tools here; expected {"tools": [...]} or an MCP tool list"#))?
    };
    Ok(tools.into_iter().map(|Listed(name, tool)| (name, tool)))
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
