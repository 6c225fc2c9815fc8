"""What differs between the warehouses' SQL. In a template, `{0}` is the value."""

import re
from collections.abc import Callable
from dataclasses import dataclass


def _quoting(mark: str, escapes: dict[str, str], prefix: str = "") -> Callable[[str], str]:
    table = str.maketrans(escapes)
    return lambda text: f"{prefix}{mark}{text.translate(table)}{mark}"


_BACKSLASHED = {"\\": r"\\", "'": r"\'", "\n": r"\n", "\r": r"\r"}
_standard_name = _quoting('"', {'"': '""'})


def _snowflake_name(name: str) -> str:
    """A name that was not quoted when its table was made is stored in upper case."""
    return _standard_name(name.upper() if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_$]*", name) else name)


@dataclass(frozen=True)
class Dialect:
    name: Callable[[str], str]
    string: Callable[[str], str]
    double: str
    text: str
    type_of: str
    zoned: str
    """What `type_of` gives for a time with a zone, in lower case."""
    in_zone: str
    """Such a time on the clocks of the zone `{1}`."""
    timestamp: str
    """The type of a time with no zone."""
    microseconds: str
    without: str | None
    """Leaves columns out of `*`."""
    not_nan: str = "NULLIF({0}, CAST('NaN' AS {1}))"
    rows: str = "(VALUES\n{rows}\n) AS entries ({names})"
    fence: str = ""
    """Stops a step's expressions from being copied into each later use."""


DIALECTS = {
    "duckdb": Dialect(
        name=_standard_name,
        string=_quoting("'", {"'": "''"}),
        double="DOUBLE",
        text="VARCHAR",
        type_of="typeof({0})",
        zoned="'timestamp with time zone'",
        in_zone="timezone({1}, CAST({0} AS TIMESTAMPTZ))",
        timestamp="TIMESTAMP",
        microseconds="epoch_us({0})",
        without="EXCLUDE",
    ),
    "postgres": Dialect(
        name=_standard_name,
        string=_quoting("'", _BACKSLASHED | {"'": "''"}, prefix="E"),
        double="DOUBLE PRECISION",
        text="TEXT",
        type_of="CAST(pg_typeof({0}) AS TEXT)",
        zoned="'timestamp with time zone'",
        in_zone="timezone({1}, CAST({0} AS TIMESTAMPTZ))",
        timestamp="TIMESTAMP",
        microseconds="EXTRACT(EPOCH FROM {0}) * 1000000",
        without=None,
        fence=" OFFSET 0",
    ),
    "spark": Dialect(
        name=_quoting("`", {"`": "``"}),
        # Spark fills in ${...} before it parses a query, even within a string.
        string=_quoting("'", _BACKSLASHED | {"$": r"\u0024"}),
        double="DOUBLE",
        text="STRING",
        type_of="typeof({0})",
        zoned="'timestamp'",
        in_zone="timestampadd(MICROSECOND, unix_micros(from_utc_timestamp(CAST({0} AS TIMESTAMP), {1})), "
        "TIMESTAMP_NTZ '1970-01-01 00:00:00')",
        timestamp="TIMESTAMP_NTZ",
        microseconds="timestampdiff(MICROSECOND, TIMESTAMP_NTZ '1970-01-01 00:00:00', {0})",
        without="EXCEPT",
    ),
    "snowflake": Dialect(
        name=_snowflake_name,
        string=_quoting("'", _BACKSLASHED),
        double="DOUBLE",
        text="VARCHAR",
        type_of="TYPEOF(TO_VARIANT({0}))",
        zoned="'timestamp_ltz', 'timestamp_tz'",
        in_zone="CAST(CONVERT_TIMEZONE({1}, CAST({0} AS TIMESTAMP_TZ)) AS TIMESTAMP_NTZ)",
        timestamp="TIMESTAMP_NTZ",
        microseconds="DATE_PART(EPOCH_MICROSECOND, {0})",
        without="EXCLUDE",
    ),
    "bigquery": Dialect(
        name=_quoting("`", _BACKSLASHED | {"`": r"\`"}),
        string=_quoting("'", _BACKSLASHED),
        double="FLOAT64",
        text="STRING",
        type_of="TYPEOF({0})",
        zoned="'timestamp'",
        in_zone="DATETIME(CAST({0} AS TIMESTAMP), {1})",
        timestamp="DATETIME",
        microseconds="UNIX_MICROS(TIMESTAMP({0}))",
        without="EXCEPT",
        not_nan="IF(IS_NAN({0}), NULL, {0})",
        rows="UNNEST(ARRAY<STRUCT<{typed_names}>>[\n{rows}\n])",
    ),
}
