"""The gate's ruling on each segment of a table."""

from whenfit.config.values import WHOLE_LOG
from whenfit.deploy.gate.holdout import Ruling
from whenfit.deploy.gate.judge import judge
from whenfit.deploy.gate.table import GateOptions, Paired


def judge_segments(paired: Paired, rule: GateOptions) -> tuple[dict[str, Ruling], dict[str, str]]:
    """Each segment's ruling, and the name of the loss that it was judged by."""
    rows = paired.rows
    parts = {(WHOLE_LOG,): rows} if rule.shared else rows.partition_by("segment", as_dict=True, include_key=False)
    rulings, losses = {}, {}
    for (name,), part in sorted(parts.items()):
        incumbent, candidate, holdout = paired.to_arrays(part)
        rulings[name], losses[name] = judge(incumbent, candidate, holdout, rule), holdout.suited.name
    return rulings, losses
