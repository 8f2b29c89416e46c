"""Who gets which row, and what becomes of the answers."""

import numpy as np
import pytest
from live_server import Client, serving, waiting_run
from small_runs import labels_of

from autodal_mpi.labels.answers import record_answers
from autodal_mpi.serve import desk
from autodal_mpi.storage import journal, runfile
from autodal_mpi.storage.lease import Lease


@pytest.fixture
def stored(tmp_path):
    return lambda: runfile.load(tmp_path / "run.h5")


def test_answers_corrections_and_undos_are_on_disk_when_confirmed(tmp_path, stored):
    with serving(tmp_path, *waiting_run(tmp_path)) as server:
        page = Client(server.link)
        reply = page.sync(("0", "cat"), ("1", "CAT"), ("2", "skip"), ("3", "bird"))
        assert labels_of(stored()) == {"0": "cat", "1": "cat", "3": "bird"}
        assert (reply["ahead"], reply["standing"]["counts"]) == (list("45678"), [2, 0, 1])
        page.sync(("1", "dog"), ("2", None), ("3", None))
        run = stored()
        assert (labels_of(run), run.spent, len(run.excluded)) == ({"0": "cat", "1": "dog"}, 2, 0)
        assert run.waiting.id[:3].tolist() == ["2", "3", "4"]
    with Lease(tmp_path / "run.h5") as lease:
        runfile.save(lease, run)
    assert not list(journal.folder_of(lease.path).iterdir()) and len(stored().history) == 7
    assert np.array_equal(stored().labels.features, [[0, 1], [4, 9]])


def test_a_journal_that_outlives_its_save_is_not_applied_again(tmp_path, stored, monkeypatch):
    with serving(tmp_path, *waiting_run(tmp_path)) as server:
        Client(server.link).sync(("0", "cat"))
    monkeypatch.setattr(journal, "forget", lambda *_: None)  # as if killed just after the rename
    with Lease(tmp_path / "run.h5") as lease:
        record_answers(run := stored(), {"0": "dog"})
        runfile.save(lease, run)
    assert labels_of(stored()) == {"0": "dog"}
    waiting_run(tmp_path)
    assert labels_of(stored()) == {}


def test_a_late_or_repeated_message_reverts_nothing_even_after_a_restart(tmp_path, stored):
    run, pool = waiting_run(tmp_path)
    with serving(tmp_path, run, pool) as server:
        Client(server.link).sync(("0", "cat"), ("0", "dog"), ("1", "dog"))
    with serving(tmp_path, stored(), pool) as server:
        Client(server.link).sync(("0", "cat"))
        Client(server.link, "laptop").sync(("1", "cat"), ("2", "cat"), age=3_600_000)
        assert labels_of(stored()) == {"0": "dog", "1": "dog", "2": "cat"}
        Client(server.link, "phone").sync(("1", "cat"))
    assert labels_of(stored())["1"] == "cat"


def test_pages_share_the_budget_and_an_absent_one_gives_its_rows_up(tmp_path, stored, monkeypatch):
    run, pool = waiting_run(tmp_path)
    run.options["budget"] = 7
    with serving(tmp_path, run, pool) as server:
        first, second = Client(server.link, "a"), Client(server.link, "b")
        own = first.sync()["ahead"]
        other = second.sync()["ahead"]
        assert own and other and len({*own, *other}) == len(own + other) <= 7
        monkeypatch.setattr(desk, "ABSENT_SECONDS", 0.3)
        while (ahead := second.sync()["ahead"]) or len(stored().labels) < 7:
            second.sync(*((id, "cat") for id in ahead[:1]))
    assert stored().spent == 7


def test_people_get_different_rows_but_for_the_overlap(tmp_path, stored):
    people = ("ann", "bob", "cy")
    with serving(tmp_path, *waiting_run(tmp_path), people, overlap=0.25) as server:
        pages = [Client(server.links[person]) for person in people]
        while any(sent := [page.sync()["ahead"][:1] for page in pages]):
            for page, ids in zip(pages, sent, strict=True):
                page.sync(*((id, "cat") for id in ids))
            server.refresh()
    votes = stored().votes
    assert (len(set(votes.row)), len(votes), len(set(zip(votes.row, votes.who, strict=True)))) == (40, 50, 50)
