"""One table, saved in each format."""

import gzip
from pathlib import Path

import xlsxwriter
from tables import history_of


def content_of(source, labels=None, **settings):
    """Everything that the rest of the library sees of a log."""
    view = history_of(source, labels, **settings)
    rows = view.rows.drop("id", strict=False).fill_nan(None).collect()
    return view.scope.columns, view.scope.segments["segment"].to_list(), sorted(rows.rows(), key=repr)


def saved(name, content):
    data = content.encode() if isinstance(content, str) else content
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    return name


def workbook(**sheets):
    with xlsxwriter.Workbook("log.xlsx", {"default_date_format": "dd/mm/yy", "strings_to_formulas": False}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for place, row in enumerate(rows):
                sheet.write_row(place, 1, row)
    return "log.xlsx"
