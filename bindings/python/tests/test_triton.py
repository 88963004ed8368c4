"""Triton's kernels, as their users write them, against NumPy."""

import numpy as np
import pytest
import triton
import triton.language as tl

import warpstep

rng = np.random.default_rng(1)


def strides(array):
    return [stride // array.itemsize for stride in array.strides]


@triton.jit
def add(x, y, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i, mask=i < n) + tl.load(y + i, mask=i < n), mask=i < n)


@pytest.mark.parametrize("n", [1, 1000, 1024])
def test_add(n):
    x, y, out = rng.random((3, n), np.float32)
    warpstep.triton(add)[lambda meta: (triton.cdiv(meta["n"], meta["BLOCK"]),)](x, y, out, n, BLOCK=512)
    assert np.array_equal(out, x + y)


def test_a_pointer_into_another_arguments_memory_is_not_taken_for_aligned():
    x, out = rng.random(513, np.float32), np.zeros(512, np.float32)
    warpstep.triton(add)[(1,)](x[:-1], x[1:], out, 512, BLOCK=512)
    assert np.array_equal(out, x[:-1] + x[1:])


def test_softmax_on_a_strided_view():
    @triton.jit
    def softmax(x, out, stride, width, BLOCK: tl.constexpr):
        columns = tl.arange(0, BLOCK)
        row = tl.load(x + tl.program_id(0) * stride + columns, mask=columns < width, other=-float("inf"))
        powers = tl.exp(row - tl.max(row, 0))
        tl.store(out + tl.program_id(0) * width + columns, powers / tl.sum(powers, 0), mask=columns < width)

    x, out = rng.normal(size=(9, 500)).astype(np.float32)[:, 7:400], np.zeros((9, 393), np.float32)
    warpstep.triton(softmax)[(9,)](x, out, strides(x)[0], 393, BLOCK=512, num_warps=8)
    np.testing.assert_allclose(out, np.exp(x) / np.exp(x).sum(1, keepdims=True), rtol=1e-5)


def test_layer_norm_under_heuristics():
    @triton.heuristics({"BLOCK": lambda given: triton.next_power_of_2(given["width"])})
    @triton.jit
    def layer_norm(x, weight, bias, width, epsilon, BLOCK: tl.constexpr):
        columns = tl.arange(0, BLOCK)
        inside = columns < width
        at = x + tl.program_id(0) * width + columns
        row = tl.load(at, mask=inside, other=0.0)
        centred = tl.where(inside, row - tl.sum(row, 0) / width, 0.0)
        scaled = centred / tl.sqrt(tl.sum(centred * centred, 0) / width + epsilon) * tl.load(weight + columns, inside)
        if bias is not None:
            scaled += tl.load(bias + columns, inside)
        tl.store(at, scaled, mask=inside)

    x, weight = rng.random((5, 300), np.float32), rng.random(300, np.float32)
    wanted = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-2) * weight
    warpstep.triton(layer_norm)[(5,)](x, weight, None, 300, 1e-2)
    np.testing.assert_allclose(x, wanted, atol=1e-5)


@pytest.mark.parametrize("order", "CF")
def test_an_autotuned_matmul_on_tensor_cores(order):
    @triton.autotune([triton.Config({"TILE": size}, num_stages=3) for size in (32, 64)], key=["depth"])
    @triton.jit
    def matmul(a, b, c, depth, width, b_down, b_across, TILE: tl.constexpr):
        rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
        columns = tl.program_id(1) * TILE + tl.arange(0, TILE)
        total = tl.zeros((TILE, TILE), tl.float32)
        for start in range(0, depth, TILE):
            k = start + tl.arange(0, TILE)
            left = tl.load(a + rows[:, None] * depth + k[None, :])
            total += tl.dot(left, tl.load(b + k[:, None] * b_down + columns[None, :] * b_across))
        tl.store(c + rows[:, None] * width + columns[None, :], total)

    a, b = rng.random((64, 128)).astype(np.float16), rng.random((128, 96)).astype(np.float16, order=order)
    c = np.zeros((64, 96), np.float32)
    warpstep.triton(matmul)[lambda meta: (64 // meta["TILE"], 96 // meta["TILE"])](a, b, c, 128, 96, *strides(b))
    np.testing.assert_allclose(c, a.astype(np.float64) @ b.astype(np.float64), rtol=1e-5)


def test_atomics():
    @triton.jit
    def histogram(values, bins, total, counts_all, BLOCK: tl.constexpr):
        own = tl.load(values + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK))
        tl.atomic_add(bins + own, 1)
        if counts_all:
            tl.atomic_add(total, tl.sum(own, 0))

    values, bins, total = rng.integers(0, 10, 1024, np.int32), np.zeros(10, np.int32), np.zeros(1, np.int32)
    warpstep.triton(histogram)[(4,)](values, bins, total, True, BLOCK=256)
    assert (bins.tolist(), total[0]) == (np.bincount(values).tolist(), values.sum())


def test_a_missing_mask_is_reported_at_its_python_line():
    @triton.jit
    def fill(out, BLOCK: tl.constexpr):
        tl.store(out + tl.arange(0, BLOCK), 1.0)

    with pytest.raises(warpstep.KernelError, match=r"tl\.store\(out \+ tl\.arange") as caught:
        warpstep.triton(fill)[(1,)](np.zeros(100, np.float32), BLOCK=128)
    finding = caught.value.run.findings[0]
    assert (finding.buffer, finding.index, finding.origin.rpartition(":")[0]) == ("out", 100, __file__)


def test_a_write_between_a_views_elements_is_refused():
    base = np.zeros(16, np.float32)
    ones = np.ones(8, np.float32)
    with pytest.raises(warpstep.InputError, match="between the elements of `out`"):
        warpstep.triton(add)[(1,)](ones, ones, base[::2], 8, BLOCK=8)
    assert not base.any()


def test_a_race_fails_a_launch_only_between_programs():
    @triton.jit
    def normalise(x, stride, BLOCK: tl.constexpr):
        at = x + tl.program_id(0) * stride + tl.arange(0, BLOCK)
        row = tl.load(at)
        tl.store(at, row / tl.sum(row))

    x = rng.random((4, 16), np.float32)
    wanted = x / x.sum(1, keepdims=True)
    with pytest.warns(warpstep.KernelWarning, match="spare"):
        warpstep.triton(normalise)[(4,)](x, 16, BLOCK=16)
    np.testing.assert_allclose(x, wanted, rtol=1e-5)
    with pytest.raises(warpstep.KernelError, match="between blocks"):
        warpstep.triton(normalise)[(4,)](x, 8, BLOCK=16)
