"""Every agent's calls reach the policy under Claude Code's names."""

import pytest

from hooks.agents import ALL, SHELL

A, MAKE = "PROJECT/a", ("Bash", {"command": "make"})
EDIT = "Edit", {"file_path": A, "old_string": "x", "new_string": "y"}
WRITE = "Write", {"file_path": A, "content": "x"}
URL = "https://example.com/a"


def patch(*lines):
    return "\n".join(["*** Begin Patch", *lines, "*** End Patch", ""])


ADD = patch("*** Add File: a", "+x")


@pytest.mark.parametrize(
    ("agent", "tool", "arguments", "seen"),
    [
        ("claude-code", "Bash", {"command": "make", "timeout": 9, "description": "d", "run_in_background": True}, MAKE),
        ("claude-code", "Monitor", {"command": "make", "timeout_ms": 9, "description": "d"}, ("Monitor", MAKE[1])),
        ("claude-code", "PowerShell", {"command": "make", "timeout": 9}, ("PowerShell", MAKE[1])),
        ("claude-code", "Read", {"file_path": " a\n"}, ("Read", {"file_path": A})),
        ("codex", "apply_patch", {"command": ADD}, ("Edit", {"file_path": A, "patch": ADD})),
        ("codex", "view_image", {"path": "a"}, ("Read", {"file_path": A})),
        ("codex", "write_stdin", {"chars": "ls\n", "yield_time_ms": 9}, ("write_stdin", {"chars": "ls\n"})),
        ("codex", "write_stdin", {"chars": ""}, ("TaskOutput", {"chars": ""})),
        ("codex", "collaborationspawn_agent", {}, ("Agent", {})),
        ("gemini", "run_shell_command", {"command": "make", "description": "d", "wait_for_previous": True}, MAKE),
        ("gemini", "replace", {"file_path": "a", "old_string": "x", "new_string": "y", "instruction": "i"}, EDIT),
        ("gemini", "write_file", {"file_path": "a", "content": "x"}, WRITE),
        ("gemini", "grep_search", {"dir_path": "a", "include_pattern": "*.c"}, ("Grep", {"path": A, "glob": "*.c"})),
        ("gemini", "grep_search", {"no_ignore": True}, ("grep_search", {"no_ignore": True})),
        ("gemini", "web_fetch", {"prompt": f"get {URL}"}, ("WebFetch", {"prompt": f"get {URL}", "url": URL})),
        ("gemini", "web_fetch", {"prompt": f"{URL} {URL}2"}, ("web_fetch", {"prompt": f"{URL} {URL}2"})),
        ("gemini", "web_fetch", {"prompt": f"{URL}\ufeff{URL}"}, ("web_fetch", {"prompt": f"{URL}\ufeff{URL}"})),
        ("gemini", "web_fetch", {"prompt": f"{URL}\x85@b"}, ("web_fetch", {"prompt": f"{URL}\x85@b"})),
        ("copilot", "bash", {"command": "make", "initial_wait": 9, "shellId": "1", "mode": "sync"}, MAKE),
        ("copilot", "bash", '{"command": "make"}', MAKE),
        ("copilot", "edit", {"path": "a", "old_str": "x", "new_str": "y"}, EDIT),
        ("copilot", "create", {"path": "a", "file_text": "x"}, WRITE),
        ("copilot", "apply_patch", ADD, ("Edit", {"file_path": A, "patch": ADD})),
        ("copilot", "rg", {"paths": ["a", "."]}, ("Grep", {"path": [A, "PROJECT"]})),
        ("copilot", "grep", {"paths": []}, ("Grep", {"path": "PROJECT"})),
        ("copilot", "sql", {"query": "select 1"}, ("TodoWrite", {"query": "select 1"})),
        ("copilot", "sql", {"query": "ATTACH 'a' AS b"}, ("sql", {"query": "ATTACH 'a' AS b"})),
    ],
)
def test_what_the_policy_sees(agents, agent, tool, arguments, seen):
    (agents.project / "a").touch()
    agents.decide(agent, tool, arguments)
    assert agents.seen() == seen


@pytest.mark.parametrize(
    "lines",
    [["*** Delete File: private"], ["*** Update File: b", "*** Move to: private"], ["  *** Add File: link", "+x"]],
)
def test_each_file_of_a_patch_is_judged(agents, lines):
    (agents.project / "private").touch()
    (agents.project / "link").symlink_to("private")
    assert agents.decide("codex", "apply_patch", {"command": patch("*** Add File: a", "+x", *lines)}) == "deny"


def test_a_patch_that_cannot_be_read_and_a_new_tool_ask_as_confirm(agents):
    assert agents.decide("codex", "apply_patch", {"command": patch("*** Copy File: a")}) == "held"
    assert agents.decide("claude-code", "Teleport", {}) == "held"
    events = agents.gate.events("checked")
    assert [(event["tool"], event["level"]) for event in events] == [
        ("apply_patch", "LEVEL_CONFIRM"),
        ("Teleport", "LEVEL_CONFIRM"),
    ]


def test_a_file_is_also_judged_by_the_name_of_its_link(agents):
    (agents.project / "plain").touch()
    (agents.project / "private").symlink_to("plain")
    assert [agents.decide("claude-code", "Read", {"file_path": name}) for name in ["plain", "private"]] == [
        "pass",
        "deny",
    ]


@pytest.mark.parametrize(
    ("agent", "tool", "arguments"),
    [
        ("gemini", "read_file", {"file_path": "@private"}),
        ("gemini", "read_file", {"file_path": "%70rivate"}),
        ("gemini", "read_file", {"file_path": "%2E/../a"}),
        ("gemini", "read_file", {"file_path": "file:///a"}),
        ("gemini", "read_file", {"file_path": "pri\0vate"}),
        ("gemini", "replace", {"file_path": "elsewhere.txt"}),
        ("copilot", "view", {"path": "private", "file_path": "a"}),
        ("gemini", "grep_search", {"pattern": ".", "path": "a"}),
        ("copilot", "grep", {"pattern": ".", "path": "a"}),
        ("copilot", "view", {"path": "a "}),
        ("copilot", "view", {"path": "\ufeffa"}),
        ("claude-code", "Read", {"file_path": "a\x85"}),
        ("copilot", "rg", {"pattern": ".", "paths": ". private"}),
        ("copilot", "glob", {"pattern": "*", "paths": [".", "a,private"]}),
        ("copilot", "view", {"path": "~/a"}),
        ("codex", "apply_patch", {"command": patch("*** Add File: ~/a", "+x")}),
        ("codex", "apply_patch", {"command": patch("*** Add File: .\t./a", "+x")}),
        ("codex", "view_image", {"path": "pri\nvate"}),
        ("codex", "Bash", {"command": "ls .", "workdir": "pri\tvate"}),
        ("codex", "Bash", {"command": "ls .", "workdir": "~"}),
        ("gemini", "read_file", {"file_path": "~/../a"}),
        ("gemini", "run_shell_command", {"command": "ls", "dir_path": "~"}),
    ],
)
def test_a_path_that_the_agent_could_read_in_another_way_blocks(agents, agent, tool, arguments):
    assert agents.decide(agent, tool, arguments) == "blocked"


def test_a_working_folder_with_a_control_character_blocks(agents):
    assert agents.decide("codex", "Bash", {"command": "ls ."}, cwd=f"{agents.project}/pri\tvate") == "blocked"


def test_a_codex_command_whose_folder_climbs_out_of_a_link_blocks(agents):
    (agents.project / "a/b").mkdir(parents=True)
    (agents.project / "link").symlink_to("a/b")
    assert agents.decide("codex", "Bash", {"command": "ls .", "workdir": "a/b/.."}) == "pass"
    assert agents.decide("codex", "Bash", {"command": "ls .", "workdir": "link/.."}) == "blocked"


def test_a_link_to_a_name_that_gemini_would_decode_blocks(agents):
    (agents.project / "%70rivate").touch()
    (agents.project / "link").symlink_to("%70rivate")
    assert agents.decide("gemini", "write_file", {"file_path": "link", "content": "x"}) == "blocked"


def test_a_tilde_is_claude_codes_home_unless_it_is_also_a_name(agents):
    call = "claude-code", "Read", {"file_path": "~/a"}
    assert agents.decide(*call) == "pass"
    (agents.project / "~").mkdir()
    assert agents.decide(*call) == "blocked"


@pytest.mark.parametrize("agent", ALL)
def test_a_relative_cwd_blocks_and_none_is_the_hooks_own(agents, agent):
    assert agents.decide(agent, SHELL[agent], {"command": "ls"}, cwd="project") == "blocked"
    (agents.project / "work").symlink_to(agents.home / "private")
    assert agents.decide(agent, SHELL[agent], {"command": "cat work"}, cwd="") == "deny"


def test_a_patch_may_go_up_only_from_a_real_folder(agents):
    (agents.home / "link").symlink_to(agents.project)
    call = "codex", "apply_patch", {"command": patch("*** Add File: ../a", "+x")}
    assert agents.decide(*call) == "held"
    assert agents.decide(*call, cwd=str(agents.home / "link")) == "blocked"


@pytest.mark.parametrize("agent", ["codex", "gemini"])
def test_a_commands_own_folder_is_its_cwd_and_never_the_project(agents, agent):
    other = agents.home / "other"
    (other / ".git").mkdir(parents=True)
    if agent == "codex":
        agents.decide(agent, SHELL[agent], {"command": "make"}, cwd=str(other))
    else:
        agents.decide(agent, SHELL[agent], {"command": "make", "dir_path": "../other"})
    labels = agents.gate.events("checked")[0]["labels"]
    assert (labels["cwd"], labels["project"]) == (str(other), str(agents.project))
