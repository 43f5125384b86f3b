"""The Test button, which tries what a form describes and saves none of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest, HttpResponse

from astrabox.common.utils.errors import APIError
from deployments.admin.base import ConsoleAdmin
from judges.consult.model_checks import Check


@dataclass(frozen=True)
class Trial:
    passed: bool
    text: str


class TestableAdmin(ConsoleAdmin):
    page_template = "console/setup/trial.html"

    def run_checks(self, form: Any) -> Sequence[Check]:
        """Try the row as the valid `form` would save it. Raises the `APIError` that saving would."""
        raise NotImplementedError

    def handle(self, request: HttpRequest, form: Any) -> HttpResponse | None:
        if "_test" in request.POST:
            return self.form_page(request, form, editable=True, trial=self._trial(form))
        return super().handle(request, form)

    def _trial(self, form: Any) -> Trial:
        if form.is_valid():
            try:
                return _summary(self.run_checks(form))
            except APIError as error:
                form.show_refusal(error)
        marked = [f"{field.label}: {field.errors[0]}" for field in form if field.errors]
        return Trial(False, " ".join([*form.non_field_errors(), *marked]))


def _summary(checks: Sequence[Check]) -> Trial:
    passed = all(check.ok for check in checks)
    lines = [f"{check.name.capitalize()}{'' if check.ok else ' failed'}: {check.detail}" for check in checks]
    return Trial(passed, "\n".join(["It works.", *lines] if passed else lines))
