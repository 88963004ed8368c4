"""The caller's arrays as a GPU's buffers, and the way back for what a kernel writes.

A launch runs on copies. Its writes are copied back only once it is known that none would be lost.
"""

import math
import threading
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from ._errors import InputError

Array = NDArray[Any]
Bytes = NDArray[np.uint8]

_WRITING_BACK = threading.Lock()


def as_array(value: object, name: str) -> Array | None:
    """An array on the value's own memory, or `None` if it has none to lend."""
    if isinstance(value, np.ndarray):
        return np.asarray(value)
    if isinstance(value, bytes | np.generic):
        return None
    if hasattr(value, "__dlpack__"):
        return _from_dlpack(value, name)
    try:
        return np.asarray(memoryview(value))  # type: ignore[arg-type]
    except TypeError:
        return None


def _from_dlpack(tensor: Any, name: str) -> Array:
    try:
        array = np.from_dlpack(tensor)
    except (BufferError, RuntimeError, TypeError) as error:
        raise InputError(f"`{name}` cannot lend its memory to NumPy: {error}") from error
    # Before its version 1, DLPack could not say that a tensor may be written.
    if not array.flags.writeable and hasattr(tensor, "__array__"):
        other = np.asarray(tensor)
        return other if _view_key(other) == _view_key(array) else array
    return array


def element_type(dtype: np.dtype[Any]) -> str | None:
    """The name that a buffer's type has, if there is one for a single element."""
    if dtype.name == "bfloat16":
        return "bf16"
    letter = {"b": "u", "u": "u", "i": "s", "f": "f"}.get(dtype.kind)
    return f"{letter}{8 * dtype.itemsize}" if letter and dtype.itemsize <= 8 else None


def to_numpy(element: str, shape: list[int], data: bytearray) -> Array:
    """NumPy has no `bf16`, so those are given as their bits."""
    size = len(data) // math.prod(shape) if data else 1
    kind = {"s": "i", "f": "f"}.get(element[0], "u") if "x" not in element else "u"
    return np.frombuffer(data, f"<{kind}{size}").reshape(shape)


def _view_key(array: Array) -> object:
    return array.__array_interface__["data"][0], array.shape, array.strides, array.dtype


def _overlaps_itself(array: Array) -> bool:
    reach = array.itemsize
    for stride, size in sorted((abs(stride), size) for stride, size in zip(array.strides, array.shape) if size > 1):
        if stride < reach:
            return True
        reach += stride * (size - 1)
    return False


@dataclass(eq=False)
class Placed:
    """An array, and how a kernel finds its elements."""

    name: str
    array: Array
    strides: tuple[int, ...]
    """In bytes, on the GPU."""
    buffer: str = ""
    offset: int = 0
    """That of its first element in its buffer."""

    @property
    def is_mirrored(self) -> bool:
        """Whether it has the same bytes in the same places on the GPU."""
        return self.strides == self.array.strides and self.array.dtype.isnative and self.array.size > 0

    @property
    def is_writable(self) -> bool:
        return self.array.flags.writeable and not _overlaps_itself(self.array)

    def extent(self) -> tuple[int, int]:
        """The bytes that it covers on the GPU, counted from its first element."""
        if self.array.size == 0:
            return 0, 0
        steps = [stride * (size - 1) for stride, size in zip(self.strides, self.array.shape)]
        return sum(min(step, 0) for step in steps), sum(max(step, 0) for step in steps) + self.array.itemsize

    def within(self, data: Bytes) -> Array:
        """Its elements in its buffer's bytes."""
        dtype = self.array.dtype.newbyteorder("=")
        if self.array.size == 0:
            return np.empty(self.array.shape, dtype)
        return np.ndarray(self.array.shape, dtype, data, self.offset, self.strides)


@dataclass
class Buffer:
    """The memory of one array, or of several that overlap."""

    members: list[Placed]
    data: Bytes = field(init=False)
    """As the launch finds it."""

    def __post_init__(self) -> None:
        first = self.members[0]
        if first.is_mirrored:
            bounds = [byte_bounds(member.array) for member in self.members]
            low, high = min(low for low, _ in bounds), max(high for _, high in bounds)
            for member, (start, _) in zip(self.members, bounds):
                member.offset = start - low - member.extent()[0]
            self.data = _span(self.members[[start for start, _ in bounds].index(low)].array, high - low)
        else:
            low, high = first.extent()
            first.offset = -low
            self.data = np.zeros(high - low, np.uint8)
            first.within(self.data)[...] = first.array
        for member in self.members:
            member.buffer = first.name

    def describe(self) -> tuple[str, str, tuple[int, ...], memoryview]:
        first, size = self.members[0], self.data.size
        # A complex number counts as two floats.
        dtype = first.array.real.dtype
        element, width = element_type(dtype), dtype.itemsize
        if element is None or size % width:
            element, shape = "u8", (size,)
        elif size == first.array.size * width and first.within(self.data).flags.c_contiguous:
            return first.name, element, first.array.shape or (1,), self.data.data
        else:
            shape = (size // width,)
        return first.name, element, shape, self.data.data

    def changes(self, after: Bytes) -> Iterator[tuple[str, Array, Array, Array]]:
        """For each writable array: its name, its words, and what those were before the launch and after it."""
        for member in filter(lambda member: member.is_writable, self.members):
            old, new = (member.within(data).astype(member.array.dtype, copy=False) for data in (self.data, after))
            yield member.name, _words(member.array), _words(old), _words(new)

    def require_way_back(self, after: Bytes) -> None:
        """Refuses a change to any byte that no writable array has."""
        writable = [member for member in self.members if member.is_writable]
        if any(member.array.nbytes == after.size for member in writable):
            return
        kept = self.data.copy()
        for member in writable:
            _words(member.within(kept))[...] = _words(member.within(after))
        if np.array_equal(kept, after):
            return
        for member in self.members:
            if member.within(kept).tobytes() != member.within(after).tobytes() and not member.is_writable:
                why = "has several elements in one place" if member.array.flags.writeable else "is read-only"
                raise InputError(f"the kernel writes to `{member.name}`, which {why}")
        name = self.members[0].name
        raise InputError(f"the kernel writes between the elements of `{name}`, which is not contiguous")


def _words(array: Array) -> Array:
    """Its bits, with a last axis for the parts of an element that can be written on their own."""
    return array[..., None].view(f"u{math.gcd(array.itemsize, 8) if array.dtype.kind in 'iuf' else 1}")


def _span(array: Array, size: int) -> Bytes:
    """A copy of so many bytes from an array's lowest on. All are in the allocation that it is a view of."""
    lowest = array[(*(slice(-1, None) if stride < 0 else slice(1) for stride in array.strides), ...)]
    return as_strided(lowest.reshape(1).view(np.uint8), (size,), (1,), writeable=False).copy()


class Memory:
    """The arrays of one launch."""

    def __init__(self, taken_names: Iterable[str] = ()) -> None:
        self.placed: dict[object, Placed] = {}
        self.buffers: list[Buffer] = []
        self._names = set(taken_names)

    def add(self, name: str, array: Array, *, keeps_strides: bool) -> Placed:
        """Without `keeps_strides`, a kernel finds the elements side by side, in C order."""
        if array.dtype.hasobject or array.dtype.kind in "SUT" or array.dtype.char in "gG" and array.itemsize > 8:
            raise InputError(f"`{name}` holds {array.dtype}, which a GPU does not have")
        if _view_key(array) not in self.placed:
            strides = array.strides
            if not keeps_strides and not array.flags.c_contiguous:
                strides = tuple(array.itemsize * math.prod(array.shape[at + 1 :]) for at in range(array.ndim))
            while name in self._names:
                name += "_"
            self._names.add(name)
            self.placed[_view_key(array)] = Placed(name, array, strides)
        placed = self.placed[_view_key(array)]
        if array.flags.writeable:
            placed.array = array
        return placed

    def lay_out(self) -> None:
        """Gives each array its place. Those whose memory overlaps share a buffer, as they would on a GPU."""
        order = list(self.placed.values())
        groups = [[placed] for placed in order if not placed.is_mirrored]
        end = 0
        for placed in sorted((it for it in order if it.is_mirrored), key=lambda it: byte_bounds(it.array)):
            low, high = byte_bounds(placed.array)
            if low >= end:
                groups.append([])
            groups[-1].append(placed)
            end = max(end, high)
        groups = [sorted(group, key=order.index) for group in groups]
        self.buffers = [Buffer(group) for group in sorted(groups, key=lambda group: order.index(group[0]))]

    def write_back(self, changed: Mapping[str, Array]) -> None:
        """Changes all of the arrays, or raises and changes none."""
        for one, other in combinations(self.placed.values(), 2):
            is_split = one.buffer != other.buffer and (one.buffer in changed or other.buffer in changed)
            if is_split and np.shares_memory(one.array, other.array):
                raise InputError(
                    f"`{one.name}` and `{other.name}` overlap in different layouts, and the kernel writes to one; "
                    "pass a copy of the other"
                )
        written = [
            (buffer, changed[buffer.members[0].name].reshape(-1).view(np.uint8))
            for buffer in self.buffers
            if buffer.members[0].name in changed
        ]
        for buffer, after in written:
            buffer.require_way_back(after)
        # Other threads may have written meanwhile, so only what the kernel changed is copied.
        changes = [
            (name, words, old, new, old != new)
            for buffer, after in written
            for name, words, old, new in buffer.changes(after)
        ]
        with _WRITING_BACK:
            for name, words, old, _, is_changed in changes:
                if ((words != old) & is_changed).any():
                    raise InputError(f"the kernel writes to elements of `{name}` that something else changed meanwhile")
            for _, words, _, new, is_changed in changes:
                np.copyto(words, new, where=is_changed)
