"""The commands that take a run."""

from typing import Annotated

from typer import Exit, Option

import sensfarm
from sensfarm.cli import options
from sensfarm.cli.printing import say, say_json, say_status
from sensfarm.cli.progress import follow


def status(run: options.RunName, store: options.Store = None, as_json: options.Json = False) -> None:
    """Show a run's state, its progress and the time left."""
    (say_json if as_json else say_status)(sensfarm.open_run(run, store, any_state=True).status())


def wait(
    run: options.RunName,
    store: options.Store = None,
    timeout: Annotated[float | None, Option(min=0, metavar="SECONDS", help="Give up after this long.")] = None,
    as_json: options.Json = False,
) -> None:
    """Wait until a run ends, and print what it found."""
    follow(lambda watch: sensfarm.open_run(run, store, any_state=True).wait(timeout, watch), as_json, works=False)


def cancel(run: options.RunName, store: options.Store = None, as_json: options.Json = False) -> None:
    """Stop a run. What it has finished is kept."""
    found = sensfarm.open_run(run, store, any_state=True)
    found.cancel()
    (say_json if as_json else say_status)(found.status())


def resume(
    run: options.RunName,
    store: options.Store = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    detach: Annotated[bool, Option("--detach", help="Leave the run to the cluster, as `submit` does.")] = False,
    as_json: options.Json = False,
    ca: options.TlsCa = None,
    cert: options.TlsCert = None,
    key: options.TlsKey = None,
) -> None:
    """Finish a run that stopped, or mend a damaged one."""
    with options.client_of(scheduler, ca, cert, key) as client:
        if detach:
            (say_json if as_json else say_status)(sensfarm.resume(run, store, client, detach=True).status())
        else:
            follow(lambda watch: sensfarm.resume(run, store, client, workers=workers, progress=watch), as_json)


def verify(run: options.RunName, store: options.Store = None, as_json: options.Json = False) -> None:
    """Check that a run is complete and every byte intact."""
    found = sensfarm.open_run(run, store)
    faults, state = found.verify(), found.status()
    sound = state["state"] == "complete" and not faults
    if as_json:
        say_json(state | {"sound": sound, "faults": faults})
    elif sound:
        say(f"{found.id} is complete and intact")
    else:
        for fault in faults[:20]:
            say(fault)
        verdict = f"has {len(faults):,} damaged files" if faults else f"is {state['state']}; what it holds is intact"
        say(f"{found.id} {verdict}. To mend it: sensfarm resume {found.path}")
    if not sound:
        raise Exit(1)
