"""Arrays as they come: each gives the right result or a clear error."""

import array

import numpy as np
import pytest

import warpstep

VIEWS = {
    "slice": lambda base: base[1:3],
    "every other": lambda base: base[:, ::2],
    "column": lambda base: base[:, 3],
    "reversed": lambda base: base[::-1, ::-1],
    "transposed": lambda base: base.T,
    "no axes": lambda base: base[2, 2, ...],
    "empty": lambda base: base[:0],
}


def grid(dtype=np.float32):
    return np.arange(48).reshape(6, 8).astype(dtype)


@pytest.mark.parametrize("dtype", ["<f4", ">f4"])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_a_view_is_read_in_c_order_and_written_in_place(saxpy, view, order, dtype):
    base = np.asarray(grid(dtype), order=order)
    wanted = base.copy()
    x = np.arange(view(base).size, dtype=np.float32)
    view(wanted)[...] += 100 * x.reshape(view(base).shape)
    saxpy[1, 64](100.0, x, view(base), x.size)
    assert np.array_equal(base, wanted)


def test_a_view_has_its_own_bounds(saxpy):
    base = grid()
    with pytest.raises(warpstep.KernelError, match="out of bounds|outside"):
        saxpy[1, 64](1.0, grid(), base[:2], 17)


def test_a_read_only_array_can_be_read_but_not_written(saxpy):
    x, y = grid(), grid()
    x.flags.writeable = False
    saxpy[1, 64](1.0, x, y, 48)
    assert np.array_equal(y, 2 * x)
    with pytest.raises(warpstep.InputError, match="writes to `y`, which is read-only"):
        saxpy[1, 64](1.0, y, x, 48)
    saxpy[1, 64](1.0, np.broadcast_to(np.float32(1), 48), y, 48)
    assert np.array_equal(y, 2 * x + 1)


def test_elements_in_one_place_cannot_be_written(saxpy):
    y = np.lib.stride_tricks.as_strided(np.zeros(1, np.float32), (48,), (0,))
    with pytest.raises(warpstep.InputError, match="several elements in one place"):
        saxpy[1, 64](1.0, grid(), y, 48)


@pytest.mark.parametrize("view", [lambda it: it, lambda it: it.T], ids=["whole", "transposed"])
def test_an_array_that_is_passed_twice_is_one_buffer(view):
    module = warpstep.assemble(
        """.kernel k(.ptr a, .ptr b) {
            st.global.f32 [a], 5.0; ld.global.f32 %v, [b]; st.global.f32 [b + 4], %v;
        }"""
    )
    x = grid()
    module.k[1, 1](view(x), view(x))
    assert view(x).ravel()[:3].tolist() == [5, 5, view(grid()).ravel()[2]]


def test_overlapping_slices_share_their_memory(saxpy):
    x = np.ones(9, np.float32)
    saxpy[1, 1](2.0, x[:8], x[1:], 1)
    assert x[:3].tolist() == [1, 3, 1]
    with pytest.raises(warpstep.KernelError, match="race"):
        saxpy[8, 1](2.0, x[:8], x[1:], 8)


def test_overlap_in_different_layouts_is_refused_only_if_it_matters(saxpy):
    x = np.ones((4, 4), np.float32)
    with pytest.raises(warpstep.InputError, match="`x` and `y` overlap"):
        saxpy[1, 16](1.0, x.T, x, 16)
    assert (x == 1).all()
    saxpy[1, 16](1.0, x[:, ::2], x[:, 1::2], 8)
    assert x.tolist() == [[1, 2, 1, 2]] * 4


class Tensor:
    """It lends its memory through DLPack alone."""

    def __init__(self, data, device=(1, 0)):
        self.data, self.device = data, device

    def __dlpack__(self, **options):
        if self.device != (1, 0):
            raise BufferError("it is on another device")
        return self.data.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.device


class OldTensor(Tensor):
    def __dlpack__(self, stream=None):
        return self.data.__dlpack__()

    def __array__(self, dtype=None, copy=None):
        return self.data


@pytest.mark.parametrize("kind", [Tensor, OldTensor])
def test_a_tensor_is_changed_in_place(saxpy, kind):
    y = grid()
    saxpy[1, 64](1.0, kind(grid().T), kind(y.T), 48)
    assert np.array_equal(y, 2 * grid())


def test_pythons_own_buffers_are_changed_in_place(saxpy):
    y = array.array("f", [1, 2])
    saxpy[1, 2](1.0, grid(), y, 2)
    assert y.tolist() == [1, 3]


def test_an_array_of_structs_is_its_bytes(saxpy):
    y = np.array([(1, 2), (3, 4)], [("a", ">f4"), ("b", ">f4")])
    saxpy[1, 4](1.0, grid(), y, 4)
    assert y.tolist() == [(1, 3), (5, 7)]


def test_what_would_be_copied_is_refused(saxpy):
    with pytest.raises(TypeError, match="`y` is a list"):
        saxpy[1, 1](1.0, grid(), [1.0], 1)
    with pytest.raises(warpstep.InputError, match="`y` holds object"):
        saxpy[1, 1](1.0, grid(), np.array([None]), 1)
    with pytest.raises(warpstep.InputError, match="`y` cannot lend its memory"):
        saxpy[1, 1](1.0, grid(), Tensor(grid(), device=(2, 0)), 1)


def test_numpys_default_types_are_warned_of(saxpy):
    with pytest.warns(warpstep.KernelWarning, match="`x` holds float64") as caught:
        saxpy[1, 1](1.0, np.ones(1), grid(), 1)
    assert caught[0].filename == __file__


@pytest.mark.parametrize("dtype", ["<u4", ">u4"])
def test_what_is_written_during_a_launch_is_not_lost(monkeypatch, dtype):
    kernel = warpstep.assemble('.kernel k(.ptr x) { red.global.add.u32 [x], 1; printf "."; }').k
    x = np.zeros(2, dtype)

    def launch(meanwhile):
        # The kernel's text is printed between its end and the copying back, where another thread could run.
        with monkeypatch.context() as patch:
            patch.setattr("builtins.print", lambda *_, **__: x.put(meanwhile, 7))
            kernel[1, 1](x)

    launch(meanwhile=1)
    assert x.tolist() == [1, 7]
    with pytest.raises(warpstep.InputError, match="something else changed"):
        launch(meanwhile=0)
    assert x.tolist() == [7, 7]
