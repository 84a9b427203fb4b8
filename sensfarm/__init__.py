"""Distributed sensitivity studies of Bayesian networks.

The API is imported on first use, so that `sensfarm --help` loads no numerical library.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sensfarm.build import VERSION
from sensfarm.errors import InputError, RunError, SensfarmError

if TYPE_CHECKING:
    from sensfarm.api.networks import convert, inspect, load_network
    from sensfarm.api.ranking import rank
    from sensfarm.api.running import resume, run, submit
    from sensfarm.api.runs import Run, open_run
    from sensfarm.api.specs import init, schema, validate

__version__ = VERSION
__all__ = [
    "InputError",
    "Run",
    "RunError",
    "SensfarmError",
    "convert",
    "init",
    "inspect",
    "load_network",
    "open_run",
    "rank",
    "resume",
    "run",
    "schema",
    "submit",
    "validate",
]

_HOMES = {
    "networks": ("convert", "inspect", "load_network"),
    "ranking": ("rank",),
    "running": ("resume", "run", "submit"),
    "runs": ("Run", "open_run"),
    "specs": ("init", "schema", "validate"),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"sensfarm.api.{module}"), name)
    raise AttributeError(f"module 'sensfarm' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
