"""The launches of first.cu and first.cl."""

import numpy as np
from numpy.random import Generator

from .case import F32, I32, U32, Case, Kernels, Timed


def saxpy(rng: Generator, n: int) -> Case:
    x, y = rng.random(n, F32), rng.random(n, F32)
    return Case((n // 256,), (256,), {"a": 2.0, "x": x, "y": y, "n": n}, "y", 2 * x + y)


def matmul(rng: Generator, n: int) -> Case:
    a, b, c = rng.random(n * n, F32), rng.random(n * n, F32), np.zeros(n * n, F32)
    want = a.reshape(n, n).astype(float) @ b.reshape(n, n)
    return Case((n // 16, n // 16), (16, 16), {"a": a, "b": b, "c": c, "n": n}, "c", want, 1e-5)


def reduce(rng: Generator, n: int) -> Case:
    x, sums = rng.random(n, F32), np.zeros(n // 256, F32)
    want = x.reshape(-1, 256).sum(axis=1, dtype=float)
    return Case((n // 256,), (256,), {"x": x, "sums": sums, "n": n}, "sums", want, 1e-5)


def transpose(rng: Generator, n: int) -> Case:
    src, dst = rng.random(n * n, F32), np.zeros(n * n, F32)
    want = src.reshape(n, n).T.ravel()
    return Case((n // 32, n // 32), (32, 8), {"src": src, "dst": dst, "n": n}, "dst", want)


def mandelbrot(_: Generator, n: int) -> Case:
    axis = np.arange(n) * (3 / n)
    c = ((axis - 2) + 1j * (axis[:, None] - 1.5)).ravel()
    live, z, want = np.arange(n * n), np.zeros_like(c), np.zeros(n * n, I32)
    for _step in range(256):
        inside = z.real**2 + z.imag**2 <= 4
        live, z = live[inside], z[inside] ** 2 + c[live[inside]]
        want[live] += 1
    grid, counts = (n // 16, n // 16), np.zeros(n * n, I32)
    # Rounding and fused multiply-add move the count of a few pixels on the set's edge.
    return Case(
        grid, (16, 16), {"counts": counts, "n": n, "pitch": 3 / n, "limit": 256}, "counts", want,
        may_differ=0.005,
    )  # fmt: skip


def collatz(rng: Generator, n: int) -> Case:
    starts, steps = rng.integers(1, 100_000, n, U32), np.zeros(n, U32)  # these stay below 2**32
    v, want = starts, np.zeros(n, U32)
    while (live := v > 1).any():
        v = np.where(live, np.where(v & 1, 3 * v + 1, v >> 1), v)
        want += live
    return Case((n // 256,), (256,), {"starts": starts, "steps": steps, "n": n}, "steps", want)


def histogram(rng: Generator, n: int) -> Case:
    values, bins = rng.integers(0, 2**32, n, U32), np.zeros(256, U32)
    want = np.bincount(values & 255, minlength=256)
    return Case((n // 4096,), (256,), {"values": values, "bins": bins, "n": n}, "bins", want)


def spmv(rng: Generator, n: int) -> Case:
    offsets = np.append(0, rng.geometric(1 / 16, n).cumsum()).astype(I32)  # 16 per row on average
    cols, vals = rng.integers(0, n, offsets[-1], I32), rng.random(offsets[-1], F32)
    x, y = rng.random(n, F32), np.zeros(n, F32)
    want = np.add.reduceat(vals.astype(float) * x[cols], offsets[:-1])
    return Case(
        (n // 256,), (256,),
        {"offsets": offsets, "cols": cols, "vals": vals, "x": x, "y": y, "n": n}, "y", want, 1e-5,
    )  # fmt: skip


KERNELS: Kernels = {
    "saxpy": (saxpy, {"small": 1 << 19, "large": 1 << 25}),
    "matmul": (matmul, {"small": 96, "large": 512}),
    "reduce": (reduce, {"small": 1 << 17, "large": 1 << 23}),
    "transpose": (transpose, {"small": 512, "large": 4096}),
    "mandelbrot": (mandelbrot, {"small": 128, "large": 768}),
    "collatz": (collatz, {"small": 1 << 14, "large": 1 << 19}),
    "histogram": (histogram, {"small": 1 << 20, "large": 1 << 24}),
    "spmv": (spmv, {"small": 1 << 16, "large": 1 << 20}),
}

TIMED: Timed = {
    "saxpy": (saxpy, [1 << 16, 1 << 22]),
    "matmul": (matmul, [96, 512]),
    "reduce": (reduce, [1 << 15, 1 << 21]),
    "transpose": (transpose, [256, 2048]),
    "mandelbrot": (mandelbrot, [128, 768]),
    "collatz": (collatz, [1 << 13, 1 << 19]),
    "histogram": (histogram, [1 << 17, 1 << 22]),
    "spmv": (spmv, [1 << 13, 1 << 18]),
}
