"""`whenfit.gate`."""

from typing import Any

from whenfit.data.columns.roles import WHOLE_LOG
from whenfit.data.sources.tables import Source
from whenfit.deploy.gate.judge import judge
from whenfit.deploy.gate.table import read_holdout, read_options
from whenfit.report.gate import Gate


def gate(table: Source, **options: Any) -> Gate:
    """Say, for each segment, whether a candidate should replace the incumbent.

    Args:
        table: Both models' predictions for rows that neither was trained on: the columns `incumbent`, `candidate`
            and `actual`, and optionally `segment` and `time`. A path, or a Polars, pandas or Arrow frame.
        **options: Column names such as `candidate="v2"`, and the rule: `confidence`, `margin`, `tolerance`,
            `min_rows`, `loss`, `error_costs`, `threshold`, `shared` and `after`.
            docs/reference.md describes them.

    Raises:
        InputError: With the place, the fault and the repair.
    """
    rule, settings = read_options(options)
    paired = read_holdout(table, rule, settings)
    rows = paired.rows
    parts = {(WHOLE_LOG,): rows} if rule.shared else rows.partition_by("segment", as_dict=True, include_key=False)
    rulings, losses = {}, {}
    for (name,), part in sorted(parts.items()):
        incumbent, candidate, holdout = paired.to_arrays(part)
        rulings[name], losses[name] = judge(incumbent, candidate, holdout, rule), holdout.suited.name
    return Gate(rulings, losses, rule.confidence, paired.notes)
