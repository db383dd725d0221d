"""The entries of core/programs. As a program, it writes each example to a file in the folder that it is given."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from support.process import ROOT


@dataclass
class Entry:
    # Each way to call it, such as `git log`.
    names: list[str]
    is_read: bool
    flags: list[str]
    examples: dict[str, list[str]]


def entries_in(programs: dict[str, Any], parents: list[str]) -> Iterator[Entry]:
    for key, entry in programs.items():
        names = [f"{parent} {name}".strip() for parent in parents for name in key.split()]
        flags = [flag.split("=")[0].rstrip("[") for flag in entry.get("flags", "").split()]
        yield Entry(names, entry.get("is") == "read", flags, entry.get("examples", {}))
        yield from entries_in(entry.get("commands") or {}, names)


def entries() -> list[Entry]:
    files = sorted((ROOT / "core/programs").glob("*.yaml"))
    # This loader leaves `true` and `yes`, which are programs, as text.
    return [entry for file in files for entry in entries_in(yaml.load(file.read_text(), yaml.CBaseLoader), [""])]


def examples(kind: str | None = None) -> list[str]:
    listed = (item for entry in entries() for item in entry.examples.items())
    return [line for its_kind, lines in listed if kind in (None, its_kind) for line in lines]


if __name__ == "__main__":
    for number, example in enumerate(examples()):
        Path(sys.argv[1], f"example-{number}").write_text(example)
