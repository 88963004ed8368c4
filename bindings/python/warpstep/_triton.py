"""Triton's kernels: compiled to PTX with no GPU, and given their arguments as Triton's runtime does."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn, Unpack

import numpy as np

from ._arrays import Memory, Placed, as_array
from ._compiled import ARCHITECTURE, compiled, require
from ._errors import InputError
from ._launch import Argument
from ._records import Finding
from ._run import Run
from ._settings import Settings, flags

Grid = Sequence[int] | Callable[[dict[str, Any]], Sequence[int]]
WARP = 32


def triton(kernel: Any, **settings: Unpack[Settings]) -> "TritonKernel":
    """Take a function with `@triton.jit`, to launch as `warpstep.triton(kernel)[grid](arguments)`."""
    require("triton", "triton")
    from triton.runtime import Autotuner, Heuristics, JITFunction

    function = kernel
    while isinstance(function, Autotuner | Heuristics):
        function = function.fn
    if not isinstance(function, JITFunction):
        raise TypeError(f"{kernel!r} is not a kernel with `@triton.jit`, or TRITON_INTERPRET is set")
    flags(settings)
    return TritonKernel(kernel, settings)


@dataclass
class _Tensor:
    """What Triton asks of a tensor, to specialise a kernel for it."""

    placed: Placed

    @property
    def dtype(self) -> str:
        return self.placed.array.dtype.name

    def data_ptr(self) -> int:
        return self.placed.offset


class TritonKernel:
    """It is launched as in Triton. Of the configurations of `@triton.autotune`, it takes the first."""

    def __init__(self, kernel: Any, settings: Settings) -> None:
        self._kernel, self._settings = kernel, settings

    def __getitem__(self, grid: Grid) -> Callable[..., Run]:
        return partial(self._launch, grid)

    def __call__(self, *arguments: object, **named: object) -> NoReturn:
        raise InputError("a launch needs its grid: write `warpstep.triton(kernel)[grid](...)`")

    def _launch(self, grid: Grid, /, *values: Any, **named: Any) -> Run:
        function = _unwrap(self._kernel, values, named)
        if len(values) > len(function.arg_names):
            raise TypeError(f"`{function.__name__}` takes {len(function.arg_names)} arguments, not {len(values)}")
        memory = Memory()
        given = dict(zip(function.arg_names, values), **named)
        taken = {name: _take(name, value, memory) for name, value in given.items()}
        memory.lay_out()
        kernel, bound, signature = _compile(function, taken)
        about = kernel.metadata
        if about.global_scratch_size or about.profile_scratch_size:
            raise InputError(f"`{about.name}` needs Triton's scratch memory, which is not supported")
        arguments = [word for name, value in bound.items() for word in _words(signature[name], value)]
        blocks = grid(bound | {name: given[name] for name in bound if name in given}) if callable(grid) else grid
        code = compiled(about.name, kernel.asm["ptx"], "triton", self._settings)
        code.excuse = _excuse
        # The last two are the addresses of that scratch memory.
        return code.launch(about.name, (blocks, about.num_warps * WARP, about.shared), memory, [*arguments, 0, 0])


def _excuse(finding: Finding) -> str | None:
    """The checker cannot tell a spare thread's load from one whose value is used."""
    if finding.kind == "race" and finding.other and finding.other.get("block") == finding.block:
        return (
            "a program's threads race. That is harmless if a tensor has fewer elements than the program has threads, "
            "since Triton then repeats its loads in the spare ones. Otherwise add a `tl.debug_barrier()`."
        )
    return None


def _unwrap(kernel: Any, values: tuple[Any, ...], named: dict[str, Any]) -> Any:
    """The function under any decorators. What they would pass is added to `named`."""
    from triton.runtime import Autotuner, Heuristics

    while isinstance(kernel, Autotuner | Heuristics):
        if isinstance(kernel, Heuristics):
            for name, heuristic in kernel.values.items():
                named[name] = heuristic(dict(zip(kernel.arg_names, values), **named))
        else:
            kernel.nargs = dict(zip(kernel.arg_names, values))
            config = kernel.prune_configs(named)[0]
            named |= config.all_kwargs()
            if config.pre_hook:
                config.pre_hook(kernel.nargs | named)
            kernel.nargs = None
        kernel = kernel.fn
    return kernel


def _take(name: str, value: Any, memory: Memory) -> Any:
    if type(value) is tuple:
        return tuple(_take(f"{name}_{at}", item, memory) for at, item in enumerate(value))
    if isinstance(value, np.generic):
        return value.item()
    array = as_array(value, name)
    return value if array is None else _Tensor(memory.add(name, array, keeps_strides=True))


def _compile(function: Any, arguments: dict[str, Any]) -> tuple[Any, dict[str, Any], dict[str, Any]]:
    """The compiled kernel, and the value and the type of each parameter. Triton caches the first."""
    from triton import compiler
    from triton.backends.compiler import GPUTarget
    from triton.runtime.jit import create_function_from_signature

    target = GPUTarget("cuda", 10 * ARCHITECTURE[0] + ARCHITECTURE[1], WARP)
    backend = compiler.make_backend(target)
    arguments = {"debug": bool(function.debug)} | arguments
    bind = create_function_from_signature(function.signature, function.params, backend)
    bound, specialization, options = bind(**arguments)
    options, signature, constants, attributes = function._pack_args(backend, arguments, bound, specialization, options)
    source = compiler.ASTSource(function, signature, constants, attributes)
    return compiler.compile(source, target=target, options=options.__dict__), bound, signature


def _words(kind: Any, value: Any) -> Iterator[Argument]:
    """The parameters that a value of one of Triton's types becomes."""
    if isinstance(kind, tuple):
        yield from (word for pair in zip(kind, value) for word in _words(*pair))
    elif isinstance(value, _Tensor):
        yield value.placed
    elif kind in ("fp16", "fp32", "fp64"):
        yield np.dtype(kind.replace("fp", "float")).type(value)
    elif kind[0] in "iu" or kind[0] == "*":
        yield int(value)
    elif kind != "constexpr":
        raise InputError(f"an argument of Triton's type `{kind}` is not supported")
