import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aclprobe.acl.call import Call, Tensor
from aclprobe.contract.model import Contract, Param
from aclprobe.targets.arena import Arena, NotLaunchable, ample_room

CONTRACT = Contract("aclnnSample", (Param("x", "tensor"), Param("out", "tensor", "out")))


def arena_of(x, out, room=0, soc="A2"):
    return Arena(CONTRACT, Call(CONTRACT.api, soc, (x, out)), room)


@given(st.integers(1, 9), st.integers(1, 3), st.integers(0, 4), st.data())
def test_every_changed_byte_is_blamed_rightly(length, stride, offset, data):
    tensor = Tensor((length,), "INT16", "ND", (stride,), offset)
    arena, values = arena_of(tensor, tensor), np.arange(length, dtype=np.int16)
    before = arena.image([values, None], 0x7B)
    assert arena.views(before)[0].tolist() == values.tolist()
    after, byte = before.copy(), data.draw(st.integers(0, arena.size - 1))
    after[byte] ^= 1
    in_x, in_out = (
        old.tolist() != new.tolist() for old, new in zip(arena.views(before), arena.views(after), strict=True)
    )
    overrun, modified = arena.damage(before, after)
    in_padding = any(slot.padding.start <= byte < slot.padding.stop for slot in arena.slots)
    assert (bool(overrun), modified) == (not (in_x or in_out or in_padding), [0] if in_x else [])


@pytest.mark.parametrize(
    ("soc", "out", "free"),
    [
        ("A2", Tensor((3,), "FLOAT", "ND"), range(64)),
        ("310P", Tensor((8,), "FLOAT", "ND"), range(64)),
        ("A3", Tensor((9,), "FLOAT", "ND"), range(96)),
        ("A5", Tensor((3,), "FLOAT", "ND"), range(32)),
        ("A5", Tensor((8,), "FLOAT", "ND"), range(32)),
        ("A2", Tensor((0, 3), "FLOAT", "ND"), ()),
        ("A2", Tensor((2,), "INT8", "ND", (2,), 1), (1, *range(3, 64))),
        ("A5", Tensor((2,), "INT8", "ND", None, 0, (5,)), (0, 1, *range(5, 32))),
    ],
)
def test_a_kernel_may_write_its_view_and_the_padding_after_the_storage(soc, out, free):
    arena = arena_of(Tensor((1,), "INT8", "ND"), out, soc=soc)

    def is_allowed(byte):
        before = arena.image([np.zeros(1, np.int8), None], 0x7B)
        after = before.copy()
        after[arena.slots[1].start + byte] ^= 1
        return arena.damage(before, after) == ([], [])

    assert list(filter(is_allowed, range(-8, 200))) == list(free)


def test_an_illegal_call_has_room_for_its_largest_shape():
    small, large = Tensor((1,), "INT8", "ND"), Tensor((100_000,), "DOUBLE", "ND")
    arena = arena_of(large, small, ample_room(Call(CONTRACT.api, "A2", (large, small))))
    assert arena.size - arena.slots[1].start >= 800_000


@pytest.mark.parametrize(
    "tensor",
    [
        Tensor((4,), "UINT1", "ND"),
        Tensor((4, 4), "FLOAT", "FRACTAL_NZ"),
        Tensor((-1,), "FLOAT", "ND"),
        Tensor((4,), "FLOAT", "ND", (2,), 0, (4,)),
    ],
)
def test_what_cannot_be_laid_out(tensor):
    with pytest.raises(NotLaunchable):
        arena_of(tensor, tensor)


@pytest.mark.parametrize(
    ("out", "free_bits"),
    [
        (Tensor((3,), "INT4", "ND"), range(16)),  # the rest of the last byte is padding
        (Tensor((2,), "INT4", "ND", None, 1, (4,)), range(4, 12)),
        (Tensor((2,), "INT4", "ND", (3,), 0, (4,)), (*range(4), *range(12, 16))),
        (Tensor((1, 1), "INT4", "FRACTAL_NZ", None, 0, (1, 1, 16, 64)), range(16)),
    ],
)
def test_a_write_beside_a_packed_element_is_stray(out, free_bits):
    arena = arena_of(Tensor((1,), "INT8", "ND"), out)

    def is_allowed(bit):
        before = arena.image([np.zeros(1, np.int8), None], 0x7B)
        after = before.copy()
        after[arena.slots[1].start + bit // 8] ^= 1 << bit % 8
        return arena.damage(before, after) == ([], [])

    assert list(filter(is_allowed, range(16))) == list(free_bits)
