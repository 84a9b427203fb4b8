"""Dask on this machine. Its threads and processes talk through pipes, so nothing listens on any port."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any

from dask.local import get_async
from threadpoolctl import threadpool_limits

from sensfarm.errors import RunError
from sensfarm.farm import worker
from sensfarm.farm.crew import Crew, Receive, Task
from sensfarm.farm.worker import Ticket, Worker
from sensfarm.store.run import StoredRun
from sensfarm.study.study import Job

_TASKS_A_GRAPH = 64  # for each worker, so that memory does not grow with the run


def wants_processes(workers: int, seconds: float, jobs: int) -> bool:
    """Kernels release the GIL, so a few threads scale. Many do not, nor does a fleet's bookkeeping.

    A process takes about a second to start, which the work must be long enough to repay.
    """
    return workers > 1 and (seconds > 120 or jobs > 400 or (workers > 4 and seconds > 6))


class Local(Crew):
    def __init__(self, workers: int, processes: bool, jobs_of: Callable[[str], list[Job]] | None = None) -> None:
        self.workers, self.processes, self.jobs_of = workers, processes, jobs_of
        self.pool: Executor

    @contextmanager
    def engaged(self, run: StoredRun, ticket: Ticket) -> Iterator[None]:
        self.work = partial(worker.work, tuple(ticket)) if self.processes else Worker(run, self.jobs_of).work
        pool: Any = _processes(self.workers) if self.processes else ThreadPoolExecutor(self.workers, "sensfarm")
        with threadpool_limits(1), pool as self.pool:
            yield

    def perform(self, tasks: Iterator[Task], receive: Receive) -> None:
        def finished(_: object, outcomes: Any, *__: object) -> None:
            receive(outcomes)

        while some := list(islice(tasks, _TASKS_A_GRAPH * self.workers)):
            # Dask takes the highest key first, and a fleet should go network by network.
            graph = {f"task-{len(some) - i:09d}": (partial(self.work, task),) for i, task in enumerate(some)}
            try:
                get_async(
                    self.pool.submit, self.workers, graph, list(graph), callbacks=[(None, None, None, finished, None)]
                )
            except BrokenExecutor:
                raise RunError("a worker process was killed, perhaps for want of memory") from None


@contextmanager
def _processes(count: int) -> Iterator[Executor]:
    import loky  # Unlike multiprocessing, it does not run the caller's script again in each worker.

    # A new interpreter would first look for its modules in the current folder, where others may be able to write.
    added = {"PYTHONSAFEPATH", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"} - os.environ.keys()
    os.environ.update(dict.fromkeys(added, "1"))
    try:
        with loky.ProcessPoolExecutor(count, initializer=_follow, initargs=[os.getpid()]) as pool:
            yield pool
    finally:
        for name in added:
            os.environ.pop(name, None)


def _follow(driver: int) -> None:
    """A worker leaves Ctrl-C to its driver, and does not outlive it."""

    def watch() -> None:
        while os.getppid() == driver:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
