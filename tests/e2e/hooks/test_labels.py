"""The labels that the hook puts on its checks."""

import pytest

from hooks.hook import output_of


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


def test_the_labels_are_real_paths(hook, tmp_path_factory):
    link = tmp_path_factory.mktemp("links") / "home"
    link.symlink_to(hook.home)
    call = hook.input("Bash", {"command": "make"}, cwd=f"{link}/project")
    output_of(hook.run(call, HOME=str(link), CLAUDE_PROJECT_DIR=f"{link}/project"))

    expected = {"cwd": str(hook.project), "project": str(hook.project), "home": str(hook.home)}
    assert hook.gate.events("checked")[0]["labels"] == expected
