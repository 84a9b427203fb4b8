"""What runs on a worker. Tasks and their answers are plain data; the worker plans from the run's own inputs."""

import socket
import threading
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

from sensfarm.build import build_id
from sensfarm.errors import RunError, SensfarmError
from sensfarm.store import markers
from sensfarm.store.groups import GroupWriter
from sensfarm.store.manifest import JobEntry
from sensfarm.store.markers import Marker, Summaries
from sensfarm.store.run import WHOLE, StoredRun
from sensfarm.store.storage import Put, open_storage
from sensfarm.study.study import Job


class Ticket(NamedTuple):
    """Which run to work on. Only a worker that shares the driver's store can find the attempt's token there."""

    store: str
    run: str
    attempt: int
    token: str
    build: str


class Piece(NamedTuple):
    """Blocks start..stop of a job. With `summaries`, those of all its blocks, the group is finished instead."""

    job: int
    start: int
    stop: int
    summaries: dict[str, Any] | None = None


class Outcome(NamedTuple):
    job: int
    computed: int = 0
    reused: int = 0
    summaries: dict[str, Any] | None = None  # None once the group is finished
    failure: str | None = None


class Worker:
    def __init__(self, run: StoredRun, jobs_of: Callable[[str], list[Job]] | None = None) -> None:
        self.run, self.entries = run, run.manifest.jobs
        self.jobs_of = jobs_of or lru_cache(4)(run.study().jobs)
        self.planning = threading.Lock()
        self.latest: Job | None = None

    def _writer(self, entry: JobEntry, put: Put) -> GroupWriter:
        with self.planning:
            job = next(job for job in self.jobs_of(entry.network) if job.name == entry.analysis)
            if self.latest and self.latest is not job:
                self.latest.analysis.model.release()
            self.latest = job
        if job.fingerprint != entry.fingerprint:
            raise RunError(f"{entry.group} does not plan here as it did when the run began")
        return GroupWriter(self.run, job, entry.blocks, put)

    def work(self, pieces: Iterable[Iterable[Any]]) -> list[tuple[Any, ...]]:
        """All of a task's blocks are flushed together. A job that it holds whole is finished as well."""
        tasks = [Piece(*piece) for piece in pieces]
        with self.run.storage.writing() as put:
            outcomes = [self._guarded(self._blocks, piece, put) for piece in tasks]
        with self.run.storage.writing() as put:
            for i, (piece, outcome) in enumerate(zip(tasks, outcomes, strict=True)):
                whole = piece.stop - piece.start == len(self.entries[piece.job].blocks)
                if outcome.failure is None and (whole or piece.summaries is not None):
                    last = piece._replace(summaries=outcome.summaries if whole else piece.summaries)
                    outcomes[i] = outcome._replace(
                        summaries=None, failure=self._guarded(self._finish, last, put).failure
                    )
        return [tuple(outcome) for outcome in outcomes]

    @staticmethod
    def _guarded(step: Callable[[Piece, Put], Outcome], piece: Piece, put: Put) -> Outcome:
        """A fault of the store stops the run. Any other costs only this job."""
        try:
            return step(piece, put)
        except (OSError, SensfarmError):
            raise
        except Exception as error:
            return Outcome(piece.job, failure=f"{type(error).__name__}: {error}")

    def _blocks(self, piece: Piece, put: Put) -> Outcome:
        entry, computed = self.entries[piece.job], 0
        summaries: Summaries = {}
        for index in range(piece.start, piece.stop):
            marker = self.run.sound_marker(entry.group, index) or self._borrow(entry, index, put)
            if marker is None:
                marker = self._writer(entry, put).write_block(index)
                computed += 1
            markers.merge(summaries, marker.summaries)
        return Outcome(piece.job, computed, piece.stop - piece.start - computed, markers.pack(summaries))

    def _borrow(self, entry: JobEntry, index: int, put: Put) -> Marker | None:
        """Link or copy a block of an earlier run, so that this run stands alone."""
        earlier = StoredRun(self.run.storage, entry.reused_from or "")
        if marker := earlier.sound_marker(entry.group, index) if entry.reused_from else None:
            for name in marker.files:
                self.run.storage.copy(earlier.result_key(entry.group, name), self.run.result_key(entry.group, name))
            put(self.run.marker_key(entry.group, index), marker.encode())
        return marker

    def _finish(self, piece: Piece, put: Put) -> Outcome:
        entry = self.entries[piece.job]
        if not self.run.sound_marker(entry.group, WHOLE):
            self._writer(entry, put).finish(markers.unpack(piece.summaries or {}))
        return Outcome(piece.job)


def objection(ticket: Iterable[Any]) -> str | None:
    """Why this process must not work on a run, if there is a reason."""
    store, run, attempt, token, build = Ticket(*ticket)
    if build != build_id():
        return f"has sensfarm {build_id()}, but the run needs {build}"
    try:
        if StoredRun(open_storage(store), run).attempts.read(attempt).token != token:
            return f"does not see the run in {store}; the store must be shared, and at the same path"
    except (OSError, SensfarmError) as error:
        return f"cannot read the store: {error}"
    return None


@lru_cache(2)
def _worker_for(ticket: Ticket) -> Worker:
    if cause := objection(ticket):  # A worker may join after the others were checked.
        raise RunError(f"a worker on {socket.gethostname()}, which joined late, {cause}")
    threadpool_limits(1)
    return Worker(StoredRun(open_storage(ticket.store), ticket.run))


def work(ticket: Iterable[Any], pieces: Iterable[Iterable[Any]]) -> list[tuple[Any, ...]]:
    return _worker_for(Ticket(*ticket)).work(pieces)
