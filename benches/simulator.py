#!/usr/bin/env python3
"""Time Numba kernels on warpstep and on Numba's own simulator, checking every result. It needs `warpstep[numba]`."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from statistics import geometric_mean
from typing import Any

import numpy as np
from numba import cuda, float32


def saxpy(x: Any, out: Any) -> None:
    i = cuda.grid(1)
    out[i] = 2 * x[i] + 1


def histogram(x: Any, out: Any) -> None:
    cuda.atomic.add(out, int(x[cuda.grid(1)] * 16), 1)


def block_sums(x: Any, out: Any) -> None:
    part = cuda.shared.array(256, float32)
    t = cuda.threadIdx.x
    part[t] = x[cuda.grid(1)]
    half = 128
    while half > 0:
        cuda.syncthreads()
        if t < half:
            part[t] += part[t + half]
        half //= 2
    if t == 0:
        out[cuda.blockIdx.x] = part[0]


def square(x: Any, out: Any) -> None:
    column, row = cuda.grid(2)
    total = float32(0)
    for k in range(len(x)):
        total += x[row, k] * x[k, column]
    out[row, column] = total


X = np.random.default_rng(1).random(16384, np.float32)
MATRIX = X.reshape(128, 128)
# A kernel, its grid and block, its input, and what it must give.
CASES: list[tuple[Callable[[Any, Any], None], Any, Any, Any]] = [
    (saxpy, (64, 256), X, 2 * X + 1),
    (histogram, (64, 256), X, np.bincount((X * 16).astype(int))),
    (block_sums, (64, 256), X, X.reshape(64, 256).sum(1)),
    (square, ((8, 8), (16, 16)), MATRIX, MATRIX @ MATRIX),
]


def seconds(prepare: Callable[[Any], Any], repeats: int) -> list[list[float]]:
    """For each case, the time of each of its launches."""
    times: list[list[float]] = []
    for function, shape, x, wanted in CASES:
        kernel = prepare(cuda.jit(function))
        times.append([])
        for _ in range(repeats):
            out, start = np.zeros_like(wanted), time.perf_counter()
            kernel[shape](x, out)
            times[-1].append(time.perf_counter() - start)
            np.testing.assert_allclose(out, wanted, rtol=1e-4)
    return times


def main() -> None:
    # Numba chooses its simulator as it is imported, so that takes a process of its own.
    if os.environ.get("NUMBA_ENABLE_CUDASIM"):
        print(json.dumps(seconds(lambda kernel: kernel, 1)))
        return
    import warpstep

    checked = seconds(warpstep.numba, 4)
    plain = seconds(lambda kernel: warpstep.numba(kernel, check=False), 4)
    peer = json.loads(
        subprocess.check_output([sys.executable, __file__], env=os.environ | {"NUMBA_ENABLE_CUDASIM": "1"})
    )
    print(f"{'seconds':12}{'simulator':>10}{'first':>10}{'checked':>10}{'unchecked':>10}")
    for (function, *_), (theirs,), ours, fast in zip(CASES, peer, checked, plain):
        print(f"{function.__name__:12}{theirs:10.2f}{ours[0]:10.2f}{min(ours):10.4f}{min(fast):10.4f}")
    for name, times in [("checked", checked), ("unchecked", plain)]:
        ratio = geometric_mean(theirs / min(ours) for (theirs,), ours in zip(peer, times))
        print(f"{name}: {ratio:,.0f} times as fast")


if __name__ == "__main__":
    main()
