"""Numba's kernels, as their users write them, against NumPy."""

import inspect
import math

import numpy as np
import pytest
from numba import cuda, float32, int32
from numba.cuda import random

import warpstep

rng = np.random.default_rng(1)


@cuda.jit
def saxpy(a, x, y):
    i = cuda.grid(1)
    if i < x.size:
        y[i] += a * x[i]


def test_one_axis():
    x, y = rng.random((2, 1000), np.float32)
    wanted = y + 2.5 * x
    run = warpstep.numba(saxpy)[4, 256](2.5, x, y)
    np.testing.assert_allclose(y, wanted, rtol=1e-6)
    assert (run.launches[0].kernel, run.counters.global_store.bytes) == ("saxpy", 4000)


@cuda.jit
def outer_sum(a, b, out):
    column, row = cuda.grid(2)
    if row < out.shape[0] and column < out.shape[1]:
        out[row, column] = a[row, column] + b[row]


@pytest.mark.parametrize(
    "view",
    [np.copy, np.asfortranarray, lambda it: it.repeat(2, 1)[::-1, ::2], lambda it: it.astype(">f8")],
    ids=["c", "fortran", "strided", "big-endian"],
)
def test_two_axes_in_any_layout(view):
    a, b, out = view(rng.random((20, 37))), rng.random(40)[::-2], view(np.zeros((20, 37)))
    warpstep.numba(outer_sum)[(3, 2), (16, 16)](a, b, out)
    assert np.array_equal(out, a + b[:, None])


def test_the_layout_shows_in_the_counters():
    def sectors(order):
        a, out = np.ones((32, 32), np.float32, order), np.ones((32, 32), np.float32, order)
        return warpstep.numba(outer_sum)[1, (32, 32)](a, np.ones(32, np.float32), out).counters.global_store.sectors

    assert (sectors("C"), sectors("F")) == (128, 1024)


@cuda.jit
def matmul(a, b, c):
    left = cuda.shared.array((16, 16), float32)
    right = cuda.shared.array((16, 16), float32)
    x, y = cuda.grid(2)
    tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
    total = float32(0)
    for start in range(0, a.shape[1], 16):
        left[ty, tx] = a[y, start + tx]
        right[ty, tx] = b[start + ty, x]
        cuda.syncthreads()
        for k in range(16):
            total += left[ty, k] * right[k, tx]
        cuda.syncthreads()
    c[y, x] = total


def test_shared_tiles():
    a, b, c = rng.random((32, 48), np.float32), rng.random((48, 64), np.float32), np.zeros((32, 64), np.float32)
    warpstep.numba(matmul)[(4, 2), (16, 16)](a, b, c)
    np.testing.assert_allclose(c, a @ b, rtol=1e-5)


def test_atomics():
    @cuda.jit
    def histogram(values, bins, highest):
        for i in range(cuda.grid(1), len(values), cuda.gridsize(1)):
            cuda.atomic.add(bins, values[i] % 16, 1)
            cuda.atomic.max(highest, 0, values[i])

    values, bins, highest = rng.integers(0, 999, 5000, np.int32), np.zeros(16, np.int64), np.zeros(1, np.int32)
    warpstep.numba(histogram)[3, 128](values, bins, highest)
    assert (bins.tolist(), highest[0]) == (np.bincount(values % 16).tolist(), values.max())


def test_a_reduction_in_dynamic_shared_memory():
    @cuda.jit
    def block_sums(x, sums):
        part = cuda.shared.array(0, int32)
        t = cuda.threadIdx.x
        part[t] = x[cuda.grid(1)]
        half = cuda.blockDim.x // 2
        while half > 0:
            cuda.syncthreads()
            if t < half:
                part[t] += part[t + half]
            half //= 2
        if t == 0:
            sums[cuda.blockIdx.x] = part[0]

    x, sums = rng.integers(-99, 99, 1024, np.int32), np.zeros(4, np.int32)
    warpstep.numba(block_sums)[4, 256, 0, 1024](x, sums)
    assert np.array_equal(sums, x.reshape(4, -1).sum(1))


def test_a_reduction_by_shuffles():
    @cuda.jit
    def warp_sums(x, sums):
        value = x[cuda.grid(1)]
        for distance in (16, 8, 4, 2, 1):
            value += cuda.shfl_down_sync(0xFFFFFFFF, value, distance)
        if cuda.laneid == 0:
            sums[cuda.grid(1) // 32] = value

    x, sums = rng.random(256), np.zeros(8)
    warpstep.numba(warp_sums)[2, 128](x, sums)
    np.testing.assert_allclose(sums, x.reshape(8, 32).sum(1))


@cuda.jit(device=True)
def polar(x, y):
    return math.hypot(x, y), math.atan2(y, x)


def test_a_device_function():
    @cuda.jit
    def convert(points, out):
        i = cuda.grid(1)
        if i < len(points):
            out[i, 0], out[i, 1] = polar(points[i].real, points[i].imag)

    points, out = rng.normal(size=100) + 1j * rng.normal(size=100), np.zeros((100, 2))
    warpstep.numba(convert).forall(100)(points, out)
    np.testing.assert_allclose(out, np.stack([abs(points), np.angle(points)], 1))


def test_local_and_constant_arrays():
    weights = np.array([1, 4, 6, 4, 1])

    @cuda.jit
    def weighted_sort(x):
        own = cuda.local.array(5, int32)
        table = cuda.const.array_like(weights)
        row = x[cuda.grid(1)]
        for i in range(5):
            j = i
            while j > 0 and own[j - 1] > row[i]:
                own[j] = own[j - 1]
                j -= 1
            own[j] = row[i]
        for i in range(5):
            row[i] = own[i] * table[i]

    x = rng.integers(0, 99, (64, 5), np.int32)
    wanted = np.sort(x) * weights
    warpstep.numba(weighted_sort)[1, 64](x)
    assert np.array_equal(x, wanted)


def test_every_kind_of_argument(capsys):
    @cuda.jit
    def gather(out, records, flag, small, single, pair, z, last=7):
        out[0], out[1], out[2], out[3] = flag, small, single, pair[0] * pair[1][1]
        out[4], out[5] = z.imag, last
        records[0].b = records[0].a
        print("small is", small)

    out, records = np.zeros(6), np.array([(3, 0)], np.dtype([("a", "i2"), ("b", "f8")], align=True))
    warpstep.numba(gather)[1, 1](out, records, True, np.int8(-3), np.float32(0.5), (2, np.arange(2.0, 4)), 1 + 9j)
    assert (out.tolist(), records.tolist()) == ([1, -3, 0.5, 6, 9, 7], [(3, 3)])
    assert capsys.readouterr().out == "small is -3\n"


def line_of(kernel, text):
    lines, first = inspect.getsourcelines(kernel.py_func)
    return f"{__file__}:{first + next(at for at, line in enumerate(lines) if text in line)}"


def test_a_missing_syncthreads_is_reported_at_its_python_lines():
    @cuda.jit
    def flip(x, out):
        tile = cuda.shared.array((8, 8), float32)
        tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
        tile[ty, tx] = x[ty, tx]
        out[ty, tx] = tile[tx, ty]

    with pytest.raises(warpstep.KernelError) as caught:
        warpstep.numba(flip)[1, (8, 8)](np.ones((8, 8), np.float32), np.zeros((8, 8), np.float32))
    race = next(it for it in caught.value.run.findings if it.kind == "race")
    assert race.buffer == "tile"
    assert {race.origin, race.other.origin} == {line_of(flip, "] = x["), line_of(flip, "= tile[")}
    assert "tile[ty, tx] = x[ty, tx]" in str(caught.value)
    assert "out[ty, tx] = tile[tx, ty]" in str(caught.value)


def test_a_bad_index_is_reported_by_its_arrays_name():
    @cuda.jit(device=True)
    def after(values, i):
        return values[i + 1]

    @cuda.jit
    def shift(source, target):
        target[cuda.grid(1)] = after(source, cuda.grid(1))

    with pytest.raises(warpstep.KernelError) as caught:
        warpstep.numba(shift)[1, 32](np.zeros(32), np.zeros(32))
    finding = caught.value.run.findings[0]
    assert (finding.kind, finding.buffer, finding.index) == ("out-of-bounds", "source", 32)
    assert finding.origin == line_of(after, "i + 1")


def test_an_exception_of_a_debug_build_is_raised():
    @cuda.jit(debug=True, opt=False)
    def positive(x):
        if x[cuda.grid(1)] == 0:
            raise ValueError
        x[cuda.grid(1)] = 9

    warpstep.numba(positive)[1, 4](np.arange(1, 5))
    with pytest.raises(warpstep.KernelError, match="raised an exception"):
        warpstep.numba(positive)[1, 4](x := np.arange(4))
    assert x.tolist() == [0, 1, 2, 3]


def test_what_is_no_kernel_is_refused():
    for function in (polar, math.sin):
        with pytest.raises(TypeError, match="not a kernel"):
            warpstep.numba(function)


def test_random_numbers_from_states_that_the_host_made():
    @cuda.jit
    def draw(states, out):
        out[cuda.grid(1)] = random.xoroshiro128p_uniform_float32(states, cuda.grid(1))

    states, out = np.empty(1024, random.xoroshiro128p_dtype), np.zeros(1024)
    random.init_xoroshiro128p_states_cpu(states, 1, 0)
    before = states.copy()
    warpstep.numba(draw)[4, 256](states, out)
    assert abs(out.mean() - 0.5) < 0.03
    assert (states != before).all()


def test_what_needs_a_gpu_or_is_a_slip_is_refused_by_name():
    @cuda.jit
    def twice(x):
        x[0] = x[0] + x[0]

    with pytest.raises(warpstep.InputError, match="float16"):
        warpstep.numba(twice)[1, 1](np.ones(1, np.float16))
    with pytest.raises(warpstep.InputError, match=r"\[grid, block, 0, 512\]"):
        warpstep.numba(twice)[1, 1, 512]
