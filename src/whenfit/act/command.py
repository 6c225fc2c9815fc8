"""A program in any language as a trainer. It gets an argument list and files, and no shell is involved."""

import json
import os
import subprocess
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from whenfit.core.trainer import Job, TrainerError


@dataclass(frozen=True)
class CommandTrainer:
    """Runs `ARGUMENTS fit ROWS.csv JOB.json MODEL_FOLDER`, then `ARGUMENTS predict MODEL_FOLDER ROWS.csv OUT.csv`."""

    arguments: Sequence[str]
    folder: str | os.PathLike[str] = "."
    """Where the command runs."""
    seconds: float | None = None

    def fit(self, rows: pl.DataFrame, job: Job) -> "CommandModel":
        with TemporaryDirectory(prefix="whenfit-") as name:
            table, about, model = (Path(name, each) for each in ("rows.csv", "job.json", "model"))
            _write(rows, table)
            about.write_text(json.dumps(asdict(job)), encoding="utf-8")
            model.mkdir()
            self.run("fit", table, about, model)
            files = (path for path in sorted(model.rglob("*")) if path.is_file())
            saved = {path.relative_to(model).as_posix(): path.read_bytes() for path in files}
        if not saved:
            raise TrainerError(f"{self.arguments[0]} wrote nothing to the model folder.")
        return CommandModel(self, saved)

    def run(self, verb: str, *paths: Path) -> None:
        try:
            done = subprocess.run(
                [*self.arguments, verb, *paths],
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=self.seconds,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise TrainerError(f"{self.arguments[0]} did not {verb} within {self.seconds:g} seconds.") from None
        except OSError as error:
            raise TrainerError(f"{self.arguments[0]} cannot be started ({error.strerror}).") from None
        if done.returncode:
            last = " ".join(done.stderr.decode(errors="replace").split())[-300:]
            raise TrainerError(f"{self.arguments[0]} failed to {verb}, with status {done.returncode}. {last}".strip())


@dataclass(frozen=True)
class CommandModel:
    trainer: CommandTrainer
    files: dict[str, bytes]

    def predict(self, rows: pl.DataFrame) -> pl.DataFrame:
        with TemporaryDirectory(prefix="whenfit-") as name:
            model, table, out = (Path(name, each) for each in ("model", "rows.csv", "out.csv"))
            for file, content in self.files.items():
                (model / file).parent.mkdir(parents=True, exist_ok=True)
                (model / file).write_bytes(content)
            _write(rows, table)
            self.trainer.run("predict", model, table, out)
            if not out.is_file():
                raise TrainerError(f"{self.trainer.arguments[0]} wrote no predictions.")
            answer = pl.read_csv(out.read_bytes(), infer_schema=False)
        return answer.select(pl.all().str.strip_chars().cast(pl.Float64, strict=False))


def _write(rows: pl.DataFrame, path: Path) -> None:
    rows.write_csv(path, datetime_format="%Y-%m-%dT%H:%M:%S")
