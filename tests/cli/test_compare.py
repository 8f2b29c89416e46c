from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from autodal_mpi import api
from autodal_mpi.errors import InputError
from autodal_mpi.report.comparison import mean_and_margin

OPTIONS = {"id": "name", "evaluations": 1, "budget": 20, "batch": 10}


@pytest.fixture(autouse=True)
def data(blobs, in_own_folder):
    blobs.write(known=range(240))


def test_ranks_share_the_simulations_and_a_wider_comparison_reuses_them(autodal, files, capsys):
    words = "compare data.csv -o out.html --id name --evaluations 1 --budget 20 --batch 10 --seeds 2"
    autodal(*words.split(), "--vary", "query=margin,random", "--vary", "k=7", ranks=2)
    assert list(files.read("out.csv")[0])[:6] == ["query", "k", "seed", "round", "labels", "error"]

    table = api.compare("data.csv", "out.html", seeds=3, vary={"query": ["margin", "random"], "k": 7}, **OPTIONS)

    assert "6 simulations, of which 2 are left" in capsys.readouterr().out
    assert table["labels"].tolist() == [0, 10, 20] * 6
    api.simulate("data.csv", "alone.h5", seed=1, query="random", overrides={"k": 7}, **OPTIONS)
    chosen = (table["query"] == "random") & (table["seed"] == 1)
    assert table["error"][chosen].tolist() == files.get("alone.h5", "rounds/error").tolist()
    page, last = Path("out.html").read_text(), table["error"].reshape(2, 3, 3)[..., -1]
    assert f"<td>{last[1].mean():.2%} ± " in page and f"<td>{(last[1] - last[0]).mean():.2%} ± " in page


def test_the_interval_is_students():
    samples = np.random.default_rng(0).normal(size=5)
    mean, margin = mean_and_margin(samples)
    assert (mean - margin, mean + margin) == pytest.approx(stats.ttest_1samp(samples, 0).confidence_interval())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vary": {"query": "margin,psychic"}}, "psychic"),
        ({"vary": {"qeury": "margin"}}, "qeury"),
        ({"vary": {"shards": "two"}}, "two"),
        ({"vary": {"seed": "1,2"}}, "--seeds"),
        ({"batch": "1:30"}, "one --batch size"),
        ({"seeds": 0}, "--seeds"),
        ({"output": "data.html"}, "would replace the input data.csv"),
    ],
)
def test_a_bad_comparison_is_refused_before_any_simulation(options, message):
    with pytest.raises(InputError, match=message):
        api.compare("data.csv", **OPTIONS | {"output": "out.html"} | options)
    assert list(Path().glob("*.runs/seed*")) == []
