"""The launches of varied.cu."""

import numpy as np
from numpy.random import Generator

from .case import F32, I32, U32, Arguments, Case, Timed


def dot(rng: Generator, n: int) -> Case:
    x, y = rng.random(n, F32), rng.random(n, F32)
    args: Arguments = {"x": x, "y": y, "total": np.zeros(1, F32), "n": n}
    return Case((min(n // 1024, 1024),), (256,), args, "total", x[None].astype(float) @ y, 1e-4)


def column_sums(rng: Generator, n: int) -> Case:
    a = rng.random((n, n), F32)
    args: Arguments = {"a": a, "sums": np.zeros(n, F32), "n": n}
    return Case((n // 64,), (64,), args, "sums", a.sum(0, float), 1e-4)


def blocked_matmul(rng: Generator, n: int) -> Case:
    a, b = rng.random((n, n), F32), rng.random((n, n), F32)
    args: Arguments = {"a": a, "b": b, "c": np.zeros_like(a), "n": n}
    return Case((n // 64, n // 64), (16, 16), args, "c", a.astype(float) @ b, 1e-5)


def potential(rng: Generator, n: int) -> Case:
    bodies = rng.random((n, 4), F32)
    squares = sum((bodies[:, None, axis] - bodies[:, axis]) ** 2 for axis in range(3))
    args: Arguments = {"bodies": bodies, "out": np.zeros(n, F32), "n": n}
    return Case((n // 128,), (128,), args, "out", (squares + 0.01) ** -0.5 @ bodies[:, 3], 1e-4)


def grey(rng: Generator, n: int) -> Case:
    rgb = rng.integers(0, 256, (n, 3), np.uint8)
    args: Arguments = {"rgb": rgb, "out": np.zeros(n, np.uint8)}
    return Case((n // 256,), (256,), args, "out", rgb @ np.array([77, 150, 29]) >> 8)


def euclid(rng: Generator, n: int) -> Case:
    a, b = rng.integers(1, 2**32, n, U32), rng.integers(1, 2**32, n, U32)
    return Case((n // 128,), (128,), {"a": a, "b": b}, "b", np.gcd(a, b))


def tree_scan(rng: Generator, n: int) -> Case:
    values = rng.integers(0, 1000, (n // 512, 512), I32)
    return Case((n // 512,), (256,), {"values": values}, "values", values.cumsum(1) - values)


def darts(rng: Generator, n: int) -> Case:
    state = states = rng.integers(1, 2**32, n, U32)
    inside = np.zeros(n, U32)
    for _ in range(100):
        state = state ^ state << 13
        state ^= state >> 17
        state ^= state << 5
        inside += (state & 2047) ** 2 + (state >> 21) ** 2 < 2048**2
    return Case((n // 256,), (256,), {"states": states, "throws": 100}, "states", inside)


def heat_3d(rng: Generator, n: int) -> Case:
    a, want, inner = rng.random((n, n, n), F32), np.zeros((n, n, n), F32), (slice(1, -1),) * 3
    want[inner] = sum(np.roll(a, by, axis)[inner] for by in (-1, 1) for axis in range(3))
    return Case((n // 32, n // 4), (32, 4), {"a": a, "b": np.zeros_like(a), "n": n}, "b", want, 1e-5)


def shorten(rng: Generator, n: int) -> Case:
    lengths = rng.integers(1, 1000, (n, n), I32)
    want = np.minimum(lengths, lengths[:, 7:8] + lengths[7])
    return Case((n // 32, n // 8), (32, 8), {"lengths": lengths, "n": n, "via": 7}, "lengths", want)


def window_sums(rng: Generator, n: int) -> Case:
    x = rng.random(n + 39, F32)
    want = np.convolve(x, np.ones(39), "valid")[:n]
    return Case((n // 256,), (256,), {"x": x, "y": np.zeros(n, F32), "window": 39}, "y", want, 1e-5)


def insertion(rng: Generator, n: int) -> Case:
    values = rng.integers(0, 2**31, (n, 16), I32)
    return Case((n // 128,), (128,), {"values": values}, "values", np.sort(values))


def horner(rng: Generator, n: int) -> Case:
    x = rng.random(n, F32)
    return Case((n // 512,), (512,), {"x": x}, "x", np.polyval(np.arange(24) % 9 + 1, x), 1e-5)


def scatter(rng: Generator, n: int) -> Case:
    x, places = rng.random(n, F32), rng.permutation(n).astype(I32)
    args: Arguments = {"x": x, "places": places, "y": np.zeros_like(x)}
    return Case((n // 256,), (256,), args, "y", x[places.argsort()])


TIMED: Timed = {
    "dot": (dot, [1 << 16, 1 << 23]),
    "column_sums": (column_sums, [256, 2048]),
    "blocked_matmul": (blocked_matmul, [128, 1024]),
    "potential": (potential, [512, 8192]),
    "grey": (grey, [1 << 16, 1 << 23]),
    "euclid": (euclid, [1 << 13, 1 << 20]),
    "tree_scan": (tree_scan, [1 << 15, 1 << 22]),
    "darts": (darts, [1 << 13, 1 << 19]),
    "heat_3d": (heat_3d, [64, 256]),
    "shorten": (shorten, [256, 3072]),
    "window_sums": (window_sums, [1 << 15, 1 << 22]),
    "insertion": (insertion, [1 << 12, 1 << 17]),
    "horner": (horner, [1 << 16, 1 << 23]),
    "scatter": (scatter, [1 << 16, 1 << 22]),
}
