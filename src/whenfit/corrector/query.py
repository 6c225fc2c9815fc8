"""A SELECT that is built in steps, each of which adds working columns to a table's rows."""

import math
from collections.abc import Mapping, Sequence

from whenfit.corrector.dialects import Dialect

_FRACTIONAL = "'dou', 'flo', 'rea', 'dec', 'num', 'big'"
"""How the names of number types begin."""


class Query:
    """Users' text enters it only through the dialect's `name` and `string`."""

    def __init__(self, table: str, dialect: Dialect) -> None:
        self.dialect, self._working = dialect, list[str]()
        source = ".".join(map(dialect.name, table.split(".")))
        whole_row = "" if dialect.without else ", whenfit_table AS whenfit_row"
        self._steps = [f"SELECT *{whole_row} FROM {source} AS whenfit_table"]

    def _new_name(self, hint: str) -> str:
        self._working.append(f"whenfit_{hint}_{len(self._working)}")
        return self._working[-1]

    @property
    def _last(self) -> str:
        return f"whenfit_step_{len(self._steps)}"

    def add(self, hint: str, *expressions: str) -> list[str]:
        """One step. Gives the names of its new columns."""
        names = [self._new_name(hint) for _ in expressions]
        if names:
            added = ",\n  ".join(f"{each} AS {name}" for each, name in zip(expressions, names, strict=True))
            self._steps.append(f"SELECT *,\n  {added}\nFROM {self._last}{self.dialect.fence}")
        return names

    def let(self, hint: str, expression: str) -> str:
        return self.add(hint, expression)[0]

    def join(self, key: str, keys: Sequence[str], columns: Mapping[str, Sequence[float]]) -> dict[str, str]:
        """A literal table with a row for each of the `keys`. Gives the names of its columns, null where none matches.

        Numbers are written as text, since warehouses would look for one decimal type that holds them all.
        """
        dialect, own_key = self.dialect, self._new_name("key")
        names = {hint: self._new_name(hint) for hint in columns}
        texts = {hint: [f"'{x!r}'" if math.isfinite(x) else "NULL" for x in each] for hint, each in columns.items()}
        # A row always has a second value, as BigQuery takes one value in brackets for no row.
        varied = [hint for place, (hint, each) in enumerate(texts.items()) if not place or len(set(each)) > 1]
        rows = zip(map(dialect.string, keys), *(texts[hint] for hint in varied), strict=True)
        heads = [own_key, *(names[hint] for hint in varied)]
        literal = dialect.rows.format(
            rows=",\n".join(f"  ({', '.join(row)})" for row in rows),
            names=", ".join(heads),
            typed_names=", ".join(f"{name} {dialect.text}" for name in heads),
        )
        typed = (f"{self.double(name if hint in varied else texts[hint][0])} AS {name}" for hint, name in names.items())
        entries = f"SELECT {own_key}, {', '.join(typed)}\nFROM {literal}"
        self._steps.append(f"SELECT * FROM {self._last} LEFT JOIN (\n{entries}) AS entries ON {key} = {own_key}")
        return names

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
        dialect, source = self.dialect, self._last
        if dialect.without:
            left_out = ", ".join([*map(dialect.name, replaced), *self._working])
            own, added = f"* {dialect.without} ({left_out})" if left_out else "*", {**replaced, **added}
        else:
            # PostgreSQL cannot leave a column out, but can replace the fields of a row.
            keys, values = ", ".join(map(dialect.string, replaced)), ", ".join(replaced.values())
            fields = f"jsonb_object(CAST(ARRAY[{keys}] AS TEXT[]), CAST(ARRAY[{values}] AS TEXT[]))"
            own, source = "whenfit_new.*", f"{source}, jsonb_populate_record(whenfit_row, {fields}) AS whenfit_new"
        steps = ",\n".join(f"whenfit_step_{place} AS ({step})" for place, step in enumerate(self._steps, 1))
        columns = ",\n  ".join([own, *(f"{value} AS {dialect.name(name)}" for name, value in added.items())])
        return f"WITH {steps}\nSELECT {columns}\nFROM {source}\n"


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
