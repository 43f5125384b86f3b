"""A reply's files, each a Delivery of its own, and the line that replaces one that cannot be sent."""

import uuid
from collections.abc import Awaitable
from typing import Any

from django.conf import settings
from django.utils import timezone

from astrabox.common.redaction import describe_error
from astrabox.seams.channel import ChannelDeliveryReceipt, File, FileRefusedError
from channels_app.models import Delivery
from channels_app.tasks import deliveries
from deployments.models import Deployment
from inbox.locks import assert_team_locked
from inbox.models import ReplyFile
from inbox.turns import reply_files

_UPLOAD_SECONDS = 120


def rows(route: dict[str, Any], *, first_part: int) -> list[Delivery]:
    """Build a Delivery for each file of the Turn in `route`."""
    files = reply_files.named(route["turn"].file_ids)
    return [
        Delivery(**route, part=part, file=file, text=file.label)
        for part, file in enumerate(files, first_part)
    ]


def uploading(
    deployment: Deployment, delivery: Delivery, stored: ReplyFile
) -> tuple[Awaitable[ChannelDeliveryReceipt | None], float]:
    """Return the adapter's call and its time limit, or raise a `FileRefusedError`."""
    limit = deployment.provider.max_file_bytes
    if stored.problem:
        raise FileRefusedError(stored.problem)
    if limit is not None and stored.size > limit:
        raise FileRefusedError(reply_files.too_large(limit))
    if not (stored.file.name and stored.file.storage.exists(stored.file.name)):
        raise FileRefusedError("It is no longer stored.")
    with stored.file.open("rb") as content:
        file = File(stored.name, content.read(), stored.media_type)
    sending = deployment.provider.deliver_file(
        reply_context=delivery.reply_context, file=file, binding=delivery.binding(deployment)
    )
    return sending, settings.DELIVERY_TIMEOUT_SECONDS + _UPLOAD_SECONDS


def replace_with_line(delivery: Delivery, stored: ReplyFile, error: FileRefusedError) -> None:
    """Make the Delivery a line that says why its file was not sent."""
    assert_team_locked()
    line = reply_files.not_sent(stored.name or "(removed)", describe_error(error))
    delivery.release(timezone.now(), state=Delivery.State.PENDING, file=None, text=line, key=uuid.uuid4())
    deliveries.nudge(delivery.pk)
