"""The launches of mixed.cu."""

import numpy as np
from numpy.random import Generator

from .case import F16, F32, I32, U32, Arguments, Case, Kernels, Timed


def nbody_f64(rng: Generator, n: int) -> Case:
    at = rng.random((n, 2))
    apart = np.abs(at[None] - at[:, None])
    want = (apart * ((apart**2).sum(2, keepdims=True) + 0.01) ** -1.5).sum(1)
    args: Arguments = {"at": at, "pull": np.zeros_like(at), "n": n}
    return Case((n // 128,), (128,), args, "pull", want, 1e-9)


def relu_f16(rng: Generator, n: int) -> Case:
    x, bias = rng.normal(size=(n // 256, 256)).astype(F16), rng.normal(size=256).astype(F16)
    want = np.maximum(x.astype(F32) + bias, 0).astype(F16)
    return Case((n // 256,), (256,), {"x": x, "bias": bias, "y": np.zeros_like(x)}, "y", want)


def fir_i16(rng: Generator, n: int) -> Case:
    samples = rng.integers(-30_000, 30_000, n + 15, np.int16)
    taps = rng.integers(0, 256, 16, np.int16)
    want = np.correlate(samples.astype(I32), taps.astype(I32)) >> 12
    args: Arguments = {"samples": samples, "taps": taps, "out": np.zeros(n, np.int16)}
    return Case((n // 256,), (256,), args, "out", want)


def waves(rng: Generator, n: int) -> Case:
    x = rng.random(n, F32) * 20
    want = np.exp(np.sin(x.astype(float))) + np.log(2 + np.cos((3 * x).astype(float)))
    return Case((n // 256,), (256,), {"x": x, "y": np.zeros_like(x)}, "y", want, 1e-5)


def calls(rng: Generator, n: int) -> Case:
    want = states = rng.integers(0, 2**32, n, U32)
    for word in range(64):
        want = (want ^ U32(word)) * U32(0x9E3779B1)
        want ^= want >> 15
    return Case((n // 256,), (256,), {"states": states}, "states", want)


def local_counts(rng: Generator, n: int) -> Case:
    words = rng.integers(0, 2**32, (8, n), U32)
    nibbles = np.concatenate([words >> shift & 15 for shift in range(0, 32, 4)])
    want = np.max([(nibbles == value).sum(0) for value in range(16)], axis=0)
    args: Arguments = {"words": words, "most": np.zeros(n, I32), "n": n}
    return Case((n // 256,), (256,), args, "most", want)


def buckets(rng: Generator, n: int) -> Case:
    keys = rng.integers(0, 2**32, n, U32)
    want = np.bincount(keys % 4096, minlength=4096)
    return Case((n // 256,), (256,), {"keys": keys, "counts": np.zeros(4096, I32)}, "counts", want)


def mma_f16(rng: Generator, n: int) -> Case:
    a, b = rng.random((n, n)).astype(F16), rng.random((n, n)).astype(F16)
    args: Arguments = {"a": a, "b": b, "c": np.zeros((n, n), F32), "n": n}
    return Case((n // 16, n // 16), (32, 1), args, "c", a.astype(float) @ b, 1e-4)


KERNELS: Kernels = {
    "nbody_f64": (nbody_f64, {"small": 256, "large": 4096}),
    "relu_f16": (relu_f16, {"small": 1 << 17, "large": 1 << 24}),
    "fir_i16": (fir_i16, {"small": 1 << 15, "large": 1 << 22}),
    "waves": (waves, {"small": 1 << 15, "large": 1 << 22}),
    "calls": (calls, {"small": 1 << 12, "large": 1 << 19}),
    "local_counts": (local_counts, {"small": 1 << 12, "large": 1 << 19}),
    "buckets": (buckets, {"small": 1 << 17, "large": 1 << 23}),
    "mma_f16": (mma_f16, {"small": 64, "large": 512}),
}

TIMED: Timed = {name: (launch, list(sizes.values())) for name, (launch, sizes) in KERNELS.items()}
