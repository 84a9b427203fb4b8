"""Who drives a run, and how far it has come.

Each drive of a run creates the next numbered file under `attempts/`, which only one process can do, and rewrites it
as a heartbeat. The last attempt holds the run's state. Blocks are pure and written whole, so the lock saves work;
results do not rely on it.
"""

import os
import secrets
import socket
import time
from typing import Literal

import psutil
from pydantic import ValidationError

from sensfarm.store.manifest import Record
from sensfarm.store.storage import Storage

State = Literal["running", "complete", "interrupted", "cancelled", "failed"]

SILENCE = 60.0  # seconds without a heartbeat after which a driver on another host counts as dead
_HANDOVER = 10.0  # Dask restarts a dead coordinator on another worker well within this.


class Attempt(Record):
    number: int = 0
    state: State = "interrupted"
    token: str = ""
    host: str = ""
    pid: int = 0
    process_started: float = 0.0
    submitted: bool = False
    started: float = 0.0
    beat: float = 0.0
    computed: int = 0
    reused: int = 0
    share_done: float = 0.0
    seconds_left: float | None = None
    message: str = ""
    failures: dict[str, str] = {}
    root_checksum: int | None = None

    def driver_is_gone(self) -> bool:
        if self.host != socket.gethostname():
            return time.time() - self.beat > SILENCE
        try:
            process = psutil.Process(self.pid)
            gone = process.status() == psutil.STATUS_ZOMBIE or abs(process.create_time() - self.process_started) > 2
        except psutil.NoSuchProcess:
            gone = True
        return gone or time.time() - self.beat > SILENCE

    @property
    def is_held(self) -> bool:
        return self.state == "running" and not self.driver_is_gone()

    @property
    def may_be_handed_over(self) -> bool:
        """Whether a new coordinator may be about to take over. From another host it must first wait out the silence."""
        return self.submitted and time.time() - self.beat < _HANDOVER + SILENCE * (self.host != socket.gethostname())


class Attempts:
    def __init__(self, storage: Storage, run: str) -> None:
        self.storage, self.folder = storage, f"{run}/attempts"

    def _key(self, number: int, suffix: str = "json") -> str:
        return f"{self.folder}/{number:04d}.{suffix}"

    def read(self, number: int) -> Attempt:
        try:
            return Attempt.model_validate_json(self.storage.get(self._key(number)) or b"")
        except ValidationError:
            return Attempt(number=number, message="its record of progress is missing or damaged")

    def last(self) -> Attempt:
        """As recorded."""
        stems = [name.removesuffix(".json") for name in self.storage.names(self.folder)]
        numbers = [int(stem) for stem in stems if stem.isdecimal()]
        return self.read(max(numbers)) if numbers else Attempt(message="it never started")

    def current(self) -> Attempt:
        """As it is: a run whose driver died is interrupted, whatever was recorded."""
        attempt = self.last()
        if attempt.state != "running" or attempt.is_held or attempt.may_be_handed_over:
            return attempt
        if (again := self.last()) != attempt:  # It finished, and only then did its process end.
            return again
        message = f"its driver (process {attempt.pid} on {attempt.host}) is gone"
        return attempt.model_copy(update={"state": "interrupted", "message": message, "seconds_left": None})

    def claim(self, after: Attempt, submitted: bool = False) -> Attempt | None:
        """Become the driver, unless another process was quicker."""
        now = time.time()
        attempt = Attempt(
            number=after.number + 1,
            state="running",
            token=secrets.token_hex(8),
            host=socket.gethostname(),
            pid=os.getpid(),
            process_started=psutil.Process().create_time(),
            submitted=submitted,
            started=now,
            beat=now,
        )
        return attempt if self._create(attempt) else None

    def conclude(self, after: Attempt, state: State, message: str) -> bool:
        """Record a new state for a run that nobody drives."""
        changes = {"number": after.number + 1, "state": state, "message": message, "seconds_left": None}
        return self._create(after.model_copy(update=changes))

    def _create(self, attempt: Attempt) -> bool:
        return self.storage.create(self._key(attempt.number), attempt.model_dump_json(indent=1).encode())

    def record(self, attempt: Attempt) -> None:
        attempt.beat = time.time()
        with self.storage.writing() as put:
            put(self._key(attempt.number), attempt.model_dump_json(indent=1).encode())

    def ask_to_cancel(self, attempt: Attempt) -> None:
        self.storage.create(self._key(attempt.number, "cancel"), b"")

    def is_cancelled(self, attempt: Attempt) -> bool:
        return self.storage.get(self._key(attempt.number, "cancel")) is not None

    def is_superseded(self, attempt: Attempt) -> bool:
        return self.storage.get(self._key(attempt.number + 1)) is not None
