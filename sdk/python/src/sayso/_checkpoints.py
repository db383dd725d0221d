"""What a held call needs of LangGraph's checkpoints. Each `a...` method is the async form of its namesake."""

import asyncio
import time
from collections.abc import Iterator

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.config import get_config
from langgraph.constants import CONFIG_KEY_CHECKPOINTER
from langgraph.types import Interrupt

SAVED_WITHIN = 5.0
_LOOK_EVERY = 0.02


class Checkpoints:
    """Those under the running task: one for its own graph, and one for each graph around it."""

    def __init__(self) -> None:
        config = get_config()["configurable"]
        saver = config.get(CONFIG_KEY_CHECKPOINTER)
        self._saver = saver if isinstance(saver, BaseCheckpointSaver) else None
        self._thread = config.get("thread_id", "")
        self._task = config["checkpoint_ns"].rpartition(":")[2]
        self._levels: list[RunnableConfig] = [
            {"configurable": {"thread_id": self._thread, "checkpoint_ns": namespace, "checkpoint_id": checkpoint}}
            for namespace, checkpoint in sorted(config["checkpoint_map"].items())
        ]
        self.session = f"{self._thread}@{self._levels[0]['configurable']['checkpoint_id']}" if self._saver else ""
        """The thread, and the step of its outermost graph. A held call keeps the thread at that step."""

    def left_behind(self, session: str) -> bool:
        """Whether that is another step of this thread."""
        return session != self.session and session.rpartition("@")[0] == str(self._thread)

    def interrupts(self) -> list[Interrupt]:
        """Those with which the running task last paused: its own, or those of the agent that it runs."""
        return self._interrupts_in(self._saver.get_tuple(self._levels[-1])) if self._saver else []

    async def ainterrupts(self) -> list[Interrupt]:
        return self._interrupts_in(await self._saver.aget_tuple(self._levels[-1])) if self._saver else []

    def _interrupts_in(self, saved: CheckpointTuple | None) -> list[Interrupt]:
        writes = (saved and saved.pending_writes) or ()
        own = (value for task, channel, value in writes if (task, channel) == (self._task, "__interrupt__"))
        return [interrupt for value in own for interrupt in value]

    def require_saved(self) -> None:
        """LangGraph saves in the background, and tells of a failure only when the run ends."""
        saver, deadline, waiting = self._required(), time.monotonic() + SAVED_WITHIN, list(self._levels)
        while waiting:
            if saved := saver.get_tuple(waiting[-1]):
                waiting[-1:] = _before(saved)
            else:
                time.sleep(_pause(deadline))

    async def arequire_saved(self) -> None:
        saver, deadline, waiting = self._required(), time.monotonic() + SAVED_WITHIN, list(self._levels)
        while waiting:
            if saved := await saver.aget_tuple(waiting[-1]):
                waiting[-1:] = _before(saved)
            else:
                await asyncio.sleep(_pause(deadline))

    def _required(self) -> BaseCheckpointSaver[str]:
        if self._saver is None:
            raise RuntimeError("this call needs approval, but the graph cannot pause: give it a checkpointer")
        return self._saver


def paused_for(interrupts: list[Interrupt], call_id: str) -> str:
    """The approval for which this call last interrupted the graph, if it did."""
    for value in (interrupt.value for interrupt in interrupts):
        if isinstance(value, dict) and value.get("tool_call_id") == call_id and "approval_id" in value:
            return str(value["approval_id"])
    return ""


def _before(saved: CheckpointTuple) -> Iterator[RunnableConfig]:
    """A checkpoint holds only what changed, so it needs the others of its run."""
    if saved.parent_config and saved.metadata.get("source") == "loop":
        yield saved.parent_config


def _pause(deadline: float) -> float:
    if time.monotonic() > deadline:
        raise RuntimeError(
            "this call needs approval, but the graph's state was not saved: the checkpointer is failing or cannot "
            'serialize the state, or the run has durability="exit"'
        )
    return _LOOK_EVERY
