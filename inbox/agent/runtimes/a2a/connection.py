"""Reading an agent's card, connecting to it, and sorting the SDK's errors by whether a retry can help."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import httpx2
from a2a.client import A2ACardResolver, AgentCardResolutionError, Client, ClientConfig, ClientFactory
from a2a.types import AgentCard
from a2a.utils.constants import AGENT_CARD_WELL_KNOWN_PATH
from a2a.utils.errors import A2AError
from django.conf import settings

from astrabox.common import http
from astrabox.seams.agent_runtime import RuntimeFailure, TurnRequest
from astrabox.seams.channel import DeliveryError
from inbox.agent.runtimes.remote import not_taken

_BINDINGS = ["JSONRPC", "HTTP+JSON"]

# The SDK logs each card with its address, which may hold a token.
logging.getLogger("a2a.client").setLevel(logging.WARNING)


@asynccontextmanager
async def connect(turn: TurnRequest) -> AsyncIterator[Client]:
    """Yield a client for the Agent's address. It follows no redirect, so the headers go nowhere else."""
    url = httpx2.URL(turn.config["url"])
    timeout = httpx2.Timeout(settings.MODEL_TIMEOUT_SECONDS, connect=5)
    async with httpx2.AsyncClient(headers=turn.headers, timeout=timeout) as transport:
        try:
            card = await A2ACardResolver(transport, _card_address(url), "").get_agent_card()
            _keep_interfaces_at(url, card)
            # With polling, an agent that does not stream names its task at once, so it can be cancelled.
            config = ClientConfig(httpx_client=transport, polling=True, supported_protocol_bindings=_BINDINGS)
            yield ClientFactory(config).create(card)
        except A2AError as error:
            raise _failure(error) from None


def _card_address(url: httpx2.URL) -> str:
    """Add the card's path before any query, where some gateways take their key."""
    path, mark, query = str(url).partition("#")[0].partition("?")
    if not path.endswith(".json"):
        path = path.rstrip("/") + AGENT_CARD_WELL_KNOWN_PATH
    return path + mark + query


def _keep_interfaces_at(address: httpx2.URL, card: AgentCard) -> None:
    """Remove the card's interfaces on any other scheme, host or port. Fail if none is left."""
    spoken = [each for each in card.supported_interfaces if each.protocol_binding in _BINDINGS]
    if not spoken:
        raise RuntimeFailure(f"The agent's card offers neither {' nor '.join(_BINDINGS)}.", retry=False)
    usable = [each for each in spoken if _origin(httpx2.URL(each.url)) == _origin(address)]
    if not usable:
        elsewhere = _origin(httpx2.URL(spoken[0].url))
        raise RuntimeFailure(
            f"The agent's card points at {elsewhere}, and only {_origin(address)} is called. "
            "Correct the card, or the Agent's url.",
            retry=False,
        )
    card.ClearField("supported_interfaces")
    card.supported_interfaces.extend(usable)


def _origin(url: httpx2.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"


def is_network_failure(error: A2AError) -> bool:
    return isinstance(error.__cause__, httpx2.RequestError)


def _failure(error: A2AError) -> RuntimeFailure:
    """Describe an error without the SDK's own text where that quotes the address."""
    cause = error.__cause__
    if is_network_failure(error):
        return RuntimeFailure(f"The agent could not be reached ({type(cause).__name__}).")
    is_about_card = isinstance(error, AgentCardResolutionError)
    if isinstance(cause, httpx2.HTTPStatusError):
        try:
            http.raise_for_status(cause.response, "its card was not served." if is_about_card else "")
        except DeliveryError as refusal:
            return not_taken(refusal)
    if is_about_card:
        return RuntimeFailure("What the Agent's url serves is not an agent card.", retry=False)
    return RuntimeFailure(f"The agent answered with an error: {error}", retry=False)
