//! A sheet in Block Kit. Only Sayso's own words are ever `mrkdwn`.

use serde_json::{Value, json};

use crate::approvers::chat::{Button, Sheet, indented, literal};

const SECTION_CHARACTERS: usize = 3_000;

fn plain(text: &str) -> Value {
    json!({"type": "plain_text", "text": text, "emoji": false})
}

fn own_words(text: &str) -> Value {
    json!({"type": "context", "elements": [{"type": "mrkdwn", "text": text}]})
}

/// As many as the text needs, none of them folded away.
fn sections(text: &str) -> impl Iterator<Item = Value> {
    let mut pieces = vec![String::new()];
    for character in text.chars().map(|character| literal(character.encode_utf8(&mut [0; 4]))) {
        match pieces.last_mut() {
            Some(last) if last.len() + character.len() <= SECTION_CHARACTERS => last.push_str(&character),
            _ => pieces.push(character),
        }
    }
    pieces.into_iter().map(|piece| json!({"type": "section", "text": plain(&piece), "expand": true}))
}

pub fn of(sheet: &Sheet) -> Vec<Value> {
    // Escapes could take a header past its 150 characters, and the tool is named whole below.
    let mut blocks = vec![json!({"type": "header", "text": plain(&sheet.title.replace(['&', '<', '>'], "?"))})];
    blocks.extend(sections(&sheet.status));
    blocks.extend(sheet.warnings.iter().map(
        |warning| json!({"type": "section", "text": {"type": "mrkdwn", "text": format!(":warning: *{warning}*")}}),
    ));
    blocks.extend(sections(
        &sheet.facts.iter().map(|(label, text)| format!("{label}: {text}")).collect::<Vec<_>>().join("\n"),
    ));
    for (label, passage) in &sheet.passages {
        blocks.push(own_words(&format!("*{label}*")));
        blocks.extend(sections(&indented(passage)));
    }
    blocks.extend(sheet.deadline.map(|(what, time)| {
        own_words(&format!(
            "{what} <!date^{}^{{date_short_pretty}} at {{time_secs}}|{}>",
            time.timestamp(),
            time.format("%F %T UTC")
        ))
    }));
    let button = |button: &Button| {
        let (action_id, label) = button.names();
        let style = if *button == Button::Deny { "danger" } else { "primary" };
        json!({"type": "button", "action_id": action_id, "text": plain(label), "value": sheet.id, "style": style})
    };
    if !sheet.buttons.is_empty() {
        blocks.push(json!({"type": "actions", "elements": sheet.buttons.iter().map(button).collect::<Vec<_>>()}));
    }
    blocks
}

pub fn notice(text: &str, link: Option<&str>) -> Vec<Value> {
    let link = link.map(|url| json!({"type": "section", "text": {"type": "mrkdwn", "text": format!("<{}|Open the console>", literal(url))}}));
    sections(text).chain(link).collect()
}
