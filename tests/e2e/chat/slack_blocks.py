"""Checks blocks with Slack's own models, and shows them as Slack does."""

import json
import re

from slack_sdk.models.blocks import Block

from chat.service import View

MOST_BLOCKS = 50
# Not documented: github.com/slackapi/bolt-js/issues/2509 meets `msg_blocks_too_long` at about 13,200.
MOST_CHARACTERS = 13_000


def escaped(text):
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def shown(text):
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&").replace("\xa0", " ")


def view(blocks, fallback):
    assert 0 < len(blocks) <= MOST_BLOCKS
    assert len(json.dumps(blocks, ensure_ascii=False, separators=(",", ":"))) <= MOST_CHARACTERS
    assert 0 < len(fallback) <= 4000
    assert "<" not in fallback, "the notification would hold a mention or a link"
    lines, buttons, links = [], {}, []
    for block in blocks:
        # The models check each limit, and drop what they do not know.
        assert Block.parse(block).to_dict() == block
        for part in block.get("elements") or [block["text"]]:
            if part["type"] == "button":
                buttons[part["text"]["text"]] = (part["action_id"], part["value"])
                continue
            assert part["text"].strip()
            if part["type"] == "mrkdwn":
                links += [shown(link) for link in re.findall(r"<(?!!date\^)([^|>]*)", part["text"])]
            else:
                assert part["emoji"] is False, "a word between colons would become a picture"
                assert block["type"] != "section" or block["expand"], "it would be folded away"
            lines.append(shown(part["text"]))
    return View("\n".join(lines), buttons, links)
