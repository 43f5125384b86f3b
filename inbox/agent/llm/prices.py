"""What a call cost: by the operator's prices, or else by the list that `genai-prices` ships."""

from contextlib import suppress

from genai_prices import Usage, calc_price
from genai_prices.types import PriceCalculation
from pydantic_ai.usage import RequestUsage

from astrabox.seams.agent_runtime import ModelSettings

_MILLION = 1_000_000


class Prices:
    def __init__(self, model: ModelSettings, vendor: str) -> None:
        self._model = model
        self._listed_under = _listed_under(model, vendor)

    def cost(self, usage: RequestUsage) -> float | None:
        """Return the cost of a call, or None if the model has no known price."""
        input_price, output_price = self._model.input_price, self._model.output_price
        listed = self._listed(usage)
        if input_price is None and output_price is None:
            if usage.cost is not None:  # A gateway such as OpenRouter says what it charged.
                return float(usage.cost)
            return float(listed.total_price) if listed else None
        input_cost, output_cost = (
            (float(listed.input_price), float(listed.output_price)) if listed else (0, 0)
        )
        if input_price is not None:
            input_cost = usage.input_tokens * input_price / _MILLION * self._cache_factor(usage, input_cost)
        if output_price is not None:
            output_cost = usage.output_tokens * output_price / _MILLION
        return input_cost + output_cost

    def _cache_factor(self, usage: RequestUsage, listed_cost: float) -> float:
        """How much the vendor's cache changed the cost of this input, going by its list prices."""
        uncached = self._listed(Usage(input_tokens=usage.input_tokens))
        return listed_cost / float(uncached.input_price) if uncached and uncached.input_price else 1

    def _listed(self, usage: RequestUsage | Usage) -> PriceCalculation | None:
        if self._listed_under:
            with suppress(LookupError, ValueError):  # Counts that do not add up have no price.
                return calc_price(usage, self._model.name, provider_id=self._listed_under)
        return None


def estimated_cost(model: ModelSettings, input_tokens: int, output_tokens: int) -> float | None:
    """Return what a call of this size would cost, or None if the model has no known price."""
    usage = RequestUsage(input_tokens=input_tokens, output_tokens=output_tokens)
    return Prices(model, model.provider.removesuffix("_responses")).cost(usage)


def _listed_under(model: ModelSettings, vendor: str) -> str | None:
    """The provider that lists this model: the one at its address, or else the configured one."""
    with suppress(LookupError):
        return calc_price(Usage(), model.name, provider_api_url=model.base_url).provider.id
    with suppress(LookupError):
        return calc_price(Usage(), model.name, provider_id=vendor).provider.id
    return None
