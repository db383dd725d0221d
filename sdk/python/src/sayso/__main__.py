"""`python -m sayso manifest MODULE[:NAME]...`"""

import argparse
import json
import pkgutil
import sys
from contextlib import redirect_stdout
from pathlib import Path

from sayso._manifest import find_tools, manifest


def _main() -> int:
    parser = argparse.ArgumentParser(prog="python -m sayso")
    export = parser.add_subparsers(required=True, dest="command").add_parser(
        "manifest", help="export the tools' decorators, for a policy's `manifests`"
    )
    export.add_argument("targets", nargs="+", metavar="MODULE[:NAME]", help="an agent, a list of tools or a module")
    export.add_argument("-o", "--output", type=Path, metavar="FILE", help="write here instead of to stdout")
    options = parser.parse_args()
    try:
        with redirect_stdout(sys.stderr):  # What the agent prints as it is imported is no part of the manifest.
            tools = find_tools([pkgutil.resolve_name(target) for target in options.targets])
        text = json.dumps(manifest(tools), indent=2) + "\n"
        if options.output:
            options.output.write_text(text)
        else:
            sys.stdout.write(text)
    except (AttributeError, ImportError, OSError, TypeError, ValueError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    for name in sorted({tool.name for tool in tools if not tool.declaration}):
        print(f"warning: `{name}` has no decorator, so it is left out", file=sys.stderr)
    return 0


if __name__ == "__main__":
    sys.exit(_main())
