//! Renders a card in Block Kit. Only Sayso's own words are ever `mrkdwn`, so an agent's text stays plain.

use std::mem::{replace, take};

use serde_json::{Value, json};

use crate::approvers::chat::{
    Button, ButtonStyle, ChatCard, Input, InputKind, InputOption, PrivateMessage, escape_markup, keep_indentation,
    without_markup,
};

const SECTION_CHARACTERS: usize = 3_000;
const BAR: &str = "│ ";
/// A click on a private message does not say which thread that is in, so the id of its buttons' block does.
pub const THREAD_PREFIX: &str = "sayso_thread:";

fn plain(text: &str) -> Value {
    json!({"type": "plain_text", "text": text, "emoji": false})
}

fn trusted_markdown(text: &str) -> Value {
    json!({"type": "context", "elements": [{"type": "mrkdwn", "text": text}]})
}

/// Splits text into as many sections as it needs, each marked so that Slack does not collapse it.
fn sections(text: &str) -> impl Iterator<Item = Value> {
    let mut pieces = Vec::new();
    let mut piece = String::new();
    for line in text.split_inclusive('\n').map(escape_markup) {
        if piece.len() + line.len() > SECTION_CHARACTERS && line.len() <= SECTION_CHARACTERS {
            pieces.push(take(&mut piece));
        }
        // The rest of a barred line that is cut keeps its bar, or it could pass for the card's own words.
        let bar = if line.trim_start().starts_with(BAR) { BAR } else { "" };
        let mut rest = line.as_str();
        while piece.len() + rest.len() > SECTION_CHARACTERS {
            let (start, end) = rest.split_at(cut(rest, SECTION_CHARACTERS - piece.len()));
            pieces.push(replace(&mut piece, bar.into()) + start);
            rest = end;
        }
        piece += rest;
    }
    pieces.push(piece);
    pieces.retain(|piece| !piece.trim().is_empty());
    pieces
        .into_iter()
        .map(|piece| json!({"type": "section", "text": plain(piece.trim_end_matches('\n')), "expand": true}))
}

/// Returns the last position within `room` that is inside neither a character nor an escape.
fn cut(escaped: &str, room: usize) -> usize {
    let start = &escaped[..escaped.floor_char_boundary(room)];
    start.rfind('&').filter(|at| !start[*at..].contains(';')).unwrap_or(start.len())
}

fn passages(passages: &[(&str, String)]) -> Vec<Value> {
    let mut blocks = Vec::new();
    for (label, passage) in passages {
        blocks.push(trusted_markdown(&format!("*{label}*")));
        blocks.extend(sections(&keep_indentation(passage)));
    }
    blocks
}

fn actions(buttons: &[Button], value: &str) -> Option<Value> {
    let button = |button: &Button| {
        let (action_id, label) = button.names();
        let mut element = json!({"type": "button", "action_id": action_id, "text": plain(label), "value": value});
        match button.style() {
            ButtonStyle::Primary => element["style"] = "primary".into(),
            ButtonStyle::Danger => element["style"] = "danger".into(),
            ButtonStyle::Plain => {}
        }
        element
    };
    (!buttons.is_empty()).then(|| json!({"type": "actions", "elements": Vec::from_iter(buttons.iter().map(button))}))
}

fn input(input: &Input) -> Value {
    let options = |options: &[InputOption]| {
        Value::from_iter(
            options.iter().map(|option| json!({"text": plain(&without_markup(&option.label)), "value": option.value})),
        )
    };
    let mut element = match &input.kind {
        InputKind::Text => json!({"type": "plain_text_input", "multiline": true}),
        InputKind::OneOf(all) => {
            let all = options(all);
            json!({"type": "static_select", "initial_option": all[0], "options": all})
        }
        InputKind::AnyOf(all) => json!({"type": "checkboxes", "options": options(all)}),
    };
    element["action_id"] = input.name.into();
    json!({"type": "input", "block_id": input.name, "label": plain(input.label), "element": element})
}

pub fn of(card: &ChatCard) -> Vec<Value> {
    // The tool is named exactly below.
    let mut blocks = vec![json!({"type": "header", "text": plain(&without_markup(&card.title))})];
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
    blocks.extend(passages(&card.passages));
    blocks.extend(card.deadline.map(|(what, time)| {
        trusted_markdown(&format!(
            "{what} <!date^{}^{{date_short_pretty}} at {{time_secs}}|{}>",
            time.timestamp(),
            time.format("%F %T UTC")
        ))
    }));
    blocks.extend(actions(&card.buttons, &card.id));
    blocks
}

pub fn private(message: &PrivateMessage, thread: Option<&str>) -> Vec<Value> {
    let link = |url: &String| json!({"type": "section", "text": {"type": "mrkdwn", "text": format!("<{}|Open the console>", escape_markup(url))}});
    let mut blocks = Vec::from_iter(sections(&message.text));
    blocks.extend(passages(&message.passages));
    blocks.extend(message.inputs.iter().map(input));
    blocks.extend(message.link.as_ref().map(link));
    if let Some(mut actions) = actions(&message.buttons, &message.value) {
        if let Some(thread) = thread {
            actions["block_id"] = format!("{THREAD_PREFIX}{thread}").into();
        }
        blocks.push(actions);
    }
    blocks
}
