"""Loading the default model's SDK after a start, so that it does not slow the first messages down."""

from typing import Any

from django.dispatch import receiver

from astrabox.signals import worker_started
from deployments import cache
from deployments.model_choice import default_model
from inbox.agent import llm


@receiver(worker_started)
def preload_default_model(**_: Any) -> None:
    if model := default_model(cache.current()):
        llm.preload(model)
