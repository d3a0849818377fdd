"""The aclop path, which compiles an operator by its name. Only Identity runs, since torch_npu copies with it."""

from dataclasses import dataclass
from math import prod

from aclprobe.acl.dtypes import DTYPE_BY_CODE
from aclprobe.acl.formats import FORMAT_BY_CODE, PRIVATE_FORMATS
from aclprobe.acl.storage import byte_size
from aclprobe.sdk.abi.exports import INVALID_PARAM, export
from aclprobe.sdk.abi.handles import Handles
from aclprobe.sdk.abi.memory import COPY_KINDS, Memory
from aclprobe.sdk.abi.pointers import read, read_string, write
from aclprobe.sdk.abi.unsupported import NOT_SUPPORTED
from aclprobe.targets.reference import Refusal

_EXECUTE = (
    "const char* opType, int numInputs, const aclTensorDesc* const* inputDesc, const aclDataBuffer* const* inputs, "
    "int numOutputs, const aclTensorDesc* const* outputDesc, aclDataBuffer* const* outputs, const aclopAttr* attr, "
    "aclopEngineType engineType, aclopCompileType compileFlag, const char* opPath, aclrtStream stream"
)
_OPTIONAL = "inputDesc inputs outputDesc outputs attr opPath"
_ATTRIBUTE = "aclopAttr* attr, const char* attrName"


@dataclass(slots=True)
class TensorDescription:
    dtype: int
    shape: tuple[int, ...]  # of the storage
    format: int


class Aclop:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._descriptions = Handles[TensorDescription]("aclTensorDesc", INVALID_PARAM)
        self._buffers = Handles[tuple[int, int]]("aclDataBuffer", INVALID_PARAM)
        self._attributes = Handles[None]("aclopAttr", INVALID_PARAM)

    @export(f"aclError aclopCompileAndExecute({_EXECUTE})", nullable=_OPTIONAL)
    @export(f"aclError aclopCompileAndExecuteV2({_EXECUTE})", nullable=_OPTIONAL)
    def execute(self, name: int, *arguments: int) -> None:
        operator = read_string(name)
        if operator != "Identity":
            raise Refusal(NOT_SUPPORTED, f"{operator} takes the aclop path, which the CPU reference does not compute")
        source, (source_address, source_size) = self._only_operand(*arguments[:3])
        target, (target_address, room) = self._only_operand(*arguments[3:6])
        formats = [FORMAT_BY_CODE.get(each.format, "UNDEFINED") for each in (source, target)]
        if (source.dtype, source.shape) != (target.dtype, target.shape) or not _have_one_layout(*formats):
            raise Refusal(NOT_SUPPORTED, f"the CPU reference cannot convert {' to '.join(formats)} with Identity")
        size = byte_size(DTYPE_BY_CODE[source.dtype], prod(source.shape))
        if size > source_size:
            raise Refusal(INVALID_PARAM, f"the input takes {size} bytes, but its buffer has {source_size}")
        self._memory.copy(target_address, room, source_address, size, COPY_KINDS.index("DEFAULT"), arguments[-1])

    def _only_operand(self, count: int, descriptions: int, buffers: int) -> tuple[TensorDescription, tuple[int, int]]:
        if count != 1 or not descriptions or not buffers:
            raise Refusal(INVALID_PARAM, "Identity has one input and one output")
        (description,), (buffer,) = read("uintptr_t", descriptions, 1), read("uintptr_t", buffers, 1)
        return self._descriptions.get(description, "a description"), self._buffers.get(buffer, "a buffer")

    @export(
        "aclTensorDesc* aclCreateTensorDesc(aclDataType dataType, int numDims, const int64_t* dims, aclFormat format)",
        nullable="dims",
    )
    def describe(self, dtype: int, rank: int, dims: int, format_code: int) -> int:
        return self._descriptions.add(TensorDescription(dtype, read("int64_t", dims, max(rank, 0)), format_code))

    @export("aclError aclDestroyTensorDesc(const aclTensorDesc* desc)", nullable="desc")
    def destroy_description(self, handle: int) -> None:
        if handle:
            self._descriptions.remove(handle, "desc")

    @export("aclError aclSetTensorShape(aclTensorDesc* desc, int numDims, const int64_t* dims)", nullable="dims")
    def set_shape(self, handle: int, rank: int, dims: int) -> None:
        self._descriptions.get(handle, "desc").shape = read("int64_t", dims, max(rank, 0))

    @export("aclError aclSetTensorFormat(aclTensorDesc* desc, aclFormat format)")
    def set_format(self, handle: int, format_code: int) -> None:
        self._descriptions.get(handle, "desc").format = format_code

    @export("aclError aclSetTensorDescName(aclTensorDesc* desc, const char* name)", nullable="name")
    @export("aclError aclSetTensorPlaceMent(aclTensorDesc* desc, aclMemType memType)")
    def label(self, handle: int, _label: int) -> None:
        self._descriptions.get(handle, "desc")

    @export("aclDataType aclGetTensorDescType(const aclTensorDesc* desc)", "dtype")
    @export("aclFormat aclGetTensorDescFormat(const aclTensorDesc* desc)", "format")
    def code_of(self, attribute: str, handle: int) -> int:
        return int(getattr(self._descriptions.get(handle, "desc"), attribute))

    @export("size_t aclGetTensorDescNumDims(const aclTensorDesc* desc)")
    def rank(self, handle: int) -> int:
        return len(self._descriptions.get(handle, "desc").shape)

    @export("aclError aclGetTensorDescDimV2(const aclTensorDesc* desc, size_t index, int64_t* dimSize)")
    def size(self, handle: int, axis: int, out: int) -> None:
        shape = self._descriptions.get(handle, "desc").shape
        if axis >= len(shape):
            raise Refusal(INVALID_PARAM, f"index is {axis}, but the rank is {len(shape)}")
        write("int64_t", out, shape[axis])

    @export("aclDataBuffer* aclCreateDataBuffer(void* data, size_t size)", nullable="data")
    def create_buffer(self, address: int, size: int) -> int:
        return self._buffers.add((address, size))

    @export("aclError aclDestroyDataBuffer(const aclDataBuffer* dataBuffer)")
    def destroy_buffer(self, handle: int) -> None:
        self._buffers.remove(handle, "dataBuffer")

    @export("aclopAttr* aclopCreateAttr()")
    def create_attributes(self) -> int:
        return self._attributes.add(None)

    @export("aclError aclopDestroyAttr(const aclopAttr* attr)", nullable="attr")
    def destroy_attributes(self, handle: int) -> None:
        if handle:
            self._attributes.remove(handle, "attr")

    @export(f"aclError aclopSetAttrBool({_ATTRIBUTE})")
    @export(f"aclError aclopSetAttrDataType({_ATTRIBUTE})")
    @export(f"aclError aclopSetAttrFloat({_ATTRIBUTE})")
    @export(f"aclError aclopSetAttrInt({_ATTRIBUTE})")
    @export(f"aclError aclopSetAttrString({_ATTRIBUTE})")
    @export(f"aclError aclopSetAttrListBool({_ATTRIBUTE})")
    @export(f"aclError aclopSetAttrListFloat({_ATTRIBUTE})")
    @export(f"aclError aclopSetAttrListInt({_ATTRIBUTE})")
    @export(f"aclError aclopSetAttrListListInt({_ATTRIBUTE})")
    def set_attribute(self, handle: int, _name: int) -> None:
        """Identity has no attributes, so the value that follows the name is never read."""
        self._attributes.get(handle, "attr")


def _have_one_layout(one: str, other: str) -> bool:
    """A cast between plain formats changes only the label."""
    return one == other or PRIVATE_FORMATS.keys().isdisjoint((one, other))
