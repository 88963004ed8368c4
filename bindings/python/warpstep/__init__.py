"""A GPU you can single-step: run and check `.sasm`, PTX, CUDA, Numba and Triton kernels with no GPU.

module = warpstep.load("saxpy.sasm")
run = module.saxpy[4, 256](2.0, x, y, 1000)  # NumPy arrays, changed in place
run.counters.warp_instructions
"""

import importlib
import sys
from typing import TYPE_CHECKING

from ._errors import Error, InputError, KernelError, KernelWarning
from ._native import VERSION as __version__
from ._records import Counters, Finding, Record, Timing
from ._settings import Settings

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

    from ._module import Kernel, Module, assemble, load
    from ._numba import NumbaKernel, numba
    from ._pytest import Snapshot
    from ._run import Launch, Run
    from ._triton import TritonKernel, triton

__all__ = [
    "Counters",
    "Error",
    "Finding",
    "InputError",
    "Kernel",
    "KernelError",
    "KernelWarning",
    "Launch",
    "Module",
    "NumbaKernel",
    "Record",
    "Run",
    "Settings",
    "Snapshot",
    "Timing",
    "TritonKernel",
    "__version__",
    "assemble",
    "load",
    "numba",
    "triton",
]

# These come on first use, since the command and pytest's plugin should not wait for NumPy.
_HOMES = {
    "_module": ["Kernel", "Module", "assemble", "load"],
    "_numba": ["NumbaKernel", "numba"],
    "_pytest": ["Snapshot"],
    "_run": ["Launch", "Run"],
    "_triton": ["TritonKernel", "triton"],
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                return getattr(importlib.import_module(f".{home}", __name__), name)
        raise AttributeError(f"module 'warpstep' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__


def load_ipython_extension(shell: "InteractiveShell") -> None:
    """Add the cell magic `%%sasm`. Importing warpstep in a notebook does this."""
    importlib.import_module("._magic", __name__).register(shell)


if "IPython" in sys.modules and (_shell := sys.modules["IPython"].get_ipython()):
    load_ipython_extension(_shell)
