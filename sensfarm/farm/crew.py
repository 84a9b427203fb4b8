"""What the driver needs of whoever does the work, and how the work is divided among them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any

from sensfarm.farm.worker import Piece, Ticket
from sensfarm.store.manifest import JobEntry
from sensfarm.store.run import StoredRun

Task = list[tuple[Any, ...]]  # `Piece`s as plain tuples
Receive = Callable[[Sequence[Sequence[Any]]], None]  # Takes `Outcome`s, perhaps none. It raises to stop the run.

_SHORTEST, _LONGEST = 0.05, 1.0  # seconds of a task: long against Dask's overhead, short enough to stop promptly


class Crew(ABC):
    workers: int

    @abstractmethod
    def engaged(self, run: StoredRun, ticket: Ticket) -> AbstractContextManager[None]:
        """Start or check the workers."""

    @abstractmethod
    def perform(self, tasks: Iterator[Task], receive: Receive) -> None:
        """Do all the tasks, taking only a few at a time."""


def divide(entries: Sequence[JobEntry], workers: int, given_up: Container[str]) -> Iterator[Task]:
    """Runs of blocks that take about equally long. Small jobs share a task, and tasks shorten towards the end."""
    left = sum(entry.seconds for entry in entries)
    task: Task = []
    filled = 0.0
    for job, entry in enumerate(entries):
        count, start = len(entry.blocks), 0
        each = entry.seconds / count
        while start < count and entry.group not in given_up:
            target = min(max(left / (3 * workers), _SHORTEST), _LONGEST)
            stop = min(count, start + max(1, round((target - filled) / each)))
            task.append(tuple(Piece(job, start, stop)))
            filled, start = filled + each * (stop - start), stop
            if start < count or filled >= target:
                yield task
                task, left, filled = [], left - filled, 0.0
    if task:
        yield task
