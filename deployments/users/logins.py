"""The console's login form, which limits guessing."""

from datetime import timedelta
from typing import Any

from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.crypto import salted_hmac
from unfold.forms import AuthenticationForm

from deployments.models import LoginAttempt

WINDOW_MINUTES = 15
TRIES_PER_ADDRESS = 5
# Higher, so that a guesser at one address cannot lock the account's owner out.
TRIES_PER_ACCOUNT = 50


class ThrottledLoginForm(AuthenticationForm):
    def clean(self) -> dict[str, Any]:
        if self.errors:
            return dict(self.cleaned_data)
        account = salted_hmac("login", self.cleaned_data["username"], algorithm="sha256").hexdigest()
        address = self.request.META.get("REMOTE_ADDR", "")[:64]
        _count_attempt(account, address)
        cleaned: dict[str, Any] = super().clean()
        LoginAttempt.objects.filter(account=account, address=address).delete()
        return cleaned


def _count_attempt(account: str, address: str) -> None:
    LoginAttempt.objects.filter(created_at__lt=timezone.now() - timedelta(minutes=WINDOW_MINUTES)).delete()
    # Written before it is counted, so that guesses sent side by side see each other.
    attempt = LoginAttempt.objects.create(account=account, address=address)
    recent = LoginAttempt.objects.filter(account=account)
    if recent.filter(address=address).count() > TRIES_PER_ADDRESS or recent.count() > TRIES_PER_ACCOUNT:
        attempt.delete()
        raise ValidationError(f"Too many failed logins. Try again in {WINDOW_MINUTES} minutes.")
