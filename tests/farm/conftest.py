import json

import pytest

import sensfarm
from tests.conftest import MACHINE
from tests.farm.rigs import Cluster, Processes

# Hard to compute and small to store: a few seconds of work in a few dozen blocks.
STUDY = {
    "name": "long",
    "networks": str(MACHINE),
    "evidence": {"X2": 4},
    "analyses": {
        "posterior": {"kind": "propagate"},
        "noise": {
            "kind": "monte_carlo",
            "draws": 5_000_000,
            "measures": ["wasserstein"],
            "uncertainty": {"conditional": {"normal": 0.3, "scale": "standard"}},
        },
    },
}


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """The arguments that run it."""
    path = tmp_path_factory.mktemp("study") / "long.json"
    path.write_text(json.dumps(STUDY))
    return [path, "--block-size", 125_000, "--json"]


@pytest.fixture(scope="session")
def undisturbed(study, tmp_path_factory):
    return sensfarm.run(study[0], tmp_path_factory.mktemp("undisturbed"))


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def processes(tmp_path):
    started = Processes(tmp_path)
    yield started
    started.close()


@pytest.fixture
def cluster(processes):
    return Cluster(processes)
