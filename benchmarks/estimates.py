"""Estimated performance beside NannyML's CBPE, on the data that NannyML ships.

    python benchmarks/estimates.py PYTHON

PYTHON is an interpreter that has nannyml and statsmodels.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl

import whenfit

METRICS = {"roc_auc": "auc", "precision": "precision", "recall": "recall", "accuracy": "accuracy"}
DATA = {"car_loan": "repaid", "binary_classification": "work_home_actual"}
QUIET = ("DO_NOT_TRACK", "NML_DISABLE_USAGE_LOGGING", "NML_DISABLE_USER_ANALYTICS")
PEER = """
import sys, nannyml, pandas
name, target, folder, *metrics = sys.argv[1:]
reference, analysis, outcomes = getattr(nannyml, f"load_synthetic_{name}_dataset")()
cbpe = nannyml.CBPE(metrics=metrics, y_pred="y_pred", y_pred_proba="y_pred_proba", y_true=target, chunk_period="Q",
                    timestamp_column_name="timestamp", problem_type="classification_binary")
result = cbpe.fit(reference).estimate(analysis).filter(period="analysis").to_df()
table = pandas.DataFrame({metric: result[metric, "value"] for metric in metrics})
table.assign(period=result["chunk", "start_date"]).to_csv(f"{folder}/peer.csv", index=False)
rows = [reference.assign(is_reference=True), analysis.assign(is_reference=False, **{target: outcomes[target]})]
pandas.concat(rows).to_csv(f"{folder}/log.csv", index=False)
"""


def compare(python, name, target, folder):
    subprocess.run(
        [python, "-c", PEER, name, target, folder, *METRICS], check=True, env=os.environ | dict.fromkeys(QUIET, "1")
    )
    log = pl.read_csv(Path(folder) / "log.csv", try_parse_dates=True)
    peer = pl.read_csv(Path(folder) / "peer.csv", try_parse_dates=True).with_columns(pl.col("period").dt.date())
    quarter = pl.col("timestamp").dt.truncate("1q")
    options = {
        "time": "timestamp",
        "prediction": "y_pred_proba",
        "actual": target,
        "decision": "y_pred",
        "period": "quarter",
        "features": [],
    }
    options["baseline_periods"] = log.filter("is_reference").select(quarter.n_unique()).item()
    ours = whenfit.monitor(log.with_columns(pl.when("is_reference").then(target)), **options).performance
    realised = whenfit.monitor(log, **options).performance.select("period", *METRICS.values())
    # The quarter in which the reference ends holds other rows here than it does for the peer.
    table = peer.join(ours.filter(labelled=0), on="period", suffix="_unused").join(
        realised, on="period", suffix="_realised"
    )
    print(f"{name}: {len(table)} quarters")
    for theirs, metric in METRICS.items():
        estimate, truth = table[f"estimated_{metric}"], table[f"{metric}_realised"]
        gap, errors = (
            (estimate - table[theirs]).abs(),
            ((each - truth).abs().mean() for each in (estimate, table[theirs])),
        )
        print(f"  {metric:<10} gap to CBPE: mean {gap.mean():.4f}, largest {gap.max():.4f};", end=" ")
        print("error against outcomes: ours {:.4f}, CBPE {:.4f}".format(*errors))


if __name__ == "__main__":
    for name, target in DATA.items():
        with tempfile.TemporaryDirectory() as folder:
            compare(sys.argv[1], name, target, folder)
