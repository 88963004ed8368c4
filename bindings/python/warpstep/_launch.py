"""What `.sasm`, Numba and Triton launches have in common: from Python's values to a finished run."""

import operator
import threading
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, SupportsIndex, TypeAlias

import numpy as np

from . import _native
from ._arrays import Array, Memory, Placed, element_type, to_numpy
from ._errors import InputError, KernelError, warn
from ._records import Finding
from ._run import Run
from ._settings import Settings, flags

if TYPE_CHECKING:
    from ._native import _Array, _Passed

Size = SupportsIndex | Sequence[SupportsIndex]
"""Of a grid or a block: `x`, `(x, y)` or `(x, y, z)`."""
Shape = tuple[Size, Size, int]
"""A grid, a block and the bytes of dynamic shared memory."""
Argument: TypeAlias = "Placed | np.generic | int | float | list[Argument]"


@dataclass
class Code:
    """A source under its settings."""

    title: str
    build: Callable[[tuple[str, ...]], _native.Module]
    settings: Settings
    error_flag: str | None = None
    """How the name ends of a variable that a kernel sets to tell of an exception."""
    excuse: Callable[[Finding], str | None] | None = None
    """Says why a finding is only a warning, if it is."""

    def __post_init__(self) -> None:
        self.native = self.build(flags(self.settings))
        declared = self.native.variables()
        self._initial = {name: bytes(data) for name, _, _, data in declared}
        self.variables = _arrays(declared)
        # Launches that share variables must take turns.
        self._turn = threading.Lock() if declared else nullcontext()
        for warning in self.native.warnings():
            warn(warning)

    def launch(self, kernel: str, shape: Shape, memory: Memory, arguments: list[Argument]) -> Run:
        """`memory` must have been laid out."""
        with self._turn:
            return self._launch(kernel, shape, memory, arguments)

    def _launch(self, kernel: str, shape: Shape, memory: Memory, arguments: list[Argument]) -> Run:
        grid, block, shared_bytes = shape
        call = (kernel, _axes(grid, "grid"), _axes(block, "block"), _count(shared_bytes, "the shared memory"))
        variables = [
            (name, element_type(array.dtype) or "u8", array.shape, memoryview(data))
            for name, array in self.variables.items()
            if (data := array.tobytes()) != self._initial[name]
        ]
        arrays = [*variables, *(buffer.describe() for buffer in memory.buffers)]
        run, changed = self._finish(self.native.job(arrays, (*call, [_passed(it) for it in arguments])))
        memory.write_back(changed)
        for name in changed.keys() & self.variables.keys():
            self.variables[name].reshape(-1).view(np.uint8)[:] = changed[name].reshape(-1).view(np.uint8)
        return run

    def run(self) -> Run:
        """The source's own launches, on its variables as they start."""
        run, buffers = self._finish(self.native.job([], None))
        run.buffers = buffers
        return run

    def _finish(self, job: _native.Job) -> tuple[Run, dict[str, Array]]:
        json, summary, findings, warnings, arrays = job.run("check" if self.settings.get("check", True) else "plain")
        run, changed = Run(self.title, job, (json, summary, findings)), _arrays(arrays)
        print(run.output, end="")
        for warning in warnings:
            warn(warning)
        excuses = [self.excuse and self.excuse(finding) for finding in run.findings]
        if not all(excuses):
            raise KernelError("\n\n".join(findings), run)
        for text, excuse in zip(findings, excuses):
            warn(f"{excuse}\n{text}")
        if self.error_flag and any(name.endswith(self.error_flag) and it.any() for name, it in changed.items()):
            raise KernelError(f"error: `{self.title}` raised an exception, or failed an `assert`", run)
        return run, changed


def _arrays(parts: "list[_Array]") -> dict[str, Array]:
    return {name: to_numpy(element, shape, data) for name, element, shape, data in parts}


def _count(value: Any, what: str) -> int:
    if not hasattr(value, "__index__") or not 0 <= operator.index(value) < 2**32:
        raise InputError(f"{what} needs a whole number from 0 to 2**32 - 1, not {value!r}")
    return operator.index(value)


def _axes(size: Size, what: str) -> tuple[int, int, int]:
    axes = list(size) if isinstance(size, Sequence) else [size]
    if not 1 <= len(axes) <= 3:
        raise InputError(f"a {what} has one to three sizes, not {len(axes)}")
    x, y, z = (_count(axis, f"the {what}") for axis in [*axes, 1, 1][:3])
    return x, y, z


def _passed(argument: Argument) -> "_Passed":
    if isinstance(argument, Placed):
        return argument.buffer, argument.offset
    if isinstance(argument, list):
        return [_passed(item) for item in argument]
    if isinstance(argument, np.generic):
        element = element_type(argument.dtype)
        return (element, argument.tobytes()) if element else [("u8", bytes([byte])) for byte in argument.tobytes()]
    if isinstance(argument, int) and not -(2**63) <= argument < 2**64:
        raise InputError(f"{argument} does not fit in any parameter")
    return argument
