"""The Celery application. Its tasks are declared through `astrabox.work.runner`."""

from celery import Celery

# Celery's Django fixup would close the connection pool around every task.
app = Celery("astrabox", fixups=[])
app.config_from_object("django.conf:settings", namespace="CELERY")
