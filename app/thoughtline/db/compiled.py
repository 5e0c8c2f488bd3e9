"""Statements that every call runs, compiled once so that they can go straight to the driver.

Running a statement through SQLAlchemy costs several times what the driver does.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import sqlalchemy as sa

Convert: TypeAlias = Callable[[Any], Any]


class Compiled(NamedTuple):
    sql: str
    names: list[str]
    constants: dict[str, Any]
    to_driver: list[tuple[int, Convert]]
    from_driver: list[tuple[int, Convert]]

    def arguments(self, params: Mapping[str, Any]) -> list[Any]:
        given = {**self.constants, **params} if self.constants else params
        return _converted([given[name] for name in self.names], self.to_driver)

    def row(self, fetched: Sequence[Any]) -> list[Any]:
        return _converted(list(fetched), self.from_driver)


def _converted(values: list[Any], conversions: list[tuple[int, Convert]]) -> list[Any]:
    for at, convert in conversions:
        values[at] = convert(values[at])
    return values


@functools.lru_cache(maxsize=256)
def compile_once(statement: Any, dialect: sa.Dialect) -> Compiled:
    """Cached by identity, so `statement` must be a constant, with no expanding `IN`."""
    compiler = statement.compile(dialect=dialect)
    binds = {name: compiler.binds[name] for name in compiler.positiontup}
    given = [binds[name].type.dialect_impl(dialect) for name in compiler.positiontup]
    returned = [c.type.dialect_impl(dialect) for c in getattr(statement, "selected_columns", ())]
    return Compiled(
        compiler.string,
        compiler.positiontup,
        {name: bind.effective_value for name, bind in binds.items() if not bind.required},
        _by_place([kind.bind_processor(dialect) for kind in given]),
        _by_place([kind.result_processor(dialect, None) for kind in returned]),
    )


def _by_place(conversions: list[Convert | None]) -> list[tuple[int, Convert]]:
    return [(at, convert) for at, convert in enumerate(conversions) if convert]
