"""Applying changes to a row, checking it, and saving it with its audit entry."""

import copy
import math
import re
from collections.abc import Mapping
from typing import Any, Generic, TypeVar

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import IntegrityError, models, transaction

from astrabox.common import http
from astrabox.common.payloads import invalid, storable
from astrabox.common.redaction import redact
from astrabox.common.utils.errors import APIError
from astrabox.common.values import same
from deployments.fields import EncryptedJSONField
from deployments.models import AuditEntry

M = TypeVar("M", bound=models.Model)

# Addresses often carry a token in their user part, path or query.
_ADDRESS = re.compile(r"^(\w+://)(?:[^/@]*@)?([^/?#]*).*", re.DOTALL)


def audit(actor: User | None, action: str, target: models.Model, **detail: Any) -> None:
    AuditEntry.objects.create(
        actor=actor,
        actor_name=actor.get_username() if actor else "command line",
        action=action,
        target_type=str(target._meta.verbose_name),
        target_id=str(target.pk),
        target_name=str(target)[:200],
        detail=storable(detail),
    )


@transaction.atomic
def delete_configured(row: models.Model, *, actor: User | None) -> None:
    audit(actor, "deleted", row)
    row.delete()


def refuse(field: str, problem: str) -> APIError:
    return invalid({field: [problem]})


def check_url(field: str, value: str) -> None:
    try:
        http.check_url("It", value)
    except ValueError as error:
        raise refuse(field, f"{error}.") from None


class Draft(Generic[M]):
    """A copy of a row with changes applied. The original stays as it was, for comparison."""

    def __init__(self, original: M, changes: Mapping[str, Any]) -> None:
        self.original = original
        self.is_new = original._state.adding
        self.row = copy.copy(original)
        for name, value in changes.items():
            setattr(self.row, name, storable(value))

    @property
    def changed(self) -> list[str]:
        return [
            field.name
            for field in self.row._meta.concrete_fields
            if not same(getattr(self.row, field.attname), getattr(self.original, field.attname))
        ]

    def touches(self, *names: str) -> bool:
        return self.is_new or bool(set(names) & set(self.changed))

    def check_fields(self) -> None:
        secret = [field.name for field in self.row._meta.fields if isinstance(field, EncryptedJSONField)]
        try:
            self.row.full_clean(exclude=secret, validate_constraints=False)
        except ValidationError as error:
            raise invalid(error.message_dict) from None
        for name, value in vars(self.row).items():
            if isinstance(value, float) and math.isnan(value):  # NaN passes every range check.
                raise refuse(name, "Give a number.")

    def commit(self, actor: User | None, **bookkeeping: Any) -> M:
        """Write only the changed fields, so that two edits of different fields both stand."""
        changed = self.changed
        if not (changed or self.is_new):
            return self.original
        detail = {name: self._audited(name) for name in changed}
        for name, value in bookkeeping.items():
            setattr(self.row, name, value)
        try:
            with transaction.atomic():
                self.row.save(update_fields=None if self.is_new else [*changed, *bookkeeping])
                audit(actor, "created" if self.is_new else "changed", self.row, **detail)
        except IntegrityError:
            raise APIError(
                "CONFLICT", "Somebody else changed this at the same time. Try again.", 409
            ) from None
        return type(self.row)._base_manager.get(pk=self.row.pk)

    def _audited(self, name: str) -> Any:
        if isinstance(self.row._meta.get_field(name), EncryptedJSONField):
            return "changed"
        new = _without_secrets(getattr(self.row, name))
        return (
            new if self.is_new else {"from": _without_secrets(getattr(self.original, name, None)), "to": new}
        )


def _without_secrets(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_secrets(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_secrets(item) for item in value]
    if value is None or isinstance(value, int | float):
        return value
    return _ADDRESS.sub(r"\1\2", redact(str(value)))
