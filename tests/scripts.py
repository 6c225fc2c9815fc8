"""A trainer that is run as a command."""

SCRIPT = """\
import csv, json, pathlib, sys
if sys.argv[-4] == "fit":
    rows, job, folder = map(pathlib.Path, sys.argv[-3:])
    actual = [float(row["actual"]) for row in csv.DictReader(rows.open())]
    (folder / "mean").write_text(str(json.loads(job.read_text())["factor"] * sum(actual) / len(actual)))
else:
    folder, rows, out = map(pathlib.Path, sys.argv[-3:])
    out.write_text("prediction\\n" + ((folder / "mean").read_text() + "\\n") * (len(rows.read_text().splitlines()) - 1))
"""
