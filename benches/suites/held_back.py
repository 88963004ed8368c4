"""The launches of held_back.cu."""

from functools import partial

import numpy as np
from numpy.random import Generator

from .case import F32, I32, U32, Arguments, Case, Timed


def flip(rng: Generator, n: int) -> Case:
    a = rng.random((n, n), F32)
    return Case((n // 32, n // 32), (32, 16), {"a": a, "b": np.zeros_like(a), "n": n}, "b", a.T)


def gram(rng: Generator, n: int) -> Case:
    a = rng.random((n, 32), F32)
    args: Arguments = {"a": a, "c": np.zeros((n, n), F32), "n": n}
    return Case((n // 32, n // 32), (32, 32), args, "c", a.astype(float) @ a.T, 1e-5)


def product(rng: Generator, n: int) -> Case:
    a, b, tiles = rng.random((n, n), F32), rng.random((n, n), F32), (n + 31) // 32
    args: Arguments = {"a": a, "b": b, "c": np.zeros_like(a), "n": n}
    return Case((tiles, tiles), (32, 32), args, "c", a.astype(float) @ b, 1e-5)


def block_sums(rng: Generator, n: int) -> Case:
    values = rng.integers(0, 1000, (n // 512, 512), I32)
    args: Arguments = {"values": values, "sums": np.zeros(n // 512, I32)}
    return Case((n // 512,), (512,), args, "sums", values.sum(1))


def sides(run: int, rng: Generator, n: int) -> Case:
    left = right = states = rng.integers(0, 2**32, n, U32)
    for _ in range(200):
        left, right = (left ^ left >> 7) * U32(5) + U32(1), (right + (right >> 3)) ^ U32(0x5BD1E995)
    want = np.where(np.arange(n) // run % 2, left, right)
    return Case((n // 256,), (256,), {"states": states, "rounds": 200}, "states", want)


def energy(by_field: bool, rng: Generator, n: int) -> Case:
    fields = rng.random((8, n), F32)
    want = 0.5 * fields[0] * (fields[4] ** 2 + fields[5] ** 2)
    bodies = fields if by_field else fields.T.copy()
    args: Arguments = {"bodies": bodies, "energy": np.zeros(n, F32), "n": n}
    return Case((n // 256,), (256,), args, "energy", want, 1e-5)


def letters(rng: Generator, n: int) -> Case:
    text = rng.integers(92, 128, n, np.uint8)
    args: Arguments = {"text": text, "counts": np.zeros(26, U32), "n": n}
    return Case((n // 2048,), (256,), args, "counts", np.bincount(text)[97:123])


def running_sums(rng: Generator, n: int) -> Case:
    values = rng.integers(0, 1000, (n // 256, 256), I32)
    return Case((n // 256,), (256,), {"values": values}, "values", values.cumsum(1))


def options(rng: Generator, n: int) -> Case:
    spot, years = 5 + 25 * rng.random(n, F32), 0.25 + 4 * rng.random(n, F32)
    spread = 0.3 * np.sqrt(years)
    upper = (np.log(spot / 20) + 0.065 * years) / spread
    high, low = (1 / (1 + np.exp(-1.7 * d)) for d in (upper, upper - spread))
    args: Arguments = {"spot": spot, "years": years, "price": np.zeros(n, F32)}
    want = spot * high + 20 * np.exp(-0.02 * years) * low
    return Case((n // 256,), (256,), args, "price", want, 1e-4)


def search(rng: Generator, n: int) -> Case:
    values, keys = np.sort(rng.integers(0, 2**30, n, I32)), rng.integers(0, 2**30, n, I32)
    args: Arguments = {"values": values, "keys": keys, "places": np.zeros(n, I32), "n": n}
    return Case((n // 128,), (128,), args, "places", np.searchsorted(values, keys))


def normalise(rng: Generator, n: int) -> Case:
    x = rng.random((n, 768), F32)
    want = x / np.sqrt((x**2).mean(1, keepdims=True))
    return Case((n // 4,), (128,), {"x": x, "y": np.zeros_like(x), "width": 768}, "y", want, 1e-4)


def life(rng: Generator, n: int) -> Case:
    now = rng.integers(0, 2, (n, n), np.uint8)
    around = sum(np.roll(now, (dy, dx), (0, 1)) for dy in (-1, 0, 1) for dx in (-1, 0, 1)) - now
    want = (around == 3) | (around == 2) & (now == 1)
    args: Arguments = {"now": now, "later": np.zeros_like(now), "n": n}
    return Case((n // 16, n // 16), (16, 16), args, "later", want)


def nearest(rng: Generator, n: int) -> Case:
    points, centres = rng.random((n, 2), F32), rng.random((50, 2), F32)
    want = ((points[:, None] - centres) ** 2).sum(2).argmin(1)
    args: Arguments = {"points": points, "centres": centres, "chosen": np.zeros(n, I32), "count": 50}
    return Case((n // 256,), (256,), args, "chosen", want, may_differ=1e-4)


TIMED: Timed = {
    **{f"flip_{way}": (flip, [512, 3072]) for way in ("naive", "tiled", "padded")},
    **{f"gram_{way}": (gram, [256, 1536]) for way in ("naive", "tiled", "padded")},
    **{f"product_{way}": (product, [200, 700]) for way in ("naive", "tiled")},
    **{f"sum_{way}": (block_sums, [1 << 17, 1 << 22]) for way in ("divergent", "packed", "shuffled")},
    "sides_by_lane": (partial(sides, 1), [1 << 14, 1 << 19]),
    "sides_by_warp": (partial(sides, 32), [1 << 14, 1 << 19]),
    "energy_structs": (partial(energy, False), [1 << 17, 1 << 22]),
    "energy_arrays": (partial(energy, True), [1 << 17, 1 << 22]),
    **{f"letters_{way}": (letters, [1 << 17, 1 << 22]) for way in ("global", "shared")},
    "running_sums": (running_sums, [1 << 15, 1 << 21]),
    "options": (options, [1 << 15, 1 << 22]),
    "search": (search, [1 << 14, 1 << 20]),
    "normalise": (normalise, [256, 16384]),
    "life": (life, [256, 2048]),
    "nearest": (nearest, [1 << 14, 1 << 20]),
}

# Versions of one job. At each size, the model should pick the one that the GPU finishes first.
PAIRS = [
    ("flip_naive", "flip_tiled"),
    ("flip_tiled", "flip_padded"),
    ("gram_naive", "gram_tiled"),
    ("gram_tiled", "gram_padded"),
    ("product_naive", "product_tiled"),
    ("sum_divergent", "sum_packed"),
    ("sum_packed", "sum_shuffled"),
    ("sides_by_lane", "sides_by_warp"),
    ("energy_structs", "energy_arrays"),
    ("letters_global", "letters_shared"),
]
