"""How `serve` reaches the apps, which it does not import."""

from django.dispatch import Signal

preparing = Signal()
"""The database is migrated. A receiver makes what a first start needs, and may return a line to print."""

probing = Signal()
"""`/readyz` was asked. A receiver raises if this process could not store a message."""

sources_starting = Signal()
"""This process should hold source connections. A receiver starts a thread and returns it."""

worker_started = Signal()
"""This process has been taking work for a moment. A receiver may begin to load what that will need."""
