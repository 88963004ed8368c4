#!/usr/bin/env python3
"""Count a suite's cycles on a GPU, as the lines of cycles/SUITE.jsonl. It needs CuPy and Nsight Compute."""

import argparse
import csv
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median_low

import numpy as np
from suites import TIMED
from suites.case import F32, I32, Case

REPEATS = 3
METRICS = {"registers": "launch__registers_per_thread", "cycles": "gpc__cycles_elapsed.max"}


def launches(suite: str) -> list[tuple[str, int]]:
    return [(name, n) for name, (_, sizes) in TIMED[suite].items() for n in sizes]


def launch_all(suite: str) -> None:
    import cupy

    module = cupy.RawModule(path=str(Path(__file__).parent / "suites" / f"{suite}.ptx"))
    for name, n in launches(suite):
        launch = TIMED[suite][name][0](np.random.default_rng(1), n)
        for _ in range(REPEATS):
            args = {
                arg: cupy.asarray(value) if isinstance(value, np.ndarray)
                else F32(value) if isinstance(value, float)
                else I32(value)
                for arg, value in launch.args.items()
            }  # fmt: skip
            module.get_function(name.split()[0])(launch.grid, launch.block, tuple(args.values()))
            cupy.cuda.Device().synchronize()
        if isinstance(launch, Case):
            launch.check(name, cupy.asnumpy(args[launch.output]))


def profile(suite: str, metrics: dict[str, str]) -> None:
    with tempfile.NamedTemporaryFile("r") as log:
        ncu = ["ncu", "--clock-control", "none", "--cache-control", "all", "--csv", "--page", "raw"]
        ncu += ["--print-units", "base", "--metrics", ",".join(metrics.values()), "--log-file", log.name]
        subprocess.run([*ncu, sys.executable, __file__, suite, "--launch"], check=True)
        _units, *rows = csv.DictReader(line for line in log if line.startswith('"'))
    repeats = [rows[at : at + REPEATS] for at in range(0, len(rows), REPEATS)]
    for (name, n), runs in zip(launches(suite), repeats, strict=True):
        counts = {
            key: median_low(round(float(run[metric].replace(",", ""))) for run in runs)
            for key, metric in metrics.items()
        }
        print(json.dumps({"kernel": name, "n": n, **counts}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=TIMED)
    parser.add_argument("metrics", nargs="*", help="more of Nsight Compute's counters to record")
    parser.add_argument("--launch", action="store_true", help="only launch the kernels")
    options = parser.parse_args()
    if options.launch:
        launch_all(options.suite)
    else:
        profile(options.suite, METRICS | {metric: metric for metric in options.metrics})


if __name__ == "__main__":
    main()
