"""Which column plays which part."""

from dataclasses import dataclass

import polars as pl

from whenfit.core.errors import InputError, flag
from whenfit.core.settings import Settings
from whenfit.read.tables import Table

MISSING_SEGMENT = "(missing)"
WHOLE_LOG = "all"
_BY_NAME = ("time", "prediction", "id", "trained_through", "model_version", "issued_at", "lower", "upper")
_ONLY_IF_MAPPED = ("decision", "weight")
_OUTCOME = ("actual", "actual_at")


@dataclass(frozen=True)
class Roles:
    columns: dict[str, str]
    segment: tuple[str, ...]
    features: tuple[str, ...]


def find_role(table: Table, role: str, settings: Settings, *, required: bool = False) -> str | None:
    """The column mapped to a role, which must exist; else the column of the role's own name, if any."""
    mapped: str | None = getattr(settings, role)
    return table.require(mapped or role, role) if mapped or required else table.find(role)


def find_roles(log: Table, settings: Settings, *, has_labels: bool) -> Roles:
    found = {role: find_role(log, role, settings, required=role in ("time", "prediction")) for role in _BY_NAME}
    for role in _OUTCOME:
        found[role] = log.find(getattr(settings, role) or role) if has_labels else find_role(log, role, settings)
    for role in _ONLY_IF_MAPPED:
        found[role] = getattr(settings, role) and log.require(getattr(settings, role), role)
    if settings.segment is None:
        segment = tuple(filter(None, [log.find("segment")]))
    else:
        segment = tuple(dict.fromkeys(log.require(name, "segment") for name in settings.segment))

    # A column that the user gave one role does not also take the role it is named after.
    mapped = {name for role, name in found.items() if getattr(settings, role)} | set(segment)
    ignored = {log.require(name, "ignore") for name in settings.ignore}
    columns = {
        role: name
        for role, name in found.items()
        if name and (getattr(settings, role) or role in ("time", "prediction") or name not in mapped | ignored)
    }
    if ("lower" in columns) != ("upper" in columns):
        has, lacks = ("lower", "upper") if "lower" in columns else ("upper", "lower")
        fault = f'"{columns[has]}" is one end of an interval, but there is no other end.'
        raise InputError(log.name, fault, f"Name it with {flag(lacks)}, or pass --ignore {columns[has]}.")
    taken = {*columns.values(), *segment, *ignored}
    features = [name for name in log.schema if name not in log.partitions]
    if settings.features is not None:
        features = [log.require(name, "features") for name in settings.features]
    return Roles(columns, segment, tuple(dict.fromkeys(name for name in features if name not in taken)))


def as_text(table: Table, column: str) -> pl.Expr:
    """A key as text, such that 7, 7.0 and "7" from different tables agree."""
    dtype = table.schema[column]
    if dtype.is_nested() or dtype in (pl.Object, pl.Duration):
        raise InputError(table.name, f'column "{column}" holds {dtype}.', "Use a column of text or whole numbers.")
    if dtype == pl.Binary:
        return pl.col(column).bin.encode("hex")
    if dtype.is_float() or dtype.is_decimal():
        value = pl.col(column).fill_nan(None) if dtype.is_float() else pl.col(column)
        whole = pl.when(value == value.floor()).then(value.cast(pl.Int128, strict=False))
        return pl.coalesce(whole.cast(pl.String), value.cast(pl.String))
    return pl.col(column).cast(pl.String)


def segment_name(table: Table, columns: tuple[str, ...]) -> pl.Expr:
    parts = [as_text(table, table.require(column, "segment")).fill_null(MISSING_SEGMENT) for column in columns]
    return pl.concat_str(parts, separator="/") if len(parts) > 1 else parts[0] if parts else pl.lit(WHOLE_LOG)
