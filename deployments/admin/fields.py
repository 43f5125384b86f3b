"""Form fields that report a change only when the person made one, and that never show a secret."""

from collections.abc import Mapping
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils.html import format_html
from django.utils.safestring import SafeString


class Textarea(forms.Textarea):
    def __init__(self, rows: int = 3, **attrs: Any) -> None:
        super().__init__({"rows": rows, **attrs})


class WriteOnlyTextarea(Textarea):
    def format_value(self, value: Any) -> None:
        return None


class Cards(forms.RadioSelect):
    """Radio buttons that templates/console/setup/field.html draws as cards, each with a hint."""

    def __init__(self, hints: Mapping[Any, str]) -> None:
        super().__init__()
        self.hints = hints

    def create_option(self, name: str, value: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return {**super().create_option(name, value, *args, **kwargs), "hint": self.hints.get(str(value), "")}


class TextField(forms.CharField):
    """A text field that normalises line breaks.

    Browsers send each as two characters, which would count as an edit and toward the limit.
    """

    def to_python(self, value: Any) -> str:
        return (super().to_python(value) or "").replace("\r\n", "\n")

    def has_changed(self, initial: Any, data: Any) -> bool:
        return super().has_changed(self.to_python(initial), data)

    def widget_attrs(self, widget: forms.Widget) -> dict[str, Any]:
        # With `maxlength`, a browser cuts pasted text short without warning.
        return {"data-limit": self.max_length} if self.max_length else {}


class LinesField(forms.Field):
    """A list of texts, one on each line."""

    widget = Textarea(2)

    def __init__(self, *, encoder: Any = None, decoder: Any = None, **options: Any) -> None:
        """Accept a JSONField's options, so that this field can stand in for one."""
        super().__init__(**{**options, "required": False, "show_hidden_initial": False})

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list | tuple) else value

    def to_python(self, value: Any) -> Any:
        lines = (self.prepare_value(value) or "").splitlines()
        return [line.strip() for line in lines if line.strip()]

    def has_changed(self, initial: Any, data: Any) -> bool:
        return super().has_changed(self.to_python(initial), data)


class PairsField(LinesField):
    """A mapping, with one `name=value` on each line."""

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(map("=".join, value.items())) if isinstance(value, Mapping) else value

    def to_python(self, value: Any) -> dict[str, str]:
        pairs = [line.partition("=") for line in super().to_python(value)]
        if faulty := [number for number, (name, sign, _) in enumerate(pairs, 1) if not (name and sign)]:
            raise ValidationError(f"Line {faulty[0]} is not written as name=value.")
        return {name.strip(): text.strip() for name, _, text in pairs}


class ObjectField(forms.JSONField):
    """A JSON object, where an empty box stands for an empty one."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**{**options, "widget": Textarea(2), "show_hidden_initial": False})

    def to_python(self, value: Any) -> Any:
        parsed = super().to_python(value)
        return {} if parsed is None else parsed


class NumberField(forms.FloatField):
    """A number field that keeps a whole number an integer, as a plugin that asks for a count expects."""

    def to_python(self, value: Any) -> Any:
        number = super().to_python(value)
        return int(number) if number is not None and number.is_integer() else number


class _FilesInput(forms.FileInput):
    allow_multiple_selected = True

    def render(self, *args: Any, **kwargs: Any) -> SafeString:
        # Unfold writes the file's name into the first text box three levels up, so give it one of its own.
        return format_html(
            '<div><input type="text" hidden><div><div>{}</div></div></div>', super().render(*args, **kwargs)
        )


class FilesField(forms.FileField):
    """Any number of uploaded files, as a list."""

    def __init__(self, **options: Any) -> None:
        super().__init__(required=False, allow_empty_file=True, widget=_FilesInput, **options)

    def clean(self, data: Any, initial: Any = None) -> list[Any]:
        return [forms.FileField.clean(self, file) for file in data or ()]

    def has_changed(self, initial: Any, data: Any) -> bool:
        return bool(data)


class SecretField(forms.CharField):
    def __init__(self, **options: Any) -> None:
        widget = forms.PasswordInput({"autocomplete": "new-password"})
        super().__init__(**{"required": False, "widget": widget, **options})


def is_write_only(field: forms.Field) -> bool:
    """Whether a page never shows the field's value."""
    return isinstance(field.widget, forms.PasswordInput | WriteOnlyTextarea | forms.FileInput)
