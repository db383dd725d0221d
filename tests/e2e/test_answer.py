"""`sayso answer` in a pseudo-terminal."""

import json
import os
import re
import select
import signal
import subprocess
import termios
import time
from contextlib import ExitStack, contextmanager

import pytest

from support.process import PATIENCE_SECONDS, Process, environment, eventually, run
from support.rpc import Client
from support.sidecar import ALICE, BOB, CAROL, SAYSO

POLICY = f"""
version: 1
roles: {{admin: [{ALICE}, {BOB}, {CAROL}]}}
tools:
  Bash: {{level: confirm, shell: command}}
  scale: {{level: confirm}}
  brief: {{level: confirm}}
  nagging: {{level: confirm}}
  migrate: {{level: confirm}}
rules:
  - {{name: coding, tools: [Bash], effect: remember, remember: {{scope: call.effects, for: 1h}}}}
  - {{name: too-many, tools: [scale], when: args.replicas > 100, effect: deny}}
  - {{name: brief, tools: [brief], effect: require_approval, pending_for: 5s}}
  - {{name: nagging, tools: [nagging], effect: require_approval, remind_every: 3s}}
  - {{name: two, tools: [migrate], effect: require_approval, quorum: {{others: 1, from: [{BOB}]}}}}
"""
CONTROL_SEQUENCE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
PROMPT = "/n/s/q] "
IDLE = "Waiting for calls"


class Screen:
    """The command on a terminal of 80 columns and 24 rows."""

    def __init__(self, child, keyboard, device, notifications):
        self.child, self.keyboard, self.device, self.notification_log = child, keyboard, device, notifications
        self.raw = b""
        self.seen = 0

    def text(self):
        while select.select([self.keyboard], [], [], 0)[0]:
            self.raw += os.read(self.keyboard, 65536)
        return CONTROL_SEQUENCE.sub("", self.raw.decode(errors="ignore")).replace("\r\n", "\n")

    def expect(self, words):
        """Returns what has been printed since the last call, up to and with these words."""

        def printed():
            has_ended = self.child.poll() is not None
            is_printed = words in self.text()[self.seen :]
            assert is_printed or not has_ended, f"it ended before {words!r}:\n{self.text()}"
            return is_printed

        eventually(repr(words), printed)
        start, self.seen = self.seen, self.text().index(words, self.seen) + len(words)
        return self.text()[start : self.seen]

    def press(self, keys):
        os.write(self.keyboard, keys.encode())

    def answer(self, key, prompt=PROMPT):
        shown = self.expect(prompt)
        self.press(key)
        return shown

    def hold_down(self, key):
        """As a keyboard repeats it: once, a pause, and then quickly."""
        self.press(key)
        time.sleep(0.25)
        for _ in range(40):
            self.press(key)
            time.sleep(0.03)

    def notifications(self):
        return self.notification_log.read_text().splitlines()


@pytest.fixture
def open_screen(tmp_path):
    """Starts the command, with a `notify-send` that writes down what the desktop would show."""
    notifications = tmp_path / "notifications"
    notifications.touch()
    for name in ["notify-send", "osascript"]:
        (tmp_path / name).write_text(f'#!/bin/sh\nprintf "%s\\n" "$*" >> {notifications}\n')
        (tmp_path / name).chmod(0o755)

    def start(env, *flags):
        keyboard, device = os.openpty()
        stack.callback(os.close, keyboard)
        stack.callback(os.close, device)
        termios.tcsetwinsize(device, (24, 80))
        env = env | {"PATH": str(tmp_path), "TERM": "xterm"}
        child = subprocess.Popen([SAYSO, "answer", *flags], env=env, stdin=device, stdout=device, stderr=device)
        stack.callback(child.wait)
        stack.callback(child.kill)
        return Screen(child, keyboard, device, notifications)

    with ExitStack() as stack:
        yield start


@pytest.fixture
def sidecar(start_sidecar):
    return start_sidecar(POLICY, [ALICE, BOB, CAROL])


@pytest.fixture
def answering(sidecar, open_screen):
    return lambda *flags, who=ALICE: open_screen(sidecar.client_environment(sidecar.token(f"person.{who}")), *flags)


def check(sidecar, args, *flags, tool="Bash", requester=ALICE):
    return sidecar.check(tool, {"command": args} if isinstance(args, str) else args, f"--subject={requester}", *flags)


def hold(sidecar, args, *flags, **options):
    return check(sidecar, args, *flags, **options)["approval"]


def state(sidecar, approval):
    (shown,) = sidecar.admin("approvals", "show", approval["id"])
    return shown["approval"]["state"].removeprefix("APPROVAL_STATE_").lower()


def test_y_approves_the_shown_call_once_and_the_next_one_follows(sidecar, answering):
    first, second = hold(sidecar, "make"), hold(sidecar, "cargo test")
    screen = answering()
    shown = screen.expect("(1 more waiting) [y/f/c/n/s/q] ")
    assert first["code"] in shown
    assert "It would run make" in shown
    assert second["code"] not in shown
    assert max(len(line) for line in re.split("[\r\n]", shown)) <= 80
    hold(sidecar, "npm test")
    screen.answer("y", "(2 more waiting) [y/f/c/n/s/q] ")
    assert second["code"] in screen.answer("q")
    assert screen.child.wait(PATIENCE_SECONDS) == 0
    assert [state(sidecar, first), state(sidecar, second)] == ["approved", "pending"]
    assert sidecar.admin("standing", "list") == [{}]


def test_the_prompt_tells_of_a_freeze_that_begins_or_ends_under_an_open_card(sidecar, answering):
    hold(sidecar, "make")
    hold(sidecar, "cargo test")
    screen = answering()
    screen.expect(PROMPT)
    sidecar.admin("freeze", "--note=incident")
    screen.answer("s", "(a freeze now stops this call) (1 more waiting) [y/f/c/n/s/q] ")
    screen.expect("a freeze stops this call")
    sidecar.admin("thaw", "--all")
    screen.expect("(the freeze has ended)")


@pytest.mark.parametrize(("flags", "time_shown"), [([], "1h"), (["--for=10m"], "10m"), (["--for=9h"], "1h")])
def test_f_lets_it_stand_for_no_longer_than_is_offered(sidecar, answering, flags, time_shown):
    hold(sidecar, "cargo test")
    screen = answering(*flags)
    shown = screen.answer("f")
    assert f"for {time_shown} or 1000 more calls" in shown
    assert '- "run cargo test"' in shown
    assert f"stands for {time_shown}," in screen.expect(IDLE)
    assert check(sidecar, "cargo test --lib")["verdict"] == "VERDICT_ALLOW"


def test_waiting_calls_within_what_now_stands_are_approved_together(sidecar, answering):
    skipped = hold(sidecar, "make clean; cargo test --all")
    hold(sidecar, "cargo test --doc")
    covered = [hold(sidecar, "cargo test --lib"), hold(sidecar, "cargo test --bins")]
    wider = hold(sidecar, "cargo test && npm test")
    elsewhere = hold(sidecar, "cargo test --lib", "--conversation=other")
    screen = answering()
    screen.answer("s")
    screen.answer("f")
    listed = screen.answer("y", "Approve these too? [y, or n to see each card] ").split("2 waiting calls are")[1]
    assert all(each["code"] in listed for each in covered)
    assert "cargo test --bins" in listed
    assert wider["code"] in screen.expect(PROMPT)
    assert [state(sidecar, each) for each in covered] == ["approved"] * 2
    assert [state(sidecar, each) for each in [skipped, wider, elsewhere]] == ["pending"] * 3


def test_a_shell_call_is_changed_by_typing_a_new_command(sidecar, answering):
    held = hold(sidecar, "make all")
    screen = answering()
    screen.answer("c")
    screen.answer('oops\x15A=1 make "é"x\x7f\r', "Command: ")
    shown = screen.answer("y", "with your change? [y/n] ")
    assert re.search(r'old +"make all"\n +new +"A=1 make \\"é\\""', shown)
    screen.expect(IDLE)
    assert state(sidecar, held) == "rejected"
    assert check(sidecar, 'A=1 make "é"')["verdict"] == "VERDICT_ALLOW"


def test_a_change_that_is_mistyped_declined_or_denied_leaves_the_call_waiting(sidecar, answering):
    held = hold(sidecar, {"replicas": 9}, tool="scale")
    screen = answering()
    screen.answer("c", "[y/c/n/s/q] ")
    screen.answer("replica=3\r", "Change: ")
    assert "did you mean `replicas`?" in screen.answer("replicas=4\r", "Change: ")
    screen.answer("n", "[y/n] ")
    screen.answer("c")
    screen.answer("replicas=500\r", "Change: ")
    screen.answer("y", "[y/n] ")
    assert "refused:" in screen.answer("c")
    assert state(sidecar, held) == "pending"
    screen.answer("replicas=3\r", "Change: ")
    screen.answer("y", "[y/n] ")
    screen.expect(IDLE)
    assert check(sidecar, {"replicas": 3}, tool="scale")["verdict"] == "VERDICT_ALLOW"


def test_n_tells_the_agent_why_and_escape_goes_back(sidecar, answering):
    held = hold(sidecar, "make")
    screen = answering()
    screen.answer("n")
    screen.answer("\x1b", "Message: ")
    screen.answer("n")
    assert state(sidecar, held) == "pending"
    screen.answer("use cargo\r", "Message: ")
    screen.expect(IDLE)
    assert "use cargo" in check(sidecar, "make")["message"]


def test_a_skipped_call_comes_back_at_enter(sidecar, answering):
    held = hold(sidecar, "make")
    screen = answering()
    screen.answer("s")
    screen.answer("\r", "Enter shows the 1 that you skipped")
    assert held["code"] in screen.expect(PROMPT)


def test_a_key_from_before_the_prompt_approves_nothing(sidecar, answering):
    held = hold(sidecar, "make")
    screen = answering()
    screen.press("y")
    screen.answer("y", held["code"])
    screen.expect(PROMPT)
    time.sleep(1.5)
    assert state(sidecar, held) == "pending"


def test_a_paste_a_held_key_or_a_typed_word_approves_nothing(sidecar, answering):
    held = hold(sidecar, "make")
    screen = answering()
    for keys in ["\x1b[200~y\x1b[201~", "y\r", "fy", "\x1by"]:
        screen.answer(keys)
        screen.expect("Ignored")
    screen.expect(PROMPT)
    screen.hold_down("y")
    screen.expect("Ignored")
    screen.expect(PROMPT)
    for letter in "yes":
        screen.press(letter)
        time.sleep(0.1)
    screen.expect("Ignored")
    screen.expect(PROMPT)
    assert state(sidecar, held) == "pending"
    assert b"\x1b[?2004h" in screen.raw


def withdraw(sidecar, approval):
    client = Client(sidecar.address, {"agent": sidecar.token("agent").read_text()})
    with client.channel:
        client.call("CancelApproval", "agent", approval_id=approval["id"])


@pytest.mark.parametrize(
    ("tool", "end", "words"),
    [
        ("scale", lambda sidecar, held: sidecar.approve(held, sidecar.token(f"person.{ALICE}")), "Approved by"),
        ("scale", withdraw, "Withdrawn by the agent"),
        ("brief", lambda *_: None, "Expired without approval"),
    ],
)
def test_a_key_for_a_call_that_has_gone_does_not_reach_the_next(sidecar, answering, tool, end, words):
    screen = answering()
    screen.expect(IDLE)
    first = hold(sidecar, {"replicas": 1}, tool=tool)
    second = hold(sidecar, "make")
    screen.expect(PROMPT)
    end(sidecar, first)
    screen.expect(f"{first['code']}: {words}")
    screen.expect("Press Enter to see it.")
    time.sleep(1)
    screen.press("y")
    time.sleep(1)
    assert second["code"] not in screen.text()
    screen.press("\r")
    assert second["code"] in screen.expect(PROMPT)
    assert state(sidecar, second) == "pending"


def test_only_calls_that_this_persons_vote_can_help_are_shown(sidecar, answering):
    own = hold(sidecar, "make", requester=BOB)
    shared = hold(sidecar, {}, tool="migrate")
    answering(who=CAROL).expect("(2 held for other people)")
    alice = answering()
    assert shared["code"] in alice.answer("y")
    assert f"waiting for 1 of {BOB}" in alice.expect("(2 held for other people)")
    assert own["code"] not in alice.text()
    bob = answering(who=BOB)
    bob.answer("s")
    bob.answer("y")
    bob.expect(IDLE)
    assert state(sidecar, shared) == "approved"


def test_someone_with_the_default_role_is_asked_though_the_policy_does_not_name_them(sidecar, answering):
    sidecar.set_policy(
        POLICY.replace(f"admin: [{ALICE}, {BOB}, {CAROL}]", "default: operator").replace(
            f"from: [{BOB}]", "role: operator"
        )
    )
    held = hold(sidecar, {}, tool="migrate")
    screen = answering(who=CAROL)
    assert held["code"] in screen.answer("y")
    screen.expect("(1 held for other people)")


def test_the_gravest_part_of_a_tall_card_is_beside_the_prompt(sidecar, answering):
    hold(sidecar, "; ".join([*(f"touch /tmp/file{number}" for number in range(30)), "rm -rf /srv/data"]))
    rows = answering().expect(PROMPT).split("\n")
    assert len(rows) > 48
    assert "It would delete /srv/data" in "\n".join(rows[-24:])


def test_a_call_and_its_reminder_ring_and_notify_without_a_secret(sidecar, answering):
    screen = answering()
    screen.expect(IDLE)
    plain = hold(sidecar, "make")
    eventually("a notification", screen.notifications)
    assert screen.notifications()[0].endswith(f"Bash is waiting ({plain['code']}) It would run make")
    secret = hold(sidecar, {"command": "touch /tmp/hunter2hunter2", "password": "hunter2hunter2"})
    eventually("another", lambda: len(screen.notifications()) == 2)
    assert screen.notifications()[1].endswith(f"Bash is waiting ({secret['code']}) ")
    nagging = hold(sidecar, {}, tool="nagging")
    eventually("a reminder", lambda: f"nagging is still waiting ({nagging['code']})" in screen.notifications()[-1])
    assert screen.text().count("\a") >= 4


def test_quiet_neither_rings_nor_notifies(sidecar, answering):
    hold(sidecar, "make")
    screen = answering("--quiet")
    assert "\a" not in screen.expect(PROMPT)
    assert screen.notifications() == []


def test_it_waits_for_a_sidecar_that_starts_late_and_restarts(tmp_path_factory, open_screen):
    home = tmp_path_factory.mktemp("home")
    (home / "policy.yaml").write_text(POLICY)
    env = environment(home, SAYSO_STATE_DIR=home / "state", SAYSO_SUBJECT=ALICE.upper())

    @contextmanager
    def serving():
        with Process([SAYSO, "serve", f"--policy={home}/policy.yaml", "--http=127.0.0.1:0"], env, home / "log") as one:
            one.until("it was ready", lambda: one.logged("ready"))
            yield

    ask = [SAYSO, "--json", "check", "Bash", '{"command": "make"}']
    screen = open_screen(env)
    screen.expect("Waiting for a coding agent's hook")
    with serving():
        code = json.loads(run(ask, env, check=False).stdout)["approval"]["code"]
        assert code in screen.expect(PROMPT)
    screen.expect(f"{code}: The sidecar has gone")
    screen.expect("Waiting for it to come back")
    with serving():
        eventually("the card", lambda: screen.press("\r") or code in screen.text()[screen.seen :])
        screen.answer("y")
        screen.expect("approved Bash")
        run(ask, env)
    assert len(screen.notifications()) == 1


@pytest.mark.parametrize("ending", ["q", "\x03", signal.SIGINT, signal.SIGTERM, "error"])
def test_the_terminal_is_put_back(sidecar, answering, ending):
    hold(sidecar, "make")
    screen = answering()
    screen.expect(PROMPT)
    modes = termios.ECHO | termios.ICANON | termios.ISIG
    assert termios.tcgetattr(screen.device)[3] & modes == 0
    if ending == "error":
        sidecar.token(f"person.{ALICE}").unlink()
    elif isinstance(ending, str):
        screen.press(ending)
    else:
        screen.child.send_signal(ending)
    assert screen.child.wait(PATIENCE_SECONDS) == (2 if ending == "error" else 0)
    assert termios.tcgetattr(screen.device)[3] & modes == modes
    screen.text()
    assert b"\x1b[?2004l" in screen.raw


def test_it_refuses_with_no_terminal_or_nobody_to_answer_as(sidecar, open_screen):
    done = run([SAYSO, "answer"], sidecar.client_environment(sidecar.token(f"person.{ALICE}")), check=False)
    assert done.returncode == 2
    assert "needs a terminal" in done.stderr
    open_screen(sidecar.client_environment(sidecar.token("admin"))).expect("say who answers with --subject")
