"""Makes a platform wheel from the pure wheel and a Linux binary, and prints its path. It needs `readelf`."""

import argparse
import base64
import hashlib
import os
import re
import stat
import subprocess
import zipfile
from pathlib import Path

PURE = "py3-none-any"
MACHINES = {"Advanced Micro Devices X86-64": "x86_64", "AArch64": "aarch64"}
# Every manylinux system has these.
LIBRARIES = re.compile(r"(lib(c|m|dl|rt|pthread|util|gcc_s)|ld-linux-(x86-64|aarch64))\.so\.\d")
OLDEST_GLIBC = 17  # Installers know no earlier tag for aarch64.


def platform_of(binary: Path) -> str:
    """The tag that the binary has earned: its processor, and the newest glibc that it asks for."""
    command = ["readelf", "--wide", "--file-header", "--dynamic", "--version-info", str(binary)]
    elf = subprocess.run(command, env=os.environ | {"LC_ALL": "C"}, capture_output=True, text=True).stdout
    machine = re.search(r"Machine: +(.+)", elf)
    if not machine or machine[1] not in MACHINES or "ELF64" not in elf:
        raise SystemExit(f"{binary} is no Linux program for x86_64 or aarch64")
    for library in re.findall(r"\(NEEDED\).*\[(.+)\]", elf):
        if not LIBRARIES.fullmatch(library):
            raise SystemExit(f"{binary} needs {library}, which a manylinux system may lack")
    versions = [re.match(r"2\.(\d+)", name) for name in re.findall(r"Name: GLIBC_(\S+)", elf)]
    if not versions or not all(versions):
        raise SystemExit(f"cannot tell which glibc {binary} needs")
    minor = max(OLDEST_GLIBC, *(int(version[1]) for version in versions if version))
    return f"manylinux_2_{minor}_{MACHINES[machine[1]]}"


def build(pure: Path, binary: Path) -> Path:
    if not pure.name.endswith(f"-{PURE}.whl"):
        raise SystemExit(f"{pure} is not a pure wheel")
    release, tag = pure.name.removesuffix(f"-{PURE}.whl"), f"py3-none-{platform_of(binary)}"
    script, wheel, record = f"{release}.data/scripts/sayso", f"{release}.dist-info/WHEEL", f"{release}.dist-info/RECORD"
    with zipfile.ZipFile(pure) as source:
        files = {script: binary.read_bytes()} | {name: source.read(name) for name in source.namelist()}
    files[wheel] = f"Wheel-Version: 1.0\nGenerator: sayso\nRoot-Is-Purelib: false\nTag: {tag}\n".encode()
    del files[record]
    lines = [f"{name},sha256={digest(data)},{len(data)}\n" for name, data in files.items()]
    files[record] = "".join([*lines, f"{record},,\n"]).encode()

    path = pure.with_name(f"{release}-{tag}.whl")
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (stat.S_IFREG | (0o755 if name == script else 0o644)) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return path


def digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pure", type=Path, help="the pure wheel, beside which the new one is written")
    parser.add_argument("binary", type=Path)
    arguments = parser.parse_args()
    print(build(arguments.pure, arguments.binary))
