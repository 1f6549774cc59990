import os

import pytest

from changegate import workers
from changegate.errors import UnavailableError


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(workers, "cores", lambda: 2)


def test_results_come_in_order_from_other_processes():
    numbers, pids = zip(*workers.spread(lambda n: (n, os.getpid()), range(100)))
    assert list(numbers) == list(range(100))
    assert os.getpid() not in pids


def test_tasks_are_drawn_as_the_work_goes_on():
    tasks = iter(range(1000))
    next(workers.spread(abs, tasks))
    assert next(tasks) < 100


def test_a_workers_error_and_its_death_both_surface():
    with pytest.raises(ZeroDivisionError):
        list(workers.spread(lambda n: 1 / (n - 50), range(100)))
    with pytest.raises(UnavailableError, match="ended early"):
        list(workers.spread(lambda n: n == 50 and os._exit(1), range(100)))
