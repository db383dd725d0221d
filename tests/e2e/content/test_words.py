"""Splitting, unquoting and expansion, against bash itself. SAYSO_FUZZ=N runs N times as many, from another seed."""

import os
import random
import re
from collections import Counter
from collections.abc import Iterator

import pytest

from content.sandbox import Sandbox, sandbox
from support.rpc import Client, pb
from support.sidecar import running_sidecar

FUZZ = int(os.environ.get("SAYSO_FUZZ", "1"))
POLICY = """
version: 1
tools:
  Bash: {level: confirm, shell: command}
rules:
  - {name: opaque, when: call.opaque, effect: deny}
  - name: differs
    when: >-
      !call.opaque && has(args.expected) &&
      call.commands.filter(c, c.program == 'echo').map(c, c.args) != [args.expected]
    effect: deny
"""
PLAIN = [*"abé😀-=/.,:+%~*?[]{}!#^", "\r", "\u00a0", "{a,b}", "{1..3}", "[ab].txt", "*.txt"]
EXPANSIONS = ["$x", "${y}", "${z:-a}", "$(one)", "`two`"]
ESCAPES = [f"\\{character}" for character in "\\'\"$` \nnt*{,;#a"]
QUOTED = [*PLAIN, *EXPANSIONS, *ESCAPES, *" \t\n;()<>$"]
STRAYS = [*"'\"\\$ \t#"]
# Bash cannot be made to give these back as they were written: its special parameters, and the rarer escapes of `$'`.
BEYOND_THE_COMPARISON = re.compile(r"""\$(\\\n)*[-$?#*!\[]|\$(\\\n)*'.*\\[^ntr\\'"]|~(\\\n)*[-+]""", re.DOTALL)

# Sayso leaves as written what only run time can fill in. So here, each such thing stands for its own spelling.
AS_WRITTEN = """
set -f +B; x='$x' y='${y}' z='${z:-a}'
one() { printf '$(one)'; }; two() { printf '`two`'; }
"""
FILLED_IN = """
x='1 2' y='' z='3'
one() { printf 4; }; two() { printf 5; }
"""
# Each answer is a case's number and its words. A case that bash refuses gives none.
LOOP = r"""
set -u; HOME='~'
echo() { printf '%s\1' "$number" "$@"; printf '\0'; }
number=0
while IFS= read -rd '' line; do (eval "echo $line") 2>/dev/null </dev/null; number=$((number + 1)); done
"""


def line(rng: random.Random) -> str:
    def piece() -> str:
        inner = "".join(rng.choices(QUOTED, k=rng.randrange(4)))
        quoted = [f"'{inner}'", f'"{inner}"', f"$'{inner}'"]
        unquoted = [rng.choice(kind) for kind in [PLAIN, EXPANSIONS, ESCAPES, STRAYS]]
        return rng.choices([*quoted, *unquoted, " "], weights=[3, 3, 1, 8, 1, 3, 1, 2])[0]

    return "".join(piece() for _ in range(rng.randint(1, 5)))


def lines(rng: random.Random) -> list[str]:
    return [text for text in (line(rng) for _ in range(1000 * FUZZ)) if not BEYOND_THE_COMPARISON.search(text)]


def words_in_bash(box: Sandbox, setting: str, texts: list[str]) -> dict[str, list[str]]:
    given = "".join(f"{text}\0" for text in texts).encode()
    outcome = box.run(setting + LOOP, stdin=given, seconds=60 * FUZZ, traced=False)
    answers = [answer.split("\1")[:-1] for answer in outcome.output.decode().split("\0")[:-1]]
    assert len(answers) > len(texts) / 2, outcome.output[:1000]
    return {texts[int(number)]: words for number, *words in answers}


@pytest.fixture(scope="module")
def box() -> Iterator[Sandbox]:
    with sandbox() as made:
        yield made


@pytest.fixture(scope="module")
def client(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Client]:
    with running_sidecar(tmp_path_factory.mktemp("sidecar"), POLICY) as sidecar:
        connected = Client(sidecar.address, {"agent": sidecar.token("agent").read_text()})
        with connected.channel:
            yield connected


def denying_rule(client: Client, text: str, expected: list[str]) -> str:
    answer = client.check("Bash", {"command": f"echo {text}", "expected": expected})
    assert answer.reason != pb.REASON_RULE_ERROR, answer
    return str(answer.rule)


def test_the_comparison_tells_words_apart(client: Client) -> None:
    assert denying_rule(client, "'a b' ~/c $x", ["a b", "~/c", "$x"]) == ""
    assert denying_rule(client, "'a b'", ["a", "b"]) == "differs"


def test_words_are_split_and_unquoted_as_in_bash(box: Sandbox, client: Client) -> None:
    expected = words_in_bash(box, AS_WRITTEN, lines(random.Random(FUZZ)))
    rules = {text: denying_rule(client, text, words) for text, words in expected.items()}
    assert {text: expected[text] for text, rule in rules.items() if rule == "differs"} == {}
    assert Counter(rules.values())["opaque"] < len(rules) / 5


def test_a_word_that_bash_expands_is_never_taken_as_fixed(box: Sandbox, client: Client) -> None:
    texts = lines(random.Random(-FUZZ - 1000))
    written = words_in_bash(box, AS_WRITTEN, texts)
    filled_in = words_in_bash(box, FILLED_IN, texts)
    expanded = [text for text, words in written.items() if len(words) == 1 and filled_in.get(text, words) != words]
    assert len(expanded) > len(texts) / 20

    # printf is a read only where its format is known beforehand.
    def is_fixed(text: str) -> bool:
        return bool(client.check("Bash", {"command": f"printf -- {text}"}).level == pb.LEVEL_READ)

    assert is_fixed("'*.txt'")
    assert [text for text in expanded if is_fixed(text)] == []
