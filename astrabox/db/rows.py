"""Reading and writing the rows of every message, with what depends only on the model done once."""

from collections.abc import Callable, Sequence
from typing import Any

from django.db import DEFAULT_DB_ALIAS, models
from django.db.models.base import ModelState
from django.db.models.query import FlatValuesListIterable, ModelIterable, NamedValuesListIterable
from django.db.models.utils import create_namedtuple_class

Reader = Callable[[Sequence[Any], Any], Any]
Writer = Callable[[Sequence[Any], Any], list[Any]]

_STORED_AS_GIVEN = (models.BooleanField, models.CharField, models.IntegerField, models.TextField)


def reader(queryset: Any, compiler: Any) -> Reader:
    """Return a function that makes what the queryset would yield, from a row and its connection."""
    converters = compiler.get_converters([column for column, _, _ in compiler.select]).items()
    make = _maker(queryset, compiler)

    def read(stored: Sequence[Any], database: Any) -> Any:
        row = list(stored)
        for position, (functions, column) in converters:
            if row[position] is not None:
                for convert in functions:
                    row[position] = convert(row[position], column, database)
        return make(row)

    return read


def writer(fields: Sequence[Any]) -> Writer:
    """Return a function that makes the parameters to store one value in each of the fields."""
    targets = (field.target_field if field.is_relation else field for field in fields)
    adapted = [(position, field) for position, field in enumerate(targets) if not _is_plain(field)]

    def write(values: Sequence[Any], database: Any) -> list[Any]:
        params = list(values)
        for position, field in adapted:
            if params[position] is not None:
                params[position] = field.get_db_prep_save(params[position], database)
        return params

    return write


def _is_plain(field: Any) -> bool:
    """Whether the field stores its values unchanged.

    A field class of our own may encrypt, whatever it is built on.
    """
    return isinstance(field, _STORED_AS_GIVEN) and type(field).__module__.startswith("django.")


def _maker(queryset: Any, compiler: Any) -> Callable[[list[Any]], Any]:
    if queryset._iterable_class is FlatValuesListIterable:
        return lambda row: row[0]
    if queryset._iterable_class is NamedValuesListIterable:
        return create_namedtuple_class(*queryset._fields)._make
    if queryset._iterable_class is not ModelIterable:
        return tuple
    return _instance_maker(compiler.klass_info, compiler.select)


def _instance_maker(selected: dict[str, Any], columns: Sequence[Any]) -> Callable[[list[Any]], Any]:
    """Build a function that makes an instance from a row. Like unpickling, it skips `__init__`."""
    model, positions = selected["model"], selected["select_fields"]
    names = [columns[position][0].target.attname for position in positions]
    own = slice(positions[0], positions[-1] + 1)
    pk = positions[names.index(model._meta.pk.attname)]
    related = [
        (each["local_setter"], _instance_maker(each, columns))
        for each in selected.get("related_klass_infos", ())
    ]

    def make(row: list[Any]) -> Any:
        if row[pk] is None:
            return None
        instance, state = model.__new__(model), ModelState()
        state.adding, state.db = False, DEFAULT_DB_ALIAS
        instance.__dict__.update(zip(names, row[own], strict=True), _state=state)
        for attach, make_related in related:
            attach(instance, make_related(row))
        return instance

    return make
