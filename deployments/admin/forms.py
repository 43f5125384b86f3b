"""Forms that collect changes for an action, and show its refusal beside the fields that caused it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from django import forms
from django.contrib.auth.models import User
from django.utils.html import format_html

from astrabox.common.utils.errors import APIError
from deployments.actions.records import refusing_overwrites
from deployments.admin import stale
from deployments.admin.fields import WriteOnlyTextarea

_DJANGOS_EMPTY_LABEL = "---------"
_KEEPS = "Saved. Leave empty to keep it."
_STALE = (
    "This was changed after you opened it. The form now has those changes and what you typed. "
    "Check it, and save again."
)


@dataclass(frozen=True)
class Section:
    title: str
    fields: Sequence[str]
    hint: str = ""
    folded: bool = False


@dataclass(frozen=True)
class BoundSection:
    section: Section
    fields: list[forms.BoundField]


class ActionForm(forms.BaseForm):
    """A form that calls an action. Subclasses lay their fields out in `sections` and implement `act`."""

    sections: Sequence[Section] = ()
    row: Any = None
    """What the form edits, if that exists already. A save is refused if its fields have changed meanwhile."""
    other_changes: Sequence[stale.OtherChange] = ()

    def act(self) -> Any:
        raise NotImplementedError

    def full_clean(self) -> None:
        self.other_changes = stale.catch_up(self)
        super().full_clean()
        if self.other_changes:
            self.add_error(None, _STALE)

    def opened_with(self) -> str:
        """The hidden input by which a stale save is noticed."""
        if self.row is None:
            return ""
        return format_html('<input type="hidden" name="{}" value="{}">', stale.OPENED_WITH, stale.stamp(self))

    def general_errors(self) -> list[Any]:
        """The errors that belong to no visible field."""
        return [
            *self.non_field_errors(),
            *(error for field in self.hidden_fields() for error in field.errors),
        ]

    def submit(self) -> Any:
        """Validate, run the action and return its result.

        On failure, set the form's errors and return None.
        """
        if not self.is_valid():
            return None
        try:
            with refusing_overwrites():  # Another save may land after `full_clean` has compared.
                return self.act()
        except APIError as error:
            self.show_refusal(error)
            return None

    def show_refusal(self, error: APIError) -> None:
        for path, problems in (error.fields or {"": [error.message]}).items():
            for problem in problems:
                field = self.field_for(path, problem)
                self.add_error(field, f"{path}: {problem}" if path and not field else problem)

    def field_for(self, path: str, problem: str) -> str | None:
        return path if path in self.fields else None

    def layout(self) -> Iterator[BoundSection]:
        for section in self.sections:
            if fields := [self[name] for name in section.fields if name in self.fields]:
                yield BoundSection(section, fields)

    def lock(self) -> None:
        for field in self.fields.values():
            field.disabled = True

    def mark_stored(self, name: str, *, removable: bool = False) -> None:
        """Say that the write-only field `name` has a value, and perhaps offer to remove it."""
        field = self.fields[name]
        field.required, field.widget.attrs["placeholder"] = False, _KEEPS
        if removable:
            self.fields[f"clear_{name}"] = forms.BooleanField(
                label=f"Remove the saved value of “{field.label}”", required=False
            )

    def entered(self, name: str, *, empty: Any = "", key: str | None = None) -> dict[str, Any]:
        """A write-only field's change, if it was filled in or removed."""
        if self.cleaned_data.get(name) not in (None, "", {}):
            return {key or name: self.cleaned_data[name]}
        return {key or name: empty} if self.cleaned_data.get(f"clear_{name}") else {}

    def secrets_to_retype(self) -> list[Any]:
        """The labels of the secrets that were sent, which a redrawn page leaves out."""
        return [
            field.label
            for field in self
            if field.data and isinstance(field.field.widget, forms.PasswordInput | WriteOnlyTextarea)
        ]


class RowForm(ActionForm, forms.ModelForm):
    """Adds or edits one row through `action(row, changes, actor=...)`. It never saves by itself."""

    action: Any

    def __init__(
        self, data: Any = None, *, instance: Any, actor: User, query: Mapping[str, Any] | None = None
    ) -> None:
        super().__init__(data, instance=instance)
        self.row, self.actor, self.query = instance, actor, query or {}
        self.prepare()
        for field in self.fields.values():
            if isinstance(field, forms.ModelChoiceField) and field.empty_label == _DJANGOS_EMPTY_LABEL:
                field.empty_label = "Choose one" if field.required else "None"

    def prepare(self) -> None:
        """Fit the fields to the row, the actor and the page's `query`."""

    def _post_clean(self) -> None:
        """Skip Django's writing to the row and validating it, because the action does both."""

    def changes(self) -> dict[str, Any]:
        return {
            name: self.cleaned_data[name]
            for name in self._meta.fields or ()
            if name in self.fields
            and not self.fields[name].disabled
            and (self.row is None or name in self.changed_data)
        }

    def act(self) -> Any:
        return self.action(self.row, self.changes(), actor=self.actor)
