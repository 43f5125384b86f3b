"""Making, reading and writing the rows of every message, with what depends only on the model done once."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

from django.db import DEFAULT_DB_ALIAS, models
from django.db.models.base import ModelState
from django.db.models.query import FlatValuesListIterable, ModelIterable, NamedValuesListIterable
from django.db.models.utils import create_namedtuple_class

Reader = Callable[[Sequence[Any], Any], Any]
Writer = Callable[[Sequence[Any], Any], list[Any]]

_STORED_AS_GIVEN = (models.BooleanField, models.CharField, models.IntegerField, models.TextField)


class Row(models.Model):
    """A model whose new instances are copied from a blank one. They send no `pre_init` or `post_init`."""

    class Meta:
        abstract = True

    def __init__(self, *stored: Any, **given: Any) -> None:
        blank = _blank(type(self))
        if stored or not given.keys() <= blank.names:
            super().__init__(*stored, **given)
            return
        self._state = ModelState()
        values = self.__dict__
        values.update(blank.constants)
        values.update((name, make()) for name, make in blank.factories if name not in given)
        for name, value in given.items():
            if relation := blank.relations.get(name):
                values[relation.attname] = value and value.pk
                relation.set_cached_value(self, value)
            else:
                values[name] = value


class _Blank(NamedTuple):
    names: set[str]
    constants: dict[str, Any]
    factories: list[tuple[str, Callable[[], Any]]]
    relations: dict[str, Any]


@cache
def _blank(model: Any) -> _Blank:
    fields = model._meta.concrete_fields
    return _Blank(
        names={name for field in fields for name in (field.name, field.attname)},
        constants={field.attname: field.get_default() for field in fields},
        factories=[
            (field.attname, field.default)
            for field in fields
            if field.has_default() and callable(field.default)
        ],
        relations={field.name: field for field in fields if field.is_relation},
    )


def reader(queryset: Any, compiler: Any) -> Reader:
    """Makes what the queryset would yield from a row and the connection that it came from."""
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
    """Makes the parameters that store one value in each of the fields."""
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
