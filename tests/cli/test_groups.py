"""Rows that belong together."""

import numpy as np
import pytest

from autodal_mpi import api
from autodal_mpi.errors import InputError
from autodal_mpi.report.text import summary_text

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


def patients(first, count, rows=30):
    """Each has a baseline of their own, far larger than the difference between the classes."""
    random = np.random.default_rng(first)
    patient, sick = np.repeat(np.arange(count), rows), random.random(count * rows) < 0.25
    values = 6 * random.normal(size=(count, 3))[patient] + random.normal(size=(len(sick), 3)) + 4 * sick[:, None]
    return [
        {
            "patient": f"p{first + who}",
            **dict(zip("abc", row.round(3), strict=True)),
            "label": "sick" if ill else "well",
        }
        for who, row, ill in zip(patient, values, sick, strict=True)
    ]


def test_new_groups_are_measured_against_themselves_and_small_ones_are_named(files, capsys):
    files.write("data.csv", patients(0, 12))
    new = patients(100, 6) + patients(200, 1, rows=3)
    files.write("new.csv", new)
    options = {"budget": 60, "batch": 30, "evaluations": 1, "overrides": {"relative": "yes"}}
    api.simulate("data.csv", "run.h5", group="patient", test="new.csv", **options)
    api.export("run.h5", "model.h5", what="model")

    score, summary = api.score("model.h5", "new.csv", by="patient"), api.inspect("run.h5")
    assert score["accuracy"] == summary["test"]["accuracy"] > 0.9
    assert abs(summary["new_groups_accuracy"] - score["accuracy"]) < 0.1
    assert "on new groups, expect an accuracy" in summary_text(summary)
    table = api.predict("model.h5", "new.csv")
    assert "(under 8): p200." in score["warnings"][0] and score["warnings"][0] in capsys.readouterr().out
    backwards = api.predict("run.h5", files.write("backwards.csv", new[::-1]))
    assert backwards["label"][::-1].tolist() == table["label"].tolist()
