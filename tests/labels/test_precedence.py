"""An older answer never replaces a newer one."""

import random

import pytest
from small_runs import asking, labels_of

from autodal_mpi.errors import InputError
from autodal_mpi.labels.answers import has_unrecorded, record_answers
from autodal_mpi.labels.marks import Mark


@pytest.fixture
def run():
    return asking(list("abc"))


@pytest.fixture
def file(tmp_path):
    def write(name, mark="", **labels):
        lines = (f"{id},{label},{mark}\n" for id, label in labels.items())
        (tmp_path / name).write_text("".join(["id,label,autodal_pool\n", *lines]))
        return tmp_path / name

    return write


@pytest.fixture(params=["marked", "by the first release", "unmarked"])
def mark(request, run):
    return {"marked": Mark.of(run), "by the first release": f"pool-{Mark.of(run).pool}", "unmarked": ""}[request.param]


def test_a_file_read_before_gives_only_its_new_answers(run, file, mark):
    record_answers(run, file("batch.csv", mark, a="cat", b="cat"))
    record_answers(run, file("fix.csv", a="dog"))
    for name in ("batch.csv", "copy.csv"):
        assert not has_unrecorded(run, file(name, mark, a="cat", b="cat"))
        assert "1 older than the run's" in str(record_answers(run, file(name, mark, a="cat", b="cat", c="cat")))
    assert labels_of(run) == {"a": "dog", "b": "cat", "c": "cat"}


def test_editing_a_file_corrects_it_and_editing_it_back_needs_a_word(run, file, mark):
    for label in ("cat", "dog"):
        record_answers(run, file("batch.csv", mark, a=label, b="cat"))
        assert labels_of(run)["a"] == label
    back = file("batch.csv", mark, a="cat", b="cat")
    assert has_unrecorded(run, back)
    with pytest.raises(InputError, match=r"(?s)'cat' here and 'dog' in the run.*--prefer file"):
        record_answers(run, back)
    record_answers(run, back, prefer="file")
    assert labels_of(run)["a"] == "cat"


def test_an_unread_draft_reverts_nothing_but_a_later_copy_corrects(run, file, mark):
    record_answers(run, file("batch.csv", mark, a="dog", b="cat", c="cat"))
    with pytest.raises(InputError, match="nothing shows which is newer"):
        record_answers(run, file("draft.csv", mark, a="cat", b="cat", c=""))
    record_answers(run, file("batch.csv", mark, a="dog", b="dog", c="cat"))
    assert labels_of(run) == {"a": "dog", "b": "dog", "c": "cat"}


def test_a_new_file_may_take_a_label_back(run, file):
    record_answers(run, file("batch.csv", a="cat", b="cat"))
    for name, label in [("fix.csv", "dog"), ("again.csv", "cat")]:
        record_answers(run, file(name, a=label))
    assert labels_of(run)["a"] == "cat"
    record_answers(run, file("doubts.csv", Mark.of(run), a="dog"))
    assert labels_of(run)["a"] == "dog"


@pytest.mark.parametrize(("prefer", "label"), [("file", "cat"), ("run", "dog")])
def test_an_unread_file_from_before_an_answer_is_never_guessed_about(run, file, prefer, label):
    early = file("early.csv", Mark.of(run), a="cat", b="cat")
    record_answers(run, {"a": "dog"})
    with pytest.raises(InputError, match="nothing shows which is newer"):
        record_answers(run, early)
    record_answers(run, early, prefer=prefer)
    assert labels_of(run) == {"a": label, "b": "cat"} and not has_unrecorded(run, early)


def test_the_first_releases_two_downloads_do_not_undo_each_other(run, file):
    mark = f"pool-{Mark.of(run).pool}"
    record_answers(run, file("run.round0.answers (1).csv", mark, a="dog"))
    with pytest.raises(InputError, match="nothing shows which is newer"):
        record_answers(run, file("run.round0.answers.csv", mark, a="cat"))


@pytest.mark.parametrize("seed", range(20))
def test_a_pages_saves_give_the_last_answers_in_any_order(run, tmp_path, seed):
    dice, latest, saves = random.Random(seed), {}, []
    for order in range(1, 12):
        latest[dice.choice("abc")] = dice.choice(["cat", "dog", "skip"]), Mark.of(run)._replace(page="p", order=order)
        lines = (f"{id},{label},{mark}\n" for id, (label, mark) in latest.items())
        saves.append(tmp_path / f"{order}.csv")
        saves[-1].write_text("".join(["id,label,autodal_pool\n", *lines]))
        record_answers(run, dice.choice(saves))
    for save in dice.sample(2 * saves, 2 * len(saves)):
        record_answers(run, save)
    assert labels_of(run) == {id: label for id, (label, _) in latest.items() if label != "skip"}
