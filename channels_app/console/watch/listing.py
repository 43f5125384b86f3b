"""Paging a history that may hold millions of rows, without counting or scanning it."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from django import forms
from django.db.models import Model, Q, QuerySet

M = TypeVar("M", bound=Model)

PAGE = 50
WINDOW = 20_000


class RowId(forms.IntegerField):
    def __init__(self) -> None:
        super().__init__(required=False, min_value=1, max_value=2**63 - 1, widget=forms.HiddenInput)


class Choice(forms.ChoiceField):
    def __init__(self, everything: str, choices: Any) -> None:
        super().__init__(label=everything, choices=[("", everything), *choices], required=False)


class ListForm(forms.Form):
    before = RowId()


@dataclass(frozen=True)
class Listing(Generic[M]):
    rows: list[M]
    before: int | None
    """Where the next page begins, if there is one."""
    stopped_early: bool = False
    """The page is short because its window ended, and older rows may still match."""
    window: int = WINDOW


def newest(rows: QuerySet[M], *, before: int | None, matching: Q | None = None) -> Listing[M]:
    """Return a page of `rows`, newest first.

    An index serves the filters already on `rows`, but none serves `matching`, so only one window of rows is
    searched for it.
    """
    rows = (rows.filter(pk__lt=before) if before else rows).order_by("-pk")
    floor = rows.values_list("pk", flat=True)[WINDOW:].first() if matching else None
    if matching:
        rows = rows.filter(matching, pk__gt=floor or 0)
    found = list(rows[: PAGE + 1])
    if len(found) > PAGE:
        return Listing(found[:PAGE], found[PAGE - 1].pk)
    return Listing(found, floor + 1 if floor else None, stopped_early=floor is not None)


def given(**lookups: Any) -> Q:
    """The lookups for which the form has a value."""
    return Q(**{lookup: value for lookup, value in lookups.items() if value})
