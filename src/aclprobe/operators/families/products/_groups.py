"""Group lists, which say how many rows each expert gets."""

from collections.abc import Callable
from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import Loose, NamedCall, Sample, data

ENDS, SIZES, PAIRS = 0, 1, 2  # what a list holds; a pair is an expert and its size
Spans = list[tuple[int, slice]]


def spans_of(groups: Any, list_type: int) -> Spans:
    """Each expert, with its part of the axis that is split."""
    groups = np.asarray(groups)
    ends = groups if list_type == ENDS else np.cumsum(groups[:, 1] if list_type == PAIRS else groups)
    experts = groups[:, 0].tolist() if list_type == PAIRS else range(ends.size)
    return list(zip(experts, map(slice, [0, *ends.tolist()], ends.tolist()), strict=True))


def as_group_list(sizes: Any, list_type: int) -> Any:
    if list_type != PAIRS:
        return np.cumsum(sizes) if list_type == ENDS else sizes
    experts = np.argsort(np.equal(sizes, 0), kind="stable")  # those without rows come last
    return np.stack([experts, np.take(sizes, experts)], 1)


def drawn_group_list(draw: data.Draw, tensor: Tensor, call: NamedCall, total: int) -> Any:
    sizes = data.partition(total)(draw, Tensor(tensor.shape[:1], tensor.dtype, tensor.format), call)
    return as_group_list(sizes, getattr(call, "listType", ENDS))


def group_list(total: str) -> data.Maker:
    return lambda draw, tensor, call: drawn_group_list(draw, tensor, call, call.evaluate(total))


def sampled_ends(sample: Sample, count: int, total: int) -> tuple[int, ...]:
    """For a group list that is an array, and so a part of the call."""
    return (*sorted(sample.integer(0, total) for _ in range(count - 1)), total)


def joined(parts: list[Loose], rows: int) -> Loose:
    """The parts one after another. Rows after the last of them may hold anything."""

    def filled(arrays: list[Any], filler: float) -> Any:
        spare = np.full((rows - sum(map(len, arrays)), *arrays[0].shape[1:]), filler, arrays[0].dtype)
        return np.concatenate([*arrays, spare])

    def slack() -> Any:
        return filled([np.zeros(part.values.shape) + part.computed_slack() for part in parts], np.inf)

    return Loose(filled([part.values for part in parts], 0), slack)


def by_rows(spans: Spans, rows: int, product: Callable[[int, slice], Loose]) -> Loose:
    used = [(expert, span) for expert, span in spans if span.stop > span.start]
    return joined([product(expert, span) for expert, span in used or spans[:1]], rows)


def of_expert(operand: Any, expert: int) -> Any:
    """From a stack, or from a list with one tensor for each expert."""
    return None if operand is None else operand[expert]
