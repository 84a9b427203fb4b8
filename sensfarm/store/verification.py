"""Checking every byte of a run against the checksums recorded when it was written."""

from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice

from sensfarm.errors import RunError
from sensfarm.store import chunks
from sensfarm.store.markers import is_intact
from sensfarm.store.run import METADATA, RESULTS, WHOLE, StoredRun

_READERS = 4


def find_damage(run: StoredRun) -> list[str]:
    """One line for each fault. What an unfinished run has yet to write is no fault."""
    attempt, manifest, faults = run.attempts.last(), run.manifest, []
    whole = attempt.root_checksum is not None

    def check(task: tuple[str, int | str]) -> list[str]:
        group, block = task
        if marker := run.marker(group, block):
            return [f"{key} is missing or damaged" for key in run.damaged(group, marker)]
        expected = whole and group not in attempt.failures
        key = run.marker_key(group, block)
        return [f"{key} is missing or damaged"] if expected or run.storage.get(key) is not None else []

    for key in manifest.inputs:
        try:
            run.input(key)
        except RunError as error:
            faults.append(f"{run.id}/{error}")
    tasks = ((entry.group, block) for entry in manifest.jobs for block in chain(range(len(entry.blocks)), [WHOLE]))
    with ThreadPoolExecutor(_READERS) as readers:
        while some := list(islice(tasks, 256)):
            faults += chain.from_iterable(readers.map(check, some))
    if attempt.root_checksum is not None:
        root = f"{run.id}/{RESULTS}/{METADATA}"
        if not is_intact(METADATA, run.storage.get(root), attempt.root_checksum):
            faults.append(f"{root} is missing or damaged")
        for network in dict.fromkeys(entry.network for entry in manifest.jobs if entry.group not in attempt.failures):
            if run.storage.get(key := run.result_key(network, METADATA)) != chunks.as_json(chunks.group_metadata({})):
                faults.append(f"{key} is missing or damaged")
    return faults
