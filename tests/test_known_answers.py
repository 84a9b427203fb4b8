"""Studies with published or independently computed answers, through the real command."""

import json
import warnings

import numpy as np
import pytest
import xarray as xr

from tests.conftest import ROOT, command

ANSWERS = sorted((ROOT / "tests/cases").glob("*.json"))


@pytest.mark.parametrize("answers", ANSWERS, ids=lambda path: path.stem)
def test_case(answers):
    expected, spec = json.loads(answers.read_text()), answers.with_suffix(".yaml")
    done = command("run", spec if spec.exists() else ROOT / "configs/thesis" / spec.name, "--json")
    if "refused" in expected:
        assert done.returncode == 2 and all(word in done.stderr for word in expected["refused"])
        return
    with warnings.catch_warnings(action="error"):
        results = xr.open_datatree(json.loads(done.stdout)["path"], engine="zarr").load()
    for group, tree in expected["groups"].items():
        for name, want in xr.Dataset.from_dict(tree).data_vars.items():
            got = results[group][name].sel({dim: want[dim].values for dim in want.dims}).transpose(*want.dims)
            searched = name.endswith(("lower", "upper", "margin")) or name.startswith("d_")
            slack = {"rtol": 1e-5, "atol": 1e-7} if searched else {"rtol": 1e-7, "atol": 1e-11}
            np.testing.assert_allclose(got.astype(float), want.astype(float), **slack, err_msg=f"{group}/{name}")
