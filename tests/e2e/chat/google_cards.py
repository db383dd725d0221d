"""Checks a message with Google's own protos, and shows its card as Chat does."""

import json
import re
from html.parser import HTMLParser

from google.apps.chat_v1 import Message

from chat.service import Input, View

MOST_BYTES, MOST_WIDGETS, MOST_ITEMS = 32_000, 100, 100


class Paragraph(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.text, self.links = "", []
        self.feed(html)
        self.close()

    def handle_starttag(self, tag, attrs):
        self.text += "\n" * (tag == "br")
        self.links += [value for name, value in attrs if name == "href"]

    def handle_data(self, data):
        """A run of white space shows as one space."""
        while "  " in (data := data.replace("\n", " ")):
            data = data.replace("  ", " ")
        self.text += data.replace("\xa0", " ")


def inputs_of(widget):
    if text := widget.text_input:
        return {text.label: Input(text.name, "text", {}, [])}
    if selection := widget.selection_input:
        assert 0 < len(selection.items) <= MOST_ITEMS
        kind = {"DROPDOWN": "one", "CHECK_BOX": "any"}[selection.type_.name]
        options = {item.text: item.value for item in selection.items}
        initial = [item.value for item in selection.items if item.selected]
        return {selection.label: Input(selection.name, kind, options, initial)}
    return {}


def view(body, add_on_url):
    text = json.dumps(body, ensure_ascii=False).encode()
    assert len(text) <= MOST_BYTES
    # This refuses unknown fields and values.
    message = Message.from_json(text)
    if not message.cards_v2:
        mentions = re.findall(r"<(users/[^>]*)>", message.text)
        return View(message.text, {}, re.findall(r"<(?!users/)([^|>]*)", message.text), mentions=mentions)
    assert not message.text, "text outside a card can mention people"
    [card] = message.cards_v2
    assert sum(len(section.widgets) for section in card.card.sections) <= MOST_WIDGETS
    lines, buttons, links, inputs = [], {}, [], {}
    for section in card.card.sections:
        assert section.widgets
        assert not section.collapsible
        lines += filter(None, [section.header])
        for widget in section.widgets:
            assert not widget.text_paragraph.max_lines
            inputs |= inputs_of(widget)
            paragraph = Paragraph(widget.text_paragraph.text)
            lines += filter(None, [paragraph.text])
            links += paragraph.links
            for button in widget.button_list.buttons:
                links += filter(None, [button.on_click.open_link.url])
                if action := button.on_click.action:
                    assert action.function
                    assert add_on_url in [None, action.function], "an add-on's button names the address to call"
                    buttons[button.text] = (action.function, {one.key: one.value for one in action.parameters})
    return View("\n".join(lines), buttons, links, inputs)
