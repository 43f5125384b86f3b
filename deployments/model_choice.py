"""Which model serves an Agent, and which one judges."""

import dataclasses
from collections.abc import Iterator

from django.conf import settings

from astrabox import plugins
from astrabox.seams.agent_runtime import ModelSettings
from deployments.cache import Configuration
from deployments.models import Agent, ModelEndpoint


def settings_of(endpoint: ModelEndpoint) -> ModelSettings:
    return ModelSettings(
        provider=endpoint.provider,
        name=endpoint.model_name,
        base_url=endpoint.base_url or settings.MODEL_PROVIDER_URLS[endpoint.provider],
        api_key=endpoint.api_key,
        context_window=endpoint.context_window,
        max_output_tokens=endpoint.max_output_tokens,
        label=endpoint.name,
        input_price=endpoint.input_price,
        output_price=endpoint.output_price,
        fallback=settings_of(endpoint.fallback) if endpoint.fallback else None,
    )


def with_fallbacks(model: ModelSettings | None) -> Iterator[ModelSettings]:
    """Yield the model and then its fallbacks, in order."""
    while model:
        yield model
        model = model.fallback


def default_model(configuration: Configuration) -> ModelSettings | None:
    """The console's default model, or else the environment's."""
    model = _default_settings(configuration)
    return model if model.name else None


def agent_model(agent: Agent, configuration: Configuration) -> ModelSettings | None:
    return settings_of(agent.model) if agent.model else default_model(configuration)


def title_model(configuration: Configuration) -> ModelSettings | None:
    """The built-in judge's model. What is not set for it is the default model's, apart from prices."""
    base = _default_settings(configuration)
    base_url = settings.TITLE_MODEL_BASE_URL or base.base_url
    # A key that was stored in the console never follows to another address.
    moved = configuration.default_model is not None and base_url != base.base_url
    model = dataclasses.replace(
        base,
        name=settings.TITLE_MODEL_NAME or base.name,
        base_url=base_url,
        api_key=settings.TITLE_MODEL_API_KEY or ("" if moved else base.api_key),
    )
    if (model.name, model.base_url) != (base.name, base.base_url):
        model = dataclasses.replace(model, label="", input_price=None, output_price=None)
    return model if settings.TITLE_MODEL_ENABLED and model.name else None


def transcription_model(configuration: Configuration) -> ModelSettings | None:
    """Return the transcription model, on its own server or else on the default model's.

    Returns None if the default model's server cannot transcribe.
    """
    base, own_server = _default_settings(configuration), settings.TRANSCRIBE_BASE_URL
    if not own_server and base.provider not in ("openai", "openai_responses"):
        return None
    return dataclasses.replace(
        base,
        name=settings.TRANSCRIBE_MODEL_NAME,
        base_url=own_server or base.base_url,
        api_key=settings.TRANSCRIBE_API_KEY or ("" if own_server else base.api_key),
    )


def judge_available(configuration: Configuration) -> bool:
    return bool(plugins.judges.installed) or title_model(configuration) is not None


def _default_settings(configuration: Configuration) -> ModelSettings:
    if configuration.default_model:
        return settings_of(configuration.default_model)
    return ModelSettings(
        provider=settings.MODEL_PROVIDER,
        name=settings.MODEL_NAME,
        base_url=settings.MODEL_BASE_URL or settings.MODEL_PROVIDER_URLS[settings.MODEL_PROVIDER],
        api_key=settings.MODEL_API_KEY,
        context_window=settings.MODEL_CONTEXT_WINDOW,
        max_output_tokens=settings.MODEL_MAX_OUTPUT_TOKENS,
        input_price=settings.MODEL_INPUT_PRICE,
        output_price=settings.MODEL_OUTPUT_PRICE,
    )
