"""Runs the snippets of docs/python.md. Each names its file on its first line, and what it prints in comments."""

import json
import re
import shlex
import sys

import pytest

from common import SDK, reaching
from support.process import run
from support.sidecar import SAYSO

MANUAL = (SDK.parents[1] / "docs/python.md").read_text()


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```$", MANUAL, re.DOTALL | re.MULTILINE)


FILES = {block.partition("\n")[0].removeprefix("# "): block for block in blocks("python")}


@pytest.fixture
def sayso_policy():
    return blocks("yaml")[0]


@pytest.fixture
def python(tmp_path, sidecar):
    for name, text in FILES.items():
        assert re.fullmatch(r"\w+\.py", name), "a snippet's first line must be `# NAME.py`"
        (tmp_path / name).write_text(text)
    env = reaching(sidecar) | {"SAYSO_BIN": str(SAYSO)}
    return lambda *words: run([sys.executable, *words], env, cwd=tmp_path).stdout


@pytest.mark.parametrize("name", FILES)
def test_a_snippet_does_what_it_says(python, name):
    if name.startswith("test_"):
        assert f"{FILES[name].count('def test_')} passed" in python("-m", "pytest", name)
    else:
        assert python(name).splitlines() == re.findall(r"print\(.*\)  # (.*)", FILES[name])


def test_the_manifest_command(python, tmp_path):
    [command] = [block for block in blocks("sh") if block.startswith("python ")]
    python(*shlex.split(command)[1:])
    tools = json.loads((tmp_path / "tools.json").read_text())["tools"]
    assert {tool["name"]: tool["level"] for tool in tools} == {"delete_topic": "destructive", "list_topics": "read"}
