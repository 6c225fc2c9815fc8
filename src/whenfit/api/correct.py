"""`whenfit.correct`."""

import polars as pl

from whenfit.api.arguments import FilePath
from whenfit.data.corrected import correct_rows
from whenfit.data.new_rows import NewRows
from whenfit.data.sources.tables import Source
from whenfit.stats.corrections.format import Corrections


def correct(predictions: Source, *corrections: Corrections | FilePath) -> pl.DataFrame:
    """The predictions with each set of corrections applied in turn, and the model's own kept as `uncorrected`.

    Rows that already have that column are corrected afresh from it. Other segments and columns stay as they are.

    Args:
        predictions: A table, a dict or a list of dicts, with the log's segment and prediction columns, and any interval
            or quantiles. With the log's time, model version and features too, it gets the whole of the correction.
        corrections: `plan.corrections`, or the file that it was saved in. `Corrections.load` reads a file once.

    Returns:
        A Polars frame of the same rows.

    Example:
        >>> import polars as pl, whenfit
        >>> corrections = whenfit.demo(out="demo").corrections
        >>> served = whenfit.correct(pl.DataFrame({"city": ["oslo", "rome"], "prediction": 100.0}), corrections)
        >>> served["prediction"].round().to_list(), served["uncorrected"].to_list()
        ([100.0, 125.0], [100.0, 100.0])
    """
    return correct_rows(NewRows(predictions, "predictions"), corrections)
