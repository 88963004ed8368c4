"""The objects of the command line's JSON, with their keys as attributes."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

Row = dict[str, Any]
"""One row of a table. `pandas.DataFrame` takes a list of them."""


class Record(dict[str, Any]):
    """A dictionary whose keys are attributes too."""

    def __getattr__(self, key: str) -> Any:
        if key not in self:
            raise AttributeError(f"there is no `{key}`; there is {', '.join(self)}")
        return self[key]

    if not TYPE_CHECKING:

        def __dir__(self) -> list[str]:
            return list(self)


class GlobalTraffic(Record):
    """The global loads, stores or atomics of a launch."""

    requests: int
    """One for each warp and instruction."""
    transactions: int
    """The 128-byte lines that those touched."""
    sectors: int
    """The same for 32-byte sectors."""
    bytes: int
    """Those that lanes asked for."""
    efficiency: float
    """Their share of the transactions' bytes."""


class SharedTraffic(Record):
    """The shared loads, stores or atomics of a launch."""

    requests: int
    """One for each warp and instruction."""
    wavefronts: int
    """The passes through the banks that those took."""
    bank_conflicts: int
    """The passes that conflict-free addresses would have spared."""


class Counters(Record):
    """What a launch did."""

    warp_instructions: int
    """Instructions that warps issued."""
    thread_instructions: int
    """The same, counted for each active lane."""
    lane_efficiency: float
    """The share of issued lanes that were active."""
    branches: int
    """Branches that warps issued."""
    divergent_branches: int
    """Those at which a warp's lanes parted."""
    max_stack_depth: int
    """Of the reconvergence stack."""
    global_load: GlobalTraffic
    """Loads from global memory."""
    global_store: GlobalTraffic
    """Stores to it."""
    global_atomic: GlobalTraffic
    """Atomics on it. They also have `operations` and same-address `conflicts`."""
    shared_load: SharedTraffic
    """Loads from shared memory."""
    shared_store: SharedTraffic
    """Stores to it."""
    shared_atomic: SharedTraffic
    """Atomics on it."""


class Timing(Record):
    """How long a launch takes on a machine. The manual's page on timing has the other keys."""

    machine: str
    """The machine's name."""
    cycles: int
    """From the launch to its end."""
    microseconds: float
    """The same at the machine's clock rate."""
    ipc: float
    """The instructions that one SM issues in a cycle."""
    achieved_occupancy: float
    """The mean share of an SM's warps that were resident."""
    stalls: dict[str, int]
    """The cycles that warps waited, by reason."""
    bound: str
    """What bounds the kernel, in a sentence."""


class Finding(Record):
    """Something wrong with a kernel. A key that does not apply holds `None`."""

    kind: str
    """Such as `race` or `out-of-bounds`."""
    message: str
    """What happened, in a sentence."""
    text: str
    """All that the command line would print of it."""
    file: str
    """The `.sasm` or PTX."""
    line: int
    """The line in it, counted from 1."""
    origin: str | None
    """The line that a compiler made that from, such as `kernels.py:12`."""
    block: list[int] | None
    """The block's index in the grid."""
    thread: list[int] | None
    """The thread's index in the block."""
    buffer: str | None
    """The array concerned."""
    index: int | None
    """The element of it."""
    other: Record | None
    """Where the other party was, such as the earlier access of a race."""
    count: int
    """How often it happened on these lines."""


def parse(text: str) -> Any:
    """JSON, with a record for each object."""
    return json.loads(text, object_hook=Record)


def flatten(record: Mapping[str, Any], prefix: str = "") -> Row:
    """With dotted keys in place of nested records."""
    row: Row = {}
    for key, value in record.items():
        row |= flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {prefix + key: value}
    return row
