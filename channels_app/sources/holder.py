"""Holding one source connection: store each event with its cursor, and only then acknowledge it."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial

from django.conf import settings
from django.db import DatabaseError, InterfaceError, connection
from django.utils import timezone

from astrabox.common.logs import log_context
from astrabox.common.payloads import storable
from astrabox.common.redaction import ExplainedError, describe_error
from astrabox.common.utils.errors import APIError
from astrabox.db.locks import serialised
from astrabox.seams.channel import (
    ChannelInbound,
    ChannelIngressReceipt,
    ChannelSourceBatch,
    ChannelSourceEnvelope,
    PermanentDeliveryError,
)
from astrabox.work import aio
from astrabox.work.leases import LeaseLost, after, backoff
from astrabox.work.runner import stopping
from channels_app.ingress.clean import clean
from channels_app.ingress.receive import receive
from channels_app.models import SourceConnection
from channels_app.sources.health import needs_source
from deployments import cache
from deployments.bindings import trusted_binding
from deployments.frame import may_join
from deployments.models import Deployment
from inbox.locks import team_lock

logger = logging.getLogger(__name__)

_LONGEST_BACKOFF_SECONDS = 20
_REFUSED_PAUSE_SECONDS = 300
_STABLE_SECONDS = 30
_HEALTH_SECONDS = 10
_CLOSING_SECONDS = 5
_IN_BINDING = (
    "channel_config",
    "credentials",
    "secret",
    "attention_policy",
    "access",
    "access_mode",
    "allowed_participants",
)


class Holder:
    """Keeps one source connection open, in a thread of its own, for as long as it has the row's lease."""

    def __init__(self, row: SourceConnection) -> None:
        self._row = row
        self._closing = False
        self._pump_task: asyncio.Task[None] | None = None

    def run(self) -> None:
        with log_context(deployment=self._row.deployment_id):
            try:
                self._hold()
            except (LeaseLost, DatabaseError, InterfaceError) as error:
                logger.warning(
                    "The source connection was closed, and will be claimed again: %s", describe_error(error)
                )
            finally:
                connection.close()

    def _hold(self) -> None:
        while (deployment := self._wanted()) is not None:
            opened_at = time.monotonic()
            self._row.refresh_from_db(fields=["account_revision"])
            self._closing, self._pump_task = False, None
            try:
                self._row.wait_for(
                    self._connect(deployment), timeout=None, tick=partial(self._watch, deployment), every=0.5
                )
            except LeaseLost:
                raise
            except Exception as error:
                self._back_off(error, was_stable=time.monotonic() - opened_at > _STABLE_SECONDS)
                return
        with serialised("sources"):
            self._row.release(timezone.now(), attempts=0)

    def _wanted(self) -> Deployment | None:
        deployment = None if stopping.is_set() else cache.current().deployment(self._row.deployment_id)
        return deployment if deployment and needs_source(deployment) else None

    def _watch(self, opened_with: Deployment) -> None:
        current = self._wanted()
        if current is None or any(
            getattr(current, name) != getattr(opened_with, name) for name in _IN_BINDING
        ):
            self._close()

    def _close(self) -> None:
        if not self._closing and (pump := self._pump_task):
            self._closing = True
            pump.get_loop().call_soon_threadsafe(pump.cancel)

    def _back_off(self, error: Exception, *, was_stable: bool) -> None:
        failures = 1 if was_stable else self._row.attempts
        pause = max(backoff(failures, _LONGEST_BACKOFF_SECONDS), getattr(error, "retry_after", None) or 0)
        if isinstance(error, PermanentDeliveryError):
            pause = _REFUSED_PAUSE_SECONDS
        problem = describe_error(error)
        logger.warning("The source connection ended, and reopens in %.0f s: %s", pause, problem)
        with serialised("sources"):
            self._row.release(after(pause), error=problem, attempts=failures)

    async def _connect(self, deployment: Deployment) -> None:
        """Read from the source.

        This returns only when we closed the connection ourselves, and only once it is closed.
        """
        self._pump_task = asyncio.create_task(self._pump(deployment))
        try:
            await self._pump_task
        except asyncio.CancelledError:
            if not self._closing:
                raise

    async def _pump(self, deployment: Deployment) -> None:
        provider, row = deployment.provider, self._row
        own_cursor = provider.cursor_names_account or row.cursor_revision >= row.account_revision
        binding = trusted_binding(
            deployment,
            source_cursor=row.cursor if own_cursor else None,
            may_join=partial(may_join, deployment),
        )
        source = aiter(provider.open_source(binding=binding))
        try:
            while True:
                await self._take(deployment, await _next(source, provider.source_quiet_seconds))
        finally:
            with suppress(Exception):
                await asyncio.wait_for(source.aclose(), _CLOSING_SECONDS)  # type: ignore[attr-defined]

    async def _take(self, deployment: Deployment, envelope: ChannelSourceEnvelope) -> None:
        try:
            receipt = await aio.in_caller(self._store, deployment, envelope)
        except Exception as error:
            with suppress(Exception):
                await asyncio.wait_for(envelope.nack(error=error), settings.PLUGIN_TIMEOUT_SECONDS)
            raise
        if receipt:
            async with asyncio.timeout(settings.PLUGIN_TIMEOUT_SECONDS):
                await envelope.ack(receipt=receipt)

    def _store(
        self, opened_with: Deployment, envelope: ChannelSourceEnvelope
    ) -> ChannelIngressReceipt | None:
        row = self._row
        inbounds = (
            envelope.inbounds
            if isinstance(envelope, ChannelSourceBatch)
            else list(filter(None, [envelope.inbound]))
        )
        cursor = storable(envelope.source_cursor)
        progress = (
            {}
            if cursor in (None, row.cursor)
            else {"cursor": cursor, "cursor_revision": opened_with.revision}
        )
        healthy = (
            not row.error
            and row.last_received_at is not None
            and row.last_received_at > after(-_HEALTH_SECONDS)
        )
        if healthy and not inbounds and not progress:
            return None
        deployment = cache.current().deployment(opened_with.pk) or opened_with
        cleaned, receipt = list(map(_cleaned, inbounds)), None
        with team_lock(deployment.agent):
            for inbound in cleaned:
                receipt = receive(deployment, inbound)
                if inbound.room_move:  # Its rule has moved, and the next message may be in the new room.
                    deployment = cache.current().deployment(deployment.pk) or deployment
            row.write(last_received_at=timezone.now(), error="", **progress)
        return receipt


async def _next(
    source: AsyncIterator[ChannelSourceEnvelope], quiet_seconds: float | None
) -> ChannelSourceEnvelope:
    try:
        async with asyncio.timeout(quiet_seconds) as quiet:
            return await anext(source)
    except StopAsyncIteration:
        raise ExplainedError("The platform closed the connection.") from None
    except TimeoutError:
        if quiet.expired():
            raise ExplainedError(
                f"The connection went quiet: nothing came for {quiet_seconds:g} s."
            ) from None
        raise


def _cleaned(inbound: ChannelInbound) -> ChannelInbound:
    """Clean the inbound, or mark it as ignored if it is refused.

    A source would redeliver a refused event for ever.
    """
    try:
        return clean(inbound)
    except APIError as error:
        return clean(ChannelInbound(ignore_reason=error.message))
