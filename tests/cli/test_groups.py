"""Rows that belong together."""

import numpy as np
import pytest

from autodal_mpi import api
from autodal_mpi.errors import InputError

OPTIONS = {"id": "name", "budget": 20, "batch": 20, "evaluations": 1}


def test_an_audit_per_group_weighs_each_by_its_size(blobs, files):
    sites = np.where(np.arange(240) % 12 == 0, "small", "large")
    lines = files.read(blobs.write(known=range(240)))
    files.write("data.csv", [line | {"site": site} for line, site in zip(lines, sites, strict=True)])
    api.simulate("data.csv", "run.h5", group="site", **OPTIONS)
    before = api.export("run.h5")

    result = api.audit("run.h5", 12, per_group=True).audit

    audited, right = api.export("run.h5")["source"] == "audit", before["label"] == blobs.y
    shares = {site: right[audited & (sites == site)].mean() for site in ("small", "large")}
    assert {site: (each["size"], each["accuracy"]) for site, each in result["groups"].items()} == {
        site: (6, share) for site, share in shares.items()
    }
    assert result["accuracy"] == pytest.approx(
        np.mean([shares[site] for site in sites[before["source"] == "predicted"]])
    )


def test_an_audit_per_group_needs_groups(blobs):
    api.simulate(blobs.write(known=range(240)), "run.h5", **OPTIONS)
    with pytest.raises(InputError, match="--group NAME"):
        api.audit("run.h5", 12, per_group=True)
    with pytest.raises(InputError, match="other data"):
        api.simulate("data.csv", "run.h5", group="site", **OPTIONS)
