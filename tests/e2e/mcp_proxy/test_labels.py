"""The labels that the hook and the proxy put on their checks."""

import pytest

from mcp_proxy.hook import output_of
from mcp_proxy.wire import RAN


@pytest.mark.parametrize(
    ("cwd", "repository", "named", "project"),
    [
        ("project/src", "project", None, "project"),
        ("project/src", "project", "other", "other"),
        ("project/src", None, None, "project/src"),
        ("project/src", ".", None, "project/src"),
        (".", None, None, None),
        ("..", None, None, None),
        ("/", None, None, None),
        ("project", "project", ".", None),
        ("project", "project", "/", None),
        ("project", "project", "link-to-home", None),
    ],
)
def test_the_hook_names_the_folders_and_the_project_is_never_all_of_home(hook, cwd, repository, named, project):
    (hook.project / "src").mkdir()
    (hook.home / "link-to-home").symlink_to(hook.home)
    if repository:
        (hook.home / repository / ".git").mkdir()
    cwd = str((hook.home / cwd).resolve())
    variables = {"CLAUDE_PROJECT_DIR": str(hook.home / named)} if named else {}
    output_of(hook.run(hook.input("Bash", {"command": "make"}, cwd=cwd), **variables))

    expected = {"cwd": cwd, "home": str(hook.home)} | ({"project": str(hook.home / project)} if project else {})
    assert hook.gate.events("checked")[0]["labels"] == expected


def test_the_proxy_attaches_its_labels(start_proxy, gate):
    assert start_proxy("--label=env=prod", "--label=note=a=b").call("look") == RAN
    assert gate.events("checked")[0]["labels"] == {"env": "prod", "note": "a=b"}
