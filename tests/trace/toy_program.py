"""A program for the toy toolkit. Each argument is a step: a length to copy, or a word."""

import ctypes
import os
import sys
import time
from ctypes import byref, c_int64, c_uint64, c_void_p

runtime, operators = ctypes.CDLL("libascendcl.so", ctypes.RTLD_GLOBAL), ctypes.CDLL("libopapi_math.so")
operators.aclCreateTensor.restype = c_void_p
runtime.aclInit(None)
runtime.aclrtSetDevice(0)


def tensor(length):
    shape, strides, memory = (c_int64 * 1)(length), (c_int64 * 1)(1), c_void_p()
    runtime.aclrtMalloc(byref(memory), c_uint64(4 * length), 0)
    return c_void_p(
        operators.aclCreateTensor(shape, c_uint64(1), 0, strides, c_int64(0), 2, shape, c_uint64(1), memory)
    )


for step in sys.argv[1:]:
    if step == "wait":
        print("waiting", flush=True)
        time.sleep(600)
    elif step == "fail":
        sys.exit(3)
    elif step == "warn":
        os.write(2, b"CAUTION: The operator 'aten::odd.out' has no kernel and will fall back to run on the CPU.\n")
    else:
        size, executor = c_uint64(), c_void_p()
        length = int(step)
        status = operators.aclnnToyCopyGetWorkspaceSize(tensor(length), tensor(length), byref(size), byref(executor))
        print("status", status, flush=True)
