"""Applying changes to a row, checking it, and saving it with its audit entry."""

import copy
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Generic, TypeVar

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import IntegrityError, models, transaction
from django.utils.crypto import salted_hmac

from astrabox.common import http
from astrabox.common.payloads import invalid, storable
from astrabox.common.redaction import redact
from astrabox.common.utils.errors import APIError
from astrabox.common.values import same
from deployments.fields import EncryptedJSONField
from deployments.models import AuditEntry

M = TypeVar("M", bound=models.Model)

_NAMED = 10
_ADDRESS = re.compile(
    r"(?P<scheme>\w+://)(?P<user>[^/\s]*@)?(?P<host>[^/?#\s]*)(?P<path>[^?#\s]*)(?P<query>\S*)"
)

_refuses_overwrites: ContextVar[bool] = ContextVar("refuses_overwrites", default=False)


@contextmanager
def refusing_overwrites() -> Iterator[None]:
    """Make saves in the block fail if they would undo a change that was stored after their row was read."""
    outer = _refuses_overwrites.set(True)
    try:
        yield
    finally:
        _refuses_overwrites.reset(outer)


def _conflict() -> APIError:
    return APIError("CONFLICT", "Somebody else changed this at the same time. Try again.", 409)


def audit(actor: User | None, action: str, target: models.Model, /, **detail: Any) -> None:
    AuditEntry.objects.create(
        actor=actor,
        actor_name=actor.get_username() if actor else "command line",
        action=action,
        target_type=str(target._meta.verbose_name),
        target_id=str(target.pk),
        target_name=str(target)[:200],
        detail=storable(detail),
    )


def change(before: Any, after: Any) -> dict[str, Any]:
    """One field's values, as an audit entry's detail holds them."""
    return {"from": before, "to": after}


@transaction.atomic
def delete_configured(row: models.Model, *, actor: User | None) -> None:
    lost = [field.name for field in row._meta.concrete_fields if field.editable and not field.primary_key]
    audit(
        actor,
        "deleted",
        row,
        **{name: change(_recorded(row, name), None) for name in lost if not _is_secret(row, name)},
    )
    try:
        row.delete()
    except models.ProtectedError as error:
        raise _in_use(error.protected_objects) from None


def _in_use(dependents: Iterable[models.Model]) -> APIError:
    names = sorted(f"the {each._meta.verbose_name} “{each}”" for each in dependents)
    more = f" and {len(names) - _NAMED} more" if names[_NAMED:] else ""
    problem = f"It is still used by {', '.join(names[:_NAMED])}{more}. Change or delete what uses it first."
    return APIError("IN_USE", problem, 409)


@transaction.atomic
def set_related(row: models.Model, name: str, wanted: Iterable[models.Model]) -> bool:
    """Replace the rows of a many-to-many field, and say whether that changed it.

    `row` must have been read with the field prefetched for `refusing_overwrites` to notice another's change.
    """
    read, new = set(getattr(row, name).all()), set(wanted)
    if new == read:
        return False
    stored = set(getattr(_locked(row), name).all())
    if _refuses_overwrites.get() and stored not in (read, new):
        raise _conflict()
    getattr(row, name).set(new)
    return stored != new


def _locked(row: M) -> M:
    stored = type(row)._base_manager.select_for_update(no_key=True).filter(pk=row.pk).first()
    if stored is None:
        raise _conflict()
    return stored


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
        return _differing(self.row, self.original)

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
                self.check_overwrite()
                self.row.save(update_fields=None if self.is_new else [*changed, *bookkeeping])
                audit(actor, "created" if self.is_new else "changed", self.row, **detail)
        except IntegrityError:
            raise _conflict() from None
        return type(self.row)._base_manager.get(pk=self.row.pk)

    def check_overwrite(self) -> None:
        """Under `refusing_overwrites`, lock the stored row and refuse to undo another's change to it."""
        if self.is_new or not _refuses_overwrites.get():
            return
        stored = _locked(self.row)
        if set(self.changed) & set(_differing(stored, self.original)) & set(_differing(stored, self.row)):
            raise _conflict()

    def _audited(self, name: str) -> Any:
        if _is_secret(self.row, name):
            return "changed"
        new = _recorded(self.row, name)
        return new if self.is_new else change(_recorded(self.original, name), new)


def _differing(one: models.Model, other: models.Model) -> list[str]:
    return [
        field.name
        for field in one._meta.concrete_fields
        if not same(getattr(one, field.attname), getattr(other, field.attname))
    ]


def _is_secret(row: models.Model, name: str) -> bool:
    return name == "password" or isinstance(row._meta.get_field(name), EncryptedJSONField)


def _recorded(row: models.Model, name: str) -> Any:
    return _without_secrets(getattr(row, name, None), name)


def _without_secrets(value: Any, name: str) -> Any:
    if isinstance(value, dict):
        return {key: _without_secrets(item, str(key)) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_secrets(item, name) for item in value]
    if value is None or isinstance(value, int | float):
        return value
    text = redact(str(value))
    address = _ADDRESS.fullmatch(text)
    return _without_token(address, keeps_path=name.endswith("base_url")) if address else text


def _without_token(address: re.Match[str], *, keeps_path: bool) -> str:
    """Hide the parts of an address that often carry a token: its user, path and query.

    A short keyed hash stands for them, so that a change still shows. An API's base path is no token.
    """
    shown = address["scheme"] + address["host"] + (address["path"] if keeps_path else "")
    if shown.rstrip("/") == address[0].rstrip("/"):
        return address[0]
    return f"{shown} [the rest is hidden: {salted_hmac('audit', address[0]).hexdigest()[:6]}]"
