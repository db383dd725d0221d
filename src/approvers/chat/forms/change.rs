//! Changing a value. One form asks for it, and a second shows the old and the new before anything is sent.

use std::collections::BTreeSet;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use sayso_core::call::Json;

use super::entry;
use crate::{
    approvers::{
        arguments,
        change::{Change, Setting},
        chat::{Button, Entries, Input, InputKind, InputOption, PrivateMessage, card::masked},
    },
    client::escape,
    proto::{self, Approval, record_approval_request::Answer},
};

const NAME: &str = "sayso_name";
const VALUE: &str = "sayso_value";
/// With these, the list of names stays within the size of a message.
const MAX_NAMES: usize = 40;
/// The second form's button carries the name and the value, and Slack gives a button 2,000 characters.
const MAX_VALUE_BYTES: usize = 1_300;

fn ensure_changeable(approval: &Approval) -> Result<(), String> {
    if approval.changeable { Ok(()) } else { Err(format!("{} can no longer be changed here.", approval.code)) }
}

/// Adds the dotted name of each value that is not an object with members.
fn add_names(name: &str, value: &Json<'_>, names: &mut BTreeSet<String>) {
    match value {
        Json::Object(members) if !members.is_empty() => {
            for (key, child) in members {
                add_names(&format!("{name}{}{key}", if name.is_empty() { "" } else { "." }), child, names);
            }
        }
        // A list cannot show a name that needs escapes, and a setting would take a last colon for its own.
        _ if escape::word(name) != name || name.ends_with(':') || name.len() > InputOption::MAX_CHARS => {}
        _ => drop(names.insert(name.to_owned())),
    }
}

/// The arguments that a person can choose to change.
pub fn names(approval: &Approval) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    if let Ok(args) = Json::parse_args(&approval.args_json) {
        add_names("", &args, &mut names);
    }
    names
}

pub fn form(approval: &Approval) -> Result<PrivateMessage, String> {
    ensure_changeable(approval)?;
    let names = names(approval);
    if names.is_empty() {
        return Err(format!("{} has no value that can be changed here.", approval.code));
    }
    let more = if names.len() > MAX_NAMES { " Only the first of its arguments are listed." } else { "" };
    let options = names.into_iter().take(MAX_NAMES).map(|name| InputOption { label: name.clone(), value: name });
    Ok(PrivateMessage {
        inputs: vec![
            Input { name: NAME, label: "Argument", kind: InputKind::OneOf(options.collect()) },
            Input { name: VALUE, label: "New value", kind: InputKind::Text },
        ],
        buttons: vec![Button::ReviewChange],
        value: approval.id.clone(),
        ..PrivateMessage::saying(&format!(
            "Change a value of {}. You will see the change before it is sent.{more}",
            approval.code
        ))
    })
}

fn apply(approval: &Approval, setting: &str) -> Result<Change, String> {
    ensure_changeable(approval)?;
    Change::new(&approval.args_json, &[Setting::parse(setting)?]).map_err(|why| format!("Nothing was changed: {why}"))
}

pub fn review(approval: &Approval, entries: &Entries) -> Result<PrivateMessage, String> {
    let name = entry(entries, NAME).filter(|name| names(approval).contains(*name)).ok_or("Choose an argument.")?;
    let value = entry(entries, VALUE).filter(|value| !value.is_empty());
    let value = value.ok_or(r#"Type the new value. For empty text, type ""."#)?;
    if value.len() > MAX_VALUE_BYTES {
        return Err(format!("A value can have at most {MAX_VALUE_BYTES} bytes here. Use the console."));
    }
    if masked(value) != value {
        return Err("That value holds a secret, so it can be set only in the console.".into());
    }
    let setting = format!("{name}={value}");
    let readable = |json: Option<String>| json.map_or("(not set)".into(), |json| arguments::readable(&json));
    let edits = apply(approval, &setting)?.edits.into_iter();
    let form = PrivateMessage {
        passages: edits.flat_map(|edit| [("Old", readable(edit.old)), ("New", readable(edit.new))]).collect(),
        buttons: vec![Button::ConfirmChange],
        value: format!("{} {}", approval.id, BASE64_URL_SAFE_NO_PAD.encode(setting)),
        ..PrivateMessage::saying(&format!(
            "Approve {} with this change to {name}? The policy will judge it as a new call.",
            approval.code
        ))
    };
    if form.fits() { Ok(form) } else { Err("This change is too long to show here. Use the console.".into()) }
}

/// The change comes from the button and not from an input, so it is the one that was shown above that button.
pub fn answer(approval: &Approval, shown: &str) -> Result<Answer, String> {
    let setting = BASE64_URL_SAFE_NO_PAD.decode(shown).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    let Change { patch_json, .. } = apply(approval, &setting.ok_or("That button carries no change.")?)?;
    Ok(Answer::Change(proto::Change { approval_id: approval.id.clone(), patch_json, message: String::new() }))
}
