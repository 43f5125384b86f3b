from django.db import models


class SentForm(models.Model):
    """A console form that was sent a moment ago. It is a row so that every process knows of it."""

    digest = models.CharField(max_length=64, primary_key=True)
    """A keyed hash of who sent what to which address."""
    led_to = models.TextField(blank=True)
    """The page that it redirected to. Empty while it is being handled."""
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Sent form {self.digest[:8]}"
