"""The benchmark kernels. Suite NAME has its launches in NAME.py, and its code in NAME.cu and NAME.ptx."""

from . import first, held_back, mixed, probes, varied, wider

SUITES = {"first": first.KERNELS, "wider": wider.KERNELS, "mixed": mixed.KERNELS}
KERNELS = {name: kernel for kernels in SUITES.values() for name, kernel in kernels.items()}
SUITE_OF = {name: suite for suite, kernels in SUITES.items() for name in kernels}

# The launches whose cycles were counted on a GPU, by suite.
TIMED = {
    "first": first.TIMED,
    "wider": wider.TIMED,
    "mixed": mixed.TIMED,
    "varied": varied.TIMED,
    "probes": probes.TIMED,
    "held_back": held_back.TIMED,
}
