"""Running and recording tool calls. One that may change something runs at most once."""

import asyncio
import copy
import hashlib
import json
import logging
from collections.abc import Mapping
from typing import Any

from django.db import transaction
from django.utils import timezone
from pydantic import ValidationError

from astrabox.common import limits
from astrabox.common.payloads import problems_by_path, storable, summarise
from astrabox.common.redaction import describe_error, redact
from astrabox.seams.agent_runtime import Ask, Option, RuntimeFailure, ToolSpec
from astrabox.seams.tool import Tool, ToolContext, ToolError, ToolResult
from astrabox.work import aio
from deployments import cache
from deployments.cache import Configuration
from deployments.models import Deployment
from inbox.agent.request import account_of
from inbox.agent.tools.base import Asker, Builtin, Scope, spec_of
from inbox.agent.tools.catalogue import AnyTool, Catalogue
from inbox.agent.tools.chat import AskUser
from inbox.locks import team_lock
from inbox.models import OutputEvent, ToolCall, Turn
from inbox.turns import guard, output, reply_files

logger = logging.getLogger(__name__)

_RESULT_CHARS = 20_000
_APPROVE = "Approve"
_TOO_MANY = (
    f"Error: a Turn may make at most {limits.TOOL_CALLS_PER_TURN} tool calls. Answer with what you have."
)


class Toolbox:
    def __init__(self, configuration: Configuration, deployment: Deployment, turn: Turn, ask: Asker) -> None:
        self._scope = Scope(configuration, deployment, turn)
        self._catalogue = Catalogue(self._scope)
        self._ask = ask
        self._tools: dict[str, AnyTool] | None = None

    async def specs(self) -> list[ToolSpec]:
        return [
            ToolSpec(tool.name, tool.description, tool.parameters)
            if isinstance(tool, Tool)
            else spec_of(tool)
            for tool in (await self._available()).values()
        ]

    async def call(self, call_id: str, name: str, arguments: Mapping[str, Any]) -> str:
        """Run a call, and return what the model is told. That may be a refusal or the tool's error."""
        earlier = {
            call.call_id: call
            for call in await aio.in_caller(lambda: list(self._scope.turn.tool_calls.all()))
        }
        stored = earlier.pop(call_id, None)
        if stored and not _must_read_again(stored, name, arguments):
            if stored.state == ToolCall.State.STARTED:
                raise RuntimeFailure(f"The tool {name} was interrupted, and is not run twice.", retry=False)
            return stored.result
        if len(earlier) >= limits.TOOL_CALLS_PER_TURN:
            return _TOO_MANY
        await aio.in_caller(self._pass_guard)
        call = ToolCall(turn=self._scope.turn, call_id=call_id, name=name, arguments=arguments)
        call.pk = stored.pk if stored else None
        try:
            await self._run(call)
        except ToolError as refusal:
            await aio.in_caller(self._record, call, ToolCall.State.REFUSED, f"Error: {refusal}")
        return call.result

    def _pass_guard(self) -> None:
        """Fail the Turn if the guard refuses it. After any edit, work out afresh which tools it has."""
        current, turn = cache.current(), self._scope.turn
        verdict = guard.may_go_on(current, turn)
        if not verdict:
            raise RuntimeFailure(verdict.sentence, retry=False)
        if current.stamp != self._scope.configuration.stamp:
            deployment = current.deployment(self._scope.deployment.pk) or self._scope.deployment
            with team_lock(deployment.agent):
                guard.adopt_role(turn, verdict)
            self._scope = Scope(current, deployment, turn)
            self._catalogue, self._tools = Catalogue(self._scope), None

    async def _available(self) -> dict[str, AnyTool]:
        if self._tools is None:
            self._tools = await self._catalogue.load()
        return self._tools

    async def _run(self, call: ToolCall) -> None:
        tool = (await self._available()).get(call.name)
        if tool is None:
            raise ToolError(f"there is no tool named {call.name} here.")
        ready = tool if isinstance(tool, Tool) else _parse(tool, call.arguments)
        if isinstance(ready, AskUser):
            answers = await ready.interview(call.call_id, self._ask)
            await aio.in_caller(self._record, call, ToolCall.State.FINISHED, answers)
            return
        if self._catalogue.needs_approval(tool):
            await self._get_approval(call)
        call.read_only = ready.harmless if isinstance(ready, Builtin) else ready.read_only
        if isinstance(ready, Builtin):
            await aio.in_caller(self._read if ready.read_only else self._run_builtin, call, ready)
        else:
            await self._run_external(call, ready)

    async def _get_approval(self, call: ToolCall) -> None:
        shown = json.dumps(call.arguments, indent=2, ensure_ascii=False, sort_keys=True).replace(
            "`", "\\u0060"
        )
        question = Ask(
            f"Allow `{call.name}` to run?",
            f"```json\n{shown}\n```",
            (Option(_APPROVE), Option("Deny")),
            presentation="tool_approval",
        )
        # An approval is good for exactly the call that was shown.
        digest = hashlib.sha256(f"{call.name}{shown}".encode()).hexdigest()
        answer = await self._ask(key=f"{call.call_id}#{digest}", question=question)
        if answer.selected != (_APPROVE,):
            raise ToolError("the call was denied, and did not run.")

    def _read(self, call: ToolCall, tool: Builtin) -> None:
        """Run a built-in tool that only reads, and take the Team's lock only to record it."""
        try:
            found = tool.run(self._scope)
        except ToolError as error:
            self._record(call, ToolCall.State.FAILED, f"Error: {error}")
            return
        with team_lock(self._scope.deployment.agent):
            self._scope.turn.check_held()
            call.save()
            self._record(call, ToolCall.State.FINISHED, tool.accept(self._scope, call, found))

    def _run_builtin(self, call: ToolCall, tool: Builtin) -> None:
        with team_lock(self._scope.deployment.agent):
            self._scope.turn.write(retryable=self._scope.turn.retryable and call.read_only)
            try:
                with transaction.atomic():
                    state, result = ToolCall.State.FINISHED, tool.run(self._scope)
            except ToolError as error:
                state, result = ToolCall.State.FAILED, f"Error: {error}"
            self._record(call, state, result)

    async def _run_external(self, call: ToolCall, tool: Tool) -> None:
        context = await aio.in_caller(self._start, call)
        state = ToolCall.State.FAILED
        try:
            async with asyncio.timeout(tool.timeout_seconds):
                result = await tool.run(arguments=copy.deepcopy(call.arguments), context=context)
            if isinstance(result, ToolResult):
                result = await aio.in_caller(self._keep_files, result)
            state = ToolCall.State.FINISHED
        except TimeoutError:
            result = f"Error: no result within {tool.timeout_seconds:g} s."
            result += "" if tool.read_only else " It may still have taken effect."
        except ToolError as error:
            result = f"Error: {describe_error(error)}"
        except Exception as error:
            logger.exception("The tool %s raised.", call.name)
            result = f"Error: the tool failed ({type(error).__name__})."
        await aio.in_caller(self._record, call, state, result)

    def _keep_files(self, result: ToolResult) -> str:
        """Store the files for the Turn's reply, and return what the model is told."""
        turn = self._scope.turn
        earlier = len(turn.file_ids or ())
        turn.write(file_ids=reply_files.store(turn, result.files))
        report = reply_files.report((turn.file_ids or [])[earlier:])
        return f"{report}\n{_as_text(result.value)}".strip()

    def _start(self, call: ToolCall) -> ToolContext:
        """Record the call before it runs. Unless it only reads, a later failure needs repair."""
        deployment, turn = self._scope.deployment, self._scope.turn
        with team_lock(deployment.agent):
            turn.write(retryable=turn.retryable and call.read_only)
            self._save(call)
        return ToolContext(
            agent_id=str(deployment.agent_id),
            deployment_id=str(deployment.pk),
            session_id=turn.session_id,
            turn_id=str(turn.uid),
            call_id=call.call_id,
            account=account_of(turn.session),
            participant=guard.sole_requester(turn),
            role=turn.terms.role,
            tool_context=turn.terms.tool_context,
            contexts=turn.contexts,
        )

    def _record(self, call: ToolCall, state: ToolCall.State, result: Any) -> None:
        if len(text := redact(_as_text(result))) > _RESULT_CHARS:
            text = f"{text[:_RESULT_CHARS]}\n(cut at {_RESULT_CHARS} characters)"
        call.state, call.result, call.finished_at = state, storable(text), timezone.now()
        with team_lock(self._scope.deployment.agent):
            self._scope.turn.check_held()
            self._save(call)

    def _save(self, call: ToolCall) -> None:
        call.save()
        shown = {"call_id": call.call_id, "name": call.name, "state": str(call.state)}
        output.append(self._scope.deployment, self._scope.turn, OutputEvent.Type.TOOL, "", **shown)


def _as_text(result: Any) -> str:
    return result if isinstance(result, str) else json.dumps(result, ensure_ascii=False, default=str)


def _must_read_again(stored: ToolCall, name: str, arguments: Mapping[str, Any]) -> bool:
    """Whether a stored read was interrupted, or is an earlier attempt's different call with the same ID."""
    differs = (stored.name, stored.arguments) != (name, arguments)
    return stored.read_only and (differs or stored.state == ToolCall.State.STARTED)


def _parse(tool: type[Builtin], arguments: Mapping[str, Any]) -> Builtin:
    try:
        return tool.model_validate(arguments)
    except ValidationError as error:
        raise ToolError(summarise(problems_by_path(error))) from None
