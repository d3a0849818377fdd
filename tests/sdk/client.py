"""Calls a toolkit as a Python program would: through cffi, by the toolkit's own headers."""

import re
from pathlib import Path

import numpy as np
from cffi import FFI

from aclprobe.acl.arrays import DTYPE_OF_NUMPY
from aclprobe.acl.dtypes import DTYPES

INVENTED = Path(__file__).parent / "invented"
HEADERS = ("acl/acl_base", "acl/acl_rt", "aclnn/acl_meta")


class Client:
    def __init__(self, root, operators=("blend", "tally", "pick")):
        self.ffi = FFI()
        headers = [*HEADERS, *(f"aclnnop/aclnn_{name}" for name in operators)]
        text = "".join((root / "include" / f"{name}.h").read_text() for name in headers)
        self.ffi.cdef(re.sub(r'^(#(?!define \w+ \d+$).*|static .*|extern "C" \{|\})$', "", text, flags=re.M))
        self.null = self.ffi.NULL
        self._libraries = [self.ffi.dlopen(str(root / f"lib64/lib{n}.so")) for n in ("ascendcl", "nnopbase", "opapi")]

    def __getattr__(self, name):
        return getattr(next((library for library in self._libraries if hasattr(library, name)), None), name)

    def message(self):
        text = self.aclGetRecentErrMsg()
        return self.ffi.string(text).decode() if text else None

    def made(self, function, *arguments, c_type="void*"):
        out = self.ffi.new(f"{c_type}*")
        assert function(out, *arguments) == 0, self.message()
        return out[0]

    def allocate(self, size):
        return self.made(self.aclrtMalloc, size, 0)

    def upload(self, array):
        memory = self.allocate(array.nbytes)
        assert self.aclrtMemcpy(memory, array.nbytes, self.ffi.from_buffer(array), array.nbytes, 1) == 0
        return memory

    def download(self, memory, count, dtype=np.float32):
        array = np.empty(count, dtype)
        assert self.aclrtMemcpy(self.ffi.from_buffer(array), array.nbytes, memory, array.nbytes, 2) == 0
        return array.tolist()

    def view(self, memory, shape, strides=None, offset=0, storage=None, dtype="FLOAT"):
        storage = storage or shape
        code = DTYPES[dtype].code
        return self.aclCreateTensor(
            shape, len(shape), code, strides or self.null, offset, 2, storage, len(storage), memory
        )

    def tensor(self, values, dtype=np.float32):
        """The handle, and its memory."""
        array = np.array(values, dtype)
        memory = self.upload(array)
        return self.view(memory, array.shape, dtype=DTYPE_OF_NUMPY[array.dtype]), memory

    def scalar(self, value):
        return self.aclCreateScalar(self.ffi.new("float*", value), 0)

    def plan(self, api, *arguments):
        """The status, the workspace's size and the executor."""
        size, executor = self.ffi.new("uint64_t*"), self.ffi.new("aclOpExecutor**")
        return getattr(self, f"{api}GetWorkspaceSize")(*arguments, size, executor), size[0], executor[0]

    def run(self, api, *arguments, stream=None):
        """The status of the first phase that fails, or 0."""
        status, size, executor = self.plan(api, *arguments)
        return status or getattr(self, api)(self.allocate(size), size, executor, stream or self.null)
