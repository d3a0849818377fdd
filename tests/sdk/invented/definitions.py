import numpy as np

from aclprobe.operators import op


def tally(tensors, scalars, ints, floats, bools, word, dtype, *plain):
    sums = [sum(map(np.sum, tensors)), sum(scalars), sum(ints), sum(floats), sum(bools)]
    return np.array([*sums, len(word), dtype == "BF16", *plain], float)


op("Blend", "x weight:scalar >out", lambda x, weight: x * weight, shapes="x.shape")
op("Pick", "x index >out", lambda x, index: x[index], shapes="index.shape")
op(
    "Tally",
    "tensors:tensors scalars:scalars ints:ints floats:floats bools:bools word:str dtype:dtype flag:bool "
    "wide:int middle:int narrow:int natural:int single:float precise:float >out",
    tally,
)
