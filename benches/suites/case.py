"""What a suite says about each of its kernels."""

import sys
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

F16, F32, I32, U32 = np.float16, np.float32, np.int32, np.uint32
Arguments = dict[str, np.ndarray | int | float]


@dataclass
class Launch:
    """`args` is in parameter order."""

    grid: tuple[int, ...]
    block: tuple[int, ...]
    args: Arguments


@dataclass
class Case(Launch):
    """A launch after which `args[output]` must be `expected`."""

    output: str
    expected: np.ndarray
    rtol: float = 0.0
    may_differ: float = 0.0  # fraction of elements

    def check(self, label: str, got: np.ndarray) -> None:
        close = np.isclose(got.ravel(), self.expected.ravel(), rtol=self.rtol, atol=0)
        wrong = np.count_nonzero(~close)
        if wrong > self.may_differ * close.size:
            sys.exit(f"{label}: {wrong} of {close.size} output elements are wrong")


# By name: what makes the kernel's launch from a size, and the sizes.
Kernels = dict[str, tuple[Callable[[Generator, int], Case], dict[str, int]]]
# The same for the launches whose cycles are counted on a GPU.
Timed = dict[str, tuple[Callable[[Generator, int], Launch], list[int]]]
