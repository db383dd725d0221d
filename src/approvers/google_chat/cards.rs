//! Renders a card in Google Chat's format, whose paragraphs are HTML.

use serde_json::{Value, json};

use crate::approvers::chat::{
    Button, ButtonStyle, ChatCard, Input, InputKind, InputOption, PrivateMessage, escape_markup, keep_indentation,
    without_markup,
};

fn paragraph(html: String) -> Value {
    json!({"textParagraph": {"text": html}})
}

fn message(id: &str, sections: Vec<Value>) -> Value {
    json!({"cardsV2": [{"cardId": id, "card": {"sections": sections}}]})
}

fn html(text: &str) -> String {
    escape_markup(text).replace('\n', "<br>")
}

fn passage((label, text): &(&str, String)) -> Value {
    json!({"header": label, "widgets": [paragraph(html(&keep_indentation(text)))]})
}

fn button_list(buttons: &[Button], value: &str, add_on_url: Option<&str>) -> Option<Value> {
    let button = |button: &Button| {
        let (name, label) = button.names();
        let parameters = json!([{"key": "sayso_button", "value": name}, {"key": "sayso_approval", "value": value}]);
        let style = match button.style() {
            ButtonStyle::Primary => "FILLED",
            ButtonStyle::Danger => "OUTLINED",
            ButtonStyle::Plain => "BORDERLESS",
        };
        json!({"text": label, "type": style, "onClick": {"action": {"function": add_on_url.unwrap_or(name), "parameters": parameters}}})
    };
    (!buttons.is_empty()).then(|| json!({"buttonList": {"buttons": Vec::from_iter(buttons.iter().map(button))}}))
}

fn input(Input { name, label, kind }: &Input) -> Value {
    let selection = |kind: &str, options: &[InputOption], chosen: Option<usize>| {
        // Google does not say whether an item's text is HTML, so it has nothing that would be.
        let item = |(index, option): (usize, &InputOption)| json!({"text": without_markup(&option.label), "value": option.value, "selected": chosen == Some(index)});
        let items = Vec::from_iter(options.iter().enumerate().map(item));
        json!({"selectionInput": {"name": name, "label": label, "type": kind, "items": items}})
    };
    match kind {
        InputKind::Text => json!({"textInput": {"name": name, "label": label, "type": "MULTIPLE_LINE"}}),
        InputKind::OneOf(options) => selection("DROPDOWN", options, Some(0)),
        InputKind::AnyOf(options) => selection("CHECK_BOX", options, None),
    }
}

pub fn of(card: &ChatCard, add_on_url: Option<&str>) -> Value {
    let mut top = vec![paragraph(format!("<b>{}</b><br>{}", escape_markup(&card.title), escape_markup(&card.status)))];
    if !card.effects.is_empty() {
        top.push(paragraph(html(&card.effects.join("\n"))));
    }
    top.extend(
        card.warnings.iter().map(|warning| paragraph(format!("<font color=\"#c5221f\"><b>{warning}</b></font>"))),
    );
    top.push(paragraph(
        card.facts
            .iter()
            .map(|(label, text)| format!("<b>{label}:</b> {}", html(text)))
            .collect::<Vec<_>>()
            .join("<br>"),
    ));
    let mut sections = vec![json!({"widgets": top})];
    sections.extend(card.passages.iter().map(passage));

    let mut bottom =
        Vec::from_iter(card.deadline.map(|(what, time)| paragraph(format!("{what} {}", time.format("%F %T UTC")))));
    bottom.extend(button_list(&card.buttons, &card.id, add_on_url));
    sections.extend((!bottom.is_empty()).then(|| json!({"widgets": bottom})));
    let mut message = message(&card.digest(), sections);
    message["fallbackText"] = "An agent asks for approval".into();
    message
}

pub fn private(private: &PrivateMessage, add_on_url: Option<&str>) -> Value {
    let link = |url: &String| json!({"buttonList": {"buttons": [{"text": "Open the console", "onClick": {"openLink": {"url": url}}}]}});
    let mut sections = vec![json!({"widgets": [paragraph(html(&private.text))]})];
    sections.extend(private.passages.iter().map(passage));
    let mut bottom = Vec::from_iter(private.inputs.iter().map(input));
    bottom.extend(private.link.as_ref().map(link));
    bottom.extend(button_list(&private.buttons, &private.value, add_on_url));
    sections.extend((!bottom.is_empty()).then(|| json!({"widgets": bottom})));
    message("notice", sections)
}
