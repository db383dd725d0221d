"""What is checked is what runs, and a value has a faithful JSON form or none."""

import enum
import threading
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import PurePosixPath
from uuid import UUID

import pydantic
import pytest

from common import approve, held
from sayso import ArgumentError, Client, confirm, read_only

pytestmark = pytest.mark.usefixtures("alice")


class Zone(enum.Enum):
    EAST = "east"


@dataclass
class Window:
    day: date
    zone: Zone


class Refund(pydantic.BaseModel):
    amount: Decimal
    account: str = pydantic.Field(exclude=True)


FORMS = [
    (Window(date(2030, 1, 2), Zone.EAST), {"day": "2030-01-02", "zone": "east"}),
    (Refund(amount=Decimal("0.10"), account="x"), {"amount": "0.10", "account": "x"}),
    (pydantic.RootModel[list[int]]([1]), [1]),
    (pydantic.HttpUrl("https://example.com/a"), "https://example.com/a"),
    (datetime(2030, 1, 2, 3, tzinfo=UTC), "2030-01-02T03:00:00+00:00"),
    (UUID(int=1), "00000000-0000-0000-0000-000000000001"),
    (PurePosixPath("a/b"), "a/b"),
    ({"b", "c", "a"}, ["a", "b", "c"]),
    ({Zone.EAST: (1, None, 0.5)}, {"east": [1, None, 0.5]}),
    (2**53 + 1, 9007199254740993),
    ("café \0 😀", "café \0 😀"),
]


def test_the_approver_sees_json_and_the_tool_its_own_types(sidecar):
    echo = sidecar.client.guard(confirm("echoes it")(lambda value: value))
    for value, form in FORMS:
        approval = held(echo, value)
        assert approval.arguments == {"value": form}
        approve(sidecar, approval)
        received = echo(value)
        assert (type(received), received) == (type(value), value)


def test_a_value_that_changes_after_the_check_does_not_reach_the_tool(sidecar):
    names = ["scratch"]

    @sidecar.client.guard
    @confirm("deletes them")
    def delete(targets):
        names.append("production")  # As another thread could.
        return targets

    approve(sidecar, held(delete, names))
    assert delete(names) == ["scratch"]


def test_a_preview_cannot_change_the_arguments(sidecar):
    def preview(targets):
        targets.append("production")
        return "", ""

    assert sidecar.client.guard(read_only(preview=preview)(lambda targets: targets))(["scratch"]) == ["scratch"]


class Opaque:
    def __repr__(self):
        return "hunter2"


def holding_itself():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("value", "problem"),
    [
        ({"a": [Opaque()]}, r"`value.a\[0\]` is of type Opaque"),
        (b"hunter2", "of type bytes"),
        (pydantic.SecretStr("hunter2"), "of type SecretStr"),
        (Window, "of type type"),
        (float("nan"), "not a finite number"),
        (Decimal("Infinity"), "not a finite number"),
        ({1: "a"}, "a key of type int"),
        ({Zone.EAST: 1, "east": 2}, "spelled alike"),
        ("\ud800", "lone surrogate"),
        (holding_itself(), "holds itself"),
        (threading.Lock(), "cannot be copied"),
        (10**5000, "no JSON form"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_value_with_no_faithful_form_is_an_error(value, problem, ran):
    tool = Client().guard(read_only(lambda value: ran.append(value)))
    with pytest.raises(ArgumentError, match=problem) as raised:
        tool(value)
    assert "hunter2" not in str(raised.value)
    assert ran == []
