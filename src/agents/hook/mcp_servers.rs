//! How an agent starts its MCP servers, by its own configuration.

use std::path::Path;

use jsonc_parser::{ParseOptions, cst::CstRootNode};
use sayso_core::text::read_text;
use serde_json::Value;
use toml_edit::{DocumentMut, Item};

use super::proxy::ServerCommand;

const FILE_LIMIT: u64 = 64 << 20;

/// Whether the agent is sure to use a file. It may skip a repository's, and take the name to mean another server.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Loaded {
    Surely,
    Perhaps,
}

struct Definition {
    name: String,
    command: ServerCommand,
    loaded: Loaded,
}

#[derive(Default)]
pub struct Servers {
    /// A name may be defined in several files.
    definitions: Vec<Definition>,
    /// A file could not be read, and may define any name.
    is_incomplete: bool,
}

impl Servers {
    /// Adds the file's `mcpServers`, and returns all of it.
    pub fn read_json(&mut self, path: &Path, loaded: Loaded) -> Value {
        let file: Value = self.read(path, |text| serde_json::from_str(text).ok()).unwrap_or_default();
        self.add(&file["mcpServers"], loaded);
        file
    }

    pub fn read_json_with_comments(&mut self, path: &Path, loaded: Loaded) {
        let file = self.read(path, |text| CstRootNode::parse(text, &ParseOptions::default()).ok()?.to_serde_value());
        self.add(&file.unwrap_or_default()["mcpServers"], loaded);
    }

    pub fn add(&mut self, servers: &Value, loaded: Loaded) {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        for (name, server) in servers.as_object().into_iter().flatten() {
            let env = server["env"].as_object().into_iter().flatten();
            let command = ServerCommand {
                program: if server["url"].is_null() { text(&server["command"]) } else { String::new() },
                args: server["args"].as_array().into_iter().flatten().map(text).collect(),
                env: env.map(|(name, value)| (name.clone(), text(value))).collect(),
            };
            self.definitions.push(Definition { name: name.clone(), command, loaded });
        }
    }

    pub fn read_toml(&mut self, path: &Path, loaded: Loaded) {
        let Some(file) = self.read(path, |text| text.parse::<DocumentMut>().ok()) else { return };
        let Some(servers) = file.get("mcp_servers").and_then(Item::as_table_like) else { return };
        let text = |value: Option<&str>| value.unwrap_or_default().to_owned();
        for (name, server) in servers.iter() {
            let args = server.get("args").and_then(Item::as_array).into_iter().flatten();
            let env = server.get("env").and_then(Item::as_table_like).into_iter().flat_map(|table| table.iter());
            let command = ServerCommand {
                program: text(server.get("command").and_then(Item::as_str)),
                args: args.map(|word| text(word.as_str())).collect(),
                env: env.map(|(name, value)| (name.to_owned(), text(value.as_str()))).collect(),
            };
            self.definitions.push(Definition { name: name.to_owned(), command, loaded });
        }
    }

    fn read<T>(&mut self, path: &Path, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        if !path.is_file() {
            return None;
        }
        let parsed = read_text(path, FILE_LIMIT).ok().and_then(|text| parse(&text));
        self.is_incomplete |= parsed.is_none();
        parsed
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.definitions.iter().map(|definition| definition.name.as_str())
    }

    /// Every command that `mcp__SERVER__TOOL` could reach, or none if it could also reach one that is not known.
    pub fn commands_for(&self, tool: &str) -> Vec<ServerCommand> {
        // Agents differ in which characters of a server's name they replace.
        let plain = |name: &str| name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        let tool = plain(tool);
        let meant =
            self.definitions.iter().filter(|server| tool.starts_with(&format!("mcp__{}__", plain(&server.name))));
        if self.is_incomplete || meant.clone().all(|server| server.loaded == Loaded::Perhaps) {
            return Vec::new();
        }
        meant.map(|server| server.command.clone()).collect()
    }
}
