"""A sidecar, a frontend and its service, and the moves of the people there."""

import time

from support.process import PATIENCE_SECONDS, Process, environment
from support.rpc import pb
from support.sidecar import ALICE, SAYSO


class World:
    def __init__(self, pod, service):
        self.pod, self.service, self.thread = pod, service, service.new_thread()
        self.processes, self.heard, self.variables = [], 0, {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.__exit__()

    def launch(self, *flags, fallback=True):
        folder = self.service.folder
        argv = [SAYSO, *self.service.flags(), *flags, *[self.service.fallback_flag()] * fallback, "--log-level=debug"]
        argv += [f"--address=unix://{self.pod.folder}/state/sayso.sock"]
        argv += [f"--token-file={self.pod.folder}/tokens/approver.token"]
        env = environment(folder, SAYSO_CHAT_LISTEN="127.0.0.1:0", **self.variables)
        self.process = Process(argv, env, folder / f"frontend-{len(self.processes)}.log")
        self.processes.append(self.process)
        return self.process

    def start(self, *flags, **options):
        self.launch(*flags, **options)
        return self.ready()

    def ready(self):
        self.service.address = self.until("it was ready", lambda: self.process.logged("ready"))[0].get("listen")
        return self

    def kill(self):
        self.process.__exit__()

    def until(self, what, probe):
        """Looks more often than `Process.until`, since a test waits many times."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (answer := probe()):
            assert not self.service.violations, self.service.violations[0]
            is_hopeful = self.process.child.poll() is None and time.monotonic() < deadline
            assert is_hopeful, f"gave up waiting until {what}:\n{self.process.output()[-4000:]}"
            time.sleep(0.005)
        return answer

    def check_conduct(self):
        assert not self.service.violations, self.service.violations[0]
        logs = "".join(process.output() for process in self.processes)
        assert "panicked" not in logs
        for secret in [*self.service.secrets, self.pod.tokens["approver"], "#link="]:
            assert secret not in logs

    # The agent

    def hold(self, tool="scale", args=None, place=None, **fields):
        """Raises an approval."""
        fields.setdefault("conversation", self.service.conversation(place or self.thread))
        held = self.pod.check(tool, args, **fields)
        assert held.approval.state == pb.APPROVAL_STATE_PENDING, held
        return held.approval

    def ask(self, *args, **fields):
        """Raises an approval, and waits for its card."""
        approval = self.hold(*args, **fields)
        self.card(approval)
        return approval

    def run(self, approval):
        fields = {"args_json": approval.args_json, "conversation": approval.conversation, "approval_id": approval.id}
        fields["preview"] = approval.preview if approval.HasField("preview") else None
        allowed = self.pod.check(approval.tool, **fields)
        assert allowed.verdict == pb.VERDICT_ALLOW, allowed
        return allowed.decision_id

    def votes(self, approval):
        return [(vote.subject, vote.choice == pb.CHOICE_APPROVE) for vote in self.pod.get(approval.id).votes]

    # What people see

    def cards(self, approval):
        return [card for card in self.service.cards() if f"({approval.code})\n" in card.view.text]

    def card(self, approval, saying=""):
        """Its one card, once that says so."""
        self.until(f"a card said {saying!r}", lambda: any(saying in card.view.text for card in self.cards(approval)))
        [card] = self.cards(approval)
        return card

    def reminders(self, approval):
        return [one for one in self.service.cards() if f" {approval.code} " in one.view.text and not one.view.buttons]

    def whispers(self):
        return [message for message in self.service.messages if message.viewer]

    def told(self, email, saying):
        """The next private message, which must be for that person and say so."""
        message = self.until(f"{email} was told {saying!r}", lambda: self.whispers()[self.heard :])[0]
        self.heard += 1
        assert message.viewer == self.service.user(email)
        assert saying in message.view.text
        return message

    # What people do

    def send(self, event):
        self.service.send(event)
        return event

    def clicking(self, approval, label="Approve", email=ALICE):
        card = self.card(approval)
        return self.service.click(email, card, card.view.buttons[label])

    def click(self, *args, **options):
        return self.send(self.clicking(*args, **options))

    def submit(self, form, label, entered=None, email=ALICE):
        """`entered` maps an input's label to its text, or to a list of the starts of its chosen options' labels."""
        entries = []
        for name, entry in form.view.inputs.items():
            given = (entered or {}).get(name)
            if isinstance(given, list):
                given = [next(value for text, value in entry.options.items() if text.startswith(one)) for one in given]
            entries.append((entry, entry.initial if given is None else [given] if isinstance(given, str) else given))
        return self.send(self.service.click(email, form, form.view.buttons[label], entries))

    def reply(self, text, email=ALICE, place=None, **changes):
        return self.send(self.service.reply(email, place or self.thread, text, **changes))

    def command(self, line, email=ALICE, place=None):
        return self.send(self.service.command(email, place or self.service.CHANNEL, line))

    def assert_unanswered(self, approval):
        """A later click goes the same way as whatever came before it, and is the only vote."""
        self.click(approval, "Deny")
        self.card(approval, "Rejected by")
        assert self.votes(approval) == [(ALICE, False)]
