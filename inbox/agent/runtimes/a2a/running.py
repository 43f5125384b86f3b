"""Starting or continuing an A2A task, and following it until it ends or asks something."""

import asyncio
import hashlib
import logging
from collections.abc import Sequence
from contextlib import aclosing
from typing import Any

from a2a.client import Client
from a2a.types import (
    Artifact,
    CancelTaskRequest,
    GetTaskRequest,
    Message,
    Part,
    SendMessageRequest,
    StreamResponse,
    Task,
    TaskState,
)
from a2a.utils.errors import A2AError

from astrabox.seams.agent_runtime import Ask, Reply, RuntimeFailure, TurnHost, TurnRequest
from inbox.agent.runtimes.a2a import parts
from inbox.agent.runtimes.a2a.connection import connect, is_network_failure
from inbox.turns.reply_files import not_sent

logger = logging.getLogger(__name__)

_BUSY = (TaskState.TASK_STATE_SUBMITTED, TaskState.TASK_STATE_WORKING, TaskState.TASK_STATE_UNSPECIFIED)
_FIRST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.1, 2
_CANCEL_SECONDS = 5


async def run_task(turn: TurnRequest, host: TurnHost) -> Reply:
    async with connect(turn) as client:
        run = _Run(client, turn, host)
        try:
            await run.follow()
        except (Exception, asyncio.CancelledError):  # `/stop` and the Turn's time limit cancel this.
            await run.cancel()
            raise
    return await run.conclude()


class _Run:
    """Keeps a copy of the agent's task up to date. `turn.state` is set once the task has asked something."""

    def __init__(self, client: Client, turn: TurnRequest, host: TurnHost) -> None:
        self._client, self._turn, self._host = client, turn, host
        self._saved: dict[str, Any] = turn.state or {}
        self._task = Task()

    async def follow(self) -> None:
        if message := await self._next_message():
            await self._send(message)
        pause = _FIRST_POLL_SECONDS
        while self._is_busy():
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_POLL_SECONDS)
            self._task = await self._client.get_task(GetTaskRequest(id=self._task.id, history_length=0))
            self._show_progress()

    async def cancel(self) -> None:
        """Ask the agent to drop the task, which nobody will wait for."""
        if not self._task.id:
            return
        try:
            async with asyncio.timeout(_CANCEL_SECONDS):
                await self._client.cancel_task(CancelTaskRequest(id=self._task.id))
        except Exception as error:
            logger.warning("The agent did not cancel its task (%s).", type(error).__name__)

    async def conclude(self) -> Reply:
        status = self._task.status
        said = parts.text_of(status.message.parts)
        if status.state == TaskState.TASK_STATE_INPUT_REQUIRED:
            await self._ask(said)
        if status.state != TaskState.TASK_STATE_COMPLETED:
            state = TaskState.Name(status.state).removeprefix("TASK_STATE_").lower().replace("_", "-")
            raise RuntimeFailure(f"The agent's task ended as {state}. {said}".strip(), retry=False)
        files = [file for each in self._task.artifacts for file in parts.files_of(each.parts, each.name)]
        return Reply(self._new_text() or said, files=[*files, *parts.files_of(status.message.parts)])

    async def _next_message(self) -> Message | None:
        """What to send. None if an earlier attempt has already given the task its answer."""
        if not self._saved:
            return parts.opening(self._turn)
        self._task = await self._client.get_task(GetTaskRequest(id=self._saved["task"]))
        answer = parts.answer(self._turn, self._task.id, self._saved["last_sent"])
        if any(each.message_id == answer.message_id for each in self._task.history):
            return None
        answer.context_id = self._task.context_id
        return answer

    async def _send(self, message: Message) -> None:
        """Send the message and read the events. If they break off, the task is left to be polled."""
        events: Any = self._client.send_message(SendMessageRequest(message=message))
        heard = False
        try:
            async with aclosing(events):
                async for event in events:
                    heard = True
                    self._apply(event)
                    self._show_progress()
        except A2AError as error:
            if not (heard and is_network_failure(error)):
                raise
        if not heard:
            raise RuntimeFailure("The agent closed the connection without an answer.")

    def _apply(self, event: StreamResponse) -> None:
        task = self._task
        match event.WhichOneof("payload"):
            case "task":
                task.CopyFrom(event.task)
            case "message":
                task.status.state = TaskState.TASK_STATE_COMPLETED
                task.status.message.CopyFrom(event.message)
            case "status_update":
                task.id = event.status_update.task_id
                task.status.CopyFrom(event.status_update.status)
            case "artifact_update":
                task.id = event.artifact_update.task_id
                self._add(event.artifact_update.artifact, append=event.artifact_update.append)

    def _is_busy(self) -> bool:
        """Whether the task is at work, or still shows the question that it has just had answered."""
        state = self._task.status.state
        is_asking = state == TaskState.TASK_STATE_INPUT_REQUIRED
        return state in _BUSY or (is_asking and _stamp(self._task) == self._saved.get("asked"))

    def _add(self, artifact: Artifact, *, append: bool) -> None:
        known = next(
            (each for each in self._task.artifacts if each.artifact_id == artifact.artifact_id), None
        )
        if known is None:
            self._task.artifacts.append(artifact)
        elif append:
            known.parts.extend(artifact.parts)
        else:
            known.CopyFrom(artifact)

    def _new_text(self) -> str:
        """The artifacts' text, without what was posted before a question."""
        text = "\n\n".join(filter(None, map(self._unposted, self._task.artifacts)))
        # A Turn that has waited since an earlier release saved the text itself.
        return text.removeprefix(self._saved.get("posted", "")).strip()

    def _unposted(self, artifact: Artifact) -> str:
        """The text that was added to the artifact, or all of it if the agent has rewritten it."""
        count, digest = self._saved.get("shown", {}).get(artifact.artifact_id, (0, ""))
        return parts.text_of(artifact.parts[count if _digest(artifact.parts[:count]) == digest else 0 :])

    def _show_progress(self) -> None:
        if self._task.status.state in _BUSY:
            self._host.progress(self._new_text() or parts.text_of(self._task.status.message.parts))

    async def _ask(self, question: str) -> None:
        """Post the text so far with the question. It raises `Suspended`."""
        left_out = (
            not_sent(file.name or "file", "A question cannot have files.")
            for file in parts.files_of(self._task.status.message.parts)
        )
        self._host.progress("\n\n".join([self._new_text(), *left_out]).strip())
        self._host.save(
            {
                "task": self._task.id,
                "asked": _stamp(self._task),
                "shown": {
                    each.artifact_id: [len(each.parts), _digest(each.parts)] for each in self._task.artifacts
                },
                "last_sent": max((each.id for each in self._turn.current.messages), default=0),
            }
        )
        asked = Ask(question or "The agent needs more from you. What should it know?", free_text=True)
        await self._host.ask(key=f"input:{len(self._turn.answers)}", question=asked)


def _digest(posted: Sequence[Part]) -> str:
    return hashlib.sha256(parts.text_of(posted).encode()).hexdigest()


def _stamp(task: Task) -> list[str]:
    """What tells one of a task's questions from the next."""
    return [task.status.message.message_id, task.status.timestamp.ToJsonString()]
