"""A call's effects and labels at a terminal."""

import csv
import json

import pytest

from support.process import Process, run
from support.sidecar import ALICE, SAYSO

POLICY = f"""
version: 1
roles: {{admin: [{ALICE}]}}
tools:
  Bash: {{level: confirm, shell: command}}
  scale: {{level: confirm}}
"""


@pytest.fixture
def sidecar(start_sidecar):
    return start_sidecar(POLICY, [ALICE])


def sayso(sidecar, credential, *words):
    return run([SAYSO, *words], sidecar.client_environment(sidecar.token(credential)), check=False).stdout


def hold(sidecar, args, *flags, tool="Bash"):
    return sidecar.check(tool, args, f"--subject={ALICE}", *flags)["approval"]["id"]


def test_each_command_shows_them_escaped_and_before_the_arguments(sidecar):
    args = {"command": "echo > '/etc/p\u0430ypal\x1b'"}
    label = "--label=env=prod\nverdict=allow"
    approval_id = hold(sidecar, args, label)
    outputs = [
        sayso(sidecar, "agent", "check", "Bash", json.dumps(args), f"--subject={ALICE}", label),
        sayso(sidecar, f"person.{ALICE}", "approvals", "show", approval_id),
        sayso(sidecar, f"person.{ALICE}", "approvals", "list"),
        sayso(sidecar, "admin", "audit", "tail"),
        sayso(sidecar, "admin", "audit", "show", approval_id),
    ]
    for output in outputs:
        assert r"It would write /etc/p\u0430ypal\u001b" in output.split('"command"')[0]
        assert r'env="prod\nverdict=allow"' in output
        assert output.isascii()
    row = next(csv.DictReader(sayso(sidecar, "admin", "audit", "tail", "--csv", "--kind=checked").splitlines()))
    assert row["effects"] == r"It would write /etc/p\u0430ypal\u001b"
    assert json.loads(row["labels"]) == {"env": "prod\nverdict=allow"}


def test_a_call_with_neither_gets_no_field_or_column_for_them(sidecar):
    approval_id = hold(sidecar, {}, tool="scale")
    assert sayso(sidecar, f"person.{ALICE}", "approvals", "list").splitlines()[0].endswith("CONVERSATION")
    card = sayso(sidecar, f"person.{ALICE}", "approvals", "show", approval_id)
    assert card.splitlines()[1].split() == ["tool", "scale"]
    assert "labels" not in card


def test_a_watch_passes_them_on_but_for_the_effects_of_a_call_that_holds_a_secret(sidecar, tmp_path):
    plain = hold(sidecar, {"command": "./deploy.sh"}, "--label=env=prod")
    secret = hold(sidecar, {"command": "echo > /etc/a//hunter2", "password": "a//hunter2"})
    pages = tmp_path / "pages"
    pages.touch()
    argv = [SAYSO, "approvals", "watch", "--exec=cat >>pages"]
    env = sidecar.client_environment(sidecar.token(f"person.{ALICE}"))
    with Process(argv, env, tmp_path / "watch.log", cwd=tmp_path) as watch:
        watch.until("it paged twice", lambda: pages.read_text().count("\n") == 2)
        printed = watch.output()
    paged = {page["id"]: page for page in map(json.loads, pages.read_text().splitlines())}
    assert (paged[plain]["effects"], paged[plain]["labels"]) == (["run ./deploy.sh"], {"env": "prod"})
    assert "effects" not in paged[secret]
    assert '"It would run ./deploy.sh"  env=prod' in printed
    assert "hunter2" not in printed + pages.read_text()
