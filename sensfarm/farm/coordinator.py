"""Submitted runs. Their driver is itself a Dask task, so it outlives the terminal and Dask restarts it if it dies."""

import time
from collections.abc import Iterable
from typing import Any

from distributed import Client, fire_and_forget, worker_client

from sensfarm.errors import RunError
from sensfarm.farm.cluster import Cluster, call, check_workers
from sensfarm.farm.driver import POLL, Driver, describe, take_charge, ticket_of
from sensfarm.farm.worker import Ticket, objection
from sensfarm.store.run import StoredRun
from sensfarm.store.storage import open_storage


def hand_over(run: StoredRun, client: Client) -> None:
    """Returns once a coordinator drives the run, or at once if the run is complete or driven already."""
    last = run.attempts.last()
    if last.is_held or last.state == "complete" or not (attempt := run.attempts.claim(last)):
        return
    ticket, attempt.state, attempt.message = ticket_of(run, attempt), "interrupted", "it waits for a worker"
    try:
        check_workers(client, ticket)
        run.attempts.record(attempt)
        future = call(client, f"{__name__}:coordinate", tuple(ticket))
        fire_and_forget(future)
        while not future.done() and run.attempts.last().number == attempt.number:
            time.sleep(POLL / 2)
        if future.done():
            future.result()
    except Exception as error:
        attempt.message = describe(error)
        run.attempts.record(attempt)
        raise RunError(attempt.message) from None


def coordinate(plain_ticket: Iterable[Any]) -> None:
    ticket = Ticket(*plain_ticket)
    if cause := objection(ticket):
        raise RunError(f"the worker that was to coordinate {cause}")
    run = StoredRun(open_storage(ticket.store), ticket.run)
    with worker_client() as client:  # Gives up the worker's slot, so that even a single worker can do the blocks.
        last = run.attempts.last()
        if last.state == "cancelled" or run.attempts.is_cancelled(last):
            return
        if attempt := take_charge(run, lambda _: None, submitted=True):
            Driver(run, attempt, lambda _: None).drive(Cluster(client))
