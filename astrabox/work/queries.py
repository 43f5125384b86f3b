"""The compiled queries behind a lease."""

from datetime import datetime
from typing import Any

from django.db import models

from astrabox.db.statements import compiled


@compiled
def row_with_fence(model: type[models.Model], pk: int, fence: int) -> models.QuerySet[Any, int]:
    return model._base_manager.filter(pk=pk, fence=fence).values_list("pk", flat=True)


@compiled
def due_row_with_fence(model: type[models.Model], pk: int, fence: int, now: datetime) -> models.QuerySet[Any]:
    return model._base_manager.filter(pk=pk, fence=fence, due_at__lte=now)
