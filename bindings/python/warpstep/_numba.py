"""Numba's kernels: compiled to PTX with no GPU, and given their arguments as Numba's runtime does."""

import inspect
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum
from functools import lru_cache, partial
from types import SimpleNamespace
from typing import Any, NoReturn, Unpack
from unittest.mock import patch

import numpy as np

from ._arrays import Memory, as_array
from ._compiled import ARCHITECTURE, compiled, require
from ._errors import InputError
from ._launch import Argument, Shape, Size
from ._run import Run
from ._settings import Settings, flags

_COMPILING = threading.Lock()
# The Python variable for each of Numba's symbols for shared memory. A device function is compiled only once, so
# they are kept.
_SHARED: dict[str, str] = {}


def numba(kernel: Any, **settings: Unpack[Settings]) -> "NumbaKernel":
    """Take a function with `@cuda.jit`, to launch as `warpstep.numba(kernel)[grid, block](arguments)`."""
    require("numba_cuda", "numba")
    from numba import config, cuda

    if config.ENABLE_CUDASIM:
        raise InputError("Numba's simulator compiles nothing; unset NUMBA_ENABLE_CUDASIM")
    if not isinstance(kernel, cuda.dispatcher.CUDADispatcher) or kernel.targetoptions.get("device"):
        raise TypeError(f"{kernel!r} is not a kernel with `@cuda.jit`")
    flags(settings)
    return NumbaKernel(kernel, settings)


class NumbaKernel:
    """It is launched as in Numba: `[grid, block]`, or `[grid, block, stream, shared_bytes]`. Streams are ignored."""

    def __init__(self, kernel: Any, settings: Settings) -> None:
        self._kernel, self._settings = kernel, settings

    def __getitem__(
        self, shape: tuple[Size, Size] | tuple[Size, Size, Any] | tuple[Size, Size, Any, int]
    ) -> Callable[..., Run]:
        if not isinstance(shape, tuple) or not 2 <= len(shape) <= 4:
            raise InputError("write `[grid, block]`, or `[grid, block, stream, shared_bytes]`")
        if len(shape) > 2 and isinstance(shape[2], int) and shape[2]:
            raise InputError(f"the third of these is a stream; for shared memory, write `[grid, block, 0, {shape[2]}]`")
        return partial(self._launch, (shape[0], shape[1], shape[3] if len(shape) == 4 else 0))

    def __call__(self, *arguments: object) -> NoReturn:
        raise InputError("a launch needs its sizes: write `warpstep.numba(kernel)[grid, block](...)`")

    def forall(self, threads: int, tpb: int = 256) -> Callable[..., Run]:
        """Launch it with at least so many threads, in blocks of `tpb`."""
        return self[-(-threads // tpb), tpb]

    def _launch(self, shape: Shape, /, *values: object) -> Run:
        bound = inspect.signature(self._kernel.py_func).bind(*values)
        bound.apply_defaults()
        memory = Memory()
        given = [_take(name, value, memory) for name, value in bound.arguments.items()]
        signature = tuple(self._kernel.typeof_pyval(example) for example, _ in given)
        name, ptx = _compile(self._kernel, signature)
        code = compiled(name, ptx, "numba", self._settings)
        code.error_flag = "__errcode__"  # Only a kernel with `debug=True` has one.
        memory.lay_out()
        return code.launch(name, shape, memory, [word for _, words in given for word in words])


def _take(name: str, value: Any, memory: Memory) -> tuple[object, list[Argument]]:
    """What Numba should take the type of, and the parameters that it becomes."""
    if isinstance(value, tuple):
        parts = [_take(f"{name}_{at}", item, memory) for at, item in enumerate(value)]
        example = getattr(type(value), "_make", tuple)(example for example, _ in parts)
        return example, [word for _, words in parts for word in words]
    if isinstance(value, Enum):
        return value, _take(name, value.value, memory)[1]
    if isinstance(value, int | float | complex | np.number | np.bool_):
        number = np.asarray(value)[()]
        if isinstance(number, np.generic):
            halves = [number.real, number.imag] if number.dtype.kind == "c" else [number]
            return value, [half.view(np.uint16) if half.dtype == np.float16 else half for half in halves]
    array = as_array(value, name)
    if array is None:
        raise TypeError(f"`{name}` is a {type(value).__name__}; pass a NumPy array, a number or a tuple")
    placed = memory.add(name, array, keeps_strides=True)
    # The first two are for counting references, which a kernel does not do.
    words: list[Argument] = [0, 0, array.size, array.itemsize, placed, *array.shape, *placed.strides]
    return array.view(array.dtype.newbyteorder("=")), words


@lru_cache(maxsize=64)
def _compile(kernel: Any, signature: tuple[Any, ...]) -> tuple[str, str]:
    """The kernel's name and its PTX."""
    from numba import cuda

    options = {key: kernel.targetoptions.get(key) for key in ("debug", "opt", "fastmath", "launch_bounds")}
    with _COMPILING, _without_a_gpu(), _noting_shared_arrays():
        ptx, _ = cuda.compile_ptx(kernel.py_func, signature, lineinfo=not options["debug"], cc=ARCHITECTURE, **options)
    if re.search(r"\.extern \.func[^;]*__half", ptx):
        raise InputError("Numba needs a GPU's driver to compile arithmetic on float16; convert to float32 first")
    return _with_python_names(kernel.py_func.__name__, ptx)


@contextmanager
def _without_a_gpu() -> Iterator[None]:
    """Numba asks the GPU what to compile a device function for, and gives it no line numbers."""
    from numba.cuda import dispatcher

    compile_device = dispatcher.CUDADispatcher.compile_device

    def with_lines(function: Any, *arguments: Any, **more: Any) -> Any:
        with patch.dict(function.targetoptions, lineinfo=not function.targetoptions.get("debug")):
            return compile_device(function, *arguments, **more)

    device = SimpleNamespace(compute_capability=ARCHITECTURE)
    with (
        patch.object(dispatcher, "get_current_device", lambda: device),
        patch.object(dispatcher.CUDADispatcher, "compile_device", with_lines),
    ):
        yield


@contextmanager
def _noting_shared_arrays() -> Iterator[None]:
    """Only the compiler knows which variable a shared array is assigned to: the PTX only numbers it."""
    from numba.cuda import cudaimpl, lowering

    new_symbol, lower_assign = cudaimpl._get_unique_smem_id, lowering.Lower.lower_assign
    made: list[str] = []

    def making(stem: str) -> str:
        made.append(new_symbol(stem))
        return made[-1]

    def assigning(lower: Any, ty: Any, assignment: Any) -> Any:
        value = lower_assign(lower, ty, assignment)
        while made:
            _SHARED[made.pop()] = assignment.target.name.partition(".")[0]
        return value

    with patch.object(cudaimpl, "_get_unique_smem_id", making), patch.object(lowering.Lower, "lower_assign", assigning):
        yield


def _with_python_names(kernel: str, ptx: str) -> tuple[str, str]:
    """Names the kernel and its shared arrays as the source does."""
    words = set(re.findall(r"[\w$]+", re.sub(r"//.*|\".*\"", "", ptx)))

    def rename(old: str, wanted: str) -> str:
        nonlocal ptx
        new = wanted if re.fullmatch(r"[A-Za-z]\w*|_\w+", wanted, re.ASCII) else "unnamed"
        # A name that the PTX uses for something else goes into a C++ namespace, which messages leave out.
        symbol = new if new not in words else f"_ZN{len(old)}{old}{len(new)}{new}E"
        words.add(new)
        ptx = re.sub(rf"\b{re.escape(old)}(\b|(?=_param_))", symbol, ptx)
        return new

    for symbol in sorted(words & _SHARED.keys()):
        rename(symbol, _SHARED[symbol])
    (entry,) = re.findall(r"\.entry\s+([\w$]+)", ptx)
    return rename(entry, kernel), ptx
