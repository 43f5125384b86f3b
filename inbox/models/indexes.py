from django.db import models


def where_set(*fields: str, name: str, on: str | None = None) -> models.Index:
    """Build an index of only the rows where `on`, by default the first field, is not null.

    It stays as small as the work in hand, however long the history grows.
    """
    return models.Index(fields=fields, name=name, condition=models.Q(**{f"{on or fields[0]}__isnull": False}))
