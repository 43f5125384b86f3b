"""The compiled query that tells whether the cached configuration is current."""

from django.db.models import QuerySet

from astrabox.db.statements import compiled
from deployments.models import Installation


@compiled
def configuration_stamp() -> QuerySet[Installation, str]:
    return Installation.objects.filter(pk=1).values_list("configuration_stamp", flat=True)
