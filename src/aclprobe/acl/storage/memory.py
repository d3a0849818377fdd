"""Reading and writing the values of a representable tensor, whose data pointer is `address` bytes into a buffer."""

from collections.abc import Callable
from functools import partial
from math import prod
from typing import TYPE_CHECKING, Any

from aclprobe.acl.call import Scalar, Tensor
from aclprobe.acl.dtypes import DTYPES
from aclprobe.acl.formats import PRIVATE_FORMATS
from aclprobe.acl.shapes import view_span
from aclprobe.acl.storage.blocks import from_blocks, to_blocks
from aclprobe.acl.storage.elements import (
    WIDENED_DTYPES,
    WIDEST_ELEMENT_BYTES,
    code_dtype,
    codes_of,
    numpy_dtype,
    values_of_codes,
)
from aclprobe.acl.storage.layout import (
    UNREPRESENTABLE,
    Blocks,
    blocks_of,
    byte_size,
    byte_span,
    is_in_blocks,
    last_two_swapped,
)
from aclprobe.acl.storage.packing import packed, unpacked

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_CONVERTED_DTYPES = frozenset({*WIDENED_DTYPES, *(name for name, dtype in DTYPES.items() if dtype.bits < 8)})


def is_decoded_in_place(tensor: Tensor) -> bool:
    """Whether `decode` gives a view of the memory. If not, it gives a copy, and changes to that need `encode`."""
    return tensor.dtype not in _CONVERTED_DTYPES and not (tensor.format in PRIVATE_FORMATS and is_in_blocks(tensor))


def decode(tensor: Tensor, memory: Any, address: int) -> "NDArray[Any]":
    """The values, in the shape of the view."""
    import numpy as np

    if 0 in tensor.shape:
        return np.empty(tensor.shape, numpy_dtype(tensor.dtype))
    if is_decoded_in_place(tensor):
        return _view(tensor, numpy_dtype(tensor.dtype), memory, address)
    return values_of_codes(np.array(_read_codes(tensor, memory, address), order="C"), tensor.dtype)


def decoder_of(tensor: Tensor) -> "Callable[[Any, int], NDArray[Any]]":
    """`decode`, for a tensor that is decoded many times."""
    import numpy as np

    if 0 in tensor.shape or not is_decoded_in_place(tensor):
        return partial(decode, tensor)
    shape, dtype = tensor.shape, numpy_dtype(tensor.dtype)
    offset, strides = tensor.offset * dtype.itemsize, _byte_strides(tensor, dtype.itemsize)
    return lambda memory, address: np.ndarray(shape, dtype, memory, address + offset, strides)


def encode(tensor: Tensor, values: "NDArray[Any]", memory: Any, address: int) -> None:
    """Writes values of the tensor's dtype, bit for bit. Gaps in the view stay, and the padding of blocks is zeros."""
    if tensor.strides is None and type(memory) is bytearray and is_decoded_in_place(tensor):
        first, data = address + byte_span(tensor)[0], values.tobytes()
        memory[first : first + len(data)] = data
    elif values.size:  # as codes, since a copy as BOOL would turn every byte but 0 into 1
        _write_codes(tensor, codes_of(values.reshape(tensor.shape), tensor.dtype), memory, address)


def copy_view(tensor: Tensor, source: Any, destination: bytearray, address: int) -> None:
    """Copies the bits that a kernel may write: the view, the padding of its blocks, and the end of a last byte."""
    first, stop = byte_span(tensor)
    bits = DTYPES[tensor.dtype].bits
    if (tensor.strides is None and bits >= 8) or first == stop or is_in_blocks(tensor):
        destination[address + first : address + stop] = source[address + first : address + stop]
        return
    _write_codes(tensor, _read_codes(tensor, source, address), destination, address)
    whole_bytes, used_bits = divmod(prod(tensor.storage) * bits, 8)
    if used_bits:
        last, used = address + whole_bytes, (1 << used_bits) - 1
        destination[last] = destination[last] & used | source[last] & ~used


def _view(tensor: Tensor, dtype: "np.dtype[Any]", memory: Any, address: int) -> "NDArray[Any]":
    import numpy as np

    strides = _byte_strides(tensor, dtype.itemsize)
    return np.ndarray(tensor.shape, dtype, memory, address + tensor.offset * dtype.itemsize, strides)


def _byte_strides(tensor: Tensor, width: int) -> list[int] | None:
    if tensor.strides is None:
        return None
    # The stride of an axis of size 1 may be any number.
    return [stride * width if size > 1 else 0 for size, stride in zip(tensor.shape, tensor.strides, strict=True)]


def _stored(tensor: Tensor) -> tuple[Tensor, Blocks | None]:
    """The view of its elements as they lie in memory, and its blocks."""
    blocks = blocks_of(tensor) if is_in_blocks(tensor) else None
    return (Tensor(blocks.shape, tensor.dtype, "ND") if blocks else tensor), blocks


def _read_codes(tensor: Tensor, memory: Any, address: int) -> "NDArray[Any]":
    import numpy as np

    stored, blocks = _stored(tensor)
    if DTYPES[tensor.dtype].bits < 8:
        codes = _Unpacked(stored, memory, address).view
    else:
        codes = _view(stored, np.dtype(code_dtype(tensor.dtype)), memory, address)
    if blocks is None:
        return codes
    if blocks.transposed:
        return from_blocks(codes, last_two_swapped(tensor.shape), tensor.format, blocks.shape[-1]).swapaxes(-1, -2)
    return from_blocks(codes, tensor.shape, tensor.format, blocks.shape[-1])


def _write_codes(tensor: Tensor, codes: "NDArray[Any]", memory: Any, address: int) -> None:
    stored, blocks = _stored(tensor)
    if blocks:
        codes = to_blocks(codes.swapaxes(-1, -2) if blocks.transposed else codes, tensor.format, blocks.shape[-1])
    if DTYPES[tensor.dtype].bits < 8:
        _Unpacked(stored, memory, address).write(codes.reshape(stored.shape))
    else:
        _view(stored, codes.dtype, memory, address)[...] = codes.reshape(stored.shape)


class _Unpacked:
    """The bytes that a view of packed elements touches, with a byte for each element."""

    def __init__(self, tensor: Tensor, memory: Any, address: int) -> None:
        import numpy as np

        self._bits = bits = DTYPES[tensor.dtype].bits
        first, stop = byte_span(tensor)
        self._bytes = np.ndarray(stop - first, np.uint8, memory, address + first)
        # Whole groups, which start and end at the edge of a byte: 2 elements of 4 bits, or 4 of 6 bits.
        per_group = 2 if bits == 4 else 4
        start, end = view_span(tensor.shape, tensor.view_strides, tensor.offset)
        start, end = start - start % per_group, end + -end % per_group
        self._touched = slice(first - start * bits // 8, stop - start * bits // 8)
        groups = np.zeros((end - start) * bits // 8, np.uint8)
        groups[self._touched] = self._bytes
        self._codes = unpacked(groups, bits)
        self.view = _view(tensor, self._codes.dtype, self._codes, -start)

    def write(self, codes: "NDArray[Any]") -> None:
        self.view[...] = codes
        self._bytes[:] = packed(self._codes, self._bits)[self._touched]


def encode_scalar(scalar: Scalar) -> bytes:
    """What aclCreateScalar reads. A dtype that the host cannot hold gets zeros."""
    import numpy as np

    if scalar.dtype in UNREPRESENTABLE:
        return bytes(WIDEST_ELEMENT_BYTES)
    with np.errstate(all="ignore"):
        value = scalar.value if DTYPES[scalar.dtype].kind == "complex" else scalar.value.real
        return codes_of(np.array([value]), scalar.dtype).tobytes()


def decode_scalar(data: Any, dtype: str) -> Scalar:
    """For a dtype that the host cannot hold, the value is the first byte."""
    held = "UINT8" if dtype in UNREPRESENTABLE else dtype
    return Scalar(decode(Tensor((), held, "ND"), bytes(data)[: byte_size(held, 1)], 0).item(), dtype)
