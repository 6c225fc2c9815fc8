"""A SELECT that is built in steps, each of which adds working columns to a table's rows."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from whenfit.stats.corrections.dialects import Dialect

_FRACTIONAL = "'dou', 'flo', 'rea', 'dec', 'num', 'big'"
"""How the names of number types begin."""


class SqlQuery:
    """Users' text enters it only through the dialect's `name` and `string`.

    Each working column goes in the first step that can compute it, since Spark refuses a query of about 50 steps.
    """

    def __init__(self, table: str, dialect: Dialect) -> None:
        self.dialect, self._source = dialect, ".".join(map(dialect.name, table.split(".")))
        self._step_of: dict[str, int] = {}
        self._added: defaultdict[int, list[str]] = defaultdict(list)
        self._joins: defaultdict[int, str] = defaultdict(str)

    def _new_name(self, hint: str, source: str) -> str:
        """For a column that is computed from that expression."""
        name = f"whenfit_{hint}_{len(self._step_of)}"
        self._step_of[name] = 1 + max((self._step_of.get(word, 0) for word in re.findall(r"\w+", source)), default=0)
        return name

    def let(self, hint: str, expression: str) -> str:
        """Gives the name of a new working column."""
        name = self._new_name(hint, expression)
        self._added[self._step_of[name]].append(f"{expression} AS {name}")
        return name

    def add(self, hint: str, *expressions: str) -> list[str]:
        return [self.let(hint, each) for each in expressions]

    def join(self, key: str, keys: Sequence[str], columns: Mapping[str, Sequence[float]]) -> dict[str, str]:
        """A literal table with a row for each of the `keys`. Gives the names of its columns, null where none matches.

        Numbers are written as text, since warehouses would look for one decimal type that holds them all.
        """
        dialect, own_key = self.dialect, self._new_name("key", key)
        texts = {hint: tuple(map(_as_text, values)) for hint, values in columns.items()}
        names: dict[tuple[str, ...], str] = {}
        for hint, values in texts.items():
            names[values] = names.get(values) or self._new_name(hint, key)
        # A row always has a second value, as BigQuery takes one value in brackets for no row.
        listed = {name: values for place, (values, name) in enumerate(names.items()) if not place or len({*values}) > 1}
        rows = zip(map(dialect.string, keys), *listed.values(), strict=True)
        table = dialect.rows.format(
            rows=",\n".join(f"  ({', '.join(row)})" for row in rows),
            names=", ".join([own_key, *listed]),
            typed_names=", ".join(f"{name} {dialect.text}" for name in (own_key, *listed)),
        )
        typed = (f"{self.double(name if name in listed else values[0])} AS {name}" for values, name in names.items())
        entries = f"SELECT {own_key}, {', '.join(typed)}\nFROM {table}"
        self._joins[self._step_of[own_key]] += f"\nLEFT JOIN ({entries}) AS {own_key}_table ON {key} = {own_key}"
        return {hint: names[values] for hint, values in texts.items()}

    def double(self, value: str) -> str:
        return f"CAST({value} AS {self.dialect.double})"

    def number(self, column: str) -> str:
        return self.dialect.not_nan.format(self.double(self.dialect.name(column)), self.dialect.double)

    def text(self, column: str) -> str:
        """Spelt as in a log, where the number 7.0 is 7."""
        text = f"CAST({self.dialect.name(column)} AS {self.dialect.text})"
        plain = f"NULLIF(REGEXP_REPLACE({text}, '[.]0+$', ''), 'NaN')"
        return case({f"LEFT({self._type_of(column)}, 3) IN ({_FRACTIONAL})": plain}, text)

    def local_time(self, column: str, timezone: str) -> str:
        """On the clocks of that zone, whatever the session's is."""
        dialect, value = self.dialect, self.dialect.name(column)
        in_zone = dialect.in_zone.format(value, dialect.string(timezone))
        return case({f"{self._type_of(column)} IN ({dialect.zoned})": in_zone}, f"CAST({value} AS {dialect.timestamp})")

    def _type_of(self, column: str) -> str:
        return f"LOWER({self.dialect.type_of.format(self.dialect.name(column))})"

    def select(self, replaced: Mapping[str, str], added: Mapping[str, str]) -> str:
        """The table's own columns, with some `replaced` and others `added`."""
        dialect, last = self.dialect, max(self._step_of.values(), default=0)
        whole_row = "" if dialect.without else ", whenfit_table AS whenfit_row"
        steps, source = [f"SELECT *{whole_row} FROM {self._source} AS whenfit_table"], f"whenfit_step_{last}"
        for step in range(1, last + 1):
            columns = ",\n  ".join(["*", *self._added[step]])
            steps.append(f"SELECT {columns}\nFROM whenfit_step_{step - 1}{self._joins[step]}{dialect.fence}")
        if dialect.without:
            left_out = ", ".join([*map(dialect.name, replaced), *self._step_of])
            own, added = f"* {dialect.without} ({left_out})" if left_out else "*", {**replaced, **added}
        else:
            # PostgreSQL cannot leave a column out, but can replace the fields of a row.
            keys, values = ", ".join(map(dialect.string, replaced)), ", ".join(replaced.values())
            fields = f"jsonb_object(CAST(ARRAY[{keys}] AS TEXT[]), CAST(ARRAY[{values}] AS TEXT[]))"
            own, source = "whenfit_new.*", f"{source}, jsonb_populate_record(whenfit_row, {fields}) AS whenfit_new"
        named = ",\n".join(f"whenfit_step_{place} AS ({step})" for place, step in enumerate(steps))
        columns = ",\n  ".join([own, *(f"{value} AS {dialect.name(name)}" for name, value in added.items())])
        return f"WITH {named}\nSELECT {columns}\nFROM {source}\n"


def _as_text(value: float) -> str:
    return f"'{value!r}'" if math.isfinite(value) else "NULL"


def literal(value: float) -> str:
    """With an exponent, so that it is not taken for a decimal or a whole number."""
    text = repr(float(value))
    text = text if "e" in text else f"{text}e0"
    return f"({text})" if text.startswith("-") else text


def case(choices: Mapping[str, str], otherwise: str = "NULL") -> str:
    whens = " ".join(f"WHEN {test} THEN {value}" for test, value in choices.items())
    return f"CASE {whens} ELSE {otherwise} END" if whens else otherwise


def clamp(value: str, low: str, high: str) -> str:
    """A null stays null and a null bound is none, where warehouses disagree about LEAST and GREATEST."""
    return case({f"{value} < {low}": low, f"{value} > {high}": high}, value)
