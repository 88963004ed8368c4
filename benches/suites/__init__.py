"""The benchmark kernels. Suite NAME has its launches in NAME.py, and its code in NAME.cu and NAME.ptx."""

from . import first, mixed, wider

SUITES = {"first": first.KERNELS, "wider": wider.KERNELS, "mixed": mixed.KERNELS}
KERNELS = {name: kernel for kernels in SUITES.values() for name, kernel in kernels.items()}
SUITE_OF = {name: suite for suite, kernels in SUITES.items() for name in kernels}
