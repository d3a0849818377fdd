import os

import pytest

from aclprobe.errors import InputError
from aclprobe.forking import forked_map


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})


def test_workers_answer_in_order_about_items_that_cannot_be_pickled():
    items = [lambda number=number: number for number in range(7)]
    numbers, processes = zip(*forked_map(lambda item: (item(), os.getpid()), items, 2), strict=True)
    assert numbers == tuple(range(7))
    assert os.getpid() not in processes


@pytest.mark.parametrize("count", [0, 3])
def test_one_batch_needs_no_worker(count):
    assert forked_map(lambda _: os.getpid(), range(count), 3) == [os.getpid()] * count


def test_an_error_reaches_the_caller():
    def refuse(item):
        raise InputError(f"item {item}")

    with pytest.raises(InputError, match="item 0"):
        forked_map(refuse, range(4), 1)
