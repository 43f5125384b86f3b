from django.db import models


def where_set(*fields: str, name: str, on: str | None = None) -> models.Index:
    """Build an index of only the rows where `on`, by default the first field, is not null.

    It stays as small as the work in hand, however long the history grows.
    """
    return models.Index(fields=fields, name=name, condition=models.Q(**{f"{on or fields[0]}__isnull": False}))


def plus_zero(field: str | models.F) -> models.Func:
    """Build `field + 0`, which matches only an index of that same expression.

    Given the plain field, the planner may prefer the index of a chat's whole history to a small partial one.
    """
    return models.Func(field, template="(%(expressions)s + 0)", output_field=models.BigIntegerField())
