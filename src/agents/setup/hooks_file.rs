//! Edits the JSON file that lists an agent's hooks. All else in it stays as it was written.

use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow, ensure};
use jsonc_parser::{
    ParseOptions,
    cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode},
};
use serde_json::{Value, json};

use super::{
    BYTE_ORDER_MARK, Change, HookCommand,
    entries::{events, is_own, is_shared},
};
use crate::agents::hook::{Agent, Phase};

/// One command in an event's list.
pub struct Handler {
    pub event: &'static str,
    /// The index of its group, and its own index there.
    pub place: (usize, usize),
    pub matcher: Value,
    pub value: Value,
    pub is_own: bool,
}

/// The handlers of the events that Sayso uses, before the edit and after it.
#[derive(Default)]
pub struct Handlers {
    pub before: Vec<Handler>,
    pub after: Vec<Handler>,
}

pub fn edit(agent: Agent, command: Option<&HookCommand>, file: &mut Change) -> Result<Handlers> {
    let written = file.before.clone().unwrap_or_default();
    let text = written.trim_start_matches(BYTE_ORDER_MARK);
    let root = parse(agent, if text.trim().is_empty() { "{}\n" } else { text })?;
    let settings = root.object_value().context("it does not hold a JSON object")?;
    refuse_repeated_keys(&settings)?;
    let unedited = root.to_string();
    if let Some(command) = command {
        refuse_disabled_hooks(agent, command, &root.to_serde_value().unwrap_or_default())?;
        if agent == Agent::Copilot && settings.get("version").is_none() {
            settings.append("version", to_input(&json!(1)));
        }
    } else if settings.get("hooks").is_none() {
        return Ok(Handlers::default());
    }
    let hooks = settings.object_value_or_create("hooks").context("its `hooks` is not an object")?;
    refuse_repeated_keys(&hooks)?;

    let mut all = Handlers::default();
    for &(event, phase) in events(agent) {
        if command.is_none() && hooks.get(event).is_none() {
            continue;
        }
        let list = hooks.array_value_or_create(event).with_context(|| format!("its `hooks.{event}` is not a list"))?;
        all.before.extend(handlers(agent, event, &list).into_iter().map(|(handler, _)| handler));
        ensure!(
            !all.before.iter().any(|handler| handler.is_own && is_shared(agent, &handler.value)),
            "an entry in its `hooks.{event}` runs another command beside `sayso hook`; give each an entry of its own"
        );
        let summary = edit_event(agent, (event, phase), command, &list);
        all.after.extend(handlers(agent, event, &list).into_iter().map(|(handler, _)| handler));
        if !summary.is_empty() && list.elements().is_empty() {
            hooks.get(event).map(CstNode::from).into_iter().for_each(remove_unless_commented);
        }
        file.summary.extend(summary);
    }
    if root.to_string() == unedited {
        return Ok(all);
    }
    if hooks.properties().is_empty() {
        settings.get("hooks").map(CstNode::from).into_iter().for_each(remove_unless_commented);
    }
    // The other agents do not read past a byte-order mark.
    let mark = if agent == Agent::ClaudeCode && written != text { BYTE_ORDER_MARK } else { "" };
    // Copilot CLI's file is Sayso's own, unless the user has added to it.
    let is_emptied = settings.properties().iter().all(|left| left.decoded_name().is_some_and(|name| name == "version"));
    file.after = (agent != Agent::Copilot || !is_emptied).then(|| format!("{mark}{root}"));
    Ok(all)
}

/// Removing a node would also remove the comments inside it, on its lines and before its comma.
fn remove_unless_commented(node: CstNode) {
    fn holds_comment(node: &CstNode) -> bool {
        node.is_comment() || node.children().iter().any(holds_comment)
    }
    let before = node.previous_siblings().take_while(|sibling| !sibling.is_newline());
    let after = node.next_siblings().take_while(|sibling| !sibling.is_newline());
    let to_comma = node.trailing_comma().into_iter().flat_map(|_| node.next_siblings().take_while(CstNode::is_trivia));
    if !before.chain(after).chain(to_comma).any(|sibling| sibling.is_comment()) && !holds_comment(&node) {
        node.remove();
    }
}

/// Leaves the list with the one wanted handler of Sayso's, or with none. Returns what changed.
fn edit_event(
    agent: Agent,
    (event, phase): (&'static str, Phase),
    command: Option<&HookCommand>,
    list: &CstArray,
) -> Vec<String> {
    let mut summary = Vec::new();
    let mut wanted = command.map(|command| (command.handler(agent, phase), command.entry(agent, phase)));
    for (old, node) in handlers(agent, event, list).into_iter().filter(|(handler, _)| handler.is_own) {
        let covers_all_tools = old.matcher.is_null() || old.matcher == "*" || old.matcher == "";
        let replacement = wanted.take_if(|_| covers_all_tools).map(|(handler, _)| handler);
        if replacement.as_ref() == Some(&old.value) {
            continue;
        }
        summary.push(format!("- {event}: {}", old.value));
        if let Some((new, object)) = replacement.zip(node.as_object()) {
            summary.push(format!("+ {event}: {new}"));
            object.replace_with(to_input(&new));
            continue;
        }
        let siblings = node.parent().and_then(|parent| parent.as_array());
        node.remove();
        if agent != Agent::Copilot
            && let Some(group) =
                siblings.filter(|rest| rest.elements().is_empty()).and_then(|rest| rest.parent()?.parent())
        {
            remove_unless_commented(group.into());
        }
    }
    if let Some((handler, entry)) = wanted {
        summary.push(format!("+ {event}: {handler}"));
        list.append(to_input(&entry));
    }
    summary
}

fn handlers(agent: Agent, event: &'static str, list: &CstArray) -> Vec<(Handler, CstNode)> {
    let mut found = Vec::new();
    for (group_index, entry) in list.elements().into_iter().enumerate() {
        let matcher = entry.to_serde_value().unwrap_or_default()["matcher"].clone();
        let group = entry.as_object().and_then(|group| group.array_value("hooks")).map(|hooks| hooks.elements());
        let nodes = if agent == Agent::Copilot { vec![entry] } else { group.unwrap_or_default() };
        for (index, node) in nodes.into_iter().enumerate() {
            let value = node.to_serde_value().unwrap_or_default();
            let is_own = is_own(agent, &value);
            found.push((Handler { event, place: (group_index, index), matcher: matcher.clone(), value, is_own }, node));
        }
    }
    found
}

/// It is as strict as the agent, since a hook in a file that the agent cannot read guards nothing.
fn parse(agent: Agent, text: &str) -> Result<CstRootNode> {
    let options = ParseOptions {
        allow_comments: agent == Agent::Gemini,
        allow_loose_object_property_names: false,
        allow_trailing_commas: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_non_finite_numbers: false,
        allow_extended_string_escapes: false,
    };
    CstRootNode::parse(text, &options).map_err(|error| anyhow!("it is not valid JSON: {error}"))
}

/// The agent would read the last of two keys, and the edit would go to the first.
fn refuse_repeated_keys(object: &CstObject) -> Result<()> {
    let mut seen = BTreeSet::new();
    for name in object.properties().iter().filter_map(|property| property.decoded_name()) {
        ensure!(seen.insert(name.clone()), "it has the key `{name}` twice");
    }
    Ok(())
}

fn refuse_disabled_hooks(agent: Agent, command: &HookCommand, settings: &Value) -> Result<()> {
    let own = [Phase::Before, Phase::After].map(|phase| command.handler(agent, phase));
    let mut disabled = settings["hooksConfig"]["disabled"].as_array().into_iter().flatten();
    ensure!(
        !disabled.any(|name| own.iter().any(|handler| handler["name"] == *name || handler["command"] == *name)),
        "its `hooksConfig.disabled` lists Sayso's hook; remove that first"
    );
    ensure!(settings["disableAllHooks"] != true, "its `disableAllHooks` turns every hook off; remove that first");
    ensure!(
        settings["hooksConfig"]["enabled"] != false,
        "its `hooksConfig.enabled` turns every hook off; remove that first"
    );
    Ok(())
}

fn to_input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => CstInputValue::Bool(*value),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(to_input).collect()),
        Value::Object(members) => {
            CstInputValue::Object(members.iter().map(|(key, value)| (key.clone(), to_input(value))).collect())
        }
    }
}
