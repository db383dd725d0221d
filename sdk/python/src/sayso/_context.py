"""Who a call acts for, and which call is running. Context variables hold both, out of the model's reach."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TypeVar

from sayso._errors import IdentityError, SaysoError
from sayso._types import Approval, Grant, shared_labels

Value = TypeVar("Value")


@dataclass(frozen=True)
class Identity:
    conversation: str
    subject: str | None = None
    token: str | None = field(default=None, repr=False)
    answers: tuple[Approval, ...] = ()
    """While resuming: a call that matches one of these is tied to it, and acts for its requester."""
    labels: Mapping[str, str] = field(default_factory=dict, repr=False)
    spent: set[str] = field(default_factory=set, compare=False)
    """The ids of the answers that calls under this identity have spent."""
    awaited: set[str] = field(default_factory=set, compare=False)
    """The ids of the approvals for which a paused run has been told to go on, until they are spent."""

    def answer_to(self, tool: str, args_json: str) -> str:
        """The id of this call's newest approval among the answers. The sidecar makes the exact comparison."""
        arguments = json.loads(args_json)
        # A standing approval may cover a repeat, but only in a check that names no approval.
        untied = self.spent if any(answer.stands for answer in self.answers) else set()
        for answer in reversed(self.answers):
            for approval_id, its in ((answer.id, answer.arguments), (answer.changed_to_id, answer.changed_arguments)):
                if answer.tool == tool and its == arguments and approval_id not in untied:
                    return approval_id
        return ""

    def labels_for(self, approval_id: str) -> Mapping[str, str]:
        """An approval holds only under its own labels, so a call that resumes one sends those."""
        for approval in self.answers:
            if approval_id and approval_id in (approval.id, approval.changed_to_id):
                return approval.labels
        return self.labels


@dataclass(slots=True)
class Permit:
    """An ALLOW: leave to run one call, once."""

    tool: str
    args_json: str = field(default="{}", repr=False)
    decision_id: str = ""
    grant: str = field(default="", repr=False)
    needs_result: bool = False
    """A rule waits to hear how the call ended, even if it is a read."""
    failure: str | None = None
    """What to report, if the tool returned a failure."""
    settled: bool = False
    """The result has been reported, or is an executor's to report."""

    @property
    def owes_result(self) -> bool:
        return not self.settled and bool(self.grant or self.needs_result)


_identity: ContextVar[Identity | None] = ContextVar("sayso.identity", default=None)
running: ContextVar[Permit | None] = ContextVar("sayso.running", default=None)
agent_path: ContextVar[tuple[str, ...]] = ContextVar("sayso.agent_path", default=())
setbacks: ContextVar[list[SaysoError] | None] = ContextVar("sayso.setbacks", default=None)
"""In a subscriber's handler: the checks that failed there, though an adapter may have told only the model."""


@contextmanager
def _holding(variable: ContextVar[Value], value: Value) -> Iterator[None]:
    previous = variable.set(value)
    try:
        yield
    finally:
        variable.reset(previous)


@contextmanager
def assuming(identity: Identity) -> Iterator[None]:
    """Acts for `identity`. Inside a tool, only the identity in force is accepted."""
    if (permit := running.get()) and identity != _identity.get():
        raise IdentityError(f"the tool `{permit.tool}` cannot change who calls act for")
    previous = _identity.set(identity)
    try:
        yield
    finally:
        innermost = _identity.get() is identity
        _identity.reset(previous)
        if not innermost:  # Generators took turns, so what was restored may be the identity of a block that has ended.
            _identity.set(None)
            raise IdentityError("two `acting_for` blocks overlap: read each stream in a task or thread of its own")


def acting_for(
    subject: str | None = None, *, token: str | None = None, conversation: str, labels: Mapping[str, str] | None = None
) -> AbstractContextManager[None]:
    """Makes the calls in a block for one person, named by `subject` or by their JWT, in their root conversation.

    With neither, calls have the policy's default role and can only read. `labels` go with each call: rules see them,
    and an approval holds only while they stay the same.
    """
    if subject is not None and token is not None:
        raise ValueError("acting_for takes a subject or a token, not both")
    for name, value in (("subject", subject), ("token", token), ("conversation", conversation or "")):
        if value is not None and not (isinstance(value, str) and value.strip() and value.isprintable()):
            raise ValueError(f"the {name} must be printable text, and not empty")
    labels = dict(labels or {})
    if not all(isinstance(text, str) for label in labels.items() for text in label):
        raise TypeError("each label's name and value must be text")
    return assuming(Identity(conversation, subject, token, labels=labels))


def resuming(
    approvals: Sequence[Approval], token_for: Callable[[str], str | None] | None = None
) -> AbstractContextManager[None]:
    """Acts for the requesters of one conversation's approvals.

    Other calls act for their requester only if there is just one, and the agent had vouched for them or `token_for`
    has a token for them: a name is no substitute for a verified token, and one person's role must not serve another's
    request. The approvals must also agree on their labels, or a write could escape a rule by lacking one.
    """
    conversations = {approval.conversation for approval in approvals}
    if len(conversations) != 1:
        raise ValueError("resuming takes the approvals of one conversation")
    requesters = {(approval.requester, approval.requester_verified) for approval in approvals}
    labels = shared_labels(approvals)
    subject = token = None
    if len(requesters) == 1 and all(approval.labels == labels for approval in approvals):
        requester, verified = requesters.pop()
        if not verified:
            subject = requester
        elif token_for:
            token = token_for(requester)
    return assuming(Identity(conversations.pop(), subject, token, answers=tuple(approvals), labels=labels))


def has_identity() -> bool:
    return _identity.get() is not None


def current_identity() -> Identity:
    identity = _identity.get()
    if identity is None:
        raise IdentityError(
            "this call acts for nobody: make it inside `with acting_for(...)`, "
            "and start a thread of your own through `contextvars.copy_context().run`"
        )
    return identity


def sealed(permit: Permit) -> AbstractContextManager[None]:
    """Marks a block as a tool's own code, which can take the permit's grant and cannot change the identity."""
    return _holding(running, permit)


def inside_agent(name: str) -> AbstractContextManager[None]:
    """Adds an agent to the path of the calls in a block."""
    return _holding(agent_path, (*agent_path.get(), name))


def take_grant() -> Grant:
    """Gives the running tool its grant, to hand to an executor. The result is then the executor's to report."""
    permit = running.get()
    if permit is None or not permit.grant:
        raise SaysoError("there is no grant here: only a guarded tool has one, and a plain read has none")
    permit.settled = True
    return Grant(token=permit.grant, tool=permit.tool, arguments=json.loads(permit.args_json))
