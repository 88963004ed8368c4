"""Keyword arguments, and the flags of the command line that they stand for."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, TypedDict

Path = str | os.PathLike[str]


class Settings(TypedDict, total=False):
    """How kernels are built and run. All but `check` are the command line's flags of the same names."""

    check: bool
    """Whether a launch looks for races, uninitialised values and broken barriers. It does by default."""
    reconvergence: Literal["stack", "independent", "none"]
    """How lanes come together after a branch."""
    warp_size: int
    """The lanes of a warp in `.sasm`: 4, 8, 16 or 32."""
    first: str
    """Which side of a divergent branch runs first."""
    join: Mapping[int, str]
    """For a branch's line: the label at which it reconverges."""
    shuffle: int
    """A seed for the order of blocks, warps and lanes."""
    max_steps: float
    """A hard limit on the steps without any block finishing."""
    jobs: int
    """Host threads. They change nothing but the elapsed time."""
    machine: Path
    """What cycles are counted on: `teaching`, `hopper` or a TOML file."""
    set: Mapping[str, int | bool | str]
    """Changes to the machine, as in `{"latency.global_load": 400}`."""
    registers: int
    """A thread's registers for timing, in place of the estimate."""
    define: Mapping[str, int | float | str]
    """The values of `.const`s, or of macros for nvcc."""
    include: Sequence[Path]
    """Folders in which nvcc looks for headers."""
    nvcc: Path
    """The CUDA compiler."""
    nvcc_flag: Sequence[str]
    """Any other flags for nvcc."""


def flags(settings: Settings) -> tuple[str, ...]:
    """A setting of `None` is left at its default."""
    for name in settings:
        if name not in Settings.__annotations__:
            raise TypeError(f"there is no setting `{name}`; the settings are {', '.join(Settings.__annotations__)}")
    given = {name: value for name, value in settings.items() if name != "check" and value is not None}
    return tuple(f"--{name.replace('_', '-')}={word}" for name, value in given.items() for word in _words(value))


def _words(value: object) -> Iterator[str]:
    if isinstance(value, Mapping):
        yield from (f"{key}={word}" for key, item in value.items() for word in _words(item))
    elif isinstance(value, list | tuple):
        yield from (word for item in value for word in _words(item))
    elif isinstance(value, os.PathLike):
        yield os.fspath(value)
    else:
        yield str(value).lower() if isinstance(value, bool) else str(value)
