"""examples/slack-bot, in a Bolt app that has the event address."""

import queue
import runpy

import pytest
from slack_bolt import App, BoltRequest
from slack_bolt.authorization import AuthorizeResult

from chat.slack import BOT, BOT_USER, TEAM, Slack
from support.process import PATIENCE_SECONDS, ROOT
from support.sidecar import ALICE

forward_to_sayso = runpy.run_path(ROOT / "examples/slack-bot/forward.py")["forward_to_sayso"]


class Bot:
    def __init__(self, service, mode):
        self.service, self.mode, self.heard = service, mode, queue.Queue()
        own = AuthorizeResult(enterprise_id=None, team_id=TEAM, bot_id=BOT, bot_user_id=BOT_USER)
        self.app = App(signing_secret=service.signing_secret, authorize=lambda: own, process_before_response=True)
        self.app.client.base_url = f"{service.url}/api/"
        self.app.use(forward_to_sayso(f"http://{service.address}/slack/events", service.signing_secret))
        self.app.event("message")(lambda event: self.heard.put(event["text"]))
        self.app.action("own")(lambda ack: ack("the bot's own"))

    def send(self, event, *, attempt=0, **options):
        from_socket = (event[0], {"x-slack-retry-num": str(attempt)})
        body, headers = self.service.request(event, **options) if self.mode == "http" else from_socket
        return self.app.dispatch(BoltRequest(body=body, headers=headers, mode=self.mode))


@pytest.fixture
def slack(make_world):
    return make_world(Slack).start()


@pytest.mark.parametrize("mode", ["http", "socket_mode"])
def test_it_forwards_clicks_replies_and_commands_and_keeps_its_own(slack, mode):
    service, bot, approval = slack.service, Bot(slack.service, mode), slack.ask()
    assert bot.send(slack.clicking(approval)).status == 200
    slack.card(approval, "Approved by")
    assert bot.send(service.reply(ALICE, slack.thread, "no, wait")).status == 200
    slack.card(approval, "Rejected by")
    assert bot.heard.get(timeout=PATIENCE_SECONDS) == "no, wait"
    assert bot.send(service.click(ALICE, slack.card(approval), ("own", "", "b1"))).body == "the bot's own"

    approval = slack.ask(args={"n": 2})
    assert bot.send(service.command(ALICE, service.CHANNEL, "/approve")).status == 200
    slack.card(approval, "Approved by")


def test_it_signs_neither_a_forgery_nor_a_replay_afresh(slack):
    service, bot = slack.service, Bot(slack.service, "http")
    old = service.command(ALICE, service.CHANNEL, "/approve")
    approval = slack.ask()
    assert bot.send(slack.clicking(approval), secret="another").status == 401
    service.next_second()
    assert bot.send(old).status == 200
    slack.told(ALICE, "Nothing here is waiting")
    assert not slack.votes(approval)


@pytest.mark.parametrize("skew", [-120, 120])
def test_a_command_from_socket_mode_is_timed_by_slack_and_forwarded_once(make_world, skew):
    world = make_world(Slack)
    world.service.skew = skew
    service, bot = world.start().service, Bot(world.service, "socket_mode")
    approval = world.ask()
    command = service.command(ALICE, service.CHANNEL, "/approve")
    assert bot.send(command).status == 200
    world.card(approval, "Approved by")

    later = world.ask(args={"n": 2})
    service.next_second()
    assert bot.send(command, attempt=1).status == 200
    world.assert_unanswered(later)


def test_without_sayso_a_click_fails_and_the_bot_still_hears_messages(slack):
    bot, click = Bot(slack.service, "http"), slack.clicking(slack.ask())
    slack.kill()
    assert bot.send(click).status == 500
    assert bot.send(slack.service.reply(ALICE, slack.thread, "hello")).status == 200
    assert bot.heard.get(timeout=PATIENCE_SECONDS) == "hello"
