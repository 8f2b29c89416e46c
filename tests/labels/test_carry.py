import itertools

import numpy as np
import pytest
from small_runs import labels_of, run_on

from autodal_mpi.errors import InputError
from autodal_mpi.ingest.importing import import_pool
from autodal_mpi.labels.answers import record_answers
from autodal_mpi.labels.carry import carry_labels
from autodal_mpi.labels.marks import Mark, export_marks, value_checksums
from autodal_mpi.progress import Progress
from autodal_mpi.storage import runfile
from autodal_mpi.storage.lease import Lease
from autodal_mpi.storage.options import DataOptions
from autodal_mpi.storage.run import Questions, Rows


@pytest.fixture
def pool_of(tmp_path):
    numbers = itertools.count()

    def make(lines, header="name,x,y", **options):
        path = tmp_path / f"data{next(numbers)}.csv"
        path.write_text("\n".join([header, *lines, ""]))
        options = options or {"keep": ("name",)}
        return import_pool([path], path.with_suffix(".h5"), DataOptions(**options), Progress(quiet=True))

    return make


@pytest.fixture
def saved(tmp_path):
    def save(run):
        with Lease(tmp_path / "old.h5") as lease:
            runfile.save(lease, run)
        return lease.path

    return save


def answered(pool, names, source="oracle"):
    run, rows = run_on(pool), np.array(list(names))
    run.ask(Questions.in_pool(pool, rows, chosen=True, source=source))
    run.record(run.pending, list(names.values()), "", "")
    return run


def test_rows_are_found_by_id_and_the_rest_are_listed(pool_of, saved):
    old = pool_of(["007,1,2", "b,3,4", "c,5,6", "d,7,8", "e,9,0", "f,2,2"], id="name")
    run = answered(old, {0: "cat", 1: "dog", 2: "cat", 3: "", 5: "cat"})
    run.record(Rows.of([4], id=["e"], features=[[9, 0]], source="self"), ["cat"], "the model", "")
    pool = pool_of(["new,3,4", "e,9,0", "d,7,8", "c,5,66", "f,2,2", "007,1,2"], id="name")
    new = run_on(pool)
    notes = carry_labels(new, pool, saved(run))
    assert labels_of(new) == {"007": "cat", "f": "cat"}
    assert (new.labels.row.tolist(), new.excluded.tolist(), new.spent) == ([5, 4], [2], 0)
    assert new.labels.chosen.all()
    assert "2 labels and 1 skips" in notes[0]
    assert notes[1].endswith("no row has that id: id b")
    assert "other values" in notes[2] and notes[2].endswith("id c")


@pytest.mark.parametrize("seed", range(5))
def test_without_ids_rows_are_found_though_the_encoding_changed(pool_of, saved, seed):
    random = np.random.default_rng(seed)

    def line(number, colours, gaps):
        cells = [random.normal(), 1.7e9 + random.integers(10**5) - 10**6 * (number > 39), random.choice(colours)]
        return ",".join(
            [f"n{number}", *("" if random.random() < gap else str(c) for c, gap in zip(cells, gaps, strict=True))]
        )

    before = [line(number, ["red", "blue"], [0.2, 0, 0.1 * (seed % 2)]) for number in range(40)]
    added = [line(number, ["red", "amber", "green"], [0.2] * 3) for number in range(40, 100)]
    old, pool = (pool_of(lines, "name,x,time,colour") for lines in (before, random.permutation(before[1:] + added)))
    assert old.schema.feature_names != pool.schema.feature_names
    assert not np.array_equal(old.schema.offsets, pool.schema.offsets)
    new = run_on(pool)
    notes = carry_labels(new, pool, saved(answered(old, {row: f"n{row}" for row in range(30)})))
    assert pool.kept(new.labels.row)["name"] == new.classes == [f"n{row}" for row in range(1, 30)]
    assert notes[1].endswith("no row has the same values: id 0")


def test_equal_rows_keep_their_place_or_say_that_they_could_not(pool_of, saved):
    lines = ["a,1,1", "b,1,1", "c,1,1", "d,2,3"]
    path = saved(answered(pool_of(lines), {2: "cat", 1: "dog"}))
    grown, turned = pool_of([*lines, "e,1,1"]), pool_of(["d,2,3", "e,4,4", *lines[:3]])
    assert len(carry_labels(run := run_on(grown), grown, path)) == 1
    assert labels_of(run) == {"2": "cat", "1": "dog"}
    assert "several rows" in carry_labels(run := run_on(turned), turned, path)[1]
    assert labels_of(run) == {"3": "cat", "2": "dog"}
    other = pool_of(lines[1:], "name,x,z")
    with pytest.raises(InputError, match="columns y are no longer"):
        carry_labels(run_on(other), other, path)


def test_a_correction_beats_the_datas_old_label_but_nothing_newer(pool_of, saved):
    pool = pool_of(["a,1,2", "b,3,4", "c,5,6"], id="name")
    old = answered(pool, {0: "cat", 1: "cat", 2: "cat"})
    record_answers(old, {"a": "dog"})
    new = answered(pool, {0: "cat", 1: "bird"}, source="given")
    assert carry_labels(new, pool, saved(old))[1].endswith("another answer: id b")
    assert labels_of(new) == {"a": "dog", "b": "bird", "c": "cat"}
    record_answers(new, {"a": "cat"})
    events = len(new.history)
    carry_labels(new, pool, saved(old))
    assert len(new.history) == events


def test_a_table_carries_by_id_and_leaves_predictions_behind(pool_of, tmp_path):
    pool, path = pool_of(["a,1,2", "b,3,4", "c,5,6"], id="name"), tmp_path / "labels.csv"
    path.write_text("id,label,confidence,source\nc,cat,1,oracle\nb,dog,0.6,predicted\na,dog,1,self\nx,cat,1,given\n")
    notes = carry_labels(run := run_on(pool), pool, path)
    assert notes[1].startswith("2 stayed behind") and notes[2].endswith("id x")
    assert labels_of(run) == {"c": "cat"}
    path.write_text("id,label\na,cat\na,dog\n")
    with pytest.raises(InputError, match="line 3: two answers"):
        carry_labels(run, pool, path)


def test_positions_in_another_pool_are_refused(pool_of, tmp_path):
    old, pool, path = pool_of(["a,1,2", "b,3,4"]), pool_of(["b,3,4", "a,1,2"]), tmp_path / "labels.csv"
    path.write_text(f"id,label,autodal_pool\n0,cat,pool-{old.fingerprint[-10:]}\n")
    with pytest.raises(InputError, match="another pool"):
        carry_labels(run_on(pool), pool, path)


@pytest.mark.parametrize("marked", [True, False])
def test_an_export_carries_by_position_only_while_rows_keep_their_places(pool_of, tmp_path, marked):
    points = np.random.default_rng(0).normal(size=(220, 2)).round(3)
    lines, truth = [f"n,{x},{y}" for x, y in points], np.where(points[:, 0] > 0, "cat", "dog")
    old = answered(pool_of(lines[:200]), dict(enumerate(truth[:60].tolist())))
    values = value_checksums(old, old.labels)
    marks = export_marks(Mark.of(old), list(map(str, range(200))), values) if marked else [""] * 200
    export = [f"{row},{truth[row]},{'oracle' if row < 60 else 'predicted'},{marks[row]}" for row in range(200)]
    (path := tmp_path / "export.csv").write_text("\n".join(["id,label,source,autodal_pool", *export]))

    grown, turned = pool_of(lines if marked else lines[:200]), pool_of(lines[199::-1])
    carry_labels(run := run_on(grown), grown, path)
    assert labels_of(run) == labels_of(old)
    with pytest.raises(InputError, match=r"another (pool|order)"):
        carry_labels(run_on(turned), turned, path)


@pytest.mark.parametrize(
    ("change", "cause"), [("reversed", "sorted by class"), ("one added", "200 rows and the data 201")]
)
def test_an_unmarked_export_is_refused_where_its_labels_cannot_show_a_move(pool_of, tmp_path, change, cause):
    lines = [f"n,{row + 0.5},{row % 7}" for row in range(200)]
    export = [f"{row},{'cat' if row < 100 else 'dog'},{'predicted' if row % 9 else 'oracle'}" for row in range(200)]
    (path := tmp_path / "export.csv").write_text("\n".join(["id,label,source", *export]))
    pool = pool_of(lines[::-1] if change == "reversed" else ["n,0.1,1", *lines])
    with pytest.raises(InputError, match=cause):
        carry_labels(run_on(pool), pool, path)


def test_a_table_does_not_take_one_id_for_another(pool_of, tmp_path):
    pool, path = pool_of(["1.1,1,2", "1.10,3,4", "1.20,5,6"], id="name"), tmp_path / "labels.csv"
    path.write_text("id,label\n1.1,cat\n")
    with pytest.raises(InputError, match=r"could be '1\.1' or '1\.10'"):
        carry_labels(run_on(pool), pool, path)
    for text, labels in [("1.2,cat", {"1.20": "cat"}), ("1.1,cat\n1.10,dog", {"1.1": "cat", "1.10": "dog"})]:
        path.write_text(f"id,label\n{text}\n")
        carry_labels(run := run_on(pool), pool, path)
        assert labels_of(run) == labels


def test_a_runs_odd_classes_are_carried_as_they_are(pool_of, saved):
    names = ["skip", "NA", "F", "f", "a;F", "1.0", "Co", "CO"]
    pool = pool_of([f"n,{row},{row**2}" for row in range(9)])
    carry_labels(run := run_on(pool), pool, saved(answered(pool, dict(enumerate([*names, ""])))))
    assert (list(labels_of(run).values()), run.excluded.tolist()) == (names, [8])


def test_rows_of_text_are_known_by_their_text(pool_of, saved, tmp_path):
    lines = [f"the row that is number {row} says that {row**2} is its square" for row in range(40)]
    old, pool = (pool_of(each, "message", text=("message",)) for each in (lines, lines[::-1]))
    assert not pool.columns
    run = answered(old, {0: "cat", 3: "dog"})
    carry_labels(new := run_on(pool), pool, saved(run))
    assert labels_of(new) == {"39": "cat", "36": "dog"}
    (mark,) = export_marks(Mark.of(run), ["0"], value_checksums(run, run.labels[run.labels.row == 0]))
    (tmp_path / "export.csv").write_text(f"id,label,autodal_pool\n0,cat,{mark}")
    with pytest.raises(InputError, match="another pool"):
        carry_labels(run_on(pool), pool, tmp_path / "export.csv")
