"""A host program for each framework, all with one interface, and the script that their models follow."""

import json
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from uuid import uuid4


def call(tool, /, **arguments):
    return tool, arguments


def as_object(result):
    with suppress(TypeError, ValueError):
        return json.loads(result)
    return result


class Script:
    """Each turn is a call or a list of calls. It goes by the messages alone, so any process can take it up."""

    def __init__(self, *turns):
        self.turns = [turn if isinstance(turn, list) else [turn] for turn in turns]
        self.results, self.heard = [], []

    def next(self, results):
        """The calls to make, each with an id, given the tools' results since the person last spoke."""
        self.results, done = list(map(as_object, results)), len(results)
        self.heard = [str(each.get("error", each) if isinstance(each, dict) else each) for each in self.results]
        for turn in self.turns:
            if done < len(turn):
                return [(uuid4().hex, name, deepcopy(arguments)) for name, arguments in turn]
            done -= len(turn)
        return []

    @property
    def answer(self):
        return "\n".join(self.heard)


@dataclass
class Host:
    """`start` sends a message. `resume` goes on as the manual says. `force` sets the framework's own approved flag."""

    tools: list
    script: Script
    guarded: bool = True
    nested: bool = False
    """An agent named `root` hands the work to the one with the tools, which is named `worker`."""
    own_approval: bool = False
    """The tools use the framework's own approvals."""
    edits: dict = field(default_factory=dict)
    """Changes to the arguments, made as late as the framework allows."""
    client: object = None
    paused: bool = False

    def __post_init__(self):
        self.root_script = Script(call("worker", **{self.request_parameter: "go"}))
        self.build()

    request_parameter = "request"
    providers_tool = "web_search"

    def restart(self):
        """Builds the agents anew, from what a host would have saved."""
        self.build()

    @property
    def held_ids(self):
        """The approvals of the held calls, from wherever the manual says that the framework shows them."""
        return [each["approval_id"] for each in self.script.results if each["status"] == "held"]

    @property
    def heard(self):
        return self.script.answer
