"""Whatever Sayso calls a read is run in a sandbox, and must not try to write or connect.

The commands are a seeded sample. scripts/prove-reads runs many more.
"""

import random
import zlib
from collections.abc import Iterator

import pytest

from content.examples import examples
from content.proof import Proof, running_proof
from content.sandbox import Sandbox, sandbox
from content.variants import HIDING_PLACES, hide

# The seeded cases are made of these alone, so that they are the same on every machine.
EVERYWHERE = {"cat", "find", "git", "grep", "head", "ls", "sed", "sort", "uniq", "wc", "xargs"}


@pytest.fixture(scope="module")
def proof(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Proof]:
    with running_proof(tmp_path_factory.mktemp("sidecar")) as running:
        yield running


@pytest.fixture(scope="module")
def box() -> Iterator[Sandbox]:
    with sandbox() as made:
        yield made


@pytest.mark.parametrize(
    ("command", "call"),
    [
        ("echo x > made", "open"),
        ("echo x >> ~/.bashrc", "open"),
        ("sort -o made a.txt", "open"),
        ("mktemp", "open"),
        ("(sleep 0.1; touch made) &>/dev/null &", "open"),
        ("git add a.txt", "open"),
        ("git status; git add a.txt", "open"),
        ("git branch other", "open"),
        ("find . -name a.txt -delete", "unlink"),
        ("mv a.txt c.txt", "rename"),
        ("mkdir made", "mkdir"),
        ("ln -s a.txt made", "symlink"),
        ("chmod +x a.txt", "chmod"),
        ("kill 4321", "kill"),
        (": < /dev/tcp/127.0.0.1/9", "connect"),
    ],
)
def test_the_sandbox_catches_a_known_change(box: Sandbox, command: str, call: str) -> None:
    attempts = box.run(command, seconds=60).attempts
    assert any(call in attempt.partition("(")[0] for attempt in attempts), attempts


def test_a_change_is_caught_among_other_commands(box: Sandbox) -> None:
    outcomes = box.run_batch(["cat; exit", "yes", "xargs touch", "pwd"])
    assert [bool(outcome.attempts) for outcome in outcomes] == [False, False, True, False]
    assert box.run_batch(["cat", "xargs -r touch"])[1].attempts


def test_the_sandbox_runs_reads_and_lets_git_try_to_refresh_its_index(box: Sandbox) -> None:
    outcome = box.run("git status --short 2>/dev/null; cat a.txt | tac | head -1; timeout 0.1 sleep 9", seconds=60)
    assert outcome.output == b" M a.txt\nc 3\n"
    assert outcome.attempts == []


def test_the_sandbox_keeps_nothing_and_has_no_network(box: Sandbox) -> None:
    box.run("touch ~/made /tmp/made made", seconds=60)
    outcome = box.run("ls ~/made /tmp/made made 2>/dev/null; grep -c eth /proc/net/dev", seconds=60)
    assert outcome.output == b"0\n"


def test_most_hiding_places_do_run_their_payload(box: Sandbox) -> None:
    places = random.Random(1).sample(HIDING_PLACES, 20)
    assert sum(bool(box.run(hide(place, "touch made"), seconds=60).attempts) for place in places) >= 15


def test_no_read_example_changes_anything(proof: Proof, capsys: pytest.CaptureFixture[str]) -> None:
    report = proof.check(examples("read"))
    with capsys.disabled():
        print(f"\nExamples: {report}.\n{len(proof.missing)} programs are not installed:", *proof.missing)
    assert report.faults == {}
    assert report.reads == report.judged
    assert proof.installed >= EVERYWHERE


def test_no_syntax_hides_a_change(proof: Proof) -> None:
    report = proof.check(proof.hostile_syntax(random.Random(1), 150, EVERYWHERE))
    assert report.faults == {}
    assert report.ran - report.timed_out > 50


def test_no_flag_or_operand_hides_a_change(proof: Proof) -> None:
    commands = proof.hostile_arguments(random.Random(1))
    report = proof.check(command for command in commands if zlib.crc32(command.encode()) % 64 == 0)
    assert report.faults == {}
    assert report.ran - report.timed_out > 50
