"""Time `monitor` and `plan` against decoding the same Parquet file: python benchmarks/speed.py [--large]

Each figure is the best of a few runs, taken in turn with the decoding that it is divided by.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl
import workloads

import whenfit

USUAL = {
    "20k rows, 5 segments": lambda: workloads.classifier_log(20_000, 5),
    "1M rows, 1 segment": lambda: workloads.classifier_log(1_000_000, 1),
    "1M rows, 50 segments": lambda: workloads.classifier_log(1_000_000, 50),
    "1M rows, 50 segments, shuffled": lambda: workloads.classifier_log(1_000_000, 50).sample(fraction=1, shuffle=True),
    "1,000 forecasts of 104 weeks": lambda: workloads.forecast_log(1_000),
}
LARGE = {
    "10M rows, 1,000 segments": lambda: workloads.classifier_log(10_000_000, 1_000),
    "50,000 forecasts of 104 weeks": lambda: workloads.forecast_log(50_000),
}


def best(jobs, rounds):
    times = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            start = time.perf_counter()
            job()
            times[name].append(time.perf_counter() - start)
    return {name: min(each) for name, each in times.items()}


def run(*arguments):
    subprocess.run([sys.executable, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)


def peak_gigabytes(*arguments):
    # A child's peak starts from its parent's, so the measured process is started by a small one.
    code = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL); "
    code += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    peak = subprocess.run([sys.executable, "-c", code, sys.executable, *map(str, arguments)], capture_output=True)
    return int(peak.stdout) / (1e9 if sys.platform == "darwin" else 1e6)


def measure(name, path, rounds):
    calls = {"decode": lambda: pl.read_parquet(path)}
    commands = {"decode": lambda: run("-c", f"import polars; polars.read_parquet({str(path)!r})")}
    for job in ("monitor", "plan"):
        calls[job] = lambda job=job: getattr(whenfit, job)(path)
        commands[job] = lambda job=job: run("-m", "whenfit", job, path)
    for how, times in (("call", best(calls, rounds)), ("command", best(commands, min(rounds, 2)))):
        shown = (f"{job} {times[job]:6.2f} s {times[job] / times['decode']:6.1f}x" for job in ("monitor", "plan"))
        print(f"{name:<32}{how:<8} decode {times['decode']:5.2f} s", *shown, sep="   ")
    print(f"{'':<32}plan's peak memory {peak_gigabytes('-m', 'whenfit', 'plan', path):.2f} GB", flush=True)


if __name__ == "__main__":
    is_large = "--large" in sys.argv
    start_up = best({"help": lambda: run("-m", "whenfit", "--help")}, 3)["help"]
    print(f"{os.cpu_count()} cores; --help takes {start_up:.2f} s")
    with tempfile.TemporaryDirectory() as folder:
        for name, make in (LARGE if is_large else USUAL).items():
            make().write_parquet(Path(folder) / "log.parquet")
            measure(name, Path(folder) / "log.parquet", 1 if is_large else 5)
