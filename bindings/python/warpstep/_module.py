"""`.sasm`, PTX and CUDA sources, and their kernels."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from types import MappingProxyType
from typing import NoReturn, Unpack

import numpy as np

from . import _native
from ._arrays import Array, Memory, as_array
from ._errors import InputError, warn
from ._launch import Argument, Code, Shape, Size
from ._run import Run
from ._settings import Path, Settings


def load(path: Path, **settings: Unpack[Settings]) -> "Module":
    """Read a `.sasm`, `.ptx` or `.cu` file. CUDA needs nvcc, and its host code is not run."""
    return Module(Code(os.path.basename(path), partial(_native.Module.load, path), settings))


def assemble(text: str, **settings: Unpack[Settings]) -> "Module":
    """Assemble `.sasm`, or PTX if the text has a `.version` line."""
    return Module(Code("source", lambda flags: _native.Module.assemble("<source>", text, flags, []), settings))


class Module:
    """An assembled source. Each kernel is an attribute, and also an item: `module["scan<float>"]`."""

    def __init__(self, code: Code) -> None:
        self._code = code

    @property
    def kernels(self) -> list[str]:
        """The kernels' names."""
        return self._code.native.kernels()

    @property
    def variables(self) -> Mapping[str, Array]:
        """The `.global` and `.const` variables, which last from launch to launch. Assign to their elements."""
        return MappingProxyType(self._code.variables)

    def options(self, **settings: Unpack[Settings]) -> "Module":
        """Assemble the source again, with some settings changed. Its variables start afresh."""
        return Module(replace(self._code, settings=self._code.settings | settings))

    def run(self) -> Run:
        """Run the source's own `.launch` lines, and judge its `.expect` lines."""
        return self._code.run()

    def __getitem__(self, name: str) -> "Kernel":
        return Kernel(self._code, name)

    def __getattr__(self, name: str) -> "Kernel":
        if name == "_code":
            raise AttributeError(name)
        try:
            return self[name]
        except InputError as error:
            raise AttributeError(str(error)) from None

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *filter(str.isidentifier, self.kernels)]

    def __repr__(self) -> str:
        return f"<warpstep.Module {self._code.title}: {', '.join(self.kernels)}>"


class Kernel:
    """`kernel[grid, block](arguments)` launches it, and `kernel[grid, block, shared_bytes]` adds shared memory.

    An argument is an array, a number, or a tuple for a struct. A kernel finds an array's elements side by side in
    C order, whatever its strides. What it writes is in the array when the launch returns.
    """

    def __init__(self, code: Code, name: str) -> None:
        self._code, self._name = code, name
        declared, self._widest_element = code.native.kernel(name)
        # A compiler's PTX has only numbers for them.
        self._parameters = [f"arg{at}" if "_param_" in name else name for at, name in enumerate(declared)]

    def __getitem__(self, shape: tuple[Size, Size] | tuple[Size, Size, int]) -> Callable[..., Run]:
        if not isinstance(shape, tuple) or len(shape) not in (2, 3):
            raise InputError(f"write `{self._name}[grid, block]`, or `{self._name}[grid, block, shared_bytes]`")
        return partial(self._launch, (shape[0], shape[1], shape[2] if len(shape) == 3 else 0))

    def __call__(self, *arguments: object) -> NoReturn:
        raise InputError(f"a launch needs its sizes: write `{self._name}[grid, block](...)`")

    def __repr__(self) -> str:
        return f"<warpstep.Kernel {self._name}({', '.join(self._parameters)})>"

    def _launch(self, shape: Shape, /, *values: object) -> Run:
        memory = Memory(self._code.variables)
        names = self._parameters + [f"arg{at}" for at in range(len(self._parameters), len(values))]
        # NumPy makes these of every Python number, so they say nothing of the type that is meant.
        plain = [it.item() if isinstance(it, np.int64 | np.float64) else it for it in values]
        arguments = [self._argument(name, value, memory) for name, value in zip(names, plain)]
        memory.lay_out()
        return self._code.launch(self._name, shape, memory, arguments)

    def _argument(self, name: str, value: object, memory: Memory) -> Argument:
        if isinstance(value, np.generic | int | float):
            return value
        if isinstance(value, tuple):
            return [self._argument(f"{name}_{at}", item, memory) for at, item in enumerate(value)]
        if isinstance(value, bytes):
            return np.void(value)
        array = as_array(value, name)
        if array is None:
            raise TypeError(f"`{name}` is a {type(value).__name__}; pass a NumPy array, a number or a tuple")
        if array.dtype.kind in "fi" and array.itemsize == 8 and 0 < self._widest_element < 8:
            warn(f"`{name}` holds {array.dtype}, but `{self._name}` loads and stores nothing of 64 bits")
        return memory.add(name, array, keeps_strides=False)
