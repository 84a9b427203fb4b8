"""What a plan needs, against what is at hand."""

from typing import Any

import psutil
from dask.system import CPU_COUNT

from sensfarm.errors import InputError, in_bytes
from sensfarm.store.chunks import MAX_CHUNK_BYTES
from sensfarm.store.manifest import Manifest
from sensfarm.store.run import StoredRun
from sensfarm.store.storage import Storage
from sensfarm.study.plan import Plan

PROCESS_MEMORY = 250_000_000  # An interpreter with the libraries loaded.
_ADVICE = "ask for fewer targets, or store less"


def local_memory(needed: int) -> int:
    available = int(psutil.virtual_memory().available)
    if needed < PROCESS_MEMORY:
        return available
    from distributed.system import MEMORY_LIMIT  # Knows a container's limit, but is slow to import.

    return min(available, MEMORY_LIMIT)


def local_workers(wanted: int | None, memory: int) -> int:
    """As many as were asked for, or as there are cores, but no more than fit in memory."""
    if wanted is not None and wanted < 1:
        raise InputError(f"the number of workers must be at least 1, not {wanted}")
    return max(1, min(wanted or CPU_COUNT, local_memory(memory) // (memory + PROCESS_MEMORY)))


def cluster_memory(client: Any) -> float:
    """Of the smallest worker, if any is there and has a limit."""
    workers = client.scheduler_info(n_workers=-1)["workers"].values()
    return min((worker["memory_limit"] for worker in workers if worker["memory_limit"]), default=float("inf"))


def check_memory(plan: Plan, available: float) -> None:
    for planned in plan.jobs:
        place, network = planned.job.analysis.setting.place, planned.job.network
        if planned.memory + PROCESS_MEMORY > available:
            needs = in_bytes(planned.memory + PROCESS_MEMORY)
            raise place.error(
                f"{network} needs about {needs} of memory, and a worker has {in_bytes(available)}; {_ADVICE}"
            )
        if planned.block_bytes > MAX_CHUNK_BYTES:
            sizes = in_bytes(planned.block_bytes), in_bytes(MAX_CHUNK_BYTES)
            raise place.error(f"one scenario of {network} takes {sizes[0]}, and a chunk holds {sizes[1]}; {_ADVICE}")


def check_disk(plan: Plan, manifest: Manifest, storage: Storage) -> None:
    """Blocks that are there already, or will be linked from an earlier run, need no room."""
    needed, free = float(sum(planned.disk for planned in plan.jobs)), storage.free_bytes()
    if needed > free:
        for planned, entry in zip(plan.jobs, manifest.jobs, strict=True):
            runs = (StoredRun(storage, run) for run in (manifest.run, entry.reused_from) if run)
            present = max(len(storage.names(run.marker_key(entry.group, ""))) for run in runs)
            needed -= planned.disk * min(1.0, present / len(entry.blocks))
    if needed > free:
        cause = f"the results need up to {in_bytes(needed)} of disk, and {storage.url} has {in_bytes(free)} free"
        raise plan.study.place.error(cause)
