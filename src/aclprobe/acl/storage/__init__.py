"""How a tensor is stored: its storage shape, its size in bytes, and its values in memory.

Judging and solving a call use this package and must start quickly, so only the functions that need NumPy import it.
"""

from aclprobe.acl.storage.blocks import block_steps, from_blocks, from_nz_blocks, to_blocks, to_nz_blocks
from aclprobe.acl.storage.edits import dense, with_dtype, with_format, with_view
from aclprobe.acl.storage.elements import (
    COMPLEX_PARTS,
    REPRESENTABLE_DTYPES,
    WIDENED_DTYPES,
    WIDEST_ELEMENT_BYTES,
    codes_of,
    float_limits,
    numpy_dtype,
    rounded,
    values_of_codes,
)
from aclprobe.acl.storage.layout import (
    NZ_FORMATS,
    UNREPRESENTABLE,
    allows_gaps,
    blocked_formats,
    byte_size,
    byte_span,
    can_lay_out,
    dense_tensor,
    is_in_blocks,
    is_representable,
    storage_bytes,
    storage_shape,
    usual_c0,
    view_fits,
)
from aclprobe.acl.storage.memory import (
    copy_view,
    decode,
    decode_scalar,
    decoder_of,
    encode,
    encode_scalar,
    is_decoded_in_place,
)
from aclprobe.acl.storage.packing import INT4_PER_INT32, pack_int4, unpack_int4

__all__ = [
    "COMPLEX_PARTS",
    "INT4_PER_INT32",
    "NZ_FORMATS",
    "REPRESENTABLE_DTYPES",
    "UNREPRESENTABLE",
    "WIDENED_DTYPES",
    "WIDEST_ELEMENT_BYTES",
    "allows_gaps",
    "block_steps",
    "blocked_formats",
    "byte_size",
    "byte_span",
    "can_lay_out",
    "codes_of",
    "copy_view",
    "decode",
    "decode_scalar",
    "decoder_of",
    "dense",
    "dense_tensor",
    "encode",
    "encode_scalar",
    "float_limits",
    "from_blocks",
    "from_nz_blocks",
    "is_decoded_in_place",
    "is_in_blocks",
    "is_representable",
    "numpy_dtype",
    "pack_int4",
    "rounded",
    "storage_bytes",
    "storage_shape",
    "to_blocks",
    "to_nz_blocks",
    "unpack_int4",
    "usual_c0",
    "values_of_codes",
    "view_fits",
    "with_dtype",
    "with_format",
    "with_view",
]
