"""Elements of fewer than 8 bits follow one another without gaps, the first in the lowest bits."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from numpy.typing import NDArray

INT4_PER_INT32 = 8


def packed(codes: "NDArray[Any]", bits: int) -> "NDArray[Any]":
    """The bytes for a flat array of codes that fills them."""
    import numpy as np

    if bits == 4:
        pairs: NDArray[Any] = codes[0::2] | codes[1::2] << 4
        return pairs
    return np.packbits(np.unpackbits(codes[:, None], axis=1, count=bits, bitorder="little"), bitorder="little")


def unpacked(data: "NDArray[Any]", bits: int) -> "NDArray[Any]":
    """A code for each whole element in a flat array of bytes."""
    import numpy as np

    if bits == 4:
        return np.stack([data & 0xF, data >> 4], -1).reshape(-1)
    digits = np.unpackbits(data, count=data.size * 8 // bits * bits, bitorder="little")
    return np.packbits(digits.reshape(-1, bits), axis=1, bitorder="little").reshape(-1)


def pack_int4(values: "NDArray[Any]") -> "NDArray[Any]":
    """Each eight values along the last axis as one INT32, with the first in the lowest bits."""
    import numpy as np

    nibbles = (values & 0xF).astype(np.uint8)
    return np.ascontiguousarray(nibbles[..., 0::2] | nibbles[..., 1::2] << 4).view("<i4")


def unpack_int4(words: "NDArray[Any]") -> "NDArray[Any]":
    """Undoes `pack_int4`. The values come as int8."""
    import numpy as np

    pairs = np.ascontiguousarray(words, "<i4").view(np.int8)
    # Shifting a signed byte to the right extends its sign.
    return np.stack([pairs << 4 >> 4, pairs >> 4], -1).reshape(*words.shape[:-1], words.shape[-1] * INT4_PER_INT32)
