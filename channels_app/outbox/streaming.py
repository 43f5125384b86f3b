"""Sending a reply while it is being written. The relay keeps the Delivery's text current."""

import asyncio
import logging
import time

from django.conf import settings

from astrabox.common.redaction import describe_error
from astrabox.seams.channel import ChannelDeliveryHandle, ChannelDeliveryReceipt, ChannelEvent
from astrabox.work import aio
from channels_app.models import Delivery
from channels_app.outbox import outcomes
from deployments.models import Deployment
from inbox.locks import team_lock

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.2
_IDLE_SECONDS = 30
_LIVE_FIELDS = ["stream", "kind", "seq", "text", "question_id", "interaction"]


class StreamIdle(Exception):
    """The reply has stopped growing. Its stream lets go, and is reopened when there is more."""


async def stream_reply(deployment: Deployment, delivery: Delivery) -> ChannelDeliveryReceipt | None:
    async with asyncio.timeout(settings.DELIVERY_TIMEOUT_SECONDS):
        handle = await deployment.provider.open_delivery(
            reply_context=delivery.reply_context,
            prior_aliases=tuple(delivery.receipts),
            binding=delivery.binding(deployment),
        )
    try:
        await _show(
            deployment, delivery, handle, ChannelEvent("turn_started", response_id=_response_id(delivery))
        )
        await _follow(deployment, delivery, handle)
        return await _emit(handle, _last_event(delivery))
    finally:
        await _close(handle)


async def _follow(deployment: Deployment, delivery: Delivery, handle: ChannelDeliveryHandle) -> None:
    shown, not_before = "", time.monotonic()
    while True:
        await aio.in_caller(delivery.refresh_from_db, fields=_LIVE_FIELDS)
        if delivery.stream != Delivery.Stream.OPEN:
            return
        if delivery.text != shown and time.monotonic() >= not_before:
            shown = delivery.text
            await _show(
                deployment,
                delivery,
                handle,
                ChannelEvent("progress", delivery.seq, shown, None, _response_id(delivery)),
            )
            not_before = time.monotonic() + deployment.provider.progress_interval_seconds
        elif time.monotonic() > not_before + _IDLE_SECONDS:
            raise StreamIdle
        await asyncio.sleep(_POLL_SECONDS)


def _last_event(delivery: Delivery) -> ChannelEvent:
    failed = delivery.kind == Delivery.Kind.FAILURE
    return ChannelEvent(
        type="failed" if failed else "settled",
        seq=delivery.seq,
        text=delivery.text,
        error=delivery.text if failed else None,
        response_id=_response_id(delivery),
        interaction=delivery.load_interaction(),
    )


def _response_id(delivery: Delivery) -> str:
    return str(delivery.response_id or delivery.key)


async def _show(
    deployment: Deployment, delivery: Delivery, handle: ChannelDeliveryHandle, event: ChannelEvent
) -> None:
    """Emit an event, and store any new message's ID at once, so that an attempt after a crash updates it."""
    receipt = await _emit(handle, event)
    if receipt and (outcomes.new_ids(delivery, receipt) or receipt.room_move):
        await aio.in_caller(_store, deployment, delivery, receipt)


def _store(deployment: Deployment, delivery: Delivery, receipt: ChannelDeliveryReceipt) -> None:
    with team_lock(deployment.agent):
        outcomes.record_partial(deployment, delivery, receipt)


async def _emit(handle: ChannelDeliveryHandle, event: ChannelEvent) -> ChannelDeliveryReceipt | None:
    async with asyncio.timeout(settings.DELIVERY_TIMEOUT_SECONDS):
        return await handle.emit(event=event)


async def _close(handle: ChannelDeliveryHandle) -> None:
    """Close the stream, and only log a failure, which must not make a delivered reply go out again."""
    try:
        async with asyncio.timeout(settings.DELIVERY_TIMEOUT_SECONDS):
            await handle.close()
    except Exception as error:
        logger.warning("A stream did not close cleanly: %s", describe_error(error))
