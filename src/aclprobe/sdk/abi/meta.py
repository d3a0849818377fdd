"""Tensors, scalars, arrays and lists. Each copies what describes it, and a list owns its members."""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from aclprobe.acl.call import Scalar, Tensor
from aclprobe.acl.dtypes import DTYPE_BY_CODE, DTYPES, NOT_FOR_SCALARS
from aclprobe.acl.formats import FORMAT_BY_CODE, FORMATS
from aclprobe.acl.kinds import C_TYPES, LIST_KINDS, Kind
from aclprobe.acl.shapes import Shape, contiguous_strides
from aclprobe.acl.statuses import PARAM_INVALID, PARAM_NULLPTR
from aclprobe.acl.storage import byte_size, decode_scalar
from aclprobe.sdk.abi.channel import Action, client
from aclprobe.sdk.abi.exports import Method, export
from aclprobe.sdk.abi.handles import FIRST_RANGE, RANGE_BITS, Handles
from aclprobe.sdk.abi.pointers import new_array, read, read_bytes, unpack, write
from aclprobe.targets.reference import Refusal

HANDLE_KINDS = [kind for kind, c_type in C_TYPES.items() if c_type.handle]
MEMBER_KINDS: dict[Kind, Kind] = {"tensor_list": "tensor", "scalar_list": "scalar"}
RANGES = {kind: FIRST_RANGE + place for place, kind in enumerate(HANDLE_KINDS)}
MEMBER_TYPES = {kind: "uintptr_t" if kind in MEMBER_KINDS else str(C_TYPES[kind].element) for kind in LIST_KINDS}
_KIND_OF_RANGE = {number: kind for kind, number in RANGES.items()}
_DESCRIPTION = (
    "const int64_t* viewDims, uint64_t viewDimsNum, aclDataType dataType, const int64_t* stride, int64_t offset, "
    "aclFormat format, const int64_t* storageDims, uint64_t storageDimsNum, void* tensorData"
)
_OPTIONAL = "viewDims stride storageDims tensorData"


@dataclass(slots=True)
class DeviceTensor:
    tensor: Tensor
    address: int  # borrowed
    view_format: str | None = None  # it stays as it was when an operator puts the tensor into blocks


def _export_each(kinds: list[Kind], declaration: str, nullable: str = "") -> Callable[[Method], Method]:
    """One function per kind; the method gets the kind first."""

    def mark(method: Method) -> Method:
        for kind in reversed(kinds):
            c_type = C_TYPES[kind]
            members = f"const {c_type.element} const*" if kind in MEMBER_KINDS else f"const {c_type.element}*"
            export(declaration.format(c_type.handle, members=members), kind, nullable=nullable)(method)
        return method

    return mark


class Meta:
    def __init__(self) -> None:
        self.handles = {
            kind: Handles[Any](f"acl{C_TYPES[kind].handle}", PARAM_INVALID, range=RANGES[kind]) for kind in HANDLE_KINDS
        }
        self._live = {RANGES[kind]: handles.live for kind, handles in self.handles.items()}

    def created(self, handle: int, number: int, data: bytes) -> None:
        """For a call that the client has answered itself. templates/batched.c.j2 says what it sends."""
        kind = _KIND_OF_RANGE[handle >> RANGE_BITS]
        value: Any
        if kind == "tensor":
            value = DeviceTensor(_unpacked_tensor(data), number)
        elif kind == "scalar":
            value = _unpacked_scalar(data, number)
        else:
            value = unpack(MEMBER_TYPES[kind], data)
        self._live[handle >> RANGE_BITS][handle] = value

    def destroyed(self, handle: int) -> None:
        """The client knew that it was live."""
        del self._live[handle >> RANGE_BITS][handle]

    def tensor(self, handle: int, name: str = "tensor") -> DeviceTensor:
        found: DeviceTensor = self.handles["tensor"].get(handle, name)
        return found

    def resolve(self, kind: Kind, handle: int, name: str) -> Any:
        """What a handle stands for: None for null, and a list's members in place of their handles."""
        if not handle:
            return None
        value = self.handles[kind].get(handle, name)
        if kind in MEMBER_KINDS:
            return tuple([self.resolve(MEMBER_KINDS[kind], member, f"{name}[{i}]") for i, member in enumerate(value)])
        return value

    @export(f"aclTensor* aclCreateTensor({_DESCRIPTION})", nullable=_OPTIONAL)
    def create_tensor(self, *description: int) -> int:
        return self.handles["tensor"].add(DeviceTensor(_described(*description[:-1]), description[-1]))

    @export(f"aclnnStatus aclInitTensor(aclTensor* tensor, {_DESCRIPTION})", nullable=_OPTIONAL)
    def describe_again(self, handle: int, *description: int) -> None:
        held = self.tensor(handle)
        held.tensor, held.address, held.view_format = _described(*description[:-1]), description[-1], None

    @export("aclScalar* aclCreateScalar(void* value, aclDataType dataType)")
    def create_scalar(self, value: int, code: int) -> int:
        dtype = DTYPE_BY_CODE.get(code, "DT_UNDEFINED")
        if dtype in NOT_FOR_SCALARS:
            raise Refusal(PARAM_INVALID, f"dataType is {dtype}, which a scalar cannot have")
        return self.handles["scalar"].add(decode_scalar(read_bytes(value, byte_size(dtype, 1)), dtype))

    @_export_each(sorted(LIST_KINDS), "acl{0}* aclCreate{0}({members} value, uint64_t size)", nullable="value")
    def create_list(self, kind: Kind, members: int, size: int) -> int:
        return self.handles[kind].add(read(MEMBER_TYPES[kind], members, size))

    @_export_each(HANDLE_KINDS, "aclnnStatus aclDestroy{0}(const acl{0}* handle)", nullable="handle")
    def destroy(self, kind: Kind, handle: int) -> None:
        if not handle:
            return
        value = self.handles[kind].remove(handle, f"the {kind.replace('_', ' ')}")
        if kind in MEMBER_KINDS:
            live = self.handles[MEMBER_KINDS[kind]].live
            gone = [place for place, member in enumerate(value) if member and live.pop(member, None) is None]
            for member in value:
                client.tell(Action.FORGET, member)
            if gone:
                raise Refusal(PARAM_INVALID, f"member {gone[0]} was already destroyed, but a list destroys its members")

    @_export_each(sorted(LIST_KINDS), "aclnnStatus aclGet{0}Size(const acl{0}* array, uint64_t* size)")
    def size(self, kind: Kind, handle: int, size: int) -> None:
        write("uint64_t", size, len(self.handles[kind].get(handle, "array")))

    @export("aclnnStatus aclGetViewShape(const aclTensor* tensor, int64_t** dims, uint64_t* count)", "shape")
    @export("aclnnStatus aclGetStorageShape(const aclTensor* tensor, int64_t** dims, uint64_t* count)", "storage")
    @export("aclnnStatus aclGetViewStrides(const aclTensor* tensor, int64_t** dims, uint64_t* count)", "view_strides")
    def dimensions(self, attribute: str, handle: int, out: int, count: int) -> None:
        sizes = getattr(self.tensor(handle).tensor, attribute)
        write("uintptr_t", out, new_array(struct.pack(f"{len(sizes)}q", *sizes)))
        write("uint64_t", count, len(sizes))

    @export("aclnnStatus aclGetViewOffset(const aclTensor* tensor, int64_t* offset)")
    def offset(self, handle: int, out: int) -> None:
        write("int64_t", out, self.tensor(handle).tensor.offset)

    @export("aclnnStatus aclGetFormat(const aclTensor* tensor, aclFormat* format)")
    def format(self, handle: int, out: int) -> None:
        held = self.tensor(handle)
        write("int", out, FORMATS[held.view_format or held.tensor.format])

    @export("aclnnStatus aclGetDataType(const aclTensor* tensor, aclDataType* dataType)")
    def dtype(self, handle: int, out: int) -> None:
        write("int", out, DTYPES[self.tensor(handle).tensor.dtype].code)

    @export("aclnnStatus aclGetRawTensorAddr(const aclTensor* tensor, void** addr)")
    def get_address(self, handle: int, out: int) -> None:
        write("uintptr_t", out, self.tensor(handle).address)

    @export("aclnnStatus aclSetRawTensorAddr(aclTensor* tensor, void* addr)", nullable="addr")
    def set_address(self, handle: int, address: int) -> None:
        self.tensor(handle).address = address


def _described(
    dims: int, rank: int, dtype: int, stride: int, offset: int, format_code: int, storage_dims: int, storage_rank: int
) -> Tensor:
    if (rank and not dims) or (storage_rank and not storage_dims):
        raise Refusal(PARAM_NULLPTR, f"{'storageDims' if dims or not rank else 'viewDims'} is null, but has a count")
    storage = read("int64_t", storage_dims, storage_rank) if storage_dims else None
    return tensor_from_codes(
        read("int64_t", dims, rank), dtype, read("int64_t", stride, rank), offset, format_code, storage
    )


@lru_cache(1 << 14)
def _unpacked_tensor(data: bytes) -> Tensor:
    dtype, offset, format_code, rank, stride_count, has_storage, *sizes = unpack("int64_t", data)
    shape, strides, storage = sizes[:rank], sizes[rank : rank + stride_count], sizes[rank + stride_count :]
    return tensor_from_codes(
        tuple(shape), dtype, tuple(strides), offset, format_code, tuple(storage) if has_storage else None
    )


@lru_cache(1 << 10)
def _unpacked_scalar(data: bytes, dtype: int) -> Scalar:
    return decode_scalar(data, DTYPE_BY_CODE[dtype])


def tensor_from_codes(
    shape: Shape, dtype: int, strides: Shape, offset: int, format_code: int, storage: Shape | None
) -> Tensor:
    dense = not strides or strides == contiguous_strides(shape)
    return Tensor(
        shape,
        DTYPE_BY_CODE.get(dtype, "DT_UNDEFINED"),
        FORMAT_BY_CODE.get(format_code, "UNDEFINED"),
        None if dense else strides,
        offset,
        None if dense and not offset and storage == shape else storage,
    )
