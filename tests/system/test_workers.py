import os
import time

import pytest

from edge.system.errors import InputError
from edge.system.workers import FORK, in_parallel


@pytest.mark.parametrize("jobs", [1, 3])
def test_results_keep_their_order_and_neither_work_nor_items_need_to_pickle(jobs):
    items = [lambda n=n: time.sleep(0.01 * (n % 3 == 0)) or n for n in range(70)]
    results = list(in_parallel(lambda item: (item(), os.getpid()), items, jobs))
    assert [n for n, _ in results] == list(range(70))
    assert (os.getpid() in {pid for _, pid in results}) == (jobs == 1)


def test_a_refusal_in_a_worker_reaches_the_caller_and_stops_the_rest():
    def work(n):
        if n == 0:
            raise InputError("the first is bad")
        time.sleep(3600)

    before = set(FORK.active_children())
    with pytest.raises(InputError, match="the first is bad"):
        list(in_parallel(work, range(9), 2))
    assert set(FORK.active_children()) <= before
