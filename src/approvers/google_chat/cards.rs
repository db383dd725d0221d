//! Renders a card in Google Chat's format, whose paragraphs are HTML.

use serde_json::{Value, json};

use crate::approvers::chat::{Button, ChatCard, escape_markup, keep_indentation};

fn paragraph(html: String) -> Value {
    json!({"textParagraph": {"text": html}})
}

fn message(id: &str, sections: Vec<Value>) -> Value {
    json!({"cardsV2": [{"cardId": id, "card": {"sections": sections}}]})
}

pub fn of(card: &ChatCard, add_on_url: Option<&str>) -> Value {
    let mut top = vec![paragraph(format!("<b>{}</b><br>{}", escape_markup(&card.title), escape_markup(&card.status)))];
    if !card.effects.is_empty() {
        top.push(paragraph(escape_markup(&card.effects.join("\n")).replace('\n', "<br>")));
    }
    top.extend(
        card.warnings.iter().map(|warning| paragraph(format!("<font color=\"#c5221f\"><b>{warning}</b></font>"))),
    );
    top.push(paragraph(
        card.facts
            .iter()
            .map(|(label, text)| format!("<b>{label}:</b> {}", escape_markup(text)))
            .collect::<Vec<_>>()
            .join("<br>"),
    ));
    let mut sections = vec![json!({"widgets": top})];
    let passage = |(label, text): &(&str, String)| json!({"header": label, "widgets": [paragraph(escape_markup(&keep_indentation(text)).replace('\n', "<br>"))]});
    sections.extend(card.passages.iter().map(passage));

    let button = |button: &Button| {
        let (name, label) = button.names();
        let parameters = json!([{"key": "sayso_button", "value": name}, {"key": "sayso_approval", "value": card.id}]);
        let style = if *button == Button::Deny { "OUTLINED" } else { "FILLED" };
        json!({"text": label, "type": style, "onClick": {"action": {"function": add_on_url.unwrap_or(name), "parameters": parameters}}})
    };
    let mut bottom =
        Vec::from_iter(card.deadline.map(|(what, time)| paragraph(format!("{what} {}", time.format("%F %T UTC")))));
    bottom.extend(
        (!card.buttons.is_empty())
            .then(|| json!({"buttonList": {"buttons": card.buttons.iter().map(button).collect::<Vec<_>>()}})),
    );
    sections.extend((!bottom.is_empty()).then(|| json!({"widgets": bottom})));
    let mut message = message(&card.digest(), sections);
    message["fallbackText"] = "An agent asks for approval".into();
    message
}

pub fn notice(text: &str, link: Option<&str>) -> Value {
    let link = link.map(
        |url| json!({"buttonList": {"buttons": [{"text": "Open the console", "onClick": {"openLink": {"url": url}}}]}}),
    );
    message(
        "notice",
        vec![json!({"widgets": Vec::from_iter([paragraph(escape_markup(text))].into_iter().chain(link))})],
    )
}
