"""Models behind servers that imitate OpenAI's Chat Completions."""

from collections.abc import AsyncIterator
from typing import Any

from openai.types.chat import ChatCompletionChunk
from pydantic_ai.models.ollama import OllamaModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIStreamedResponse


class _RenumberedStream(OpenAIStreamedResponse):
    async def validate_chunks(self) -> AsyncIterator[ChatCompletionChunk]:
        """Keep calls apart by their IDs, because some servers give every call the number 0.

        Others repeat a call's name with each piece of its arguments.
        """
        numbers: dict[str, int] = {}
        latest: dict[int, int] = {}
        async for chunk in super().validate_chunks():
            delta = chunk.choices[0].delta if chunk.choices else None
            for call in (delta and delta.tool_calls) or ():
                if call.id and call.function and call.function.name:
                    if (key := f"{call.index} {call.id}") in numbers:
                        call.function.name = None
                    latest[call.index] = numbers.setdefault(key, -1 - len(numbers))
                call.index = latest.get(call.index, call.index)
            yield chunk


class CompatibleModel(OpenAIChatModel):
    @property
    def streamed_response_cls(self) -> type[OpenAIStreamedResponse]:
        return _RenumberedStream


class CompatibleOllamaModel(CompatibleModel, OllamaModel):
    pass


def send_prompts_as_given(model: OpenAIChatModel) -> None:
    """Pass messages and tools in `extra_body`, which the SDK sends without walking through every value.

    They are plain JSON already, and that walk costs more than the rest of the request.
    """
    completions: Any = model.client.chat.completions
    create = completions.create

    async def create_as_given(*, extra_body: dict[str, Any] | None = None, **arguments: Any) -> Any:
        given = {name: arguments.pop(name) for name in ("messages", "tools") if arguments.get(name)}
        return await create(**{"messages": [], **arguments}, extra_body=given | (extra_body or {}))

    completions.create = create_as_given
