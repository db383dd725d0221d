//! Codex skips a hook until its hash is in `config.toml`, under a key that says where the hook stands in its file.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use sayso_core::digest::sha256;
use serde_json::json;
use toml_edit::{DocumentMut, Item, Table, TableLike, value};

use super::{
    BYTE_ORDER_MARK, Change,
    hooks_file::{Handler, Handlers},
};

/// Trusts Sayso's hooks and no others. The user's own keep the trust that they had, even if they have moved up.
pub fn edit(hooks_file: &Path, handlers: &Handlers, config: &mut Change) -> Result<()> {
    let text = config.before.as_deref().unwrap_or_default();
    // The error's own text quotes the line, which may hold a key.
    let mut document: DocumentMut =
        text.parse().map_err(|error: toml_edit::TomlError| anyhow!("it is not valid TOML: {}", error.message()))?;
    let is_off = document.get("features").and_then(|features| features.get("hooks")?.as_bool()) == Some(false);
    ensure!(
        !is_off || own(&handlers.after).next().is_none(),
        "its `features.hooks` turns every hook off; remove that first"
    );

    let key = |handler: &Handler| {
        format!("{}:{}:{}:{}", hooks_file.display(), event_key(handler), handler.place.0, handler.place.1)
    };
    let hooks = table(document.as_table_mut(), "hooks")?;
    let state = table(hooks, "state")?;
    let is_trusted = |state: &dyn TableLike, handler: &Handler| {
        state.get(&key(handler)).is_some_and(|entry| {
            entry.get("trusted_hash").and_then(Item::as_str) == Some(&hash(handler))
                && entry.get("enabled").and_then(Item::as_bool) != Some(false)
        })
    };
    for old in own(&handlers.before) {
        if !own(&handlers.after).any(|new| key(new) == key(old)) && state.remove(&key(old)).is_some() {
            config.summary.push(format!("- trust in {}", key(old)));
        }
    }
    let others = |all| <[Handler]>::iter(all).filter(|handler| !handler.is_own);
    for (old, new) in others(&handlers.before).zip(others(&handlers.after)).filter(|(old, new)| old.place != new.place)
    {
        if let Some(entry) = state.remove(&key(old)) {
            state.insert(&key(new), entry);
            config.summary.push(format!("  your trust in {} moves with it, to {}", key(old), key(new)));
        }
    }
    for new in own(&handlers.after) {
        if !is_trusted(state, new) {
            state.insert(&key(new), Item::Table(Table::from_iter([("trusted_hash", value(hash(new)))])));
            config.summary.push(format!("+ trust in {}", key(new)));
        }
    }
    if !config.summary.is_empty() {
        config.after = Some(saved_like(text, document.to_string()));
    }
    Ok(())
}

/// The library drops a byte-order mark and carriage returns.
fn saved_like(old: &str, new: String) -> String {
    let mark = if old.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK } else { "" };
    let has_crlf = old.contains('\n') && old.matches('\n').count() == old.matches("\r\n").count();
    let text = if has_crlf { new.replace("\r\n", "\n").replace('\n', "\r\n") } else { new };
    format!("{mark}{text}")
}

fn own(handlers: &[Handler]) -> impl Iterator<Item = &Handler> {
    handlers.iter().filter(|handler| handler.is_own)
}

/// A new table gets no heading of its own.
fn table<'a>(parent: &'a mut dyn TableLike, name: &str) -> Result<&'a mut dyn TableLike> {
    if !parent.contains_key(name) {
        let mut new = Table::new();
        new.set_implicit(true);
        parent.insert(name, Item::Table(new));
    }
    parent.get_mut(name).and_then(Item::as_table_like_mut).with_context(|| format!("its `{name}` is not a table"))
}

fn event_key(handler: &Handler) -> &'static str {
    if handler.event == "PreToolUse" { "pre_tool_use" } else { "post_tool_use" }
}

/// Codex hashes compact JSON with sorted keys, with the handler's defaults filled in.
fn hash(handler: &Handler) -> String {
    let mut filled = handler.value.clone();
    filled["async"] = false.into();
    let mut identity = json!({"event_name": event_key(handler), "hooks": [filled]});
    if !handler.matcher.is_null() {
        identity["matcher"] = handler.matcher.clone();
    }
    identity.sort_all_objects();
    format!("sha256:{}", sha256(identity.to_string()))
}
