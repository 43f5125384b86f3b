"""What is remembered from trying a model or an MCP server."""

from typing import Any

from django.db import models
from django.db.models.signals import post_save
from django.dispatch import receiver

from deployments.models import McpServer


class TrialUsage(models.Model):
    """The tokens that explain, backtests and checks used on one UTC day. No token budget counts them."""

    day = models.DateField(unique=True)
    input_tokens = models.PositiveBigIntegerField(default=0)
    output_tokens = models.PositiveBigIntegerField(default=0)
    cost = models.FloatField(default=0)
    """Only of calls that were made for no Agent. The cost of the others is in their Agent's day."""

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Trials on {self.day}"


class McpListing(models.Model):
    """How the last try to list a server's tools went, so that a page can say so without asking it."""

    server = models.OneToOneField(McpServer, models.CASCADE, related_name="+")
    error = models.TextField(blank=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Listing of MCP server {self.server_id}"


@receiver(post_save, sender=McpServer)
def _forget_listing(instance: McpServer, raw: bool, **_: Any) -> None:
    if not raw:
        McpListing.objects.filter(server=instance).delete()
