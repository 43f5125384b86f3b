"""One model, ready to be asked through the `direct` layer of pydantic-ai."""

from collections.abc import Callable
from typing import Any

from pydantic_ai import direct
from pydantic_ai.messages import (
    FinishReason,
    ModelResponse,
    ModelResponseStreamEvent,
    PartDeltaEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
)
from pydantic_ai.models import Model as VendorModel
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.usage import RequestUsage

from astrabox.seams.agent_runtime import ModelSettings
from inbox.agent.llm import failures, images, messages, ollama, vendors
from inbox.agent.llm.errors import ContentRefused, ModelFailure, Unavailable
from inbox.agent.llm.prices import Prices
from inbox.agent.llm.schemas import clean_schema
from inbox.agent.llm.shapes import Call, Completion, Prompt, estimate_tokens, output_tokens

_OnProgress = Callable[[Completion], None]

# The finish reasons of servers that imitate OpenAI. pydantic-ai takes one that it does not know for "stop".
_OTHER_ENDINGS: dict[str, FinishReason] = {
    "max_tokens": "length",
    "model_length": "length",
    "sensitive": "content_filter",
    "error": "error",
    "abort": "error",
    "aborted": "error",
    "network_error": "error",
    "insufficient_system_resource": "error",
}


class Connection:
    def __init__(self, model: ModelSettings) -> None:
        self._model = model
        self._vendor = vendors.vendor_of(model)
        self._client = vendors.connect(model)
        self._prices = Prices(model, self._client.system)

    async def ask(self, prompt: Prompt, on_progress: _OnProgress | None) -> Completion:
        completion = Completion(model=self._model.label or self._model.name)
        with failures.explained(self._model, prompt):
            response = await self._request(await images.scaled(prompt), completion, on_progress)
        given_reason = (response.provider_details or {}).get("finish_reason", "")
        response.finish_reason = _OTHER_ENDINGS.get(given_reason, response.finish_reason)
        self._count(prompt, response, completion)
        try:
            _check_ending(response, prompt, streamed=on_progress is not None)
            if self._vendor == "ollama":
                await ollama.check_window(self._model, prompt, completion.input_tokens)
        except ModelFailure as failure:
            failure.completion = completion
            raise
        self._read_calls(response, completion)
        return completion

    async def _request(
        self, prompt: Prompt, into: Completion, on_progress: _OnProgress | None
    ) -> ModelResponse:
        history = messages.history(prompt, self._client)
        options: dict[str, Any] = {
            "model_settings": {"max_tokens": output_tokens(self._model)},
            "model_request_parameters": _parameters(prompt, self._client),
        }
        if on_progress is None:
            response = await direct.model_request(self._client, history, **options)
            into.pieces += (part.content for part in response.parts if isinstance(part, TextPart))
            return response
        async with direct.model_request_stream(self._client, history, **options) as stream:
            async for event in stream:
                if piece := _new_text(event):
                    into.pieces.append(piece)
                    on_progress(into)
        return stream.get()

    def _read_calls(self, response: ModelResponse, into: Completion) -> None:
        calls = response.tool_calls
        into.finish_reason = "tool_calls" if calls else "stop"
        if response.finish_reason == "length":
            into.lost_call = bool(calls)
            into.finish_reason, calls = "length", calls[:-1]  # The last one's arguments are not all there.
        for index, call in enumerate(calls):
            into.calls[index] = Call(call.tool_call_id, call.tool_name, messages.arguments(call))
        if calls:
            into.thoughts = {0: messages.saved(response, self._client)}

    def _count(self, prompt: Prompt, response: ModelResponse, into: Completion) -> None:
        usage = response.usage
        if not usage.input_tokens:  # The server reports no usage, and budgets still need a figure.
            usage = RequestUsage(input_tokens=prompt.tokens, output_tokens=estimate_tokens(into.raw_text))
        into.input_tokens, into.output_tokens = usage.input_tokens, usage.output_tokens
        into.cost = self._prices.cost(usage)


def _parameters(prompt: Prompt, client: VendorModel) -> ModelRequestParameters:
    # Strict mode would refuse most schemas that have an optional argument.
    tools = [
        ToolDefinition(
            name=tool.name,
            description=tool.description,
            parameters_json_schema=clean_schema(tool.parameters),
            strict=False,
        )
        for tool in prompt.tools
    ]
    if not prompt.schema:
        return ModelRequestParameters(function_tools=tools)
    return ModelRequestParameters(
        function_tools=tools,
        output_mode="native" if client.profile.get("supports_json_schema_output") else "prompted",
        output_object=OutputObjectDefinition(dict(prompt.schema), name="answer", strict=True),
    )


def _new_text(event: ModelResponseStreamEvent) -> str:
    match event:
        case (
            PartDeltaEvent(delta=TextPartDelta(content_delta=text))
            | PartStartEvent(part=TextPart(content=text))
        ):
            return text
    return ""


def _check_ending(response: ModelResponse, prompt: Prompt, *, streamed: bool) -> None:
    details = response.provider_details or {}
    if response.finish_reason in ("content_filter", "error"):
        words = details.get("refusal") or details.get("finish_reason") or details.get("block_reason") or ""
        said = failures.quote(words, prompt)
        if response.finish_reason == "content_filter":
            raise ContentRefused(said)
        raise Unavailable(f"The model reported an error in the middle of its answer. {said}".strip())
    # pydantic-ai assumes "stop" when a Chat Completions stream gives no reason. Some servers never give
    # one, so the usage, which comes last, counts as an ending too.
    assumed = response.finish_reason == "stop" and not response.usage.input_tokens
    if streamed and "finish_reason" not in details and (assumed or response.finish_reason is None):
        raise Unavailable("The model's answer broke off.")
