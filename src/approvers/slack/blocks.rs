//! Renders a card in Block Kit. Only Sayso's own words are ever `mrkdwn`, so an agent's text stays plain.

use serde_json::{Value, json};

use crate::approvers::chat::{Button, ChatCard, escape_markup, keep_indentation};

const SECTION_CHARACTERS: usize = 3_000;

fn plain(text: &str) -> Value {
    json!({"type": "plain_text", "text": text, "emoji": false})
}

fn trusted_markdown(text: &str) -> Value {
    json!({"type": "context", "elements": [{"type": "mrkdwn", "text": text}]})
}

/// Splits text into as many sections as it needs, each marked so that Slack does not collapse it.
fn sections(text: &str) -> impl Iterator<Item = Value> {
    let mut pieces = vec![String::new()];
    for character in text.chars().map(|character| escape_markup(character.encode_utf8(&mut [0; 4]))) {
        match pieces.last_mut() {
            Some(last) if last.len() + character.len() <= SECTION_CHARACTERS => last.push_str(&character),
            _ => pieces.push(character),
        }
    }
    pieces.into_iter().map(|piece| json!({"type": "section", "text": plain(&piece), "expand": true}))
}

pub fn of(card: &ChatCard) -> Vec<Value> {
    // Escapes could take a header past its 150 characters, and the tool is named whole below.
    let mut blocks = vec![json!({"type": "header", "text": plain(&card.title.replace(['&', '<', '>'], "?"))})];
    blocks.extend(sections(&card.status));
    if !card.effects.is_empty() {
        blocks.extend(sections(&card.effects.join("\n")));
    }
    blocks.extend(card.warnings.iter().map(
        |warning| json!({"type": "section", "text": {"type": "mrkdwn", "text": format!(":warning: *{warning}*")}}),
    ));
    blocks.extend(sections(
        &card.facts.iter().map(|(label, text)| format!("{label}: {text}")).collect::<Vec<_>>().join("\n"),
    ));
    for (label, passage) in &card.passages {
        blocks.push(trusted_markdown(&format!("*{label}*")));
        blocks.extend(sections(&keep_indentation(passage)));
    }
    blocks.extend(card.deadline.map(|(what, time)| {
        trusted_markdown(&format!(
            "{what} <!date^{}^{{date_short_pretty}} at {{time_secs}}|{}>",
            time.timestamp(),
            time.format("%F %T UTC")
        ))
    }));
    let button = |button: &Button| {
        let (action_id, label) = button.names();
        let style = if *button == Button::Deny { "danger" } else { "primary" };
        json!({"type": "button", "action_id": action_id, "text": plain(label), "value": card.id, "style": style})
    };
    if !card.buttons.is_empty() {
        blocks.push(json!({"type": "actions", "elements": card.buttons.iter().map(button).collect::<Vec<_>>()}));
    }
    blocks
}

pub fn notice(text: &str, link: Option<&str>) -> Vec<Value> {
    let link = link.map(|url| json!({"type": "section", "text": {"type": "mrkdwn", "text": format!("<{}|Open the console>", escape_markup(url))}}));
    sections(text).chain(link).collect()
}
