"""Writing and checking specs."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from sensfarm.api import resources
from sensfarm.api.networks import load_network, name_in_a_spec, write_new
from sensfarm.formats import native
from sensfarm.inference.gaussian.effects import covariances_with, reciprocal, variances
from sensfarm.store.storage import Location, open_storage
from sensfarm.study.plan import Spec, make_plan
from sensfarm.study.spec import study_schema

_STARTER = """\
# A starting point: put in your own targets and evidence, then `sensfarm run` this file.
name: {name}
networks: {{{name}: {path}}}
targets: [{target}]
evidence: {{{evidence}}}

analyses:
  posterior: {{kind: propagate}}

  # Which parameters matter? Each moves alone, by up to half a natural unit.
  sweep: {{kind: one_way, scale: standard, deltas: {{start: -0.5, stop: 0.5, num: 21}}}}

  # How wrong may each be before the posterior moves by 0.05 nats?
  limits: {{kind: tolerance, scale: standard, threshold: 0.05}}

  # What if all are a little off at once?
  noise:
    kind: monte_carlo
    draws: 100000
    seed: 1
    uncertainty:
      conditional: {{normal: 0.05, scale: standard}}
"""


def validate(spec: Spec, *, overrides: Iterable[str] = (), block_size: int | None = None) -> dict[str, Any]:
    """Check a study and all its files, computing nothing. Returns what running it would take."""
    plan = make_plan(spec, overrides, block_size)
    analyses = {
        own.job.group: {
            "kind": own.job.kind,
            "scenarios": own.job.analysis.layout.scenarios,
            "blocks": len(own.blocks),
            "memory_bytes": own.memory + resources.PROCESS_MEMORY,
            "disk_bytes": own.disk,
            "core_seconds": own.seconds,
        }
        for own in plan.jobs
    }
    columns: dict[str, list[Any]] = {
        key: [own[key] for own in analyses.values()] for key in next(iter(analyses.values()))
    }
    totals = {key: (max if key == "memory_bytes" else sum)(values) for key, values in columns.items() if key != "kind"}
    return {"study": plan.study.name, "networks": len(plan.study.networks), **totals, "analyses": analyses}


def room_at_hand(store: Location | None) -> dict[str, float | None]:
    free = open_storage(store).free_bytes()
    memory = resources.local_memory(resources.PROCESS_MEMORY)
    return {"memory_available_bytes": memory, "disk_available_bytes": free if free < np.inf else None}


def init(network: Location, out: Location | None = None) -> str:
    """A starter spec that runs as it is. It is also written to `out`, which must be new."""
    model = load_network(network)
    target, deviations = model.graph.order[-1:], np.sqrt(variances(model))
    ties = abs(covariances_with(model, target)[:, 0]) * reciprocal(deviations) * (model.residuals > 0)
    ties[target] = 0.0
    seen = int(ties.argmax())
    value = float(f"{model.means[seen] + deviations[seen]:.4g}")
    path = os.fspath(network) if out is None else os.path.relpath(Path(network).resolve(), Path(out).resolve().parent)
    text = _STARTER.format(
        name=_scalar(name_in_a_spec(network)),
        path=_scalar(path),
        target=_scalar(model.names[target[0]]),
        evidence=f"{_scalar(model.names[seen])}: {value}" if ties.any() else "",
    )
    if out is not None:
        write_new(Path(out), text)
    return text


def _scalar(text: str) -> str:
    return text if text.isidentifier() and text != "null" else json.dumps(text, ensure_ascii=False)


def schema(of: str = "study") -> dict[str, Any]:
    """JSON Schema of a `study` or a `network`, for editors."""
    from pydantic import TypeAdapter

    body = TypeAdapter(native.Regressions | native.Joint).json_schema() if of == "network" else study_schema()
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **body}
