import itertools
import os
import subprocess
import sys
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from edge.system.errors import InputError
from edge.system.workers import in_parallel
from tests.broker import wait_for


@pytest.mark.parametrize("jobs", [1, 3])
def test_results_keep_their_order_and_work_may_be_a_closure(jobs):
    step = 2

    def work(n):
        time.sleep(0.01 * (n % 3 == 0))
        return n * step, os.getpid()

    results = list(in_parallel(work, range(70), jobs))
    assert [n for n, _ in results] == list(range(0, 140, 2))
    assert (os.getpid() in {pid for _, pid in results}) == (jobs == 1)


def test_a_refusal_in_a_worker_reaches_the_caller_and_stops_the_rest(tmp_path):
    def work(n):
        (tmp_path / str(os.getpid())).touch()
        if n == 0:
            raise InputError("the first is bad")
        time.sleep(3600)

    with pytest.raises(InputError, match="the first is bad"):
        list(in_parallel(work, range(9), 2))
    assert not any(psutil.pid_exists(int(path.name)) for path in tmp_path.iterdir())


def test_an_executor_is_fed_lazily_and_left_open():
    with ThreadPoolExecutor(2) as executor:
        results = in_parallel(abs, itertools.count(0, -1), 2, executor)
        assert list(itertools.islice(results, 50)) == list(range(50))
        results.close()
        assert executor.submit(abs, -1).result() == 1


@pytest.mark.parametrize("threads", [0, 1])
def test_workers_fork_only_beside_no_thread_but_blas_and_do_not_outlive_a_killed_parent(threads):
    script = f"""
        import _thread, os, sys, time
        os.environ["OPENBLAS_NUM_THREADS"] = "2"
        import numpy
        from edge.system.workers import in_parallel
        for _ in range({threads}):
            _thread.start_new_thread(time.sleep, (99,))  # Unknown to `threading`, as a library's is.
        sys.inherited = True
        results = in_parallel(lambda n: (os.getpid(), hasattr(sys, "inherited")), range(99), 2)
        print(*next(results), flush=True)
        time.sleep(99)
    """
    command = [sys.executable, "-c", textwrap.dedent(script)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as parent:
        pid, inherited = parent.stdout.readline().split()
        worker = psutil.Process(int(pid))
        parent.kill()
    assert inherited == str(not threads)

    def ended():
        try:
            return worker.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_for(ended, what="the worker's end")
