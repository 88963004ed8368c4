"""The launches of wider.cu."""

import numpy as np
from numpy.random import Generator

from .case import F32, I32, U32, Arguments, Case, Kernels, Timed


def jacobi(rng: Generator, n: int) -> Case:
    a, want = rng.random((n, n), F32), np.zeros((n, n), F32)
    want[1:-1, 1:-1] = 0.25 * (a[1:-1, :-2] + a[1:-1, 2:] + a[:-2, 1:-1] + a[2:, 1:-1])
    return Case((n // 16, n // 16), (16, 16), {"a": a, "b": np.zeros_like(a), "n": n}, "b", want, 1e-5)


def naive_matmul(rng: Generator, n: int) -> Case:
    a, b = rng.random((n, n), F32), rng.random((n, n), F32)
    args: Arguments = {"a": a, "b": b, "c": np.zeros_like(a), "n": n}
    return Case((n // 16, n // 16), (16, 16), args, "c", a.astype(float) @ b, 1e-5)


def row_gemv(rng: Generator, n: int) -> Case:
    a, x = rng.random((n, n), F32), rng.random(n, F32)
    return Case((n // 128,), (128,), {"a": a, "x": x, "y": np.zeros(n, F32), "n": n}, "y", a.astype(float) @ x, 1e-4)


def softmax(rng: Generator, n: int) -> Case:
    x = rng.random((n, 1000), F32) * 8
    e = np.exp(x.astype(float))
    return Case((n,), (256,), {"x": x, "y": np.zeros_like(x), "width": 1000}, "y", e / e.sum(1, keepdims=True), 1e-4)


def bitonic(rng: Generator, n: int) -> Case:
    keys = rng.integers(0, 2**32, n, U32)
    return Case((n // 256,), (256,), {"keys": keys}, "keys", np.sort(keys.reshape(-1, 256)))


def blur_bytes(rng: Generator, n: int) -> Case:
    src = rng.integers(0, 256, (n, n), np.uint8)
    padded = np.pad(src.astype(I32), 2)
    want = np.sum([padded[y : y + n, x : x + n] for y in range(5) for x in range(5)], axis=0) // 25
    return Case((n // 32, n // 8), (32, 8), {"src": src, "dst": np.zeros_like(src), "n": n}, "dst", want)


def compact(rng: Generator, n: int) -> Case:
    values = rng.integers(0, 2**31, n, I32)
    args: Arguments = {"values": values, "kept": np.zeros(n, I32), "count": np.zeros(1, I32)}
    return Case((n // 256,), (256,), args, "count", np.array([np.count_nonzero(values % 4 == 0)]))


def particles(rng: Generator, n: int) -> Case:
    p, v = rng.random((n, 4), F32), rng.random((n, 4), F32)
    want = p + v * np.array([0.5, 0.5, 0.5, 0])
    return Case((n // 256,), (256,), {"position": p, "velocity": v, "dt": 0.5}, "position", want, 1e-6)


KERNELS: Kernels = {
    "jacobi": (jacobi, {"small": 512, "large": 4096}),
    "naive_matmul": (naive_matmul, {"small": 96, "large": 512}),
    "row_gemv": (row_gemv, {"small": 512, "large": 4096}),
    "softmax": (softmax, {"small": 64, "large": 4096}),
    "bitonic": (bitonic, {"small": 1 << 14, "large": 1 << 20}),
    "blur_bytes": (blur_bytes, {"small": 192, "large": 2048}),
    "compact": (compact, {"small": 1 << 18, "large": 1 << 23}),
    "particles": (particles, {"small": 1 << 17, "large": 1 << 22}),
}

TIMED: Timed = {
    "jacobi": (jacobi, [512, 4096]),
    "naive_matmul": (naive_matmul, [96, 512]),
    "row_gemv": (row_gemv, [512, 4096]),
    "softmax": (softmax, [64, 4096]),
    "bitonic": (bitonic, [1 << 14, 1 << 20]),
    "blur_bytes": (blur_bytes, [192, 2048]),
    "compact": (compact, [1 << 18, 1 << 23]),
    "particles": (particles, [1 << 17, 1 << 22]),
}
