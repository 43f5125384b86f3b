"""Which of pydantic-ai's classes serve each provider. A vendor's SDK is imported when it is first used."""

from collections.abc import Callable
from typing import Any

import httpx2
from pydantic_ai.models import Model

from astrabox.seams.agent_runtime import ModelSettings
from inbox.agent.llm.errors import ModelFailure
from inbox.agent.llm.transport import Transport

_KNOWN_HOSTS = {
    "api.openai.com": "openai_responses",
    "api.deepseek.com": "deepseek",
    "api.mistral.ai": "mistral",
    "openrouter.ai": "openrouter",
    "openai.azure.com": "azure",
    "cognitiveservices.azure.com": "azure",
    "services.ai.azure.com": "azure",
}
_OLLAMA_PORT = 11434
_CHAT_COMPLETIONS = ("openai", "azure", "deepseek", "openrouter", "ollama")
_KEY_HEADERS = {"anthropic": "x-api-key", "azure": "api-key", "google": "x-goog-api-key"}

# Our caller removes reasoning tags. Tags that no model writes keep pydantic-ai from splitting the text.
_WHOLE_TEXT: Any = {"thinking_tags": ("<\0>", "</\0>")}


def vendor_of(model: ModelSettings) -> str:
    """The provider, except that `openai` at a known vendor's address is that vendor."""
    if model.provider != "openai":
        return model.provider
    url = httpx2.URL(model.base_url)
    for host, vendor in _KNOWN_HOSTS.items():
        if f".{url.host}".endswith(f".{host}"):
            return vendor
    return "ollama" if url.port == _OLLAMA_PORT else "openai"


def connect(model: ModelSettings) -> Model:
    vendor = vendor_of(model)
    if vendor not in _BUILDERS:
        raise ModelFailure(f"There is no model provider named {vendor!r}.", retry=False)
    header = _KEY_HEADERS.get(vendor)
    credentials = {header: model.api_key} if header else {"authorization": f"Bearer {model.api_key}"}
    transport = Transport(credentials if model.api_key else {})
    # The transport adds the real key. Given none, an SDK would look for one in the environment.
    client: Any = _BUILDERS[vendor](
        model.name, model.base_url.rstrip("/"), api_key="unused", http_client=transport
    )
    if hasattr(sdk := getattr(client, "client", None), "max_retries"):
        sdk.max_retries = 0  # type: ignore[union-attr]
    if vendor in _CHAT_COMPLETIONS:
        from inbox.agent.llm.compatible import send_prompts_as_given

        send_prompts_as_given(client)
    return client


def _openai(name: str, url: str, **access: Any) -> Model:
    from pydantic_ai.providers.openai import OpenAIProvider

    from inbox.agent.llm.compatible import CompatibleModel

    # This server is not OpenAI's, whatever the model is called.
    profile: Any = {
        "openai_chat_supports_max_completion_tokens": False,
        "openai_chat_function_tools_require_reasoning_off": False,
        "supports_json_schema_output": True,
        "json_schema_transformer": None,
        # Some servers put the totals so far in every chunk, and adding those up would multiply the cost.
        "openai_chat_streaming_repeats_usage_totals": True,
    }
    return CompatibleModel(
        name, provider=OpenAIProvider(base_url=url, **access), profile=_WHOLE_TEXT | profile
    )


def _openai_responses(name: str, url: str, **access: Any) -> Model:
    from pydantic_ai.providers.openai import OpenAIProvider

    return _responses_model(name, OpenAIProvider(base_url=url, **access))


def _responses_model(name: str, provider: Any) -> Model:
    from pydantic_ai.models.openai import OpenAIResponsesModel, OpenAIResponsesModelSettings

    # Unlike Chat Completions, this API keeps every conversation unless it is told not to.
    settings = OpenAIResponsesModelSettings(openai_store=False)
    return OpenAIResponsesModel(name, provider=provider, profile=_WHOLE_TEXT, settings=settings)


def _azure(name: str, url: str, **access: Any) -> Model:
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.azure import AzureProvider
    from pydantic_ai.providers.openai import OpenAIProvider

    # Azure's portal shows several addresses for one resource. Its v1 API needs no `api-version`.
    given = httpx2.URL(url)
    prefix = given.path.partition("/openai")[0].rstrip("/").removesuffix("/v1")
    provider = AzureProvider(
        azure_endpoint=str(given.copy_with(path=f"{prefix}/openai/v1", query=None)), **access
    )
    if (OpenAIProvider.model_profile(name) or {}).get("openai_chat_function_tools_require_reasoning_off"):
        return _responses_model(name, provider)
    return OpenAIChatModel(name, provider=provider, profile=_WHOLE_TEXT)


def _anthropic(name: str, url: str, **access: Any) -> Model:
    from pydantic_ai.models.anthropic import AnthropicModel, AnthropicModelSettings
    from pydantic_ai.providers.anthropic import AnthropicProvider

    provider = AnthropicProvider(base_url=url.removesuffix("/v1"), **access)
    settings = AnthropicModelSettings(anthropic_cache_instructions=True, anthropic_cache_messages=True)
    return AnthropicModel(name, provider=provider, profile=_WHOLE_TEXT, settings=settings)


def _google(name: str, url: str, **access: Any) -> Model:
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider

    provider = GoogleProvider(base_url=url.removesuffix("/openai").removesuffix("/v1beta"), **access)
    return GoogleModel(name, provider=provider, profile=_WHOLE_TEXT)


def _deepseek(name: str, url: str, **access: Any) -> Model:
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.deepseek import DeepSeekProvider

    return OpenAIChatModel(name, provider=DeepSeekProvider(base_url=url, **access), profile=_WHOLE_TEXT)


def _openrouter(name: str, url: str, **access: Any) -> Model:
    from pydantic_ai.models.openrouter import OpenRouterModel
    from pydantic_ai.providers.openrouter import OpenRouterProvider

    class Provider(OpenRouterProvider):
        @staticmethod
        def model_profile(model_name: str) -> Any:
            """Leave it to the server to refuse a name that has no vendor in front."""
            return OpenRouterProvider.model_profile(model_name if "/" in model_name else f"any/{model_name}")

    return OpenRouterModel(name, provider=Provider(base_url=url, **access), profile=_WHOLE_TEXT)


def _mistral(name: str, url: str, **access: Any) -> Model:
    from pydantic_ai.models.mistral import MistralModel
    from pydantic_ai.providers.mistral import MistralProvider

    provider = MistralProvider(base_url=url.removesuffix("/v1"), **access)
    return MistralModel(name, provider=provider, profile=_WHOLE_TEXT)


def _ollama(name: str, url: str, **access: Any) -> Model:
    from pydantic_ai.providers.ollama import OllamaProvider

    from inbox.agent.llm.compatible import CompatibleOllamaModel

    provider = OllamaProvider(base_url=f"{url.removesuffix('/v1')}/v1", **access)
    return CompatibleOllamaModel(name, provider=provider, profile=_WHOLE_TEXT)


_BUILDERS: dict[str, Callable[..., Model]] = {
    "openai": _openai,
    "openai_responses": _openai_responses,
    "azure": _azure,
    "anthropic": _anthropic,
    "google": _google,
    "deepseek": _deepseek,
    "openrouter": _openrouter,
    "mistral": _mistral,
    "ollama": _ollama,
}
