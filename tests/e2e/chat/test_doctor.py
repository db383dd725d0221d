"""`sayso doctor` signs in to the chat."""

import json

from chat.google_chat import GoogleChat
from chat.slack import Slack


def test_it_tries_each_services_credential(pod, tmp_path):
    def states(*flags):
        findings = json.loads(pod.command("doctor", *flags, check=False).stdout)["findings"]
        return [finding["state"] for finding in findings if finding["check"] == "chat"]

    with Slack(tmp_path) as slack, GoogleChat(tmp_path):
        flags = [f"--slack-api-url={slack.url}/api", f"--slack-bot-token-file={tmp_path}/bot-token"]
        flags.append(f"--google-key-file={tmp_path}/key.json")
        assert (states(), states(*flags)) == (["skipped"], ["ok", "ok"])
        for name in ["bot-token", "key.json"]:
            (tmp_path / name).write_text("xoxb-wrong")
        assert states(*flags) == ["fault", "fault"]
