"""Finds the `sayso` program."""

import os
import shutil
from importlib import metadata


def find_binary() -> str:
    """`SAYSO_BIN`, else the one that came in this package's wheel, else the one on the PATH."""
    binary = shutil.which(named) if (named := os.environ.get("SAYSO_BIN")) else _installed() or shutil.which("sayso")
    if not binary:
        raise FileNotFoundError(
            "cannot find the sayso binary: install a platform wheel, put it on the PATH, or name it in SAYSO_BIN"
        )
    return binary


def _installed() -> str | None:
    try:
        files = metadata.files("sayso") or []
    except metadata.PackageNotFoundError:
        return None
    return next((shutil.which(str(file.locate())) for file in files if file.match("bin/sayso")), None)


def environment() -> dict[str, str]:
    """This process's, without the settings that are meant for some other sidecar."""
    return {name: value for name, value in os.environ.items() if not name.startswith("SAYSO_")}
