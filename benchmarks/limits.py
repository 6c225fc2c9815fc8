"""Oversized and mistaken inputs, each in a process with capped memory and CPU time. POSIX only.

python benchmarks/limits.py [NAME...]
"""

import gzip
import json
import os
import resource
import subprocess
import sys
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

MOST_BYTES, MOST_SECONDS = 4 * 10**9, 60
HEADER = b"time,prediction,note\n"


def log(rows: int, features: int = 10) -> pl.DataFrame:
    rng = np.random.default_rng(0)
    time = np.datetime64("2024-01-01", "us") + np.sort(rng.integers(0, 26 * 7 * 86_400, rows)) * 10**6
    inputs = {f"x{place}": rng.normal(size=rows) for place in range(features)}
    return pl.DataFrame({"time": time, "prediction": rng.random(rows), "actual": rng.integers(0, 2, rows), **inputs})


def parquet(rows: pl.DataFrame, *flags: str) -> list[str]:
    rows.write_parquet("log.parquet")
    return ["log.parquet", *flags]


def text(name: str, *blocks: bytes) -> list[str]:
    with gzip.open(name, "wb", 1) if name.endswith(".gz") else Path(name).open("wb") as file:
        file.writelines(blocks)
    return [name]


def stray(year: int, rows: int = 100_000) -> list[str]:
    time = pl.when(pl.int_range(rows) == 0).then(datetime(year, 1, 1)).otherwise("time")
    return parquet(log(rows).with_columns(time=time, segment=pl.int_range(rows) % 500), "--period", "hour")


def keyed(rows: int, *flags: str) -> list[str]:
    return parquet(log(rows).with_columns(key=pl.format("k{}", pl.int_range(rows))), *flags)


CASES = {
    "a date in 1970": lambda: stray(1970),
    "a date in 2099": lambda: stray(2099),
    "a date in 1970 among 20 rows": lambda: stray(1970, 20),
    "1M ids as the segment": lambda: keyed(10**6, "--segment", "key"),
    "150,000 ids as the segment": lambda: keyed(150_000, "--segment", "key"),
    "9,000 ids as the segment": lambda: keyed(9_000, "--segment", "key"),
    "1M categories": lambda: keyed(10**6),
    "6,000 features": lambda: parquet(log(100, 6000)),
    "4,000 features in CSV": lambda: text("log.csv", log(100, 4000).write_csv().encode()),
    "3,000 classes": lambda: parquet(log(1000, 0).select("time", **{f"prediction_{n}": 1 / 3000 for n in range(3000)})),
    "1M columns": lambda: text("log.csv", b"time,prediction," + b",".join(b"c%d" % n for n in range(10**6)), b"\n1,2"),
    "a row of 1M values": lambda: text("log.csv", HEADER, b"2024-01-01,0.5,a\n" * 1000, b"1," * 10**6, b"\n"),
    "a 1 GB line, gzipped": lambda: text("log.csv.gz", HEADER, *[b"a" * 10**7] * 100),
    "5 GB of rows, gzipped": lambda: text("log.csv.gz", HEADER, *[b"2024-01-01,0.5,abcd\n" * 500_000] * 500),
    "a 5 MB value": lambda: text("log.csv", HEADER, b"2024-01-01,0.5,", b"a" * 5 * 10**6, b"\n2024-01-02,0.5,b\n"),
    "a new JSON key in each row": lambda: text(
        "log.jsonl", *(json.dumps({"time": 1, "by": {f"k{n}": 1}}).encode() + b"\n" for n in range(100_000))
    ),
    "1M steps": lambda: parquet(log(10**6).with_columns(time=pl.int_range(10**6) - 990_000)),
}


def cap() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (MOST_SECONDS, MOST_SECONDS))


def main() -> None:
    for name in sys.argv[1:] or CASES:
        with TemporaryDirectory() as folder:
            os.chdir(folder)
            command = [sys.executable, "-m", "whenfit", "plan", *CASES[name](), "--json"]
            with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, preexec_fn=cap) as run:
                said = run.stderr.read().decode().partition("\n")[0]
                _, status, used = os.wait4(run.pid, 0)
            seconds, status = used.ru_utime + used.ru_stime, os.waitstatus_to_exitcode(status)
            print(f"{name:<30} exit {status:>2} {seconds:5.1f} s CPU  {said[:130]}", flush=True)


if __name__ == "__main__":
    main()
