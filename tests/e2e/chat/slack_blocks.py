"""Checks blocks with Slack's own models, and shows them as Slack does."""

import json
import re

from slack_sdk.models.blocks import Block

from chat.service import Input, View

MOST_BLOCKS = 50
# Not documented: github.com/slackapi/bolt-js/issues/2509 meets `msg_blocks_too_long` at about 13,200.
MOST_CHARACTERS = 13_000


def escaped(text):
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def shown(text):
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&").replace("\xa0", " ")


def text_view(text):
    """A message without blocks is markup."""
    return View(shown(text), {}, re.findall(r"<(?!@)([^|>]*)", text), mentions=re.findall(r"<@(\w+)>", text))


def input_of(block):
    element = block["element"]
    kind, most = {"plain_text_input": ("text", 0), "static_select": ("one", 100), "checkboxes": ("any", 10)}[
        element["type"]
    ]
    options = element.get("options", [])
    assert bool(most) <= len(options) <= most
    assert all(len(one["text"]["text"]) <= 75 and len(one["value"]) <= 150 for one in options)
    assert all(one["text"]["type"] == "plain_text" for one in options)
    initial = [element["initial_option"]] if "initial_option" in element else element.get("initial_options", [])
    assert all(one in options for one in initial)
    labelled = {shown(one["text"]["text"]): one["value"] for one in options}
    return Input((block["block_id"], element["action_id"]), kind, labelled, [one["value"] for one in initial])


def state(entries):
    """What a click says of the inputs in its message."""
    values = {}
    for entry, given in entries:
        options = [{"value": value} for value in given]
        values.setdefault(entry.name[0], {})[entry.name[1]] = {
            "text": {"type": "plain_text_input", "value": next(iter(given), None)},
            "one": {"type": "static_select", "selected_option": next(iter(options), None)},
            "any": {"type": "checkboxes", "selected_options": options},
        }[entry.kind]
    return {"values": values}


def view(blocks, fallback):
    assert 0 < len(blocks) <= MOST_BLOCKS
    assert len(json.dumps(blocks, ensure_ascii=False, separators=(",", ":"))) <= MOST_CHARACTERS
    assert 0 < len(fallback) <= 4000
    assert "<" not in fallback, "the notification would hold a mention or a link"
    lines, buttons, links, inputs = [], {}, [], {}
    for block in blocks:
        # The models check each limit, and drop what they do not know.
        assert Block.parse(block).to_dict() == block
        if block["type"] == "input":
            inputs[block["label"]["text"]] = input_of(block)
            continue
        for part in block.get("elements") or [block["text"]]:
            if part["type"] == "button":
                buttons[part["text"]["text"]] = (part["action_id"], part["value"], block.get("block_id", "b1"))
                continue
            assert part["text"].strip()
            if part["type"] == "mrkdwn":
                links += [shown(link) for link in re.findall(r"<(?!!date\^)([^|>]*)", part["text"])]
            else:
                assert part["emoji"] is False, "a word between colons would become a picture"
                assert block["type"] != "section" or block["expand"], "it would be folded away"
            lines.append(shown(part["text"]))
    return View("\n".join(lines), buttons, links, inputs)
