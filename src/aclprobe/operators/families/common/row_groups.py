"""The groups that the rows of a tensor fall into, one for each expert. Rows after the last group are spare."""

from dataclasses import replace
from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.operators import Loose, NamedCall, data

ROWS = "prod(x.shape[:-1])"


def as_rows(x: Any) -> Any:
    return x.reshape(-1, x.shape[-1])


def by_row(values: Any, ends: Any, rows: int) -> Any:
    """For each row, its group's part of `values`. Spare rows get the last group's, and without groups all is one."""
    if ends is None:
        return values.reshape(1, -1)
    return values.reshape(ends.size, -1)[np.searchsorted(ends[:-1], np.arange(rows), "right")]


def ends_of(counts: Any) -> Any:
    return None if counts is None else np.cumsum(counts)


def open_where(result: Any, is_open: Any) -> Loose:
    """The result, of which any value will do where `is_open`."""
    loose = result if isinstance(result, Loose) else Loose(result, 0)

    def slack() -> Any:
        own = np.asarray(loose.computed_slack())
        return np.where(is_open, np.inf, np.where(own, np.inf, 0) if own.dtype == bool else own)

    return replace(loose, slack=slack)


def without_spare_rows(results: Any, ends: Any) -> list[Any]:
    """The spare rows of each result may hold anything. The rows are on the first axis."""

    def opened(result: Any) -> Loose:
        values = result.values if isinstance(result, Loose) else result
        return open_where(result, (np.arange(len(values)) >= ends[-1]).reshape(-1, *[1] * (values.ndim - 1)))

    return [result if result is None or ends is None else opened(result) for result in results]


def group_ends(total: str, *, empty_groups: bool = True, spare_rows: bool = False) -> data.Maker:
    """Where each group ends. `total` is an expression for the number of rows."""

    def make(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
        rows, groups = call.evaluate(total), tensor.shape[0]
        least = int(not empty_groups and rows >= groups)
        free = rows - least * groups
        ends = np.sort((draw.fractions((groups,)) * (free + 1)).astype(np.int64))
        ends[-1:] = max(ends[-1], free - free // 4) if spare_rows and draw.seed % 3 == 0 else free
        return ends + least * np.arange(1, groups + 1)

    return make


def group_counts(total: str, *, empty_groups: bool = True) -> data.Maker:
    """The size of each group. Some calls have spare rows."""
    ends = group_ends(total, empty_groups=empty_groups, spare_rows=True)
    return lambda draw, tensor, call: np.diff(ends(draw, tensor, call), prepend=0)


def numbered_counts(counts: Any, draw: data.Draw) -> Any:
    """Pairs of a group's number and its size, in any order of the numbers. The empty groups come last."""
    return np.stack([draw.rng.permutation(counts.size), counts[np.argsort(counts == 0, kind="stable")]], 1)
