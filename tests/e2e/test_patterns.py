"""CEL's `matches` against RE2 itself, on generated patterns. SAYSO_FUZZ=N runs N times as many, from another seed."""

import json
import os
import random
from collections.abc import Callable, Iterator

import pytest
import re2

from support.rpc import Client, pb

FUZZ = int(os.environ.get("SAYSO_FUZZ", "1"))
# With the Kelvin sign and the long s, which fold to ASCII, and a digit and a space that are not ASCII.
ALPHABET = "aabbAksKS019_-.&~|<>[]{}^$:,/\\ \t\n\r\v\0éÉ\u212a\u017f\u03b1\u03a3\u0663\u00a0😀"
LITERALS = r"a b A k s 0 1 _ - & && -- ~~ < > : , / é É 😀"
ESCAPES = r"\n \t \v \a \0 \12 \101 \x41 \x{e9} \x{D800} \- \> \< \_ \& \. \$ \[ \] \\ \^"
CLASSES = r"\d \D \s \S \w \W \pN \PN \p{Lt} \P{^Nd} \p{Cc} \pZ \p{Greek} \p{^Greek}"
OUTSIDE_CLASSES = r". ^ $ \A \z \b \B \C ] } { {,2} {01} \Q.\E \Qa|\E \Q\E (?i) (?s) (?m) (?-i) (?U)"
CHARACTERS = [*LITERALS.split(), *ESCAPES.split(), *CLASSES.split(), " "]
ATOMS = [*CHARACTERS, *OUTSIDE_CLASSES.split()]
MEMBERS = [*CHARACTERS, "a-z", "A-Z", "+--", "[", "^", "|", ".", "[:alpha:]", "[:^upper:]", "[:space:]", "[:punct:]"]
OPENINGS = ["(", "(?:", "(?i:", "(?s-i:", "(?m:", "(?P<n>", "(?<m>"]
REPEATS = ["", "", "", "", "*", "+", "?", "*?", "??", "{2}", "{0}", "{1,}", "{0,2}", "{1,3}?"]
STRAYS = [*"()[]{}*+?\\-^:,|0189pPxQEe", "(?", "(?=", "(?x)", "{40}", "{1001}", "[:", ":]", r"\u00e9", r"\Z"]


def pattern(rng: random.Random, depth: int = 2) -> str:
    def atom() -> str:
        match rng.randrange(6):
            case 0 if depth:
                return f"{rng.choice(OPENINGS)}{pattern(rng, depth - 1)})"
            case 1 | 2:
                return f"{rng.choice(['[', '[', '[^', '[]'])}{''.join(rng.choices(MEMBERS, k=rng.randint(1, 4)))}]"
        return rng.choice(ATOMS)

    def branch() -> str:
        return "".join(atom() + rng.choice(REPEATS) for _ in range(rng.randint(1, 3)))

    return "|".join(branch() for _ in range(rng.choice([1, 1, 1, 2])))


def patterns(rng: random.Random, count: int) -> Iterator[str]:
    """Half are anchored, so that fewer match everything, and a third have a stray mark."""
    for _ in range(count):
        source = rng.choice(["{}", "(?i){}", "^(?:{})$", "(?i)^(?:{})$"]).format(pattern(rng))
        at = rng.randint(0, len(source))
        yield source[:at] + rng.choice(STRAYS) + source[at:] if rng.randrange(3) == 0 else source


def texts(rng: random.Random) -> list[str]:
    return ["", *ALPHABET, *("".join(rng.choices(ALPHABET, k=rng.randint(2, 5))) for _ in range(40))]


def reference(source: str, samples: list[str]) -> list[bool] | None:
    """Whether RE2 finds the pattern in each text, or None if it refuses the pattern."""
    options = re2.Options()
    options.log_errors = False
    try:
        compiled = re2.compile(source.encode(), options)
    except re2.error:
        return None
    return [compiled.search(text.encode()) is not None for text in samples]


@pytest.fixture
def serve(start_sidecar) -> Iterator[Callable[[list[dict[str, object]]], Client]]:
    clients = []

    def start(rules: list[dict[str, object]]) -> Client:
        sidecar = start_sidecar(json.dumps({"version": 1, "rules": rules}, ensure_ascii=False))
        clients.append(Client(sidecar.address, {"agent": sidecar.token("agent").read_text()}))
        return clients[-1]

    yield start
    for client in clients:
        client.channel.close()


def rule(tool: str, pattern_in_cel: str) -> dict[str, object]:
    """Denies a call unless `matches` gives the answers that the call expects."""
    agrees = f"args.texts.map(text, text.matches({pattern_in_cel})) == args.expected"
    return {"name": tool, "tools": [tool], "unless": agrees, "effect": "deny"}


def reason(client: Client, tool: str, **args: object) -> int:
    return client.check(tool, args, declared={"level": pb.LEVEL_READ}).reason


def test_a_pattern_from_a_call_is_refused_or_matches_as_in_re2(serve) -> None:
    rng = random.Random(FUZZ)
    client = serve([rule("sent", "args.pattern")])
    differing, kinds = [], []
    for source in patterns(rng, 500 * FUZZ):
        samples = texts(rng)[rng.randrange(3) :: 3]
        expected = reference(source, samples)
        wanted = pb.REASON_RULE_ERROR if expected is None else pb.REASON_READ_ONLY
        if reason(client, "sent", pattern=source, texts=samples, expected=expected) != wanted:
            differing.append(source)
        kinds.append(len(set(expected or [])))
    assert differing == []
    # Some patterns were refused, and some told the texts apart.
    assert min(kinds.count(0), kinds.count(2)) > len(kinds) / 20


def test_a_pattern_in_a_policy_matches_as_in_re2(serve) -> None:
    rng = random.Random(-FUZZ - 1000)
    samples = [*texts(rng), "a & b", "echo > /etc/hosts", "${HOME}", "a.example.com"]
    written = [r"[;&&|]", r"\>\s*/etc", r"^\w$", r"^\d$", r"[\w-.]", r"\${", r"\Q.\E", r"^[\w.-]{1,253}$"]
    written += [r"^\pL$", r"(?i)\P{Lu}", r"\pC", r"^\p{Any}$"]
    answers = {source: reference(source, samples) for source in [*written, *patterns(rng, 100)]}
    valid = [source for source, expected in answers.items() if expected is not None]
    assert valid[: len(written)] == written
    client = serve([rule(f"t{n}", json.dumps(source, ensure_ascii=False)) for n, source in enumerate(valid)])
    reasons = {
        source: reason(client, f"t{n}", texts=samples, expected=answers[source]) for n, source in enumerate(valid)
    }
    assert [source for source, given in reasons.items() if given != pb.REASON_READ_ONLY] == []
